"""The command set of the R&S FSW and FSVA3000 signal analyzers in their I/Q Analyzer application."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, override

from labdpd_sim.devices.digitizer import Digitizer, DigitizerSettings
from labdpd_sim.devices.rohde_schwarz.iq_channel import MAX_ATTENUATION_DB, IqChannel
from labdpd_sim.devices.signal_analyzer import SignalAnalyzer
from labdpd_sim.rf_behavior import AnalyzerBehavior
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean, Choice, Integer, Number, ParameterType
from labdpd_sim.scpi.parser import Command, encode_block

# From the instrument's documentation.
_DEFAULT_CHANNEL_NAME = "Spectrum"
_MAX_CHANNEL_COUNT = 10
_MAX_AVERAGED_LENGTH = 512 * 1024

# Assumed values. The levels are mean powers at the mixer.
_SAMPLE_RATES = Number(100, 10e9, "HZ")
_RF_OVERLOAD_DBM = 0.0
_PROTECTION_DBM = 10.0

# STATus:QUEStionable
_CALIBRATION_BIT = 256
# STATus:QUEStionable:POWer
_RF_OVERLOAD_BIT = 1
_IF_OVERLOAD_BIT = 4
_INPUT_PROTECTION_BIT = 8
# STATus:QUEStionable:FREQuency
_REFERENCE_MISSING_BIT = 256


class IqAnalyzer(SignalAnalyzer):
    """The base class of the models. A new channel inherits every setting of the selected one, as the worst case."""

    no_error_response = '0,"No error"'
    _ascii_format = "ASC,0"
    _standard_bandwidth_mhz: ClassVar[int]
    _bandwidths_mhz_by_option: ClassVar[dict[str, int]]
    _max_record_length: ClassVar[int]

    def __init__(
        self,
        options: tuple[str, ...],
        digitizer: Digitizer,
        on_change: Callable[[], None],
        behavior: AnalyzerBehavior | None = None,
    ) -> None:
        super().__init__(options, digitizer, on_change, behavior)
        self._option_bandwidth_hz = 1e6 * max(
            (self._bandwidths_mhz_by_option[option] for option in options if option in self._bandwidths_mhz_by_option),
            default=self._standard_bandwidth_mhz,
        )
        self._reference_source = "INT"
        self._is_protection_tripped = False
        self.reset()
        self._register_channel_commands()
        self._register_input_commands()
        self._register_iq_commands()
        self._register_system_commands()

    @override
    def reset(self) -> None:
        self._channel = IqChannel()
        self._channels = {_DEFAULT_CHANNEL_NAME: self._channel}
        self._data_format = self._ascii_format
        self._sequencer_on = False
        self._display_on = False
        self._overload_status = 0
        self._is_waiting_for_trigger = False

    @override
    def poll_pending_operation(self) -> bool:
        if self._is_waiting_for_trigger:
            self._initiate()
        return self._is_waiting_for_trigger

    def _register_channel_setting[Value](
        self,
        pattern: str,
        attribute: str,
        parameter_type: ParameterType[Value],
        *,
        on_write: Callable[[IqChannel], None] | None = None,
        required_option: str | None = None,
    ) -> None:
        def get_targets(_: Command) -> list[IqChannel]:
            self._require_option(required_option)
            return [self._get_iq_channel() if pattern.startswith("TRACe:IQ") else self._channel]

        self._register_setting(pattern, attribute, parameter_type, get_targets, on_write)

    def _register_channel_commands(self) -> None:
        register = self._commands.register
        register("INSTrument:CREate[:NEW]", self._create_channel)
        register("INSTrument:CREate:REPLace", self._replace_channel)
        register("INSTrument:DELete", self._delete_channel)
        register("INSTrument[:SELect]", self._select_channel, query=lambda _: self._channel.application)
        register("INSTrument:LIST", query=self._list_channels)

    def _register_input_commands(self) -> None:
        level = "DISPlay[:WINDow#]:TRACe#:Y[:SCALe]:RLEVel"
        attenuations = Number(0, MAX_ATTENUATION_DB, "DB", step=self._behavior.attenuation_step_db)
        register = self._register_channel_setting
        register("[SENSe]:FREQuency:CENTer", "center_hz", Number(2, 26.5e9, "HZ"))
        register("[SENSe]:FREQuency:OFFSet", "frequency_offset_hz", Number(-1e12, 1e12, "HZ"))
        register(level, "reference_level_dbm", Number(-130, 30, "DBM"), on_write=IqChannel.couple_levels)
        register(f"{level}:OFFSet", "level_offset_db", Number(-200, 200, "DB"))
        register("INPut:ATTenuation", "attenuation_db", attenuations, on_write=IqChannel.select_manual_attenuation)
        register("INPut:ATTenuation:AUTO", "auto_attenuation_on", Boolean(), on_write=IqChannel.couple_levels)
        register("INPut:SELect", "input_port", Choice("RF", "AIQ", "DIQ"))
        register("INPut:COUPling", "coupling", Choice("AC", "DC"))
        register("INPut:IMPedance", "impedance_ohm", Number(50, 75, "OHM", step=25))
        register("INPut:FILTer:YIG[:STATe]", "yig_filter_on", Boolean())
        register("INPut:GAIN:STATe", "preamplifier_on", Boolean(), required_option="B24")
        register("INPut:EATT:STATe", "electronic_attenuator_on", Boolean(), required_option="B25")
        register("[SENSe]:CORRection:FRESponse:USER:STATe", "response_correction_on", Boolean(), required_option="K544")
        self._commands.register("INPut:ATTenuation:PROTection:RESet", self._reset_protection)

    def _register_iq_commands(self) -> None:
        register = self._register_channel_setting
        register("TRACe:IQ:SRATe", "sample_rate_hz", _SAMPLE_RATES, on_write=self._select_supported_rate)
        register("TRACe:IQ:RLENgth", "record_length", Integer(1, self._max_record_length, step=1))
        register("TRACe:IQ:WBANd[:STATe]", "wideband_on", Boolean())
        register("TRACe:IQ:WBANd:MBWidth", "max_bandwidth_hz", Number(80e6, 10e9, "HZ"))
        register("TRACe:IQ:DATA:FORMat", "sample_order", Choice("COMPatible", "IQBLock", "IQPair"))
        register("TRACe:IQ:AVERage[:STATe]", "averaging_on", Boolean())
        register("[SENSe]:SWAPiq", "is_swapped", Boolean())
        register("INITiate:CONTinuous", "is_continuous", Boolean())
        register("TRIGger[:SEQuence]:SOURce", "trigger_source", Choice("IMMediate", "EXTernal", "EXT2", "IFPower"))
        register_command = self._commands.register
        register_command("TRACe:IQ:BWIDth", query=lambda _: f"{self._compute_bandwidth_hz():.12g}")
        register_command("INITiate[:IMMediate]", lambda _: self._initiate())
        register_command("ABORt", self._abort_measurement)
        register_command("TRACe:IQ:DATA", query=self._read_iq_data)
        register_command("TRACe:IQ:DATA:MEMory", query=self._fetch_iq_data)

    def _register_system_commands(self) -> None:
        sources = Choice("INTernal", "EXTernal", "EAUTo")
        self._register_device_setting("[SENSe]:ROSCillator:SOURce", "_reference_source", sources)
        self._register_device_setting("SYSTem:SEQuencer", "_sequencer_on", Boolean())
        self._register_device_setting("SYSTem:DISPlay:UPDate", "_display_on", Boolean())
        register = self._commands.register
        register("[SENSe]:ROSCillator:SOURce:EAUTo", query=lambda _: "EXT" if self._is_locked() else "INT")
        register("FORMat[:DATA]", self._set_data_format, query=lambda _: self._data_format)
        register("*CAL", query=self._run_alignment)
        register("STATus:QUEStionable:CONDition", query=lambda _: str(_CALIBRATION_BIT * self._is_alignment_expired()))
        register("STATus:QUEStionable:POWer:CONDition", query=self._query_power_status)
        register("STATus:QUEStionable:FREQuency:CONDition", query=self._query_frequency_status)

    def _create_channel(self, command: Command) -> None:
        application = Choice("IQ", "SANalyzer").parse_token(command.pop_token())
        base_name = command.pop_string()
        if len(self._channels) >= _MAX_CHANNEL_COUNT:
            raise ScpiError(ErrorCode.EXECUTION_ERROR, "too many channels")
        names = itertools.chain([base_name], (f"{base_name} {number}" for number in itertools.count(2)))
        self._channel = replace(self._channel, application=application, acquisition=None)
        self._channels[next(name for name in names if name not in self._channels)] = self._channel

    def _replace_channel(self, command: Command) -> None:
        del self._channels[self._pop_channel_name(command)]
        self._create_channel(command)

    def _delete_channel(self, command: Command) -> None:
        deleted = self._channels.pop(self._pop_channel_name(command))
        self._channels = self._channels or {_DEFAULT_CHANNEL_NAME: IqChannel()}
        if deleted is self._channel:
            self._channel = next(reversed(self._channels.values()))

    def _select_channel(self, command: Command) -> None:
        self._channel = self._channels[self._pop_channel_name(command)]

    def _pop_channel_name(self, command: Command) -> str:
        if (name := command.pop_string()) not in self._channels:
            raise ScpiError(ErrorCode.ILLEGAL_PARAMETER_VALUE, "no such channel")
        return name

    def _list_channels(self, _: Command) -> str:
        return ",".join(f"'{channel.application}','{name}'" for name, channel in self._channels.items())

    def _get_iq_channel(self) -> IqChannel:
        if self._channel.application != "IQ":
            raise ScpiError(ErrorCode.SETTINGS_CONFLICT, "the selected channel is not an I/Q Analyzer")
        return self._channel

    def _select_supported_rate(self, channel: IqChannel) -> None:
        channel.sample_rate_hz = self._digitizer.get_actual_rate_hz(channel.sample_rate_hz)

    def _compute_bandwidth_hz(self) -> float:
        return self._get_iq_channel().compute_bandwidth_hz(self._option_bandwidth_hz)

    def _set_data_format(self, command: Command) -> None:
        self._data_format = self._parse_data_format(command)

    def _is_locked(self) -> bool:
        return self._reference_source != "INT" and self._digitizer.has_external_reference()

    def _query_frequency_status(self, _: Command) -> str:
        return str(_REFERENCE_MISSING_BIT * (self._reference_source == "EXT" and not self._is_locked()))

    def _query_power_status(self, _: Command) -> str:
        return str(self._overload_status | _INPUT_PROTECTION_BIT * self._is_protection_tripped)

    def _compute_mixer_level_dbm(self) -> float:
        return self._digitizer.compute_input_power_dbm() - self._channel.attenuation_db

    def _reset_protection(self, _: Command) -> None:
        self._is_protection_tripped &= self._compute_mixer_level_dbm() > _PROTECTION_DBM

    def _abort_measurement(self, _: Command) -> None:
        self._is_waiting_for_trigger = False

    def _initiate(self) -> None:
        """Capture into the selected channel, or start waiting for its trigger."""
        channel = self._channel
        if self._sequencer_on:
            raise ScpiError(ErrorCode.SETTINGS_CONFLICT, "the sequencer is on")
        trigger_source = {"EXT": "EXT1", "IFP": "VID"}.get(channel.trigger_source, channel.trigger_source)
        self._is_waiting_for_trigger = not self._digitizer.has_trigger(trigger_source)
        if self._is_waiting_for_trigger or channel.application != "IQ":
            return
        mixer_level_dbm = self._compute_mixer_level_dbm()
        self._is_protection_tripped |= mixer_level_dbm > _PROTECTION_DBM
        center_hz = channel.center_hz - channel.frequency_offset_hz
        settings = DigitizerSettings(
            center_hz=center_hz,
            sample_rate_hz=channel.sample_rate_hz,
            bandwidth_hz=self._compute_bandwidth_hz(),
            full_scale_dbm=channel.full_scale_dbm,
            noise_density_dbm_per_hz=channel.noise_density_dbm_per_hz,
            mixer_loss_db=channel.mixer_loss_db,
            has_preselector=channel.yig_filter_on and center_hz > self._behavior.yig_min_frequency_hz,
            is_input_connected=channel.input_port == "RF" and not self._is_protection_tripped,
            uses_internal_reference=self._reference_source == "INT",
            trigger_source=trigger_source,
        )
        max_length = _MAX_AVERAGED_LENGTH if channel.averaging_on else channel.record_length
        channel.acquisition = None  # frees its memory
        channel.acquisition = self._digitizer.acquire(settings, min(channel.record_length, max_length))
        self._unaligned_capture_count += 1
        has_rf_overload = settings.is_input_connected and mixer_level_dbm > _RF_OVERLOAD_DBM
        self._overload_status = (
            _RF_OVERLOAD_BIT * has_rf_overload | _IF_OVERLOAD_BIT * channel.acquisition.is_overloaded
        )

    def _read_iq_data(self, _: Command) -> str | bytes:
        self._get_iq_channel()
        self._initiate()
        return self._encode_iq_data(slice(None))

    def _fetch_iq_data(self, command: Command) -> str | bytes:
        """Return the stored capture, whatever has changed since, or `<count>` of its samples from `<offset>`."""
        channel = self._get_iq_channel()
        if channel.is_continuous:
            self._initiate()
        if not (command.parameters and channel.acquisition):
            return self._encode_iq_data(slice(None))
        sample_count = len(channel.acquisition.samples)
        offset = Integer(0, sample_count - 1).parse_token(command.pop_token())
        count = Integer(1, sample_count - offset).parse_token(command.pop_token())
        return self._encode_iq_data(slice(offset, offset + count))

    def _encode_iq_data(self, selection: slice) -> str | bytes:
        self._wait_for_completion()
        channel, behavior = self._channel, self._behavior
        if not channel.acquisition:
            raise ScpiError(ErrorCode.DATA_CORRUPT_OR_STALE)
        values = channel.arrange_values(channel.acquisition, selection, behavior.amplitude_correction_db)
        if self._data_format == "ASC,0":
            return ",".join(f"{value:.9E}" for value in values.tolist())
        dtype = (">" if behavior.is_big_endian else "<") + ("f4" if self._data_format == "REAL,32" else "f8")
        data = values.astype(dtype, copy=False).data
        if data.nbytes >= behavior.long_header_min_bytes:
            return b"".join((b"#(%d)" % data.nbytes, data))
        return encode_block(data.tobytes())


class FSW(IqAnalyzer):
    """The FSW, with 512 MHz by default."""

    default_options = ("B24", "B25", "B512", "K544")
    _identity = "Rohde&Schwarz,FSW-26,1331.5003K26/100000,5.30"
    _standard_bandwidth_mhz = 10
    _bandwidths_mhz_by_option: ClassVar = {
        "B28": 28, "B40": 40, "B80": 80, "B160": 160, "B320": 320, "B512": 512, "B1200": 1200, "B2001": 2000,
        "B4001": 4000, "B6001": 6000, "B8001": 8000,
    }  # fmt: skip
    _max_record_length = 440 * 1024 * 1024


class FSVA3000(IqAnalyzer):
    """The FSVA3030, with 400 MHz by default."""

    default_options = ("B24", "B25", "B400")
    _identity = "Rohde&Schwarz,FSVA3030,1330.5000K31/100000,2.00"
    _standard_bandwidth_mhz = 28
    _bandwidths_mhz_by_option: ClassVar = {"B40": 40, "B200": 200, "B400": 400, "B600": 600, "B1000": 1000}
    _max_record_length = 100_000_000
