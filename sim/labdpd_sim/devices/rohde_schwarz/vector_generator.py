"""The command set that the R&S vector signal generators share."""

import ntpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import override

from labdpd_sim.devices.rohde_schwarz.mass_storage import MassStorage
from labdpd_sim.devices.rohde_schwarz.rf_path import MAX_LEVEL_DBM, MIN_LEVEL_DBM, UNMODULATED_CARRIER, RfPath
from labdpd_sim.devices.rohde_schwarz.wv_parser import MIN_CLOCK_HZ, parse_wv
from labdpd_sim.devices.signal_generator import SignalGenerator
from labdpd_sim.physics.converters import DAC_RATE_HZ
from labdpd_sim.physics.rf_source import SourceState
from labdpd_sim.rf_behavior import GeneratorBehavior
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean, Choice, Number, ParameterType
from labdpd_sim.scpi.parser import Command, encode_block

ARB_HEADER = "[SOURce#]:BB:ARBitrary"
POWER_HEADER = "[SOURce#]:POWer"
_SWITCH_ATTRIBUTES_BY_HEADER = {
    "CORRection[:STATe]": "user_correction_on",
    "POWer:SPC:STATe": "power_control_on",
    "IQ:SWAP[:STATe]": "iq_swap_on",
    "IQ:IMPairment[:STATe]": "impairments_on",
    "IQ:DPD:STATe": "predistortion_on",
    "AWGN:STATe": "noise_on",
    "FSIMulator[:STATe]": "fading_on",
    "AM:STATe": "am_on",
    "FM:STATe": "fm_on",
    "PM:STATe": "pm_on",
    "PULM:STATe": "pulse_modulation_on",
}


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """A model with its installed options.

    Attributes:
        identity: The response to `*IDN?`.
        options: The options that `*OPT?` lists.
        path_count: The number of installed RF paths.
        max_path_count: The number of RF paths that the model can have.
        max_clock_hz: The highest sample rate.
        max_bandwidth_hz: The highest RF bandwidth.
        memory_samples: The length of the waveform memory.
    """

    identity: str
    options: Sequence[str]
    path_count: int
    max_path_count: int = 2
    max_clock_hz: float
    max_bandwidth_hz: float
    memory_samples: int


class VectorGenerator(SignalGenerator):
    """A generator whose last path is connected to the amplifier.

    Args:
        hardware: The model and its options.
        storage: The disk.
        on_change: As for `SignalGenerator`.
        behavior: As for `SignalGenerator`.
    """

    no_error_response = '0,"No error"'

    def __init__(
        self,
        hardware: Hardware,
        storage: MassStorage,
        on_change: Callable[[], None],
        behavior: GeneratorBehavior | None,
    ) -> None:
        super().__init__(hardware.identity, hardware.options, on_change, behavior)
        self._hardware = hardware
        self._paths = [RfPath() for _ in range(hardware.path_count)]
        self._storage = storage
        self._gpib_terminator = "STAN"
        self.reset()
        self._register_frequency_commands()
        self._register_level_commands()
        self._register_modulator_commands()
        self._register_signal_commands()
        self._register_arb_commands()
        self._register_storage_commands()

    @property
    @override
    def connected_path(self) -> RfPath:
        return self._paths[-1]

    @override
    def get_source_state(self) -> SourceState:
        path = self.connected_path
        waveform = path.output_waveform
        return SourceState(
            waveform=waveform,
            clock_hz=DAC_RATE_HZ if waveform is UNMODULATED_CARRIER else path.clock_hz,
            carrier_hz=path.carrier_hz,
            full_scale_dbm=path.full_scale_dbm,
            leveling_pulse_count=path.leveling_pulse_count,
            has_restart_marker=path.has_restart_marker,
            uses_internal_reference=self._reference_source == "INT",
        )

    @override
    def reset(self) -> None:
        """Restore the preset state. The level limits and the files are kept."""
        self._paths = [
            RfPath(behavior=self._behavior, name=name, route=name, level_limit_dbm=path.level_limit_dbm)
            for name, path in zip("AB", self._paths, strict=False)
        ]
        self._reference_source = "INT"
        self._reference_frequency_hz = 10e6

    @override
    def _queue_conditions(self) -> None:
        for path in self._paths:
            is_limited = self._behavior.limit_acts_on_peak and path.connector_dbm > path.max_level_dbm
            if is_limited and not path.was_limited:
                self.queue_error(ScpiError(ErrorCode.SETTINGS_CONFLICT, "Pep value greater than defined limit"))
            path.was_limited = is_limited

    def _resolve_path(self, command: Command) -> RfPath:
        subsystem = "OUTP" if command.header.upper().startswith("OUTP") else "SOUR"
        number = command.suffixes.get(subsystem, 1)
        if not 1 <= number <= self._hardware.max_path_count:
            raise ScpiError(ErrorCode.HEADER_SUFFIX_OUT_OF_RANGE)
        if number > len(self._paths):
            raise ScpiError(ErrorCode.HARDWARE_MISSING)
        return self._paths[number - 1]

    def _register_path_setting[Value](
        self,
        pattern: str,
        attribute: str,
        parameter_type: ParameterType[Value] | Callable[[RfPath], ParameterType[Value]],
        on_write: Callable[[RfPath], None] | None = None,
    ) -> None:
        self._register_setting(
            pattern, attribute, parameter_type, lambda command: [self._resolve_path(command)], on_write
        )

    def _register_path_query(self, pattern: str, get_value: Callable[[RfPath], float]) -> None:
        self._commands.register(pattern, query=lambda command: f"{get_value(self._resolve_path(command)):z.10g}")

    def _register_path_event(self, pattern: str, action: Callable[[RfPath], None]) -> None:
        self._commands.register(pattern, lambda command: action(self._resolve_path(command)))

    def _register_frequency_commands(self) -> None:
        for pattern in ("[SOURce#]:FREQuency[:CW]", "[SOURce#]:FREQuency:FIXed"):
            self._register_path_setting(pattern, "frequency_hz", Number(100e3, 6e9, "HZ"), RfPath.adjust_level)
        register = self._register_device_setting
        register("[SOURce#]:ROSCillator:SOURce", "_reference_source", Choice("INTernal", "EXTernal"))
        register("[SOURce#]:ROSCillator:EXTernal:FREQuency", "_reference_frequency_hz", Number(5e6, 13e6, "HZ"))

    def _register_level_commands(self) -> None:
        register = self._register_path_setting
        register(f"{POWER_HEADER}[:LEVel][:IMMediate][:AMPLitude]", "level_dbm", _get_level_range, RfPath.adjust_level)
        register(f"{POWER_HEADER}:POWer", "connector_dbm", _get_connector_range, RfPath.adjust_level)
        register(f"{POWER_HEADER}[:LEVel][:IMMediate]:OFFSet", "level_offset_db", Number(-100, 100, "DB"))
        register(f"{POWER_HEADER}:LIMit[:AMPLitude]", "level_limit_dbm", Number(MIN_LEVEL_DBM, MAX_LEVEL_DBM, "DBM"))
        register(f"{POWER_HEADER}:ALC[:STATe]", "alc_mode", Choice("ON", "OFF", "AUTO", "1", "0"))
        register("OUTPut#[:STATe]", "rf_on", Boolean())
        register("OUTPut#:AMODe", "attenuator_mode", Choice("AUTO", "FIXed"), RfPath.fix_attenuator)
        self._register_path_event(f"{POWER_HEADER}:ALC:SONCe", RfPath.adjust_level)
        self._register_path_query(f"{POWER_HEADER}:PEP", lambda path: path.level_dbm + path.crest_factor_db)
        self._register_path_query("OUTPut#:AFIXed:RANGe:LOWer", lambda path: path.connector_range_dbm[0])
        self._register_path_query("OUTPut#:AFIXed:RANGe:UPPer", lambda path: path.connector_range_dbm[1])

    def _register_modulator_commands(self) -> None:
        gains = Choice("AUTO", "DBM3", "DB0", "DB3", "DB6")
        register = self._register_path_setting
        register("[SOURce#]:IQ:STATe", "modulator_on", Boolean())
        register("[SOURce#]:IQ:SOURce", "modulator_source", Choice("BASeband", "ANALog"))
        register("[SOURce#]:IQ:WBSTate", "wideband_on", Boolean())
        register("[SOURce#]:IQ:GAIN", "analog_gain", gains)
        register("[SOURce#]:BB:IQGain", "baseband_gain", gains)
        self._register_path_query("[SOURce#]:BB:CFACtor", lambda path: path.crest_factor_db)
        self._register_path_query("[SOURce#]:BB:POWer:RMS", lambda path: -path.active_file.rms_offset_db)
        self._register_path_query("[SOURce#]:BB:POWer:PEAK", lambda path: -path.active_file.peak_offset_db)

    def _register_signal_commands(self) -> None:
        """Register the features that change the output while the level and the frequency read back unchanged."""
        register = self._register_path_setting
        for header, attribute in _SWITCH_ATTRIBUTES_BY_HEADER.items():
            register(f"[SOURce#]:{header}", attribute, Boolean())
        register("[SOURce#]:FREQuency:MODE", "frequency_mode", Choice("CW", "FIXed", "SWEep", "LIST"))
        register("[SOURce#]:FREQuency:OFFSet", "frequency_offset_hz", Number(-50e9, 50e9, "HZ"))
        register("[SOURce#]:FREQuency:MULTiplier", "frequency_multiplier", Number(1, 1e4))
        register(f"{POWER_HEADER}:MODE", "level_mode", Choice("CW", "FIXed", "SWEep"))
        register(f"{POWER_HEADER}:ATTenuation:DIGital", "digital_attenuation_db", Number(-3.522, 80, "DB"))
        max_offset_hz = self._hardware.max_bandwidth_hz / 2
        register("[SOURce#]:BB:FOFFset", "baseband_offset_hz", Number(-max_offset_hz, max_offset_hz, "HZ"))
        register("[SOURce#]:BB:PGAin", "path_gain_db", Number(-50, 50, "DB"))
        register("[SOURce#]:BB:ROUTe", "route", Choice("A", "B", "AB"))

    def _register_arb_commands(self) -> None:
        trigger_modes = Choice("AUTO", "RETRigger", "AAUTo", "ARETrigger", "SINGle")
        marker_modes = Choice("UNCHanged", "RESTart", "PULSe", "PATTern", "RATio")
        register = self._register_path_setting
        register(f"{ARB_HEADER}:STATe", "arb_on", Boolean(), RfPath.apply_arb_state)
        register(f"{ARB_HEADER}:CLOCk", "clock_hz", Number(MIN_CLOCK_HZ, self._hardware.max_clock_hz, "HZ"))
        register(f"{ARB_HEADER}[:TRIGger]:SEQuence", "trigger_mode", trigger_modes)
        register(f"{ARB_HEADER}:TRIGger:OUTPut#:MODE", "marker_mode", marker_modes)
        self._register_path_event(f"{ARB_HEADER}:TRIGger:EXECute", RfPath.trigger_arb)
        self._register_path_query(
            f"{ARB_HEADER}:WAVeform:POINts", lambda path: len(path.file.samples) if path.file else 0
        )
        self._commands.register(
            f"{ARB_HEADER}:WAVeform:SELect",
            self._select_waveform,
            query=lambda command: f'"{self._resolve_path(command).file_name}"',
        )
        self._commands.register(f"{ARB_HEADER}:WAVeform:TAG", query=self._query_tag)

    def _register_storage_commands(self) -> None:
        storage = self._storage

        def change_directory(command: Command) -> None:
            storage.change_directory(command.pop_string())

        register = self._commands.register
        register(
            "MMEMory:DATA",
            self._upload_file,
            query=lambda command: encode_block(storage.read_file(command.pop_string())),
        )
        register(f"{ARB_HEADER}:WAVeform:DATA", self._upload_file)
        register("MMEMory:DELete", lambda command: storage.delete_file(command.pop_string()))
        register("MMEMory:CDIRectory", change_directory, query=lambda _: f'"{storage.directory}"')
        register("MMEMory:MSIS", change_directory, query=lambda _: f'"{storage.directory[:2]}"')
        self._register_device_setting(
            "SYSTem:COMMunicate:GPIB:LTERminator", "_gpib_terminator", Choice("STANdard", "EOI")
        )

    def _upload_file(self, command: Command) -> None:
        self._storage.write_file(command.pop_string(), command.pop_block())
        self.upload_count += 1

    def _select_waveform(self, command: Command) -> None:
        path = self._resolve_path(command)
        name = command.pop_string()
        if not ntpath.splitext(name)[1]:
            name += ".wv"
        name = ntpath.join(self._behavior.waveform_directory, name)
        path.file = parse_wv(self._storage.read_file(name), self._hardware.max_clock_hz, self._hardware.memory_samples)
        path.file_name = self._storage.resolve_path(name)
        path.clock_hz = path.file.clock_hz

    def _query_tag(self, command: Command) -> str:
        file = self._resolve_path(command).file
        name = command.pop_string().upper()
        if not file:
            raise ScpiError(ErrorCode.SETTINGS_CONFLICT, "no waveform is selected")
        if name == "LEVEL OFFS" and self._behavior.level_tag_reply != "value":
            if self._behavior.level_tag_reply == "error":
                raise ScpiError(ErrorCode.ILLEGAL_PARAMETER_VALUE)
            return '""'
        return f'"{file.tags.get(name, "")}"'


def _get_connector_range(path: RfPath) -> Number:
    return Number(*path.connector_range_dbm, "DBM")


def _get_level_range(path: RfPath) -> Number:
    minimum_dbm, maximum_dbm = path.connector_range_dbm
    return Number(minimum_dbm + path.level_offset_db, maximum_dbm + path.level_offset_db, "DBM")
