"""The Keysight X-Series signal analyzers, in their IQ Analyzer mode."""

import logging
import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple, override

import numpy as np

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.condition_link import ConditionLink
from labdpd_instruments.drivers.scpi_analyzer import (
    MAX_ACQUISITION_ATTEMPTS,
    MAX_MIXER_PEAK_DBM,
    MIN_ATTENUATION_DB,
    MODE_TIMEOUT_SCALE,
    MW_PER_RMS_VOLT_SQUARED,
    RATE_TO_BANDWIDTH_RATIO,
    ScpiAnalyzer,
    Voltages,
    convert_to_samples,
    is_plausible_voltage,
    round_up_attenuation,
    select_nominal_rate,
)
from labdpd_instruments.drivers.setting_overrides import Setting
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.interfaces import Capture, Connection, Identity, Passband
from labdpd_instruments.recovery import repeat_after_fault
from labdpd_instruments.replies import ErrorQueueEntry

# From the X-Series manuals.
_OVERLOAD_MASK = 1 << 4 | 1 << 5  # STAT:QUES:INT: overload and over range
_STALE_DATA_MASK = 1 << 12  # STAT:QUES:INT
_ALIGNMENT_REQUIRED_MASK = 1 << 14  # STAT:QUES:CAL
_CLEARED_NUMBER_OFFSET = 1000  # added to the number of a condition message when the condition ends
_ATTENUATION_STEP_DB = 2
_SCALAR_RESULT_COUNT = 7  # values in the reply to FETC:WAV1?

# From a published example of the fast capture.
_FAST_CAPTURE_OPTIONS = frozenset({"DP2", "B40", "B1X", "MPB"})
_FAST_CAPTURE_MEMORY_SAMPLES = 536_870_908

# Instrument limits that are not confirmed by the manuals.
_OPTION_BANDWIDTHS_HZ = {
    "B25": 25e6,
    "B40": 40e6,
    "B85": 85e6,
    "B1A": 125e6,
    "B1X": 160e6,
    "B1Y": 160e6,
    "B2X": 255e6,
    "B5X": 510e6,
    "H1G": 1e9,
}
_MAX_RATES_HZ_BY_BANDWIDTH = {255e6: 300e6, 510e6: 600e6}  # the others end at 1.25 times their bandwidth
_PRESELECTOR_MIN_FREQUENCY_HZ = 3.6e9
_CAPTURE_MEMORY_SAMPLES = 4_000_000

_MW_PER_PEAK_VOLT_SQUARED = MW_PER_RMS_VOLT_SQUARED / 2

# Design margins, not verified on hardware.
_ATTENUATION_TOLERANCE_DB = 0.01
_SAMPLE_RATE_TOLERANCE = 1e-6  # relative
_POWER_TOLERANCE_DB = 0.3
_MARGIN_SAMPLES = 2  # the length is set as a duration, which the analyzer rounds
_TRIAL_CAPTURE_LENGTH = 1000
_FAST_CAPTURE_BLOCK_LENGTH = 2**17

MAX_WAVEFORM_CAPTURE_LENGTH = _CAPTURE_MEMORY_SAMPLES - _MARGIN_SAMPLES
"""The longest capture without the fast capture."""
_MAX_FAST_CAPTURE_LENGTH = _FAST_CAPTURE_MEMORY_SAMPLES - _FAST_CAPTURE_BLOCK_LENGTH

# These are outside the measurement, so `CONF:WAV` does not reset them. A gain or a correction may scale the samples
# and the reported mean power alike, which no comparison of the two detects.
_INPUT_SETTINGS = (
    Setting("FEED", "RF", is_required=True),
    Setting("INP:COUP", "AC", is_optional=True),  # the millimeter-wave units have only DC coupling
    Setting("CORR:SA:GAIN", "0", is_required=True, is_verified=True, is_restored=True),
    Setting("CORR:CSET:ALL", "OFF", is_required=True, is_verified=True, is_restored=True),
    Setting("POW:GAIN", "OFF", is_optional=True),  # the preamplifier
    Setting("WAV:IF:GAIN", "LOW"),
)
_TRANSFER_SETTINGS = (
    Setting("INIT:CONT", "OFF", is_required=True, is_restored=True),
    Setting("FORM:BORD", "SWAP", is_required=True, is_restored=True),
)
_GENERATOR_REFERENCE_FREQUENCY = Setting("ROSC:EXT:FREQ", "10000000", is_optional=True, is_restored=True)
_PRESELECTOR_BYPASS = Setting("POW:MW:PATH", "MPBY", is_restored=True)


class _ScalarResults(NamedTuple):
    """The first two values of the reply to `FETC:WAV1?`."""

    sample_period_s: float
    mean_power_dbm: float


class XSeriesAnalyzer(ScpiAnalyzer[ConditionLink]):
    """The base class of the X-Series drivers, which make single untriggered acquisitions.

    The driver disables automatic alignment, external gain and amplitude corrections. `close` restores them, with the
    sweep mode, the data format, the preselector path and the reference.

    Args:
        connection: The address, timeout and traffic log.
    """

    max_capture_length = _MAX_FAST_CAPTURE_LENGTH  # `connect` lowers it if the options lack the fast capture
    _standard_bandwidth_hz = 10e6
    _option_bandwidths_hz = _OPTION_BANDWIDTHS_HZ
    _automatic_reference = Setting("ROSC:SOUR:TYPE", "SENS", is_restored=True)

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, ConditionLink(connection, self._model_pattern, _is_condition_message))
        self._has_alignment_message = False
        self._saved_alignment_mode: str | None = None
        self._mw_per_volt_squared: float | None = None

    @override
    @repeat_after_fault
    def connect(self) -> Identity:
        identity = super().connect()
        self._link.pop_messages()  # those of a previous user
        if _FAST_CAPTURE_OPTIONS.isdisjoint(self._options):
            self.max_capture_length = min(self.max_capture_length, MAX_WAVEFORM_CAPTURE_LENGTH)
        return identity

    @override
    def pop_warnings(self) -> list[InstrumentError]:
        self._process_messages()
        return super().pop_warnings()

    @override
    def bandwidth_hz(self, sample_rate_hz: float) -> float:
        if sample_rate_hz >= self._get_max_rate_hz():
            return self._get_max_bandwidth_hz()
        return super().bandwidth_hz(sample_rate_hz)

    @override
    def attenuation_for(self, peak_dbm: float) -> float:
        return round_up_attenuation(max(peak_dbm - MAX_MIXER_PEAK_DBM, MIN_ATTENUATION_DB), _ATTENUATION_STEP_DB)

    @override
    @repeat_after_fault
    def set_attenuation(self, attenuation_db: float) -> float:
        self._ensure_iq_mode()  # each mode has its own attenuation setting
        applied_db = round_up_attenuation(attenuation_db, _ATTENUATION_STEP_DB)
        self._link.set_number("POW:ATT", applied_db, _ATTENUATION_TOLERANCE_DB)
        return applied_db

    @override
    @repeat_after_fault
    def reference_is_locked(self) -> bool | None:
        self._select_reference()
        is_locked = self._query_reference_lock()
        if is_locked is False and self._overrides.apply_setting(_GENERATOR_REFERENCE_FREQUENCY):
            return self._query_reference_lock()
        return is_locked

    @override
    @repeat_after_fault
    def run_alignment(self) -> bool:
        is_aligned = super().run_alignment()
        self._process_messages()
        self._has_alignment_message = not is_aligned
        return is_aligned

    @override
    def _is_alignment_expired(self) -> bool:
        self._process_messages()
        status = self._link.query_optional("STAT:QUES:CAL:COND?", replies.integer)
        return self._has_alignment_message if status is None else bool(status & _ALIGNMENT_REQUIRED_MASK)

    @override
    def _restore_settings(self) -> None:
        alignment_mode, self._saved_alignment_mode = self._saved_alignment_mode, None
        try:
            self._overrides.restore_values()
            if alignment_mode:
                # Last and not checked, because the analyzer now runs its pending alignments before it replies.
                self._link.write(f"CAL:AUTO {alignment_mode}")
        except InstrumentError:
            self._overrides.report_unrestored({"CAL:AUTO": alignment_mode} if alignment_mode else {})

    def _get_max_rate_hz(self) -> float:
        max_bandwidth_hz = self._get_max_bandwidth_hz()
        return _MAX_RATES_HZ_BY_BANDWIDTH.get(max_bandwidth_hz, RATE_TO_BANDWIDTH_RATIO * max_bandwidth_hz)

    def _query_reference_lock(self) -> bool | None:
        self._link.wait_for_completion()
        source = self._link.query_optional("ROSC:SOUR?", replies.parse_keyword)
        if source is None:
            return None
        if not source.startswith("EXT"):
            return False
        # The summary bit in STAT:QUES:COND? is latched, and may describe an earlier state.
        status = self._link.query_optional("STAT:QUES:FREQ:COND?", replies.integer)
        return None if status is None else status == 0

    @override
    def _enter_iq_mode(self) -> None:
        link, overrides = self._link, self._overrides
        link.command("INST:SEL BASIC", wait=True, timeout_scale=MODE_TIMEOUT_SCALE)
        link.command("CONF:WAV")  # must precede the other settings, because it restores the measurement's defaults
        for command in ("WAV:AVER OFF", "TRIG:WAV:SOUR IMM"):
            link.command(command)
        self._save_data_format()
        for setting in (*_TRANSFER_SETTINGS, *_INPUT_SETTINGS):
            overrides.apply_setting(setting)
        self._select_reference()
        if not link.try_command("WAV:DIF:FILT:TYPE FLAT", log_level=logging.INFO):
            overrides.apply_setting(Setting("WAV:BAND:SHAP", "FLAT"))
        if "EA3" in self._options:
            overrides.apply_setting(Setting("POW:EATT:STAT", "OFF"))  # the electronic attenuator
        self._disable_auto_alignment()

    def _disable_auto_alignment(self) -> None:
        """Prevent an alignment from delaying a capture for minutes while RF is on."""
        alignment_mode = self._link.query_optional("CAL:AUTO?", replies.parse_keyword)
        if alignment_mode not in (None, "OFF", "0"):
            self._saved_alignment_mode = alignment_mode
            self._link.command("CAL:AUTO OFF")

    @override
    def _check_preselector(self, carrier_hz: float, sample_rate_hz: float) -> None:
        if carrier_hz > _PRESELECTOR_MIN_FREQUENCY_HZ and not (
            "MPB" in self._options and self._overrides.apply_setting(_PRESELECTOR_BYPASS)
        ):
            self._require_narrow_band(sample_rate_hz, _PRESELECTOR_MIN_FREQUENCY_HZ, "option MPB")

    @override
    def _set_sample_rate(self, requested_hz: float) -> Passband:
        bandwidth_hz = self.bandwidth_hz(requested_hz)
        programmed_hz = min(requested_hz, self._get_max_rate_hz())
        # The two settings are coupled, and some firmware accepts only one of them. The result is measured below.
        self._link.try_command(f"WAV:DIF:BAND {bandwidth_hz:.12g}", log_level=logging.INFO)
        self._link.try_command(f"WAV:SRAT {programmed_hz:.12g}", log_level=logging.INFO)
        measured_hz = 1 / self._measure_sample_period(programmed_hz)
        actual_hz = select_nominal_rate(measured_hz, (requested_hz, programmed_hz), _SAMPLE_RATE_TOLERANCE)
        # Without a readback, only the ratio that holds for every option is certain.
        filter_bandwidth_hz = self._link.query_optional("WAV:DIF:BAND?", replies.number)
        if filter_bandwidth_hz and actual_hz == self._get_max_rate_hz():
            return Passband(actual_hz, min(self._get_max_bandwidth_hz(), filter_bandwidth_hz))
        return Passband(actual_hz, min(actual_hz / RATE_TO_BANDWIDTH_RATIO, filter_bandwidth_hz or math.inf))

    def _measure_sample_period(self, nominal_rate_hz: float) -> float:
        """Return the sample period in seconds of a trial acquisition; `WAV:SRAT?` is wrong on some firmware."""
        link = self._link
        self._set_capture_length(_TRIAL_CAPTURE_LENGTH, nominal_rate_hz)
        link.command("FORM REAL,64")  # a period rounded to 32 bits would appear as a clock offset in a long capture
        link.command("INIT:IMM", wait=True, timeout_scale=MODE_TIMEOUT_SCALE)
        period_s = self._fetch_scalar_results("<f8").sample_period_s
        link.command("FORM REAL,32")
        if not 0 < period_s < 1:
            raise link.create_error(
                InstrumentCode.ANALYZER_DATA_INVALID,
                f"reports a sample period of {period_s:g} s. Restart its IQ Analyzer application.",
            )
        return period_s

    def _set_capture_length(self, count: int, sample_rate_hz: float) -> None:
        self._capture_length = None
        self._link.command(f"WAV:SWE:TIME {(count + _MARGIN_SAMPLES) / sample_rate_hz:.12g}")

    @override
    def _acquire_capture(self, count: int, sample_rate_hz: float) -> Capture:
        if count > MAX_WAVEFORM_CAPTURE_LENGTH:
            return self._acquire_fast_capture(count, sample_rate_hz)
        if count != self._capture_length:
            self._set_capture_length(count, sample_rate_hz)
            self._capture_length = count
        timeout_scale = self._compute_timeout_scale(count, sample_rate_hz)
        values_v, overloaded = self._acquire_values(
            "READ:WAV0?", count, lambda: self._link.query_values("READ:WAV0?", "<f4", timeout_scale=timeout_scale)
        )
        if self._mw_per_volt_squared is None and not overloaded and values_v.any():
            self._mw_per_volt_squared = self._detect_power_scale(values_v)
        samples = convert_to_samples(values_v, count, self._mw_per_volt_squared or _MW_PER_PEAK_VOLT_SQUARED)
        return Capture(samples, sample_rate_hz, overloaded)

    def _acquire_fast_capture(self, count: int, sample_rate_hz: float) -> Capture:
        """Acquire into the deep memory, which reports no mean power to detect the power scale from."""
        link = self._link
        is_scale_unknown = (
            self._mw_per_volt_squared is None
            and self._acquire_capture(_TRIAL_CAPTURE_LENGTH, sample_rate_hz).overloaded
        )
        link.command(f"FCAP:BLOC {_FAST_CAPTURE_BLOCK_LENGTH}")
        block_length = min(max(link.ask("FCAP:BLOC?", replies.integer), 2), _FAST_CAPTURE_BLOCK_LENGTH)
        block_count = math.ceil(count / block_length)  # an incomplete last block would queue an error
        link.set_number("FCAP:LENG", block_count * block_length, 0)

        def read_blocks() -> Voltages:
            link.command("INIT:FCAP", wait=True, timeout_scale=self._compute_timeout_scale(count, sample_rate_hz))
            blocks_v = np.empty((block_count, 2 * block_length), np.float32)
            timeout_scale = self._compute_timeout_scale(block_length, sample_rate_hz)
            for index in range(block_count):
                values_v = link.query_values("FETC:FCAP?", "<f4", timeout_scale=timeout_scale)
                if len(values_v) != 2 * block_length:
                    return blocks_v[:index].ravel()
                blocks_v[index] = values_v
            return blocks_v.ravel()

        values_v, overloaded = self._acquire_values("FETC:FCAP?", count, read_blocks)
        samples = convert_to_samples(values_v, count, self._mw_per_volt_squared or _MW_PER_PEAK_VOLT_SQUARED)
        return Capture(samples, sample_rate_hz, overloaded or is_scale_unknown)

    def _acquire_values(self, query: str, count: int, read_values: Callable[[], Voltages]) -> tuple[Voltages, bool]:
        """Return at least `count` new I/Q pairs in volts from `read_values`, and whether the input was overloaded."""
        link = self._link
        self._process_messages()  # earlier overloads do not concern this acquisition
        for attempt in range(1, MAX_ACQUISITION_ATTEMPTS + 1):
            values_v = read_values()
            integrity_status = link.ask("STAT:QUES:INT:COND?", replies.integer)
            link.check_error_queue(query)
            overload_states = self._process_messages()
            is_overloaded = bool(integrity_status & _OVERLOAD_MASK) or overload_states[-1:] == [True]
            if len(values_v) % 2 or not is_plausible_voltage(values_v):
                raise self._create_invalid_data_error(query, len(values_v))
            # A short acquisition was made before the capture length changed.
            if integrity_status & _STALE_DATA_MASK or len(values_v) < 2 * count:
                continue
            # An overload that began and ended since the previous acquisition may or may not be in this one.
            if is_overloaded or not any(overload_states) or attempt == MAX_ACQUISITION_ATTEMPTS:
                return values_v, is_overloaded or any(overload_states)
        raise self._create_stale_data_error(len(values_v) // 2, count)

    def _process_messages(self) -> list[bool]:
        """Consume the condition messages. Return True for each start of an overload and False for each end."""
        overload_states = []
        for message in self._link.pop_messages():
            # Matched by description, because the numbers are not confirmed.
            description = message.description.lower()
            is_active = message.number < _CLEARED_NUMBER_OFFSET and "cleared" not in description
            if "overload" in description:
                overload_states.append(is_active)
            elif "align now" in description:
                self._has_alignment_message = is_active
            elif is_active:
                self._overrides.add_warning(
                    InstrumentCode.ANALYZER_CONDITION, f"reported the condition {message}. Check its message list."
                )
        return overload_states

    def _fetch_scalar_results(self, dtype: str) -> _ScalarResults:
        values = self._link.query_values("FETC:WAV1?", dtype)
        if len(values) < _SCALAR_RESULT_COUNT:
            raise self._link.create_error(
                InstrumentCode.ANALYZER_DATA_INVALID,
                f"replied to FETC:WAV1? with {len(values)} values instead of {_SCALAR_RESULT_COUNT}. "
                "Restart its IQ Analyzer application.",
            )
        return _ScalarResults(sample_period_s=float(values[0]), mean_power_dbm=float(values[1]))

    def _detect_power_scale(self, values_v: Voltages) -> float:
        """Return mW/V^2 for peak or RMS volts, whichever reproduces the mean power that the analyzer reports."""
        reported_dbm = self._fetch_scalar_results("<f4").mean_power_dbm
        mean_square = 2 * float(np.mean(np.square(values_v), dtype=np.float64))
        for scale in (_MW_PER_PEAK_VOLT_SQUARED, MW_PER_RMS_VOLT_SQUARED):
            if abs(10 * math.log10(scale * mean_square) - reported_dbm) < _POWER_TOLERANCE_DB:
                return scale
        computed_dbm = 10 * math.log10(_MW_PER_PEAK_VOLT_SQUARED * mean_square)
        raise self._link.create_error(
            InstrumentCode.ANALYZER_POWER_MISMATCH,
            f"reports a mean power of {reported_dbm:.2f} dBm, but its samples have {computed_dbm:.2f} dBm. Turn off "
            "its amplitude corrections and external gain, and declare them in bench.output_loss.",
        )


class N9020b(XSeriesAnalyzer):
    """The N9020B MXA, with up to 160 MHz of bandwidth."""

    max_model_bandwidth_hz = _OPTION_BANDWIDTHS_HZ["B1X"]
    _model_pattern = "N9020"
    _option_bandwidths_hz: ClassVar = {
        option: _OPTION_BANDWIDTHS_HZ[option] for option in ("B25", "B40", "B85", "B1A", "B1X")
    }


class N9030b(XSeriesAnalyzer):
    """The N9030B PXA, with up to 510 MHz of bandwidth."""

    max_model_bandwidth_hz = _OPTION_BANDWIDTHS_HZ["B5X"]
    _model_pattern = "N9030"
    _option_bandwidths_hz: ClassVar = {
        option: bandwidth_hz for option, bandwidth_hz in _OPTION_BANDWIDTHS_HZ.items() if option != "H1G"
    }


class N9040b(XSeriesAnalyzer):
    """The N9040B UXA, with up to 1 GHz of bandwidth."""

    max_model_bandwidth_hz = _OPTION_BANDWIDTHS_HZ["H1G"]
    _model_pattern = "N9040"


def _is_condition_message(entry: ErrorQueueEntry) -> bool:
    """Return whether `entry` reports the start or the end of a condition. Rejections have negative numbers."""
    return entry.number > 0 or "overload" in entry.description.lower()
