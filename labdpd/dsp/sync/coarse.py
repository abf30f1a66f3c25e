"""Coarse synchronization: the delay to the nearest sample, at any frequency offset."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from scipy import fft

from labdpd.dsp.arrays import BoolArray, Samples, iterate_blocks
from labdpd.dsp.bursts import detect_active_mask
from labdpd.dsp.power import compute_energy, compute_mean_power
from labdpd.dsp.resampling import shift_frequency
from labdpd.dsp.sync.window_selection import select_active_windows

type _Feature = Callable[[Samples], Samples]

# These values are heuristic. Lengths are in samples.
_HEAD_LENGTH = 1 << 16  # The part of each signal that the first search correlates.
_TEMPLATE_LENGTH = 1 << 14  # The part of one signal that the exhaustive search locates in the other.
_SCAN_BLOCK_LENGTH = 7 * _TEMPLATE_LENGTH  # With the template, it fills an FFT of 2^17 points.
_SCORE_WINDOW_LENGTH = 1 << 12
_SCORE_WINDOW_COUNT = 5
_SCORE_FFT_LENGTH = 4 * _SCORE_WINDOW_LENGTH
_MIN_SCORE_OVERLAP = 256
_MIN_SCORE_ACTIVE_COUNT = 32
_EARLY_EXIT_CORRELATION = 0.9
# A frequency offset that rotates the phase further than this displaces the correlation peak of a narrowband signal.
_MAX_COHERENT_ROTATION_CYCLES = 0.5
_EDGE_SEARCH_RADIUS = 32
_EDGE_TEMPLATE_LENGTH = 1024
_EDGE_TIE_RATIO = 0.98
_ONSET_BLOCK_LENGTH = 1 << 12
_ONSET_POWER_RATIO = 0.1  # Relative to the mean power.
# Correlation peaks above these fractions of the maximum are ties: within one block, and between blocks.
_PEAK_TIE_RATIO = 0.999
_BLOCK_TIE_RATIO = 0.9


@dataclass(frozen=True)
class CoarseAlignment:
    """A coarse fit of y(n) = g x(n - lag) exp(j 2 pi f n).

    Attributes:
        lag: The delay in whole samples.
        cycles_per_sample: The frequency offset f, with a resolution of 2^-14.
        correlation: The correlation coefficient in the on-period of the best window of 4096 samples, from 0 to 1.
    """

    lag: int
    cycles_per_sample: float
    correlation: float


def estimate_coarse_delay(x: Samples, y: Samples, *, exhaustive: bool = True) -> CoarseAlignment:
    """Estimate the lag and the frequency offset of a capture.

    Args:
        x: The reference, shape (N,).
        y: The capture, shape (M,).
        exhaustive: Whether to search beyond the first 65,536 active samples if they do not match.

    Returns:
        The first candidate with a correlation of at least 0.9, or else the best one. Unrelated signals give a low
        `correlation` and raise no error.
    """
    best = CoarseAlignment(0, 0.0, 0.0)
    active_mask = detect_active_mask(x)
    for index, (lag, search_range) in enumerate(_iterate_candidate_lags(x, y, exhaustive=exhaustive)):
        candidate = _score_lag(x, y, active_mask, lag, search_range)
        if candidate.correlation > min(best.correlation, _EARLY_EXIT_CORRELATION):
            best = candidate
        # Only the first candidate depends on the frequency offset.
        rotation_cycles = abs(best.cycles_per_sample) * min(len(x), len(y), _HEAD_LENGTH)
        if best.correlation >= _EARLY_EXIT_CORRELATION and (index or rotation_cycles <= _MAX_COHERENT_ROTATION_CYCLES):
            break
    return _match_silent_edge(best, x, y, active_mask) if active_mask.all() else best


def compute_overlap(x_length: int, y_length: int, lag: int) -> slice:
    """Return the indices n of y for which x(n - lag) exists. The slice is empty if there are none."""
    start = max(lag, 0)
    return slice(start, max(min(y_length, x_length + lag), start))


def compute_correlation(x: Samples, y: Samples) -> float:
    """Return the correlation coefficient |x^H y| / (||x|| ||y||), or 0 if a signal is all zero."""
    return min(float(abs(np.vdot(x, y)) / _compute_norm_product(x, y)), 1.0)


def find_correlation_peak(x: Samples, y: Samples) -> tuple[int, float]:
    """Find the maximum of |sum_n y(n) conj(x(n - lag))| / (||x|| ||y||), in single precision.

    Args:
        x: The reference, shape (N,).
        y: The capture, shape (M,).

    Returns:
        The lag and the maximum. Among peaks that agree within 0.1 %, the lag nearest to zero is returned.
    """
    fft_length = fft.next_fast_len(len(x) + len(y), real=True)
    cross_spectrum = fft.fft(_normalize_energy(y), fft_length) * fft.fft(_normalize_energy(x), fft_length).conj()
    magnitude = np.abs(fft.ifft(cross_spectrum, overwrite_x=True))
    peak_indices = np.flatnonzero(magnitude >= _PEAK_TIE_RATIO * magnitude.max())
    lags = np.where(peak_indices < len(y), peak_indices, peak_indices - fft_length)
    return int(lags[np.abs(lags).argmin()]), float(magnitude.max())


def _match_silent_edge(best: CoarseAlignment, x: Samples, y: Samples, active_mask: BoolArray) -> CoarseAlignment:
    """Return an equivalent lag at which x avoids the silence before or after a single shot of it, or else `best`.

    A signal with a periodic envelope, such as two tones, correlates at many lags.
    """
    capture_mask = detect_active_mask(y)
    onset, end = int(capture_mask.argmax()), len(y) - int(capture_mask[::-1].argmax())
    overlap = compute_overlap(len(x), len(y), best.lag)
    if overlap.start < onset:
        edge_lag = onset
    elif overlap.stop > end:
        edge_lag = end - len(x)
    else:
        return best

    overlap = compute_overlap(len(x), len(y), edge_lag)
    start = overlap.start + _EDGE_SEARCH_RADIUS
    stop = min(start + _EDGE_TEMPLATE_LENGTH, overlap.stop - _EDGE_SEARCH_RADIUS)
    if stop - start < _MIN_SCORE_OVERLAP:
        return best
    measured = shift_frequency(y[start:stop], -best.cycles_per_sample)
    lags = sorted(
        range(edge_lag - _EDGE_SEARCH_RADIUS, edge_lag + _EDGE_SEARCH_RADIUS + 1), key=lambda lag: abs(lag - edge_lag)
    )
    correlations = np.array([compute_correlation(x[start - lag : stop - lag], measured) for lag in lags])
    lag = lags[int(np.argmax(correlations >= _EDGE_TIE_RATIO * correlations.max()))]
    candidate = _score_lag(x, y, active_mask, lag, slice(onset, end))
    return candidate if candidate.correlation >= _EDGE_TIE_RATIO**2 * best.correlation else best


def _compute_norm_product(x: Samples, y: Samples) -> float:
    """Return ||x|| ||y||, or 1 if that is zero."""
    return np.sqrt(compute_energy(x)) * np.sqrt(compute_energy(y)) or 1.0


def _normalize_energy(samples: Samples) -> NDArray[np.complex64]:
    norm = np.sqrt(compute_energy(samples)) or 1
    return np.asarray(samples / norm, np.complex64)


def _iterate_candidate_lags(x: Samples, y: Samples, *, exhaustive: bool) -> Iterator[tuple[int, slice]]:
    """Yield lags in order of increasing cost, each with the range of y from which it was estimated."""
    features: list[_Feature] = [np.asarray, _compute_lag_product]
    x_onset = _find_onset(x)
    y_onset = _find_onset(y)
    x_head = x[x_onset : x_onset + _HEAD_LENGTH]
    y_head = y[y_onset : y_onset + _HEAD_LENGTH]
    for feature in (*features, _compute_envelope_power):
        lag, _ = find_correlation_peak(feature(x_head), feature(y_head))
        yield lag + y_onset - x_onset, slice(y_onset, y_onset + _HEAD_LENGTH)

    if exhaustive and max(len(x), len(y)) > _HEAD_LENGTH:
        # Any overlap begins at the start of one of the two signals.
        for feature in reversed(features):
            y_index = _locate_template(x_head[:_TEMPLATE_LENGTH], y, feature)
            yield y_index - x_onset, slice(y_index, y_index + _TEMPLATE_LENGTH)
            x_index = _locate_template(y_head[:_TEMPLATE_LENGTH], x, feature)
            yield y_onset - x_index, slice(y_onset, y_onset + _TEMPLATE_LENGTH)


def _compute_lag_product(samples: Samples) -> Samples:
    """Return x(n + 1) conj(x(n)) minus its mean. A frequency offset changes it only by a constant phase."""
    product = samples[1:] * samples[:-1].conj()
    return np.asarray(product - product.mean())


def _compute_envelope_power(samples: Samples) -> Samples:
    """Return |x(n)|^2 with its mean. Without it, the envelope of two tones would also match in antiphase."""
    return samples * samples.conj()


def _find_onset(samples: Samples) -> int:
    """Return the start of the first active block of a long signal, and 0 for a short one."""
    if len(samples) <= _HEAD_LENGTH:
        return 0
    min_power = _ONSET_POWER_RATIO * compute_mean_power(samples)
    # The last sample is excluded, because the lag product needs two samples.
    for block in iterate_blocks(len(samples) - 1, _ONSET_BLOCK_LENGTH):
        if compute_mean_power(samples[block]) >= min_power:
            return int(block.start)
    return 0


def _locate_template(template: Samples, samples: Samples, feature: _Feature) -> int:
    """Return the first index of `samples` at which the correlation with `template` is near its maximum."""
    template_feature = feature(template)
    peaks = []
    for start in range(0, max(len(samples) - _TEMPLATE_LENGTH, 1), _SCAN_BLOCK_LENGTH - _TEMPLATE_LENGTH):
        block = samples[start : start + _SCAN_BLOCK_LENGTH]
        lag, magnitude = find_correlation_peak(template_feature, feature(block))
        # The normalization by the block's energy would otherwise favor a short last block.
        peaks.append((start + lag, magnitude * np.sqrt(len(block))))
    max_score = max(score for _, score in peaks)
    return next(index for index, score in peaks if score >= _BLOCK_TIE_RATIO * max_score)


def _score_lag(x: Samples, y: Samples, active_mask: BoolArray, lag: int, search_range: slice) -> CoarseAlignment:
    """Evaluate a lag in short windows, which a clock offset or a dropout elsewhere does not decorrelate."""
    overlap = compute_overlap(len(x), len(y), lag)
    lower = max(overlap.start, search_range.start)
    upper = min(overlap.stop, search_range.stop)
    best = CoarseAlignment(lag, 0.0, 0.0)
    if upper - lower < min(len(x) // 2, len(y) // 2, _MIN_SCORE_OVERLAP):
        return best

    window_length = min(_SCORE_WINDOW_LENGTH, upper - lower)
    mask = active_mask[lower - lag : upper - lag]
    if mask.all():
        starts = np.unique(np.linspace(0, len(mask) - window_length, _SCORE_WINDOW_COUNT).astype(int))
    elif np.count_nonzero(mask) >= _MIN_SCORE_ACTIVE_COUNT:
        starts = select_active_windows(mask, window_length, _SCORE_WINDOW_COUNT)
    else:
        return best
    for start in lower + starts:
        window = slice(start - lag, start - lag + window_length)
        reference = x[window]
        measured = y[start : start + window_length] * active_mask[window]
        # At the correct lag, y conj(x) has a spectral line at the frequency offset.
        magnitude = np.abs(fft.fft(measured * reference.conj(), _SCORE_FFT_LENGTH))
        correlation = float(magnitude.max() / _compute_norm_product(reference, measured))
        if correlation > best.correlation:
            cycles_per_sample = (int(magnitude.argmax()) / _SCORE_FFT_LENGTH + 0.5) % 1 - 0.5
            best = CoarseAlignment(lag, cycles_per_sample, correlation)
        if correlation >= _EARLY_EXIT_CORRELATION:
            break
    return best
