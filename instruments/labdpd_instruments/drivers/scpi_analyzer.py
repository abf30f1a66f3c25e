"""The sequences, checks and conversions that the drivers of all SCPI signal analyzers share."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import ClassVar, override

import numpy as np
from numpy.typing import NDArray

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.setting_overrides import Setting, SettingOverrides
from labdpd_instruments.errors import InstrumentError, LinkError
from labdpd_instruments.interfaces import Analyzer, Capture, Connection, Identity, Passband, Samples
from labdpd_instruments.link import Link
from labdpd_instruments.recovery import repeat_after_fault

type Voltages = NDArray[np.floating]
"""I and Q values in volts, interleaved, shape (2 N,)."""

MW_PER_RMS_VOLT_SQUARED = 20.0  # P = V^2 / 50 ohm
RATE_TO_BANDWIDTH_RATIO = 1.25  # with a flat filter

# Instrument limits that are not confirmed by the manuals.
MAX_ATTENUATION_DB = 70.0
_PRESELECTOR_BANDWIDTH_HZ = 40e6

# Design margins, not verified on hardware.
MAX_MIXER_PEAK_DBM = -10.0
MIN_ATTENUATION_DB = 6.0  # less attenuation degrades the input match
MAX_ACQUISITION_ATTEMPTS = 3
MODE_TIMEOUT_SCALE = 24  # 120 s at the default timeout, the time that a published example allows for an alignment
_FREQUENCY_TOLERANCE_HZ = 1.0
_FREQUENCY_TOLERANCE = 1e-9  # relative, for a reply with ten significant digits
_MAX_PLAUSIBLE_VOLTAGE_V = 1e3
_CAPTURE_TIMEOUT_SCALE = 2
_CAPTURE_TIMEOUT_SCALE_PER_SAMPLE = 8e-6
_MAX_ALIGNMENT_FAILURE_COUNT = 3  # consecutive


class ScpiAnalyzer[LinkType: Link](Analyzer):
    """An analyzer that enters its I/Q mode on first use, and programs only the settings that change.

    `tune` with an unchanged sample rate sets only the center frequency, so it keeps the attenuation.

    Args:
        connection: The address, timeout and traffic log.
        link: The link for `connection`.
    """

    max_input_dbm = 30.0
    max_capture_length: int
    _model_pattern: ClassVar[str]
    _automatic_reference: ClassVar[Setting]  # selects an external reference if one is connected
    _standard_bandwidth_hz: ClassVar[float]
    _option_bandwidths_hz: ClassVar[Mapping[str, float]]
    _alignment_timeout_scale: ClassVar[float] = 2 * MODE_TIMEOUT_SCALE

    def __init__(self, connection: Connection, link: LinkType) -> None:
        super().__init__(connection)
        self._link = link
        self._overrides = SettingOverrides(link)
        self._options: list[str] = []
        self._in_iq_mode = False
        self._is_reference_selected = False
        self._has_automatic_reference = False
        self._alignment_failure_count = 0
        self._passband: Passband | None = None
        self._requested_rate_hz: float | None = None
        self._capture_length: int | None = None

    @override
    @repeat_after_fault
    def connect(self) -> Identity:
        identity = self._link.open()
        self._in_iq_mode = self._is_reference_selected = False  # the analyzer may have restarted
        options = self._link.ask("*OPT?", replies.parse_options)
        self._options = replies.normalize_options(options)
        return replace(identity, options=options)

    @override
    def close(self) -> None:
        self._in_iq_mode = self._is_reference_selected = False
        self._passband = None
        self._restore_settings()
        self._link.close()

    @override
    def pop_warnings(self) -> list[InstrumentError]:
        return self._overrides.pop_warnings()

    @override
    def bandwidth_hz(self, sample_rate_hz: float) -> float:
        return min(sample_rate_hz / RATE_TO_BANDWIDTH_RATIO, self._get_max_bandwidth_hz())

    @override
    @repeat_after_fault
    def tune(self, carrier_hz: float, sample_rate_hz: float) -> Passband:
        self._ensure_iq_mode()
        self._link.set_number("FREQ:CENT", carrier_hz, max(_FREQUENCY_TOLERANCE_HZ, _FREQUENCY_TOLERANCE * carrier_hz))
        self._check_preselector(carrier_hz, sample_rate_hz)
        if self._passband is None or sample_rate_hz != self._requested_rate_hz:
            self._passband = self._capture_length = None  # unknown if the next call fails
            self._passband = self._set_sample_rate(sample_rate_hz)
            self._requested_rate_hz = sample_rate_hz
        return self._passband

    @override
    @repeat_after_fault
    def capture(self, count: int) -> Capture:
        if self._passband is None:
            raise self._link.create_error(
                InstrumentCode.ANALYZER_NOT_TUNED, "cannot capture before it is tuned. Call tune() first."
            )
        if count > self.max_capture_length:
            raise self._create_length_error(count, self.max_capture_length)
        return self._acquire_capture(count, self._passband.sample_rate_hz)

    @override
    @repeat_after_fault
    def needs_alignment(self) -> bool:
        return self._alignment_failure_count < _MAX_ALIGNMENT_FAILURE_COUNT and self._is_alignment_expired()

    @override
    @repeat_after_fault
    def run_alignment(self) -> bool:
        try:
            is_aligned = self._link.ask("*CAL?", replies.integer, timeout_scale=self._alignment_timeout_scale) == 0
        except LinkError as error:
            if error.code != InstrumentCode.LINK_TIMEOUT:
                raise
            is_aligned = False  # a rejected query has no reply
            self._alignment_failure_count = _MAX_ALIGNMENT_FAILURE_COUNT
        self._link.read_error_queue()  # the reply gives the result, and a next command must not inherit its errors
        self._alignment_failure_count = 0 if is_aligned else self._alignment_failure_count + 1
        return is_aligned

    @abstractmethod
    def _enter_iq_mode(self) -> None:
        """Select the I/Q measurement, and override the settings that a previous user may have changed."""

    @abstractmethod
    def _restore_settings(self) -> None:
        """Undo the overrides. Must not raise."""

    @abstractmethod
    def _check_preselector(self, carrier_hz: float, sample_rate_hz: float) -> None:
        """Bypass the preselector if `carrier_hz` uses it, or else call `_require_narrow_band`."""

    @abstractmethod
    def _set_sample_rate(self, requested_hz: float) -> Passband:
        """Program the nearest supported sample rate, and return what the analyzer reports."""

    @abstractmethod
    def _acquire_capture(self, count: int, sample_rate_hz: float) -> Capture:
        """Return a new acquisition of `count` samples. `_capture_length` is the programmed length, if it is known."""

    @abstractmethod
    def _is_alignment_expired(self) -> bool:
        """Query whether the analyzer requests an alignment."""

    def _ensure_iq_mode(self) -> None:
        if not self._in_iq_mode:
            self._passband = None
            self._enter_iq_mode()
            self._in_iq_mode = True

    def _select_reference(self) -> None:
        if not self._is_reference_selected:
            self._has_automatic_reference = self._overrides.apply_setting(self._automatic_reference)
            self._is_reference_selected = True

    def _get_max_bandwidth_hz(self) -> float:
        bandwidths_hz = self._option_bandwidths_hz
        return max(
            (bandwidth_hz for option, bandwidth_hz in bandwidths_hz.items() if option in self._options),
            default=self._standard_bandwidth_hz,
        )

    def _save_data_format(self) -> None:
        if data_format := self._link.query_optional("FORM?", replies.parse_keyword):
            self._overrides.save_value("FORM", "ASC" if data_format.startswith("ASC") else data_format)

    def _compute_timeout_scale(self, count: int, sample_rate_hz: float) -> float:
        """Return the time to acquire and transfer `count` samples, as a multiple of the connection's timeout."""
        duration_scale = count / sample_rate_hz / self.connection.timeout_s
        return _CAPTURE_TIMEOUT_SCALE + _CAPTURE_TIMEOUT_SCALE_PER_SAMPLE * count + duration_scale

    def _require_narrow_band(self, sample_rate_hz: float, max_carrier_hz: float, bypass_name: str) -> None:
        """Raise unless the band fits the preselector, which is in the path above `max_carrier_hz`."""
        bandwidth_hz = self.bandwidth_hz(sample_rate_hz)
        if bandwidth_hz > _PRESELECTOR_BANDWIDTH_HZ:
            max_rate_hz = RATE_TO_BANDWIDTH_RATIO * _PRESELECTOR_BANDWIDTH_HZ
            raise self._link.create_error(
                InstrumentCode.ANALYZER_PRESELECTOR_ACTIVE,
                f"cannot bypass its preselector ({bypass_name}), which would distort a bandwidth of "
                f"{bandwidth_hz / 1e6:.1f} MHz. Use a carrier of at most {max_carrier_hz / 1e9:g} GHz, "
                f"or a sample rate of at most {max_rate_hz / 1e6:g} MS/s.",
            )

    def _create_length_error(self, count: int, max_count: int) -> InstrumentError:
        return self._link.create_error(
            InstrumentCode.ANALYZER_CAPTURE_TOO_LONG,
            f"cannot capture {count} samples; the maximum is {max_count}. Use a shorter waveform.",
        )

    def _create_invalid_data_error(self, query: str, value_count: int) -> InstrumentError:
        return self._link.create_error(
            InstrumentCode.ANALYZER_DATA_INVALID,
            f"replied to {query} with {value_count} values that are not I/Q pairs in volts. "
            "Check that no other program is using it.",
        )

    def _create_stale_data_error(self, actual_count: int, count: int) -> InstrumentError:
        """Return the error for exhausted attempts, and make the next capture program its length again."""
        self._capture_length = None
        return self._link.create_error(
            InstrumentCode.ANALYZER_DATA_STALE,
            f"returned {MAX_ACQUISITION_ATTEMPTS} consecutive stale or short acquisitions, the last with "
            f"{actual_count} of {count} samples. Check that no other program is using it, and that it supports this "
            "capture length.",
        )


def round_up_attenuation(attenuation_db: float, step_db: float) -> float:
    """Return the next multiple of `step_db` at or above `attenuation_db`, within the attenuator's range."""
    limited_db = min(max(attenuation_db, 0), MAX_ATTENUATION_DB)
    step_count = math.ceil(limited_db / step_db - 1e-9)  # floating-point error must not add a step
    return float(step_count * step_db)


def select_nominal_rate(reported_hz: float, nominal_rates_hz: Iterable[float], tolerance: float) -> float:
    """Return the first nominal rate within the relative `tolerance` of `reported_hz`, or else `reported_hz`.

    Rounding in the reported rate would otherwise cause resampling.
    """
    return next((rate for rate in nominal_rates_hz if math.isclose(rate, reported_hz, rel_tol=tolerance)), reported_hz)


def is_plausible_voltage(values_v: Voltages) -> bool:
    """Return whether all values are finite and far below the SCPI encoding of NaN, without a temporary array."""
    with np.errstate(invalid="ignore"):  # comparing a signaling NaN warns
        return bool(
            -_MAX_PLAUSIBLE_VOLTAGE_V < values_v.min(initial=0) <= values_v.max(initial=0) < _MAX_PLAUSIBLE_VOLTAGE_V
        )


def convert_to_samples(values_v: Voltages, count: int, mw_per_volt_squared: float) -> Samples:
    """Return the first `count` I/Q pairs in sqrt(mW). This is the only copy that a driver makes of a reply."""
    return np.multiply(values_v[: 2 * count], math.sqrt(mw_per_volt_squared), dtype=np.float64).view(np.complex128)
