"""The delay as a function of time. A sample clock offset appears as a slope, and dropped samples as a step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy import fft

from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.bursts import detect_active_mask, select_active
from labdpd.dsp.peak_interpolation import interpolate_peak_offset
from labdpd.dsp.power import compute_mean_power
from labdpd.dsp.resampling import generate_phasor
from labdpd.dsp.sync.coarse import CoarseAlignment, compute_overlap, find_correlation_peak
from labdpd.dsp.sync.window_selection import Indices, estimate_rms_bandwidth, select_active_windows
from labdpd.dsp.windows import create_tukey_window

# All tuned values in this module are heuristic. Lengths and delays are in samples.
_MIN_WINDOW_LENGTH = 256
_MAX_WINDOW_LENGTH = 1024
_MIN_WINDOW_COUNT = 4
_TARGET_WINDOW_COUNT = 16  # Windows are shortened until this many fit.
_MAX_WINDOW_COUNT = 48
_MIN_LOCKED_WINDOW_COUNT = 3

# The delay of one window.
_MIN_REFERENCE_POWER_RATIO = 0.05  # Relative to the power of the on-period of x.
# The RMS bandwidth in radians per window. With less, the window's own shape decides the correlation peak.
_MIN_WINDOW_BANDWIDTH_RAD = 12.0
_MIN_CORRELATION_RATIO = 0.7  # Relative to the coarse correlation.
_CORRELATION_OVERSAMPLING = 2
_LAG_PENALTY = 0.3
_MAX_SEARCH_RADIUS = 1 << 16

# A delay step is a discontinuity if it exceeds both a minimum and a multiple of the median step.
_MIN_DELAY_STEP = 0.4
_STEP_TO_MEDIAN_RATIO = 10
# Four standard errors of a median, in median absolute deviations divided by the square root of the count.
_SLOPE_CONFIDENCE = 7.4

# A slope is a clock offset if its t statistic exceeds _MIN_T_STATISTIC + _SMALL_SAMPLE_PENALTY / degrees of freedom,
# and the delay drifts by more than _MIN_DELAY_DRIFT in total.
_MIN_T_STATISTIC = 5
_SMALL_SAMPLE_PENALTY = 60
_MIN_DELAY_DRIFT = 0.02


@dataclass(frozen=True)
class Discontinuity:
    """A range of the capture in which the delay steps, or the correlation with the reference is lost.

    Attributes:
        start: The first index of the range.
        stop: The index after the range.
        dropped_sample_count: The number of dropped samples. It is negative for inserted samples, and zero for a
            corrupted segment.
    """

    start: int
    stop: int
    dropped_sample_count: int


@dataclass(frozen=True)
class DelayTrackingResult:
    """The timing errors of a capture.

    Attributes:
        clock_offset: The relative excess of the capture's sample rate over the reference's; 1e-6 is 1 ppm. It is zero
            unless it is statistically significant.
        discontinuities: The discontinuities in ascending order.
        continuous_segment: The longest range of the capture without a discontinuity.
    """

    clock_offset: float
    discontinuities: list[Discontinuity]
    continuous_segment: slice


def track_delay(coarse_alignment: CoarseAlignment, x: Samples, y: Samples, *, periodic: bool) -> DelayTrackingResult:
    """Measure the delay in up to 48 windows, and detect a clock offset and discontinuities from it.

    Args:
        coarse_alignment: The lag and the frequency offset of y.
        x: The reference, shape (N,).
        y: The capture, shape (M,).
        periodic: Whether x is one period of a repeating signal.

    Returns:
        The timing errors. None are reported if the overlap is below 1024 samples, or fewer than 3 windows correlate.
        Windows in the gaps of a burst signal are not used, nor those in which the signal is almost a single tone.
    """
    whole_capture = slice(0, len(y))
    overlap = whole_capture if periodic else compute_overlap(len(x), len(y), coarse_alignment.lag)
    overlap_length = overlap.stop - overlap.start
    if overlap_length < _MIN_WINDOW_COUNT * _MIN_WINDOW_LENGTH:
        return DelayTrackingResult(0.0, [], whole_capture)

    active_mask = detect_active_mask(x)
    if active_mask.all():
        window_length = _select_window_length(overlap_length)
        window_count = min(overlap_length // window_length, _MAX_WINDOW_COUNT)
        starts = np.linspace(overlap.start, overlap.stop - window_length, window_count).astype(np.int64)
    else:
        mask = np.resize(np.roll(active_mask, coarse_alignment.lag - overlap.start), overlap_length)
        window_length = _select_window_length(int(np.count_nonzero(mask)))
        # After dropped samples, the bursts of y are not where the coarse lag expects them.
        if not (capture_mask := detect_active_mask(y)[overlap]).all():
            mask |= capture_mask
        starts = overlap.start + select_active_windows(mask, window_length, _MAX_WINDOW_COUNT)
    if len(starts) < _MIN_LOCKED_WINDOW_COUNT:
        return DelayTrackingResult(0.0, [], whole_capture)
    min_power = _MIN_REFERENCE_POWER_RATIO * compute_mean_power(select_active(x, active_mask))
    starts, delays = _measure_window_delays(
        coarse_alignment, x, y, starts, window_length, min_power=min_power, periodic=periodic
    )
    if np.count_nonzero(np.isfinite(delays)) < _MIN_LOCKED_WINDOW_COUNT:
        return DelayTrackingResult(0.0, [], whole_capture)

    discontinuities, window_groups = _detect_discontinuities(starts, delays, window_length, len(y))
    return DelayTrackingResult(
        _estimate_clock_offset(starts, delays, window_groups),
        _merge_overlapping(discontinuities),
        find_longest_continuous_segment(discontinuities, overlap) if discontinuities else whole_capture,
    )


def find_longest_continuous_segment(discontinuities: Sequence[Discontinuity], search_range: slice) -> slice:
    """Return the longest part of `search_range` that contains none of the ascending `discontinuities`."""
    starts = [search_range.start, *(max(gap.stop, search_range.start) for gap in discontinuities)]
    stops = [*(min(gap.start, search_range.stop) for gap in discontinuities), search_range.stop]
    return max(map(slice, starts, stops, strict=True), key=lambda segment: segment.stop - segment.start)


def _select_window_length(sample_count: int) -> int:
    power_of_two = 1 << max((sample_count // _TARGET_WINDOW_COUNT).bit_length() - 1, 0)
    return min(max(power_of_two, _MIN_WINDOW_LENGTH), _MAX_WINDOW_LENGTH)


def _measure_window_delays(
    coarse_alignment: CoarseAlignment,
    x: Samples,
    y: Samples,
    starts: Indices,
    window_length: int,
    *,
    min_power: float,
    periodic: bool,
) -> tuple[Indices, RealArray]:
    """Return the starts of the windows in which x is active, and their delays: NaN where y does not correlate."""
    offsets = np.arange(window_length)
    measured = y[starts[:, None] + offsets] * generate_phasor(-coarse_alignment.cycles_per_sample, window_length)
    min_correlation = _MIN_CORRELATION_RATIO * coarse_alignment.correlation

    def extract_reference(x_starts: Indices) -> Samples:
        return x.take(x_starts[:, None] + offsets, mode="wrap")

    def measure_delay(index: int, lag: int) -> float:
        reference = extract_reference(starts[[index]] - lag)
        return lag + float(_estimate_local_delays(reference, measured[[index]], min_correlation)[0])

    lags = np.full(len(starts), coarse_alignment.lag)
    delays = lags + _estimate_local_delays(extract_reference(starts - lags), measured, min_correlation)

    # Reacquire the remaining windows: first at the most recent lag, and then by a wide search.
    recent_lag = coarse_alignment.lag
    for index in np.flatnonzero(np.isnan(delays)).tolist():
        delays[index] = measure_delay(index, recent_lag)
        if np.isnan(delays[index]):
            x_start = _locate_window(x, measured[index], starts[index] - recent_lag, periodic=periodic)
            delays[index] = measure_delay(index, starts[index] - x_start)
        if np.isfinite(delays[index]):
            recent_lag = round(delays[index])
        lags[index] = recent_lag

    x_starts = starts - lags
    reference = extract_reference(x_starts)
    is_active = np.mean(np.abs(reference) ** 2, axis=1) > min_power
    is_active &= estimate_rms_bandwidth(reference) * window_length >= _MIN_WINDOW_BANDWIDTH_RAD
    if not periodic:
        # At least three quarters of a window must lie inside x.
        is_active &= (x_starts >= -window_length // 4) & (x_starts <= len(x) - window_length * 3 // 4)
    return starts[is_active], delays[is_active]


def _locate_window(x: Samples, window_samples: Samples, expected_start: int, *, periodic: bool) -> int:
    """Return the index of x, near `expected_start`, at which a window of the capture correlates best."""
    search_radius = min(_MAX_SEARCH_RADIUS, len(x) // 2 + len(window_samples) if periodic else len(x))
    lower = expected_start - search_radius
    upper = expected_start + search_radius
    if not periodic:
        lower = max(lower, 0)
        upper = min(upper, len(x))
    if lower >= upper:
        return expected_start
    lag, _ = find_correlation_peak(x.take(np.arange(lower, upper), mode="wrap"), window_samples)
    return lower - lag


def _estimate_local_delays(reference: Samples, measured: Samples, min_correlation: float) -> RealArray:
    """Return the interpolated correlation peak of each row, or NaN where it is below `min_correlation`."""
    window_count, window_length = reference.shape
    window = create_tukey_window(window_length, window_length // 8)
    reference = reference * window
    measured = measured * window
    cross_spectrum = np.fft.fftshift(fft.fft(measured) * fft.fft(reference).conj(), axes=1)
    search_radius = window_length // 8  # In oversampled lags.
    magnitude = np.abs(fft.ifft(cross_spectrum, _CORRELATION_OVERSAMPLING * window_length))
    magnitude = magnitude[:, np.arange(-search_radius, search_radius + 1)]

    left, center, right = magnitude[:, :-2], magnitude[:, 1:-1], magnitude[:, 2:]
    lags = np.arange(1 - search_radius, search_radius) / _CORRELATION_OVERSAMPLING
    is_local_maximum = center >= np.maximum(left, right)
    # The correlation of a multitone signal is periodic. The penalty selects the peak nearest to zero lag.
    scores = np.where(is_local_maximum, center, 0) / (1 + _LAG_PENALTY * np.log1p(np.abs(lags)))
    peak_columns = scores.argmax(axis=1)
    peaks = np.arange(window_count), peak_columns
    left, center, right = left[peaks], center[peaks], right[peaks]

    is_strict_peak = (scores[peaks] > 0) & (left - 2 * center + right < 0)
    min_magnitude = min_correlation * np.linalg.norm(reference, axis=1) * np.linalg.norm(measured, axis=1)
    # The zero-padded inverse FFT has divided the correlation by the oversampling factor.
    is_correlated = _CORRELATION_OVERSAMPLING * center > min_magnitude
    delays = lags[peak_columns] + interpolate_peak_offset(left, center, right) / _CORRELATION_OVERSAMPLING
    return np.where(is_strict_peak & is_correlated, delays, np.nan)


def _detect_discontinuities(
    starts: Indices, delays: RealArray, window_length: int, capture_length: int
) -> tuple[list[Discontinuity], list[Indices]]:
    """Return the discontinuities, and the indices of the windows in each continuous group between them."""
    locked_indices = np.flatnonzero(np.isfinite(delays))
    locked_starts = starts[locked_indices]
    intervals = np.diff(locked_starts)
    delay_steps = np.diff(delays[locked_indices])
    delay_steps -= _estimate_robust_slope(delay_steps, intervals) * intervals  # Remove a clock offset.
    is_step = np.abs(delay_steps) > max(_MIN_DELAY_STEP, _STEP_TO_MEDIAN_RATIO * np.median(np.abs(delay_steps)))
    boundaries = np.flatnonzero(is_step | (np.diff(locked_indices) > 1))

    # Each range includes the adjacent locked windows, because they may contain a part of the discontinuity.
    discontinuities = []
    if locked_indices[0] > 0:
        discontinuities.append(Discontinuity(0, int(locked_starts[0]) + window_length, 0))
    for index in boundaries:
        dropped_sample_count = -round(delay_steps[index]) if is_step[index] else 0
        stop = int(locked_starts[index + 1]) + window_length
        discontinuities.append(Discontinuity(int(locked_starts[index]), stop, dropped_sample_count))
    if locked_indices[-1] < len(starts) - 1:
        discontinuities.append(Discontinuity(int(locked_starts[-1]), capture_length, 0))
    return discontinuities, np.split(locked_indices, boundaries + 1)


def _estimate_robust_slope(delay_steps: RealArray, intervals: Indices) -> float:
    """Return the median slope. Within its confidence interval, the steps across the gaps between bursts decide it."""
    slopes = delay_steps / intervals
    median = np.median(slopes)
    margin = _SLOPE_CONFIDENCE * np.median(np.abs(slopes - median)) / np.sqrt(len(slopes))
    weighted_median = np.quantile(slopes, 0.5, weights=intervals, method="inverted_cdf")
    return float(np.clip(weighted_median, median - margin, median + margin))


def _estimate_clock_offset(starts: Indices, delays: RealArray, window_groups: list[Indices]) -> float:
    """Return the common slope of the delay, with one intercept per group, or zero if it is not significant."""
    if len(window_groups) > 1:
        # The windows adjacent to a discontinuity may be biased.
        window_groups = [group[1:-1] for group in window_groups if len(group) > 3]
    degrees_of_freedom = sum(len(group) - 1 for group in window_groups) - 1
    if degrees_of_freedom < 2:
        return 0.0

    centered_times = np.concatenate([starts[group] - starts[group].mean() for group in window_groups])
    centered_delays = np.concatenate([delays[group] - delays[group].mean() for group in window_groups])
    time_energy = centered_times @ centered_times
    slope = float(centered_times @ centered_delays / time_energy)
    residual_variance = np.sum((centered_delays - slope * centered_times) ** 2) / degrees_of_freedom
    standard_error = np.sqrt(residual_variance / time_energy)

    min_t_statistic = _MIN_T_STATISTIC + _SMALL_SAMPLE_PENALTY / degrees_of_freedom
    is_significant = abs(slope) > min_t_statistic * standard_error and abs(slope) * np.ptp(starts) > _MIN_DELAY_DRIFT
    return slope if is_significant else 0.0


def _merge_overlapping(discontinuities: list[Discontinuity]) -> list[Discontinuity]:
    """Merge overlapping ranges. A discontinuity inside a window is detected on both sides of it."""
    merged: list[Discontinuity] = []
    for current in discontinuities:
        if merged and current.start < merged[-1].stop:
            previous = merged.pop()
            merged.append(
                Discontinuity(
                    previous.start, current.stop, previous.dropped_sample_count + current.dropped_sample_count
                )
            )
        else:
            merged.append(current)
    return merged
