"""The command set of the Keysight X-Series signal analyzers in their IQ Analyzer (BASIC) mode."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import ClassVar, override

import numpy as np
from numpy.typing import ArrayLike

from labdpd_sim.devices.digitizer import Acquisition, Digitizer
from labdpd_sim.devices.keysight.x_series_settings import (
    FrontEndSettings,
    IfPath,
    WaveformSettings,
    create_digitizer_settings,
)
from labdpd_sim.devices.signal_analyzer import SignalAnalyzer
from labdpd_sim.physics.arrays import Envelope
from labdpd_sim.physics.decibels import convert_db_to_amplitude
from labdpd_sim.rf_behavior import AnalyzerBehavior
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean, Choice, Integer, Number, ParameterType
from labdpd_sim.scpi.parser import Command, encode_block

_FREQUENCY_RANGE_OPTION = "526"
_STANDARD_IF_PATH = IfPath(10e6, 12.5e6)
_IF_PATHS_BY_OPTION = {
    "B25": IfPath(25e6, 31.25e6),
    "B40": IfPath(40e6, 50e6),
    "B85": IfPath(85e6, 106.25e6),
    "B1A": IfPath(125e6, 156.25e6),
    "B1X": IfPath(160e6, 200e6),
    "B2X": IfPath(255e6, 300e6),
    "B5X": IfPath(510e6, 600e6),
    "H1G": IfPath(1e9, 1.25e9),
}
_FAST_CAPTURE_OPTIONS = frozenset({"DP2", "B40", "B1X", "MPB"})
_MAX_SAMPLE_COUNT = 4_000_000
_MAX_FAST_CAPTURE_SAMPLE_COUNT = 536_870_908

# I/Q data is in peak volts across 50 ohms: V = sqrt(2 * 50 ohm * 1 mW) at 0 dBm.
_VOLTS_PER_SQRT_MW = 0.1**0.5
_MIN_POWER_MW = 1e-30

# The suffixes of FETC:WAV<n>?, READ:WAV<n>? and MEAS:WAV<n>?.
_IQ_RESULT = 0
_SCALAR_RESULT = 1
_ENVELOPE_RESULT = 2

# STATus:OPERation
_WAITING_FOR_TRIGGER_BIT = 32
# STATus:QUEStionable
_FREQUENCY_SUMMARY_BIT = 32
_INTEGRITY_SUMMARY_BIT = 512
# STATus:QUEStionable:FREQuency
_REFERENCE_UNLOCKED_BIT = 2
# STATus:QUEStionable:INTegrity
_OVERLOAD_BIT = 16
_STALE_DATA_BIT = 4096
# STATus:QUEStionable:CALibration
_ALIGNMENT_SKIPPED_BIT = 2048
_ALIGNMENT_REQUIRED_BIT = 16384

# Condition messages, with assumed numbers. The end of a condition is reported with its number plus 1000.
_ALIGNMENT_MESSAGE = 64, "Align Now All required"
_OVERLOAD_MESSAGE = 135, "Input Overload;ADC over range"
_CLEARED_NUMBER_OFFSET = 1000


@dataclass(kw_only=True)
class _AnalyzerState:
    """The results, and the settings that do not affect the samples. The defaults are the presets."""

    mode: str = "SA"
    measurement: str = "SPEC"
    is_continuous: bool = True
    data_format: str = "ASC,8"
    byte_order: str = "NORM"
    trigger_level_v: float = 1.2
    is_waiting_for_trigger: bool = False
    acquisition: Acquisition | None = None
    acquired_settings: tuple[FrontEndSettings, WaveformSettings] | None = None
    fast_capture: Acquisition | None = None
    fast_capture_length: int = 1000
    fast_capture_block_length: int = 1000
    fast_capture_position: int = 0
    event_registers: dict[str, int] = field(default_factory=dict)


class XSeriesAnalyzer(SignalAnalyzer):
    """The base class of the models."""

    _ascii_format = _AnalyzerState.data_format
    _bandwidth_options: ClassVar[tuple[str, ...]]  # the model ignores any other

    def __init__(
        self,
        options: tuple[str, ...],
        digitizer: Digitizer,
        on_change: Callable[[], None],
        behavior: AnalyzerBehavior | None = None,
    ) -> None:
        super().__init__(options, digitizer, on_change, behavior)
        self._if_path = max(
            (_IF_PATHS_BY_OPTION[option] for option in options if option in self._bandwidth_options),
            default=_STANDARD_IF_PATH,
        )
        self._auto_alignment = "ON"
        self._was_alignment_skipped = False
        self._active_messages: set[tuple[int, str]] = set()
        self.reset()
        self._register_front_end_commands()
        self._register_waveform_commands()
        self._register_measurement_commands()
        if _FAST_CAPTURE_OPTIONS.intersection(options):
            self._register_fast_capture_commands()
        for name in self._get_condition_registers():
            self._register_status_commands(name)

    @override
    def reset(self) -> None:
        self._state = _AnalyzerState()
        self._front_end = FrontEndSettings()
        self._waveform = self._create_defaults()

    @override
    def poll_pending_operation(self) -> bool:
        if self._state.is_waiting_for_trigger and self._digitizer.has_trigger(self._waveform.trigger_source):
            self._initiate()
        return self._state.is_waiting_for_trigger

    @override
    def clear_status(self) -> None:
        super().clear_status()
        self._state.event_registers.clear()

    @override
    def _format_options(self, options: tuple[str, ...]) -> str:
        return f'"{",".join((_FREQUENCY_RANGE_OPTION, *options))}"'

    def _create_defaults(self) -> WaveformSettings:
        return WaveformSettings(if_path=self._if_path)

    def _register_state_setting[Value](
        self, pattern: str, attribute: str, parameter_type: ParameterType[Value]
    ) -> None:
        self._register_setting(pattern, attribute, parameter_type, lambda _: [self._state])

    def _register_front_end_setting[Value](
        self, pattern: str, attribute: str, parameter_type: ParameterType[Value], required_option: str | None = None
    ) -> None:
        def get_targets(_: Command) -> list[FrontEndSettings]:
            self._require_option(required_option)
            return [self._front_end]

        self._register_setting(pattern, attribute, parameter_type, get_targets)

    def _register_waveform_setting[Value](
        self, pattern: str, attribute: str, parameter_type: ParameterType[Value]
    ) -> None:
        def get_targets(_: Command) -> list[WaveformSettings]:
            self._require_iq_mode()
            return [self._waveform]

        self._register_setting(pattern, attribute, parameter_type, get_targets)

    def _register_front_end_commands(self) -> None:
        microwave_paths = ["STD", "LNPath"]
        if "MPB" in self._options:
            microwave_paths.append("MPBYpass")
        power = "[SENSe]:POWer[:RF]"
        register = self._register_front_end_setting
        register("[SENSe]:FREQuency[:RF]:CENTer", "center_hz", Number(3, 26.5e9, "HZ", clamp=True))
        register(f"{power}:ATTenuation", "attenuation_db", Number(0, 70, "DB", step=2, clamp=True))
        register(f"{power}:ATTenuation:AUTO", "auto_attenuation_on", Boolean())
        register(f"{power}:EATTenuation", "electronic_attenuation_db", Number(0, 24, "DB", step=1, clamp=True), "EA3")
        register(f"{power}:EATTenuation:STATe", "electronic_attenuator_on", Boolean(), "EA3")
        register(f"{power}:GAIN[:STATe]", "preamplifier_on", Boolean())
        register(f"{power}:MW:PATH", "microwave_path", Choice(*microwave_paths))
        register("[SENSe]:ROSCillator:SOURce:TYPE", "reference_source", Choice("INTernal", "EXTernal", "SENSe"))
        register("[SENSe]:ROSCillator:EXTernal:FREQuency", "reference_frequency_hz", Number(1e6, 50e6, "HZ"))
        register("[SENSe]:FEED", "input_port", Choice("RF", "AIQ", "EMIXer"))
        register("INPut:COUPling", "coupling", Choice("AC", "DC"))
        register("[SENSe]:CORRection:SA[:RF]:GAIN", "external_gain_db", Number(-120, 120, "DB"))
        register("[SENSe]:CORRection:CSET:ALL[:STATe]", "corrections_on", Boolean())
        self._commands.register("*CAL", query=self._run_alignment)
        self._commands.register("CALibration:EXPired", query=self._run_alignment)
        self._commands.register("[SENSe]:ROSCillator:SOURce", query=self._query_active_reference)
        self._register_device_setting("CALibration:AUTO", "_auto_alignment", Choice("ON", "LIGHt", "PARTial", "OFF"))

    def _register_waveform_commands(self) -> None:
        sample_rates = Number(12.5, self._if_path.max_rate_hz, "HZ", clamp=True)
        bandwidths = Number(10, self._if_path.max_bandwidth_hz, "HZ", clamp=True)
        filter_shapes = Choice("GAUSsian", "FLATtop")
        trigger_sources = Choice("IMMediate", "EXTernal1", "EXTernal2", "VIDeo", "FRAMe")
        register = self._register_waveform_setting
        register("[SENSe]:WAVeform:SRATe", "sample_rate_hz", sample_rates)
        register("[SENSe]:WAVeform:DIF:BANDwidth", "bandwidth_hz", bandwidths)
        register("[SENSe]:WAVeform:BANDwidth[:RESolution]", "bandwidth_hz", bandwidths)
        register("[SENSe]:WAVeform:DIF:FILTer:TYPE", "filter_shape", filter_shapes)
        register("[SENSe]:WAVeform:BANDwidth:SHAPe", "filter_shape", filter_shapes)
        register("[SENSe]:WAVeform:SWEep:TIME", "duration_s", Number(1e-6, 100, "S", clamp=True))
        register("[SENSe]:WAVeform:AVERage[:STATe]", "averaging_on", Boolean())
        register("[SENSe]:WAVeform:IF:GAIN[:LEVel]", "if_gain", Choice("AUTOrange", "LOW", "HIGH"))
        register("TRIGger:WAVeform[:SEQuence]:SOURce", "trigger_source", trigger_sources)
        self._register_state_setting(
            "TRIGger[:SEQuence]:EXTernal#:LEVel", "trigger_level_v", Number(-5, 5, "V", clamp=True)
        )

    def _register_measurement_commands(self) -> None:
        self._register_state_setting("INSTrument[:SELect]", "mode", Choice("SA", "BASIC"))
        self._register_state_setting("INITiate:CONTinuous", "is_continuous", Boolean())
        self._register_state_setting("FORMat:BORDer", "byte_order", Choice("NORMal", "SWAPped"))
        register = self._commands.register
        register("FORMat[:TRACe][:DATA]", self._set_data_format, query=lambda _: self._state.data_format)
        register("CONFigure", query=lambda _: self._state.measurement)
        register("CONFigure:WAVeform", lambda _: self._configure_waveform(self._create_defaults()))
        register("CONFigure:WAVeform:NDEFault", lambda _: self._configure_waveform(self._waveform))
        register("INITiate[:IMMediate]", lambda _: self._initiate())
        register("INITiate:RESTart", lambda _: self._initiate())
        register("INITiate:WAVeform", lambda _: self._initiate_waveform(self._waveform))
        register("ABORt", self._abort_measurement)
        register("FETCh:WAVeform#", query=self._fetch_waveform)
        register("READ:WAVeform#", query=lambda command: self._read_waveform(command, self._waveform))
        register("MEASure:WAVeform#", query=lambda command: self._read_waveform(command, self._create_defaults()))

    def _register_fast_capture_commands(self) -> None:
        lengths = Integer(2, _MAX_FAST_CAPTURE_SAMPLE_COUNT, step=2, clamp=True)
        positions = Integer(0, _MAX_FAST_CAPTURE_SAMPLE_COUNT, step=2)
        self._register_state_setting("[SENSe]:FCAPture:LENGth", "fast_capture_length", lengths)
        self._register_state_setting("[SENSe]:FCAPture:BLOCk", "fast_capture_block_length", lengths)
        self._register_state_setting("[SENSe]:FCAPture:POINter", "fast_capture_position", positions)
        self._commands.register("INITiate:FCAPture", self._initiate_fast_capture)
        self._commands.register("FETCh:FCAPture", query=self._fetch_fast_capture)

    def _register_status_commands(self, name: str) -> None:
        register = self._commands.register
        register(f"STATus:{name}:CONDition", query=lambda _: str(self._get_condition_registers()[name]))
        register(f"STATus:{name}[:EVENt]", query=lambda _: str(self._state.event_registers.pop(name, 0)))

    def _get_condition_registers(self) -> dict[str, int]:
        state = self._state
        integrity = 0
        if state.acquisition:
            if state.acquisition.is_overloaded:
                integrity |= _OVERLOAD_BIT
            if not state.is_continuous and state.acquired_settings != (self._front_end, self._waveform):
                integrity |= _STALE_DATA_BIT
        is_unlocked = self._front_end.reference_source == "EXT" and not self._has_external_reference()
        # A summary bit is latched until the lower event register is read.
        has_frequency_event = is_unlocked or state.event_registers.get("QUEStionable:FREQuency")
        return {
            "OPERation": _WAITING_FOR_TRIGGER_BIT if state.is_waiting_for_trigger else 0,
            "QUEStionable": (_FREQUENCY_SUMMARY_BIT if has_frequency_event else 0)
            | (_INTEGRITY_SUMMARY_BIT if integrity else 0),
            "QUEStionable:FREQuency": _REFERENCE_UNLOCKED_BIT if is_unlocked else 0,
            "QUEStionable:INTegrity": integrity,
            "QUEStionable:CALibration": (_ALIGNMENT_REQUIRED_BIT if self._is_alignment_expired() else 0)
            | (_ALIGNMENT_SKIPPED_BIT if self._was_alignment_skipped else 0),
        }

    def _has_external_reference(self) -> bool:
        return self._digitizer.has_external_reference(self._front_end.reference_frequency_hz)

    def _query_active_reference(self, _: Command) -> str:
        if self._front_end.reference_source == "SENS":
            return "EXT" if self._has_external_reference() else "INT"
        return self._front_end.reference_source

    def _get_actual_rate_hz(self) -> float:
        return self._digitizer.get_actual_rate_hz(self._waveform.sample_rate_hz)

    @override
    def _run_alignment(self, command: Command) -> str:
        self._was_alignment_skipped = self._digitizer.has_input_signal
        response = super()._run_alignment(command)
        self._update_condition(_ALIGNMENT_MESSAGE, is_active=self._is_alignment_expired())
        return response

    def _update_condition(self, message: tuple[int, str], *, is_active: bool) -> None:
        """Queue the "detected" or the "cleared" event of a condition, if it has changed."""
        if is_active == (message in self._active_messages):
            return
        self._active_messages ^= {message}
        number, text = message
        self._queue_condition_message(number + (0 if is_active else _CLEARED_NUMBER_OFFSET), text)

    def _require_iq_mode(self) -> None:
        if self._state.mode != "BASIC":
            raise ScpiError(ErrorCode.UNDEFINED_HEADER)

    def _set_data_format(self, command: Command) -> None:
        self._state.data_format = self._parse_data_format(command)

    def _configure_waveform(self, settings: WaveformSettings) -> None:
        self._require_iq_mode()
        self._state.measurement = "WAV"
        self._state.acquisition = None
        self._waveform = settings

    def _initiate_waveform(self, settings: WaveformSettings) -> None:
        self._configure_waveform(settings)
        self._initiate()

    def _initiate(self) -> None:
        if self._state.mode == "BASIC" and self._state.measurement == "WAV":
            # The capture includes both ends of the sweep time.
            interval_count = round(self._waveform.duration_s * self._get_actual_rate_hz())
            self._acquire(min(interval_count + 1, _MAX_SAMPLE_COUNT))

    def _acquire(self, sample_count: int) -> Acquisition | None:
        """Capture and latch the status events, or return None and wait if there is no trigger."""
        state = self._state
        state.is_waiting_for_trigger = not self._digitizer.has_trigger(self._waveform.trigger_source)
        if state.is_waiting_for_trigger:
            return None
        state.acquisition = None  # frees its memory
        state.acquired_settings = copy(self._front_end), copy(self._waveform)
        settings = create_digitizer_settings(self._front_end, self._waveform, self._get_actual_rate_hz())
        acquisition = self._digitizer.acquire(settings, sample_count)
        correction_db = self._behavior.amplitude_correction_db if self._front_end.corrections_on else 0.0
        if gain_db := correction_db - self._front_end.external_gain_db:
            acquisition = replace(acquisition, samples=acquisition.samples * convert_db_to_amplitude(gain_db))
        state.acquisition = acquisition
        is_automatic = self._auto_alignment in ("ON", "LIGH")
        self._unaligned_capture_count = 0 if is_automatic else self._unaligned_capture_count + 1
        self._update_condition(_ALIGNMENT_MESSAGE, is_active=self._is_alignment_expired())
        self._update_condition(_OVERLOAD_MESSAGE, is_active=acquisition.is_overloaded)
        for name, condition in self._get_condition_registers().items():
            state.event_registers[name] = state.event_registers.get(name, 0) | condition
        return state.acquisition

    def _abort_measurement(self, _: Command) -> None:
        self._state.is_waiting_for_trigger = False

    def _read_waveform(self, command: Command, settings: WaveformSettings) -> str | bytes:
        self._initiate_waveform(settings)
        return self._encode_result(command)

    def _fetch_waveform(self, command: Command) -> str | bytes:
        self._require_iq_mode()
        if self._state.is_continuous:
            self._initiate()
        return self._encode_result(command)

    def _initiate_fast_capture(self, _: Command) -> None:
        self._require_iq_mode()
        self._state.fast_capture = None  # frees its memory
        self._state.fast_capture = self._acquire(self._state.fast_capture_length)
        self._state.fast_capture_position = 0

    def _fetch_fast_capture(self, command: Command) -> str | bytes:
        state = self._state
        if not state.fast_capture:
            raise ScpiError(ErrorCode.DATA_CORRUPT_OR_STALE)
        start = state.fast_capture_position
        samples = state.fast_capture.samples[start : start + state.fast_capture_block_length]
        state.fast_capture_position += len(samples)
        if len(samples) < state.fast_capture_block_length:
            self.queue_error(ScpiError(ErrorCode.EXECUTION_ERROR, "the last block is incomplete"), command.header)
        return self._encode_iq(samples)

    def _encode_result(self, command: Command) -> str | bytes:
        self._wait_for_completion()
        acquisition = self._state.acquisition
        if not acquisition:
            raise ScpiError(ErrorCode.DATA_CORRUPT_OR_STALE)
        result_number = command.suffixes.get("WAV", _SCALAR_RESULT)
        if result_number == _IQ_RESULT:
            return self._encode_iq(acquisition.samples)
        power_mw = np.maximum(np.abs(acquisition.samples) ** 2, _MIN_POWER_MW)
        if result_number == _ENVELOPE_RESULT:
            return self._encode_values(10 * np.log10(power_mw))
        if result_number != _SCALAR_RESULT:
            raise ScpiError(ErrorCode.HEADER_SUFFIX_OUT_OF_RANGE)
        mean_dbm, max_dbm, min_dbm = 10 * np.log10([power_mw.mean(), power_mw.max(), power_mw.min()])
        sample_time_s = 1 / acquisition.sample_rate_hz
        # The third value is the mean over several captures, which equals the second without averaging.
        return self._encode_values(
            [sample_time_s, mean_dbm, mean_dbm, len(power_mw), max_dbm - mean_dbm, max_dbm, min_dbm]
        )

    def _encode_iq(self, samples: Envelope) -> str | bytes:
        return self._encode_values((samples * _VOLTS_PER_SQRT_MW).view(np.float32))

    def _encode_values(self, values: ArrayLike) -> str | bytes:
        if self._state.data_format == self._ascii_format:
            return ",".join(f"{value:.9E}" for value in np.asarray(values).tolist())
        byte_order = ">" if self._state.byte_order == "NORM" else "<"
        float_type = "f4" if self._state.data_format == "REAL,32" else "f8"
        return encode_block(np.asarray(values, byte_order + float_type).tobytes())


class N9030A(XSeriesAnalyzer):
    """The first PXA, with 160 MHz by default."""

    default_options = ("B25", "B40", "B1X", "DP2", "EA3", "MPB")
    _identity = "Agilent Technologies,N9030A,US00000000,A.14.04"
    _bandwidth_options = ("B25", "B40", "B85", "B1X")


class N9020B(XSeriesAnalyzer):
    """The MXA, with 160 MHz by default."""

    default_options = ("B25", "B40", "B1X", "DP2", "EA3", "MPB")
    _identity = "Keysight Technologies,N9020B,MY00000000,A.33.03"
    _bandwidth_options = ("B25", "B40", "B85", "B1A", "B1X")


class N9030B(XSeriesAnalyzer):
    """The second PXA, with 510 MHz by default."""

    default_options = ("B25", "B40", "B5X", "DP2", "EA3", "MPB")
    _identity = "Keysight Technologies,N9030B,MY00000000,A.33.03"
    _bandwidth_options = ("B25", "B40", "B85", "B1A", "B1X", "B2X", "B5X")


class N9040B(XSeriesAnalyzer):
    """The UXA, with 510 MHz by default."""

    default_options = ("B25", "B40", "B5X", "DP2", "EA3", "MPB")
    _identity = "Keysight Technologies,N9040B,MY00000000,A.33.03"
    _bandwidth_options = ("B25", "B40", "B2X", "B5X", "H1G")
