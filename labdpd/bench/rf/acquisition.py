"""Acquisition of calibrated captures: analyzer ranging, resampling, and retries of invalid captures."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from labdpd.bench.calibration.response import AnalyzerResponse
from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.path_loss import PathLoss
from labdpd.bench.tuning import Tuning
from labdpd.core.decibels import convert_db_to_amplitude, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import BenchFault, InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.noise_estimation import estimate_noise_power
from labdpd.dsp.power import compute_power_db
from labdpd.dsp.resampling import is_same_rate, resample
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.interfaces import Analyzer, Capture

EXTRA_SAMPLE_COUNT = 1024  # beyond one period: margin for alignment, and the overlap for a noise estimate
MAX_OVERLAP_LENGTH = 1 << 16  # bounds the transfer time of a two-period capture
EDGE_SAMPLE_COUNT = 256  # discarded at each end, where resampling and equalization have transients
RESAMPLER_PASSBAND = 0.9  # of the lower sample rate
RATE_TOLERANCE = 1e-9  # a larger mismatch would shift the second period, and read as noise
STALE_HISTORY_LENGTH = 32
MAX_ATTEMPTS = 3
# Empirical, on the simulator.
ATTENUATION_STEP_DB = 4.0
RANGING_HYSTERESIS_DB = 1.0
NOISE_RISE_THRESHOLD_DB = 4.0
MAX_OVERLAP_POWER_DROP_DB = 1.0
NEGLIGIBLE_NOISE_DBC = -70.0
DOMINANT_NOISE_DBC = -10.0

TUNING_REJECTION_CODES = (
    InstrumentCode.COMMAND_REJECTED,
    InstrumentCode.SETTING_READBACK_MISMATCH,
    InstrumentCode.ANALYZER_PRESELECTOR_ACTIVE,
    InstrumentCode.INSTRUMENT_ERROR,  # the default code, as a third-party driver raises it
)

REFERENCE_UNLOCKED = Diagnostic(
    BenchCode.REFERENCE_UNLOCKED,
    "The analyzer is not locked to an external reference. Connect the generator's 10 MHz output to it.",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedCapture:
    """A capture referred to the amplifier's output, at the generator's sample rate.

    Attributes:
        samples: At least one period in sqrt(mW). A single capture starts at an arbitrary delay and phase.
        power_dbm: The average power over one period. `SignalChain` refers it to the on-period.
        noise_dbm: The power that does not repeat with the waveform, over the whole captured band.
        attenuation_db: The analyzer's input attenuation.
        offset_hz: The frequency of 0 Hz in `samples`, relative to the generator's carrier.
    """

    samples: Samples
    power_dbm: float
    noise_dbm: float
    attenuation_db: float
    offset_hz: float = 0.0

    @property
    def noise_dbc(self) -> float:
        """The noise relative to the average power."""
        return self.noise_dbm - self.power_dbm


class CaptureController:
    """Operates the analyzer through the output path.

    Args:
        analyzer: The connected analyzer.
        report_diagnostic: Receives a diagnostic for every discarded capture.

    Attributes:
        capture_count: The number of acquisitions, discarded ones included.
        bandwidth_hz: The flat bandwidth of a calibrated capture.
        analyzer_rate_hz: The sample rate of a raw capture.
        output_loss: The output path at the carrier.
        response: The analyzer's IF response, which is removed from every calibrated capture, or None.
        report_diagnostic: As given.
    """

    def __init__(self, analyzer: Analyzer, report_diagnostic: Callable[[Diagnostic], None]) -> None:
        self.capture_count = 0
        self.bandwidth_hz = 0.0
        self._analyzer = analyzer
        self.report_diagnostic = report_diagnostic
        self.output_loss = PathLoss(0.0)
        self.response: AnalyzerResponse | None = None
        self._carrier_hz = self._sample_rate_hz = self.analyzer_rate_hz = 0.0
        self._offset_hz: float | None = 0.0  # of the analyzer's center frequency; None if it is unknown
        self._fixed_attenuation_db: float | None = None
        self._attenuation_db = self._ranged_peak_dbm = math.inf
        self._recent_prefixes: deque[bytes] = deque(maxlen=STALE_HISTORY_LENGTH)
        self._previous: CalibratedCapture | None = None
        self._previous_period_length = 0

    def tune_analyzer(self, tuning: Tuning, output_loss: PathLoss, fixed_attenuation_db: float | None) -> None:
        """Tune the analyzer. With `fixed_attenuation_db`, ranging keeps that attenuation.

        Raises:
            InputError: If the bandwidth at the analyzer's actual sample rate is below `tuning.span_hz`.
        """
        passband = self._analyzer.tune(tuning.carrier_hz, tuning.sample_rate_hz)
        self._carrier_hz, self._sample_rate_hz, self._offset_hz = tuning.carrier_hz, tuning.sample_rate_hz, 0.0
        self.analyzer_rate_hz = passband.sample_rate_hz
        self.bandwidth_hz = min(passband.bandwidth_hz, tuning.sample_rate_hz)
        if self._requires_resampling(passband.sample_rate_hz):
            lower_rate_hz = min(tuning.sample_rate_hz, passband.sample_rate_hz)
            self.bandwidth_hz = min(self.bandwidth_hz, RESAMPLER_PASSBAND * lower_rate_hz)
        if self.bandwidth_hz < tuning.span_hz:
            raise InputError(
                f"The analyzer has {self.bandwidth_hz / 1e6:.1f} MHz of bandwidth at its actual sample rate of "
                f"{passband.sample_rate_hz / 1e6:g} MS/s, but the measurement spans {tuning.span_hz / 1e6:.1f} MHz. "
                "Use a narrower signal or a wider analyzer.",
                code=BenchCode.ANALYZER_BANDWIDTH_TOO_LOW,
            )
        self.output_loss = output_loss
        self.response = None
        self._fixed_attenuation_db = fixed_attenuation_db
        self._attenuation_db = self._ranged_peak_dbm = math.inf
        self._previous = None

    def set_range(self, peak_dbm: float, min_attenuation_db: float = 0.0) -> None:
        """Set the attenuation for an envelope peak of `peak_dbm` at the amplifier's output, with hysteresis.

        Unless the attenuation is fixed, it is at least `min_attenuation_db`.
        """
        is_in_range = abs(peak_dbm - self._ranged_peak_dbm) <= RANGING_HYSTERESIS_DB
        if is_in_range and self._attenuation_db >= min_attenuation_db - RANGING_HYSTERESIS_DB / 2:
            return
        self._ranged_peak_dbm = peak_dbm
        attenuation_db = self._fixed_attenuation_db
        if attenuation_db is None:
            attenuation_db = max(
                self._analyzer.attenuation_for(peak_dbm - self.output_loss.loss_db), min_attenuation_db
            )
        if attenuation_db != self._attenuation_db:
            self.set_attenuation(attenuation_db)

    def set_attenuation(self, attenuation_db: float) -> float:
        """Set the attenuation until the next ranging, and return the value that the analyzer applied."""
        self._attenuation_db = self._analyzer.set_attenuation(attenuation_db)
        return self._attenuation_db

    def acquire_raw(self, sample_count: int) -> Samples:
        """Return unchecked samples at the analyzer's own rate, in sqrt(mW) at the amplifier's output."""
        self._select_offset(0.0)
        self.capture_count += 1
        return self._analyzer.capture(sample_count).samples * convert_db_to_amplitude(self.output_loss.loss_db)

    def acquire_capture(self, period_length: int, *, capture_two_periods: bool) -> CalibratedCapture:
        """Return a valid capture. One with a noise burst is repeated, and the quietest attempt is returned.

        Args:
            period_length: The length of the waveform that is playing.
            capture_two_periods: Overlap a second period, so that a burst anywhere in the first is detected.

        Raises:
            BenchFault: If the analyzer stays overloaded, or keeps returning stale or non-finite samples.
        """
        overlap_length = min(period_length, MAX_OVERLAP_LENGTH) if capture_two_periods else 0
        self._select_offset(0.0)
        capture = self._acquire_quietest(period_length, overlap_length, self.output_loss)
        # The overlap of a long frame may fall into a gap, which lacks the noise that follows the signal.
        overlap_dbm = compute_power_db(capture.samples[: overlap_length or period_length])
        if overlap_dbm >= capture.power_dbm - MAX_OVERLAP_POWER_DROP_DB:
            self._previous = replace(capture, samples=np.empty(0, np.complex128))  # only its levels are compared
        self._previous_period_length = period_length
        return capture

    def acquire_retuned(self, period_length: int, offset_hz: float, output_loss: PathLoss) -> CalibratedCapture:
        """Return a valid capture centered `offset_hz` above the carrier, where the output path has `output_loss`.

        Raises:
            InputError: If the analyzer does not accept that center frequency.
            BenchFault: As `acquire_capture` does.
        """
        try:
            self._select_offset(offset_hz)
        except InstrumentError as error:
            if error.code not in TUNING_REJECTION_CODES:
                raise
            raise InputError(str(error), code=error.code) from error
        return self._acquire_quietest(period_length, min(period_length, MAX_OVERLAP_LENGTH), output_loss)

    def _select_offset(self, offset_hz: float) -> None:
        if offset_hz == self._offset_hz:
            return
        self._offset_hz = None
        self._analyzer.tune(self._carrier_hz + offset_hz, self._sample_rate_hz)
        if math.isfinite(self._attenuation_db):  # a driver's `tune` need not keep it
            self._analyzer.set_attenuation(self._attenuation_db)
        self._offset_hz = offset_hz

    def _acquire_quietest(self, period_length: int, overlap_length: int, output_loss: PathLoss) -> CalibratedCapture:
        sample_count = period_length + max(overlap_length, EXTRA_SAMPLE_COUNT)
        attempts = [self._acquire_calibrated(sample_count, period_length, output_loss)]
        while self._has_excess_noise(attempts[-1]) and len(attempts) < MAX_ATTEMPTS:
            attempts.append(self._acquire_calibrated(sample_count, period_length, output_loss))
        is_persistent = self._has_excess_noise(attempts[-1])
        # How much of a spur counts as noise depends on the tuning and the period, which is no change of the floor.
        if is_persistent and period_length == self._previous_period_length and not self._offset_hz:
            message = "The noise floor rose during the run. Check for interference or a loose connector."
            self.report_diagnostic(Diagnostic(BenchCode.NOISE_FLOOR_INCREASED, message))
        elif len(attempts) > 1 and not is_persistent:
            message = "A capture with a noise burst was discarded and repeated."
            self.report_diagnostic(Diagnostic(BenchCode.NOISY_CAPTURE_REPEATED, message))
        return min(attempts, key=lambda capture: capture.noise_dbm)

    def _requires_resampling(self, analyzer_rate_hz: float) -> bool:
        return not is_same_rate(self._sample_rate_hz, analyzer_rate_hz, RATE_TOLERANCE)

    def _has_excess_noise(self, capture: CalibratedCapture) -> bool:
        """Return whether the noise rose by more than a change of attenuation or of signal power explains."""
        previous = self._previous
        if previous is None or capture.noise_dbc < NEGLIGIBLE_NOISE_DBC:
            return False
        is_noise_dominant = capture.noise_dbc > max(DOMINANT_NOISE_DBC, previous.noise_dbc + NOISE_RISE_THRESHOLD_DB)
        if is_noise_dominant and not capture.offset_hz:  # a retuned capture may hold no carrier
            return True
        expected_rise_db = max(
            0.0, capture.attenuation_db - previous.attenuation_db, capture.power_dbm - previous.power_dbm
        )
        return capture.noise_dbm > previous.noise_dbm + expected_rise_db + NOISE_RISE_THRESHOLD_DB

    def _acquire_calibrated(self, sample_count: int, period_length: int, output_loss: PathLoss) -> CalibratedCapture:
        padded_count = sample_count + 2 * EDGE_SAMPLE_COUNT
        capture = self._acquire_valid(math.ceil(padded_count * self.analyzer_rate_hz / self._sample_rate_hz) + 1)
        samples, analyzer_rate_hz = capture.samples, capture.sample_rate_hz
        del capture  # so that each stage releases the samples of the one before
        if self._requires_resampling(analyzer_rate_hz):
            samples = resample(samples, analyzer_rate_hz, self._sample_rate_hz)
        if self.response:
            samples = self.response.equalize_samples(samples)
        samples = output_loss.equalize_ripple(samples)[EDGE_SAMPLE_COUNT : EDGE_SAMPLE_COUNT + sample_count]
        samples = samples * convert_db_to_amplitude(output_loss.loss_db)
        return CalibratedCapture(
            samples=samples[: period_length + EXTRA_SAMPLE_COUNT].copy(),
            power_dbm=compute_power_db(samples[:period_length]),
            noise_dbm=convert_power_to_db(estimate_noise_power(samples, period_length)),
            attenuation_db=self._attenuation_db,
            offset_hz=self._offset_hz or 0.0,
        )

    def _acquire_valid(self, sample_count: int) -> Capture:
        """Acquire until a capture is new, finite and not overloaded."""
        invalid_count = overload_count = 0
        while True:
            capture = self._analyzer.capture(sample_count)
            self.capture_count += 1
            # Noise makes every real acquisition unique, so a repeated prefix is a stale buffer.
            prefix = capture.samples[:EDGE_SAMPLE_COUNT].tobytes()
            is_stale = prefix in self._recent_prefixes and bool(capture.samples.any())
            self._recent_prefixes.append(prefix)
            if is_stale or not np.isfinite(capture.samples).all():
                invalid_count += 1
                if invalid_count == MAX_ATTEMPTS:
                    raise BenchFault(
                        f"The analyzer returned {MAX_ATTEMPTS} stale or non-finite captures. Check its trigger and "
                        "its error messages.",
                        code=BenchCode.CAPTURES_INVALID,
                    )
                message = "A stale or non-finite capture was discarded and repeated."
                self.report_diagnostic(Diagnostic(BenchCode.STALE_CAPTURE_REPEATED, message))
            elif capture.overloaded:
                message = "An overloaded capture was discarded and repeated."
                self.report_diagnostic(Diagnostic(BenchCode.OVERLOADED_CAPTURE_REPEATED, message))
                # One transient overload does not justify a higher noise floor in every later capture.
                if overload_count:
                    self._increase_attenuation(ATTENUATION_STEP_DB * overload_count)
                overload_count += 1
            else:
                return capture

    def _increase_attenuation(self, step_db: float) -> None:
        previous_db = self._attenuation_db
        if self._fixed_attenuation_db is not None:
            raise BenchFault(
                f"The analyzer is overloaded at {previous_db:g} dB of attenuation. Increase or remove "
                "bench.analyzer.attenuation, and check the output attenuator.",
                code=BenchCode.ANALYZER_OVERLOAD,
            )
        if self.set_attenuation(previous_db + step_db) <= previous_db:
            raise BenchFault(
                f"The analyzer is overloaded at its maximum attenuation of {previous_db:g} dB. Check for a missing "
                "attenuator, or for oscillation outside the band.",
                code=BenchCode.ANALYZER_OVERLOAD,
            )
