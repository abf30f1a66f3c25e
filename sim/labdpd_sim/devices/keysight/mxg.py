"""The command set of the Keysight N5182B MXG and N5172B EXG vector signal generators."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, override

from labdpd_sim.devices.keysight.mxg_arb import ArbFile, FileHeader
from labdpd_sim.devices.keysight.mxg_output import MAX_LEVEL_DBM, MIN_LEVEL_DBM, MxgOutput
from labdpd_sim.devices.signal_generator import BYTES_PER_SAMPLE, SignalGenerator, strip_model_prefixes
from labdpd_sim.physics.rf_source import SourceState
from labdpd_sim.rf_behavior import GeneratorBehavior
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean, Choice, Number, ParameterType
from labdpd_sim.scpi.parser import Command

_POWER_HEADER = "[SOURce]:POWer"
_ARB_HEADER = "[SOURce]:RADio:ARB"
_VOLATILE_PREFIX = "WFM1:"

# Assumed values.
_PASSBAND_RATIO = 0.8
_MIN_CLOCK_HZ = 1e3
_BASE_MEMORY_SAMPLES = 32_000_000
_MEMORY_SAMPLES_BY_OPTION = {"021": 256_000_000, "022": 512_000_000, "023": 1_024_000_000}
_MAX_NAME_LENGTH = 23
_HEADER_RMS = Number(0, 1.414214)
_OVER_RANGE_MESSAGE = 628, "Baseband Generator DAC over range"
_SEARCH_FAILED_MESSAGE = 512, "Power search failed"

_MARKERS = Choice("NONE", "M1", "M2", "M3", "M4")
# The ARB settings that a file's header can hold, except the clock, by header: the attribute and its type.
_SAVED_SETTINGS: dict[str, tuple[str, ParameterType[Any]]] = {
    "RSCaling": ("scaling_percent", Number(1, 100)),
    "MDEStination:PULSe": ("pulse_marker", _MARKERS),
    "MDEStination:ALCHold": ("alc_hold_marker", _MARKERS),
    "MDEStination:AAMPlitude": ("alternate_amplitude_marker", _MARKERS),
    "FILTer[:STATe]": ("filter_on", Boolean()),
    "BASeband:FREQuency:OFFSet": ("baseband_offset_hz", Number(-80e6, 80e6, "HZ")),
    "IQ:MODulation:ATTen:AUTO": ("modulator_attenuation_is_automatic", Boolean()),
    "NOISe[:STATe]": ("noise_on", Boolean()),
}
_SWITCH_ATTRIBUTES_BY_HEADER = {
    "CORRection[:STATe]": "user_correction_on",
    "POWer:REFerence:STATe": "level_reference_on",
    "FREQuency:REFerence:STATe": "frequency_reference_on",
    "DM:IQADjustment[:STATe]": "adjustments_on",
    "AM:STATe": "am_on",
    "FM:STATe": "fm_on",
    "PM:STATe": "pm_on",
    "PULM:STATe": "pulse_modulation_on",
}


class _XSeriesGenerator(SignalGenerator):
    """A generator with one output. A file that is uploaded again keeps its header.

    Args:
        path_count: Ignored.
        on_change: As for `SignalGenerator`.
        behavior: As for `SignalGenerator`.
        options: The installed options. None selects the widest baseband.

    Attributes:
        model: The model field of `*IDN?`.
        max_clocks_hz: The highest sample rate of each baseband option.
    """

    model: ClassVar[str]
    max_clocks_hz: ClassVar[Mapping[str, float]]

    def __init__(
        self,
        path_count: int,
        on_change: Callable[[], None],
        behavior: GeneratorBehavior | None = None,
        options: Sequence[str] | None = None,
    ) -> None:
        names = strip_model_prefixes(("506", *self.max_clocks_hz) if options is None else options)
        super().__init__(f"Agilent Technologies, {self.model}, MY00000000, B.01.86", names, on_change, behavior)
        clocks_hz = [clock_hz for name, clock_hz in self.max_clocks_hz.items() if name in names]
        self._max_clock_hz = max(clocks_hz, default=min(self.max_clocks_hz.values()))
        self._memory_samples = max([_BASE_MEMORY_SAMPLES, *(_MEMORY_SAMPLES_BY_OPTION.get(name, 0) for name in names)])
        self._files: dict[str, ArbFile] = {}
        self._active_messages: list[tuple[int, str]] = []
        self._output = MxgOutput()
        self.reset()
        self._register_frequency_commands()
        self._register_level_commands()
        self._register_modulator_commands()
        self._register_arb_commands()

    @property
    @override
    def connected_path(self) -> MxgOutput:
        return self._output

    @override
    def get_source_state(self) -> SourceState:
        output = self._output
        return SourceState(
            waveform=output.output_waveform,
            clock_hz=output.clock_hz,
            passband_ratio=_PASSBAND_RATIO,
            carrier_hz=output.carrier_hz,
            full_scale_dbm=output.full_scale_dbm,
            leveling_pulse_count=output.leveling_pulse_count,
        )

    @override
    def reset(self) -> None:
        """Restore the preset state. The user limit and the files are kept."""
        previous = self._output
        self._output = MxgOutput(
            behavior=self._behavior, user_limit_on=previous.user_limit_on, user_limit_dbm=previous.user_limit_dbm
        )

    @override
    def _queue_conditions(self) -> None:
        dac_output = self._output.dac_output
        messages = [_OVER_RANGE_MESSAGE] if dac_output and dac_output.is_over_range else []
        if self._output.has_search_failed:
            messages.append(_SEARCH_FAILED_MESSAGE)
        for message in messages:
            if message not in self._active_messages:
                self._queue_condition_message(*message)
        self._active_messages = messages

    def _register_output_setting[Value](
        self,
        pattern: str,
        attribute: str,
        parameter_type: ParameterType[Value] | Callable[[MxgOutput], ParameterType[Value]],
        on_write: Callable[[MxgOutput], None] | None = None,
    ) -> None:
        self._register_setting(pattern, attribute, parameter_type, lambda _: [self._output], on_write)

    def _register_frequency_commands(self) -> None:
        register = self._register_output_setting
        for pattern in ("[SOURce]:FREQuency[:CW]", "[SOURce]:FREQuency:FIXed"):
            register(pattern, "frequency_hz", Number(9e3, 6e9, "HZ"), MxgOutput.invalidate_search)
        register("[SOURce]:FREQuency:MODE", "frequency_mode", Choice("CW", "FIXed", "LIST"))
        register("[SOURce]:FREQuency:OFFSet", "frequency_offset_hz", Number(-200e9, 200e9, "HZ"))
        register("[SOURce]:FREQuency:MULTiplier", "frequency_multiplier", Number(1e-3, 1e3))
        register("[SOURce]:FREQuency:REFerence", "frequency_reference_hz", Number(0, 6e9, "HZ"))
        self._commands.register("[SOURce]:ROSCillator:SOURce", query=lambda _: "INT")

    def _register_level_commands(self) -> None:
        register, invalidate = self._register_output_setting, MxgOutput.invalidate_search
        register(f"{_POWER_HEADER}[:LEVel][:IMMediate][:AMPLitude]", "level_dbm", _get_level_range, invalidate)
        register(f"{_POWER_HEADER}[:LEVel][:IMMediate]:OFFSet", "level_offset_db", Number(-200, 200, "DB"))
        register(f"{_POWER_HEADER}:REFerence", "level_reference_dbm", Number(-400, 300, "DBM"))
        register(f"{_POWER_HEADER}:MODE", "level_mode", Choice("FIXed", "LIST"))
        register(f"{_POWER_HEADER}:ALC[:STATe]", "alc_on", Boolean(), invalidate)
        references = Choice("RMS", "FIXed", "MANual", "MODulated")
        register(f"{_POWER_HEADER}:ALC:SEARch:REFerence", "search_reference", references, invalidate)
        register("UNIT:POWer", "level_unit", Choice("DBM", "DBUV"))
        register("OUTPut[:STATe]", "rf_on", Boolean(), MxgOutput.apply_rf_state)
        self._commands.register(
            f"{_POWER_HEADER}:ALC:SEARch",
            self._set_search_mode,
            query=lambda _: Boolean().format_value(self._output.search_is_automatic),
        )
        if self._behavior.has_search_protection:
            register(f"{_POWER_HEADER}:PROTection[:STATe]", "search_protection_on", Boolean())
        if self._behavior.has_user_limit:
            register(f"{_POWER_HEADER}:USER:MAX", "user_limit_dbm", Number(MIN_LEVEL_DBM, MAX_LEVEL_DBM, "DBM"))
            register(f"{_POWER_HEADER}:USER:ENABle", "user_limit_on", Boolean())

    def _register_modulator_commands(self) -> None:
        register = self._register_output_setting
        for header, attribute in _SWITCH_ATTRIBUTES_BY_HEADER.items():
            register(f"[SOURce]:{header}", attribute, Boolean())
        register("OUTPut:MODulation[:STATe]", "modulation_on", Boolean(), MxgOutput.invalidate_search)
        register("[SOURce]:DM:STATe", "modulator_on", Boolean(), MxgOutput.invalidate_search)
        register("[SOURce]:DM:SOURce", "modulator_source", Choice("INTernal", "EXTernal"))
        register("[SOURce]:DM:POLarity[:ALL]", "polarity", Choice("NORMal", "INVert"))

    def _register_arb_commands(self) -> None:
        register = self._register_output_setting
        for header, (attribute, parameter_type) in _SAVED_SETTINGS.items():
            register(f"{_ARB_HEADER}:{header}", attribute, parameter_type)
        register(f"{_ARB_HEADER}:SCLock:RATE", "clock_hz", Number(_MIN_CLOCK_HZ, self._max_clock_hz, "HZ", clamp=True))
        register(f"{_ARB_HEADER}[:STATe]", "arb_on", Boolean(), _apply_arb_state)
        register(f"{_ARB_HEADER}:TRIGger:TYPE", "trigger_type", Choice("CONTinuous", "SINGle", "GATE", "SADVance"))
        continuous_types = Choice("FREE", "TRIGger", "RESet")
        register(f"{_ARB_HEADER}:TRIGger:TYPE:CONTinuous[:TYPE]", "continuous_type", continuous_types)
        commands = self._commands
        commands.register(f"{_ARB_HEADER}:WAVeform", self._select_file, query=lambda _: f'"{self._output.file_name}"')
        commands.register(f"{_ARB_HEADER}:HEADer:RMS", self._set_header_rms, query=self._query_header_rms)
        commands.register(f"{_ARB_HEADER}:HEADer:SAVE", self._save_header)
        for pattern in ("MMEMory:DATA", "MEMory:DATA"):
            commands.register(pattern, self._upload_file)
        commands.register("MMEMory:CATalog", query=self._query_catalog)
        commands.register("MEMory:DELete[:NAME]", lambda command: self._files.pop(self._pop_file_name(command)))

    def _set_search_mode(self, command: Command) -> None:
        token = command.pop_token()
        if token == "ONCE":
            self._output.run_search()
        else:
            self._output.search_is_automatic = Boolean().parse_token(token)

    def _pop_file_name(self, command: Command) -> str:
        name = command.pop_string().upper()
        if name not in self._files:
            raise ScpiError(ErrorCode.FILE_NAME_NOT_FOUND)
        return name

    def _upload_file(self, command: Command) -> None:
        name, data = command.pop_string().upper(), command.pop_block()
        if not name.startswith(_VOLATILE_PREFIX) or not 0 < len(name) - len(_VOLATILE_PREFIX) <= _MAX_NAME_LENGTH:
            raise ScpiError(ErrorCode.FILE_NAME_ERROR)
        if self._output.arb_on and name == self._output.file_name:
            raise ScpiError(ErrorCode.SETTINGS_CONFLICT, "the waveform is playing")
        file = ArbFile.from_bytes(data, self._files[name].header if name in self._files else FileHeader())
        files = self._files | {name: file}
        if sum(len(stored.samples) for stored in files.values()) > self._memory_samples:
            raise ScpiError(ErrorCode.MASS_STORAGE_ERROR, "the waveform memory is full")
        self._files = files
        self.upload_count += 1

    def _query_catalog(self, command: Command) -> str:
        if command.pop_string().upper() != _VOLATILE_PREFIX:
            raise ScpiError(ErrorCode.FILE_NAME_ERROR)
        sizes = {name: BYTES_PER_SAMPLE * len(file.samples) for name, file in self._files.items()}
        used_bytes = sum(sizes.values())
        entries = [f'"{name.removeprefix(_VOLATILE_PREFIX)},WFM1,{size}"' for name, size in sizes.items()]
        return ",".join([str(used_bytes), str(BYTES_PER_SAMPLE * self._memory_samples - used_bytes), *entries])

    def _select_file(self, command: Command) -> None:
        output = self._output
        output.file_name = self._pop_file_name(command)
        output.file = self._files[output.file_name]
        for attribute, value in output.file.header.settings.items():
            setattr(output, attribute, value)
        output.invalidate_search()

    def _set_header_rms(self, command: Command) -> None:
        header = self._files[self._pop_file_name(command)].header
        token = command.pop_token()
        header.rms = None if token in ("UNSP", "UNSPECIFIED") else _HEADER_RMS.parse_token(token)

    def _query_header_rms(self, command: Command) -> str:
        rms = self._files[self._pop_file_name(command)].header.rms
        return "UNSP" if rms is None else _HEADER_RMS.format_value(rms)

    def _save_header(self, _: Command) -> None:
        output = self._output
        if not output.file:
            raise ScpiError(ErrorCode.SETTINGS_CONFLICT, "no waveform is selected")
        attributes = ["clock_hz", *(attribute for attribute, _ in _SAVED_SETTINGS.values())]
        output.file.header.settings = {attribute: getattr(output, attribute) for attribute in attributes}


class N5182B(_XSeriesGenerator):
    """The MXG."""

    model = "N5182B"
    max_clocks_hz: ClassVar = {"656": 100e6, "657": 200e6}


class N5172B(_XSeriesGenerator):
    """The EXG."""

    model = "N5172B"
    max_clocks_hz: ClassVar = {"653": 75e6, "655": 150e6}


def _get_level_range(output: MxgOutput) -> Number:
    offset_db = output.display_offset_db
    return Number(MIN_LEVEL_DBM + offset_db, output.max_level_dbm + offset_db, "DBM", clamp=True)


def _apply_arb_state(output: MxgOutput) -> None:
    if output.arb_on and not output.file:
        output.arb_on = False
        raise ScpiError(ErrorCode.SETTINGS_CONFLICT, "no waveform is selected")
    if output.arb_on and output.file and output.file.header.rms is None:
        output.file.header.rms = output.file.compute_header_rms()
    output.modulator_on = output.arb_on
    output.invalidate_search()
