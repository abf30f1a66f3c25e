"""Fine synchronization: the fractional delay and the frequency offset of two coarsely aligned signals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy from scipy import fft

from labdpd.dsp.arrays import BoolArray, RealArray, Samples, iterate_blocks, select_segments
from labdpd.dsp.bursts import detect_active_mask, list_active_ranges
from labdpd.dsp.peak_interpolation import interpolate_peak_offset
from labdpd.dsp.phase_tracking import measure_block_errors, select_stiffness
from labdpd.dsp.power import compute_energy
from labdpd.dsp.regression import build_memoryless_basis, solve_least_squares
from labdpd.dsp.resampling import compute_delay_response, delay_signal, generate_phasor, shift_frequency
from labdpd.dsp.sync.window_selection import select_active_windows
from labdpd.dsp.windows import create_tukey_window

# All tuned values in this module are heuristic. Lengths and delays are in samples.
_SEGMENT_COUNT = 32
_SEGMENT_LENGTH = 2048
_MAX_EDGE_LENGTH = 32
_SEARCH_RADIUS = 8

# The frequency estimate.
_MIN_DECIMATED_LENGTH = 64
_MIN_DECIMATED_BURST_LENGTH = 8
_MAX_DECIMATION_FACTOR = 512
_MAX_TILTED_BURST_LENGTH = 1 << 16  # A longer burst averages out the phase error that a fractional delay causes.
_ZERO_PADDING_FACTOR = 8
_PEAK_CANDIDATE_RATIO = 0.98  # It exceeds the scalloping loss, which is 0.6 % at this zero padding.
_ZERO_FREQUENCY_TIE_RATIO = 0.999

# Newton's method on the cross-correlation.
_LAG_TIE_PENALTY = 1e-9  # Relative, per sample of lag.
_MAX_NEWTON_ITERATIONS = 8
_MAX_NEWTON_STEP = 0.25
_NEWTON_TOLERANCE = 1e-3
_FLAT_SLOPE = 1e-6  # This and the next are relative to the squared correlation.
_FLAT_CURVATURE = 1e-9

# The Gauss-Newton step and its significance test.
_RIDGE = 1e-9  # Relative to the signal energy.
_MAX_DELAY_CORRECTION = 0.5
_MAX_LINEAR_ERROR = 0.5  # The relative change of the signal up to which a longer, significant step is taken.
_BATCH_COUNTS = (8, 64)
_DELAY_SIGNIFICANCE = 3  # Standard errors.
_FREQUENCY_SIGNIFICANCE = 5
_WANDER_BATCH_COUNT = 16
_WANDER_SIGNIFICANCE = 4
_MIN_FRACTIONAL_DELAY = 1e-6
_MIN_PHASE_DRIFT_CYCLES = 1e-7  # Over the whole signal.


@dataclass(frozen=True)
class FineOffsets:
    """A fit of y(n) = g x(n - d) exp(j 2 pi f n).

    Attributes:
        delay_samples: The delay d.
        cycles_per_sample: The frequency offset f.
        has_converged: False if the last step exceeded half a sample. Estimate again at the new lag then.
    """

    delay_samples: float
    cycles_per_sample: float
    has_converged: bool


@dataclass(frozen=True)
class _Correction:
    value: float
    standard_error: float
    sensitivity: float  # The relative RMS change of the signal per unit of `value`.


def estimate_fine_offsets(x: Samples, y: Samples, coarse_cycles_per_sample: float) -> FineOffsets:
    """Estimate the residual delay and the frequency offset.

    The initial estimates are the spectral peak of y conj(x) and the peak of the band-limited cross-correlation.
    Amplifier distortion acts as noise in both, so one Gauss-Newton step refines them against a memoryless polynomial
    of x.

    Args:
        x: The reference, shape (N,).
        y: The capture, aligned to x within about one sample, shape (N,).
        coarse_cycles_per_sample: An initial estimate of the frequency offset.

    Returns:
        The offsets. A fractional delay or a frequency offset that is not statistically significant is set to zero.
    """
    sample_count = len(x)
    active_mask = detect_active_mask(x)
    cycles_per_sample = _estimate_frequency_offset(x, y, active_mask, coarse_cycles_per_sample)
    if not active_mask.all() and max(map(len, list_active_ranges(active_mask))) <= _MAX_TILTED_BURST_LENGTH:
        # The fractional delay tilts the phase of a short burst, which may have selected another peak of the comb.
        delay_samples = _estimate_rough_delay(x, y, active_mask, cycles_per_sample)
        cycles_per_sample = _estimate_frequency_offset(
            delay_signal(x, delay_samples, periodic=True), y, active_mask, cycles_per_sample
        )

    segments = _select_active_segments(active_mask)
    indices = np.concatenate([np.arange(segment.start, segment.stop) for segment in segments])
    edge_length = min(_MAX_EDGE_LENGTH, sample_count // 8)
    window = np.tile(create_tukey_window(len(indices) // len(segments), edge_length), len(segments))
    reference = x[indices]
    measured = np.concatenate([shift_frequency(y[segment], -cycles_per_sample, segment.start) for segment in segments])

    fft_length = fft.next_fast_len(len(indices), real=True)
    measured_spectrum = fft.fft(measured * window, fft_length)
    delay_samples = _maximize_correlation(measured_spectrum * fft.fft(reference * window, fft_length).conj())
    measured = fft.ifft(measured_spectrum * compute_delay_response(-delay_samples, fft_length))[: len(indices)]

    delay_correction, drift_correction, estimate_wander = _solve_gauss_newton_step(
        reference, measured, indices / sample_count - 0.5, window, edge_length, active_mask[indices]
    )
    max_step = _MAX_DELAY_CORRECTION
    if abs(delay_correction.value) > _DELAY_SIGNIFICANCE * delay_correction.standard_error:
        max_step = max(max_step, _MAX_LINEAR_ERROR / delay_correction.sensitivity)
    delay_step = float(np.clip(delay_correction.value, -max_step, max_step))
    delay_samples += delay_step
    cycles_per_sample += drift_correction.value / sample_count

    min_drift_cycles = max(_FREQUENCY_SIGNIFICANCE * drift_correction.standard_error, _MIN_PHASE_DRIFT_CYCLES)
    drift_cycles = abs(cycles_per_sample * sample_count)
    if drift_cycles < min_drift_cycles or drift_cycles < _WANDER_SIGNIFICANCE * estimate_wander():
        cycles_per_sample = 0.0
    min_fractional_delay = max(_DELAY_SIGNIFICANCE * delay_correction.standard_error, _MIN_FRACTIONAL_DELAY)
    if abs(delay_samples - round(delay_samples)) < min_fractional_delay:
        delay_samples = round(delay_samples)
    return FineOffsets(delay_samples, cycles_per_sample, has_converged=abs(delay_step) <= _MAX_DELAY_CORRECTION)


def _estimate_rough_delay(x: Samples, y: Samples, active_mask: BoolArray, cycles_per_sample: float) -> float:
    """Return the peak of the cross-correlation over the start of the on-period, without the frequency offset of y."""
    indices = np.flatnonzero(active_mask)[:_SEGMENT_LENGTH]
    fft_length = fft.next_fast_len(len(indices))
    measured = y[indices] * np.exp(-2j * np.pi * cycles_per_sample * indices)
    return _maximize_correlation(fft.fft(measured, fft_length) * fft.fft(x[indices], fft_length).conj())


def _select_active_segments(active_mask: BoolArray) -> list[slice]:
    """Return segments of equal length that bound the cost of the estimate, and lie in the on-period."""
    segments = select_segments(len(active_mask), _SEGMENT_COUNT, _SEGMENT_LENGTH)
    if len(segments) == 1 or active_mask.all():
        return segments
    starts = select_active_windows(active_mask, _SEGMENT_LENGTH, _SEGMENT_COUNT)
    return [slice(start, start + _SEGMENT_LENGTH) for start in starts.tolist()]


def _estimate_frequency_offset(
    x: Samples, y: Samples, active_mask: BoolArray, coarse_cycles_per_sample: float
) -> float:
    """Return the frequency of the spectral peak of y conj(x), after mixing down and integrate-and-dump decimation."""
    decimation_factor = int(np.clip(len(x) // _MIN_DECIMATED_LENGTH, 1, _MAX_DECIMATION_FACTOR))
    if not active_mask.all():
        # Only the phase slope within a burst tells the peaks of the comb apart.
        burst_length = max(map(len, list_active_ranges(active_mask)))
        decimation_factor = min(decimation_factor, max(burst_length // _MIN_DECIMATED_BURST_LENGTH, 1))
    decimated_length = len(x) // decimation_factor
    mixer = generate_phasor(-coarse_cycles_per_sample, decimation_factor)
    # Each block must contain a whole number of decimation intervals.
    blocks = iterate_blocks(decimated_length * decimation_factor, 128 * decimation_factor)
    decimated = np.concatenate([(y[block] * x[block].conj()).reshape(-1, len(mixer)) @ mixer for block in blocks])
    # The mixer restarts in each interval. This restores its phase continuity.
    decimated = shift_frequency(decimated, -coarse_cycles_per_sample * decimation_factor)

    magnitude = np.abs(fft.fft(decimated, fft.next_fast_len(_ZERO_PADDING_FACTOR * decimated_length)))
    # Short bursts give a comb of almost equal peaks, so their heights are interpolated before they are compared.
    is_local_maximum = magnitude >= np.maximum(np.roll(magnitude, 1), np.roll(magnitude, -1))
    peak_indices = np.flatnonzero(is_local_maximum & (magnitude >= _PEAK_CANDIDATE_RATIO * magnitude.max()))
    left, center, right = (magnitude.take(peak_indices + offset, mode="wrap") for offset in (-1, 0, 1))
    offsets = interpolate_peak_offset(left, center, right)
    heights = center + (right - left) * offsets / 4
    residual_cycles = ((peak_indices + offsets) / len(magnitude) + 0.5) % 1 - 0.5
    frequencies = coarse_cycles_per_sample + residual_cycles / decimation_factor
    is_zero = np.abs(frequencies) * len(x) < 1 / _ZERO_PADDING_FACTOR
    return float(frequencies[np.argmax(np.where(is_zero, heights / _ZERO_FREQUENCY_TIE_RATIO, heights))])


def _maximize_correlation(cross_spectrum: Samples) -> float:
    """Return the delay d near zero that maximizes |r(d)|^2, where r(d) = sum_k S(k) exp(j omega_k d)."""
    bin_count = len(cross_spectrum)
    search_radius = min(_SEARCH_RADIUS, bin_count // 4)
    lags = np.arange(-search_radius, search_radius + 1)
    magnitude = np.abs(fft.ifft(cross_spectrum)[lags])
    # A tone correlates equally at every lag. The penalty then selects zero.
    delay_samples = float(lags[np.argmax(magnitude * (1 - _LAG_TIE_PENALTY * np.abs(lags)))])

    omega = 2 * np.pi * fft.fftfreq(bin_count)
    omega_powers = np.stack([np.ones(bin_count), omega, omega**2])
    for _ in range(_MAX_NEWTON_ITERATIONS):
        shifted_spectrum = cross_spectrum * compute_delay_response(-delay_samples, bin_count)
        correlation, first_moment, second_moment = _multiply_real_matrix(omega_powers, shifted_spectrum)
        # The first derivative and the negated second derivative of |r|^2 / 2.
        slope = -(correlation.conjugate() * first_moment).imag
        curvature = (correlation.conjugate() * second_moment).real - abs(first_moment) ** 2
        squared_magnitude = abs(correlation) ** 2
        if curvature <= _FLAT_CURVATURE * squared_magnitude and abs(slope) <= _FLAT_SLOPE * squared_magnitude:
            break
        if curvature > 0:
            step = float(np.clip(slope / curvature, -_MAX_NEWTON_STEP, _MAX_NEWTON_STEP))
        else:
            step = _MAX_NEWTON_STEP * float(np.sign(slope))
        delay_samples += step
        if abs(step) < _NEWTON_TOLERANCE:
            break
    return delay_samples


def _multiply_real_matrix(matrix: RealArray, vector: Samples) -> Samples:
    """Return matrix @ vector without making a complex copy of the matrix."""
    return (matrix @ vector.view(np.float64).reshape(-1, 2)).view(np.complex128).ravel()


def _solve_gauss_newton_step(
    reference: Samples,
    measured: Samples,
    normalized_time: RealArray,
    window: RealArray,
    edge_length: int,
    active_mask: BoolArray,
) -> tuple[_Correction, _Correction, Callable[[], float]]:
    """Return the real a (samples) and b (cycles) of the fit measured = p - a p' + b j 2 pi t p.

    p is a memoryless polynomial of the reference, p' is its time derivative, and t runs from -0.5 to 0.5. The third
    result computes the standard error of b under phase noise, which only a significant b needs.
    """
    basis = build_memoryless_basis(reference)
    predicted = solve_least_squares(basis, measured) @ basis
    fft_length = fft.next_fast_len(len(reference), real=True)
    differentiator = 2j * np.pi * fft.fftfreq(fft_length)
    derivative = fft.ifft(fft.fft(predicted * window, fft_length) * differentiator)[: len(reference)]

    # Exclude the window's edges, which the delay compensation has moved by up to the search radius.
    if edge_length > _SEARCH_RADIUS:
        is_flat = (np.roll(window, _SEARCH_RADIUS) == 1) & (np.roll(window, -_SEARCH_RADIUS) == 1)
    else:
        is_flat = window == 1
    basis *= is_flat

    # The target, then the two rows of the Jacobian. Projecting out the basis eliminates the polynomial's coefficients.
    signals = np.stack([measured, -derivative, 2j * np.pi * normalized_time * predicted]) * is_flat
    signals -= solve_least_squares(basis, signals) @ basis
    gram = (signals.conj() @ signals.T).real
    # The delay of a tone is only a phase, so without the ridge its step would be unbounded.
    ridge = _RIDGE * compute_energy(predicted) + 1e-300
    steps = np.linalg.solve(gram[1:, 1:] + ridge * np.eye(2), gram[1:, 0])
    residual = signals[0] - steps @ signals[1:]
    used = slice(None) if active_mask.all() else active_mask
    delay_correction, drift_correction = (
        _Correction(
            float(steps[index]),
            _estimate_standard_error(signals[1 + index][used], residual[used]),
            float(np.sqrt((gram[1 + index, 1 + index] + ridge) / (compute_energy(predicted) or 1))),
        )
        for index in range(2)
    )
    is_used = is_flat & active_mask
    return (
        delay_correction,
        drift_correction,
        lambda: _estimate_wander_cycles(predicted[is_used], residual[is_used], normalized_time[is_used]),
    )


def _estimate_wander_cycles(predicted: Samples, residual: Samples, normalized_time: RealArray) -> float:
    """Return the standard error of the drift if the residual has a slow phase, and else zero.

    Such a phase is taken as a random walk, which drifts by itself: over a time T, with a variance of D T. The
    diffusion constant D is estimated from the phase steps between batches.
    """
    errors = measure_block_errors(predicted, predicted + residual)
    if errors is None or select_stiffness(errors) is None:
        return 0.0
    starts = np.linspace(0, len(predicted), _WANDER_BATCH_COUNT, endpoint=False).astype(int)
    phase_cycles = np.angle(np.add.reduceat(predicted.conj() * (predicted + residual), starts)) / (2 * np.pi)
    times = np.add.reduceat(normalized_time, starts) / np.diff(starts, append=len(predicted))
    diffusion = np.mean(np.diff(phase_cycles) ** 2 / np.diff(times))
    return float(np.sqrt(diffusion / np.ptp(times)))


def _estimate_standard_error(regressor: Samples, residual: Samples) -> float:
    """Return a coefficient's standard error from batch sums, because long-term memory correlates the residual."""
    scores = (regressor.conj() * residual).real
    score_deviations = [
        np.linalg.norm([batch.sum() for batch in np.array_split(scores, batch_count)]) for batch_count in _BATCH_COUNTS
    ]
    return float(max(score_deviations)) / (compute_energy(regressor) or 1)
