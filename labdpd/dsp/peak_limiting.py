"""Peak limiting, of samples and of the analog waveform that a generator reconstructs from them."""

import math

import numpy as np
lazy from scipy import fft, ndimage

from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.filtering import map_periodic_blocks
from labdpd.dsp.resampling import compute_delay_response

_OVERSAMPLING_FACTOR = 8
# 0.05 dB, for a peak between two oversampled points. Such a peak is underestimated by at most cos(pi B / 16) for a
# two-sided bandwidth of B cycles per sample, so the margin is a strict bound up to B = 0.55.
_INTERSAMPLE_PEAK_MARGIN = 1.006

# These values are heuristic.
_CUTOFF_COUNT = 3
_GAIN_WINDOW_LENGTH = 33
_MAX_LIMITER_ITERATIONS = 3
# The limiter targets a level below the limit, because a time-varying gain alters the intersample peaks.
_TARGET_PEAK_RATIO = 0.998


def compute_analog_envelope(samples: Samples, passband_cycles: float) -> RealArray:
    """Estimate the envelope of a periodic waveform after the generator's reconstruction filter.

    The filter's roll-off is unknown. A monotonic zero-phase roll-off is a convex combination of ideal low-pass filters,
    so its output peaks no higher than the worst of theirs. Three cutoffs are evaluated, from the passband edge to the
    Nyquist frequency.

    Args:
        samples: One period, shape (N,).
        passband_cycles: The two-sided bandwidth in which the generator is flat, divided by the sample rate.

    Returns:
        The maximum of |x(t)| in each interval n <= t < n + 1, plus a margin of 0.05 dB, shape (N,).
    """
    return map_periodic_blocks(samples, lambda period: _compute_period_envelope(period, passband_cycles))


def limit_analog_peaks(samples: Samples, max_peak: float, passband_cycles: float) -> Samples:
    """Limit the analog envelope of a periodic waveform by peak windowing.

    The gain is reduced smoothly around each excessive peak. If peaks remain after three iterations, the whole waveform
    is scaled down.

    Args:
        samples: One period, shape (N,).
        max_peak: The positive limit on `compute_analog_envelope`, in the unit of `samples`.
        passband_cycles: The two-sided bandwidth in which the generator is flat, divided by the sample rate.

    Returns:
        The limited waveform, shape (N,), or `samples` itself if it is within the limit.
    """
    target_peak = _TARGET_PEAK_RATIO * max_peak
    for _ in range(_MAX_LIMITER_ITERATIONS):
        envelope = compute_analog_envelope(samples, passband_cycles)
        if envelope.max() <= max_peak:
            return samples
        samples = samples * _compute_limiter_gain(envelope, target_peak)
    remaining_peak = float(compute_analog_envelope(samples, passband_cycles).max())
    return samples * min(1.0, target_peak / remaining_peak)


def clip_magnitude(samples: Samples, max_peak: float) -> Samples:
    """Return x min(1, max_peak / |x|), which limits the magnitude and preserves the phase.

    Args:
        samples: The signal x, of any shape.
        max_peak: The positive, finite limit, in the unit of `samples`.
    """
    # The margin prevents rounding from leaving a sample above `max_peak`.
    peak_limit = max_peak * (1 - 4 * math.ulp(1.0))
    return samples * (peak_limit / np.maximum(np.abs(samples), peak_limit))


def _compute_period_envelope(samples: Samples, passband_cycles: float) -> RealArray:
    sample_count = len(samples)
    spectrum = fft.fft(samples.astype(np.complex64), overwrite_x=True)
    subsample_advance = compute_delay_response(-1 / _OVERSAMPLING_FACTOR, sample_count).astype(np.complex64)
    envelope = np.zeros(sample_count, np.float32)
    for bandwidth_cycles in np.unique(np.linspace(min(passband_cycles, 1.0), 1.0, _CUTOFF_COUNT)):
        edge_index = math.floor(bandwidth_cycles / 2 * sample_count)
        filtered_spectrum = spectrum.copy()
        filtered_spectrum[edge_index + 1 : sample_count - edge_index] = 0
        for _ in range(_OVERSAMPLING_FACTOR):
            np.maximum(envelope, np.abs(fft.ifft(filtered_spectrum)), out=envelope)
            filtered_spectrum *= subsample_advance
    return _INTERSAMPLE_PEAK_MARGIN * envelope.astype(np.float64)


def _compute_limiter_gain(envelope: RealArray, target_peak: float) -> RealArray:
    window = np.hanning(_GAIN_WINDOW_LENGTH)
    gain_reduction = 1 - target_peak / np.maximum(envelope, target_peak)
    # Dilate before smoothing, so that the reduction keeps its full value at the peak.
    gain_reduction = ndimage.maximum_filter1d(gain_reduction, len(window), mode="wrap")
    return np.asarray(1 - ndimage.convolve1d(gain_reduction, window / window.sum(), mode="wrap"), np.float64)
