"""Noise power estimation from two periods of a periodic signal."""

import numpy as np

from labdpd.dsp.arrays import Samples
from labdpd.dsp.phase_tracking import remove_relative_phase
from labdpd.dsp.power import compute_mean_power

# Both values are heuristic. The filter has 2 * _MAX_TAP_OFFSET + 1 taps; the ridge is relative to the signal energy.
_MAX_TAP_OFFSET = 2
_RIDGE = 1e-3
# Heuristic. For additive noise, the ratio is 1 with a standard deviation of 0.03 at 1024 samples.
_MAX_RADIAL_POWER_RATIO = 0.85
_MIN_SNR = 10  # Heuristic. Without a signal, as in the gap of a burst, there is no phase to separate.


def estimate_noise_power(samples: Samples, period_length: int) -> float:
    """Estimate the power of the component that does not repeat from one period to the next.

    A short FIR filter h predicts the second period from the first, which absorbs frequency and clock offsets. The
    prediction error e contains the white noise of the second period, and that of the first filtered by h:

        noise power = mean |e(n)|^2 / (1 + ||h||^2)

    Phase noise is excluded. It varies from one capture to the next, and would be mistaken for a noise burst. Additive
    noise divides equally between amplitude and phase, so if the phase has significantly more, twice the power of the
    amplitude error replaces mean |e(n)|^2.

    Args:
        samples: The capture, shape (N,). The estimate uses N - period_length - 4 samples, so N must be larger.
        period_length: The period in samples.

    Returns:
        The noise power over the whole sampled band, in the unit of |samples|^2.
    """
    second_period = samples[period_length + _MAX_TAP_OFFSET : len(samples) - _MAX_TAP_OFFSET]
    regressors = [samples[offset : offset + len(second_period)] for offset in range(2 * _MAX_TAP_OFFSET + 1)]
    predicted, noise_gain = _predict_period(regressors, second_period)
    error_power = compute_mean_power(second_period - predicted)
    if _has_phase_noise(predicted, second_period, error_power):
        # The filter has fitted a part of the phase noise, which it turns into an amplitude error.
        second_period = remove_relative_phase(predicted, second_period)
        predicted, noise_gain = _predict_period(regressors, second_period)
        error_power = min(error_power, 2 * _compute_amplitude_error_power(predicted, second_period))
    return error_power / (1 + noise_gain)


def _predict_period(regressors: list[Samples], second_period: Samples) -> tuple[Samples, float]:
    """Return the least-squares prediction of `second_period`, and the filter's noise gain ||h||^2."""
    gram = np.array([[np.vdot(first, second) for second in regressors] for first in regressors])

    # Regularize toward a unit impulse. A free filter would suppress the out-of-band noise of the first period.
    gram += _RIDGE * gram[0, 0].real * np.eye(len(regressors))
    difference = second_period - regressors[_MAX_TAP_OFFSET]
    taps = np.linalg.lstsq(gram, np.array([np.vdot(regressor, difference) for regressor in regressors]))[0]
    taps[_MAX_TAP_OFFSET] += 1

    predicted = np.asarray(sum(tap * regressor for tap, regressor in zip(taps, regressors, strict=True)))
    return predicted, float(np.vdot(taps, taps).real)


def _has_phase_noise(predicted: Samples, measured: Samples, error_power: float) -> bool:
    if compute_mean_power(predicted) <= _MIN_SNR * error_power:
        return False
    return 2 * _compute_amplitude_error_power(predicted, measured) < _MAX_RADIAL_POWER_RATIO * error_power


def _compute_amplitude_error_power(predicted: Samples, measured: Samples) -> float:
    """Return the power of the component of their difference that is parallel to their sum."""
    # The direction of the sum is independent of the noise in the difference, even in the gaps of a burst.
    magnitude = np.abs(measured + predicted) + np.finfo(np.float64).tiny
    error = (np.abs(measured) ** 2 - np.abs(predicted) ** 2) / magnitude
    # Phase noise lowers the least-squares gain of the prediction. This restores it.
    error -= magnitude * (error @ magnitude / (magnitude @ magnitude or 1))
    return float(np.mean(error**2))
