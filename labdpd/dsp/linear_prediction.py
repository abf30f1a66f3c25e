"""Linear prediction beyond the end of a signal, by Burg's method."""

import numpy as np

from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_energy, compute_peak

# These values are heuristic.
_MAX_ORDER = 32
_MIN_SAMPLES_PER_COEFFICIENT = 4
_HISTORY_LENGTH = 2048
# Relative to the signal energy. It keeps the recursion defined after a tone has been predicted exactly.
_REGULARIZATION = 1e-10
# The prediction error across a continuous wrap, relative to the largest error before the wrap.
_MAX_ERROR_GROWTH = 2
# Relative to the signal peak. The minimum admits the crossfade between two OFDM symbols, where a period usually ends.
# Above the maximum the signal is unpredictable, so that a step could not be detected.
_MIN_ERROR_THRESHOLD = 0.01
_MAX_ERROR_THRESHOLD = 0.5


def extrapolate_linear_prediction(samples: Samples, sample_count: int) -> Samples:
    """Predict the samples that follow a signal, by x(n) = sum_k a_k x(n - k).

    Args:
        samples: The signal, shape (N,). The predictor is fitted to its last 2048 samples.
        sample_count: The number of samples to predict.

    Returns:
        x(N), x(N + 1), ..., shape (sample_count,). The predictor is stable, so the prediction decays to zero.
    """
    coefficients = _fit_burg_predictor(samples[-_HISTORY_LENGTH:])
    order = len(coefficients)
    extended = np.concatenate([samples[len(samples) - order :], np.zeros(sample_count, np.complex128)])
    for index in range(sample_count):
        extended[index + order] = coefficients @ extended[index : index + order]
    return extended[order:]


def is_continuous_at_wrap(tail: Samples, head: Samples) -> bool:
    """Return whether `head` continues `tail` without a discontinuity.

    The test compares the linear prediction error across the junction with the error inside `tail`.

    Args:
        tail: The samples before the junction. To test whether x is periodic, pass x as both arguments.
        head: The samples after the junction.

    Returns:
        False also if the signal is unpredictable, as white noise is, or too short to fit a predictor.
    """
    tail = tail[-_HISTORY_LENGTH:]
    coefficients = _fit_burg_predictor(tail)
    order = len(coefficients)
    if order == 0:
        return False
    error_filter = np.append(1, -coefficients[::-1])
    errors = np.abs(np.convolve(np.concatenate([tail, head[:order]]), error_filter, "valid"))
    peak = compute_peak(tail)
    threshold = max(_MAX_ERROR_GROWTH * errors[:-order].max(), _MIN_ERROR_THRESHOLD * peak)
    return bool(errors[-order:].max() <= threshold < _MAX_ERROR_THRESHOLD * peak)


def _fit_burg_predictor(samples: Samples) -> Samples:
    """Return the predictor coefficients, that of the oldest sample first."""
    forward_error = samples[1:]
    backward_error = samples[:-1]
    polynomial = np.ones(1, np.complex128)
    energy_floor = _REGULARIZATION * compute_energy(samples) + 1e-300
    for _ in range(min(_MAX_ORDER, len(samples) // _MIN_SAMPLES_PER_COEFFICIENT)):
        error_energy = compute_energy(forward_error) + compute_energy(backward_error) + energy_floor
        reflection = -2 * np.vdot(backward_error, forward_error) / error_energy
        forward_error, backward_error = (
            (forward_error + reflection * backward_error)[1:],
            (backward_error + reflection.conjugate() * forward_error)[:-1],
        )
        polynomial = np.append(polynomial, 0)
        polynomial = polynomial + reflection * polynomial[::-1].conj()
    return -polynomial[:0:-1]
