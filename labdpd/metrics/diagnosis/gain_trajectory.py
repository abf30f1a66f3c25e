"""The complex gain of a capture over time, and the part of it that an amplifier's slow memory can explain."""

import math
from functools import cached_property

import numpy as np

from labdpd.core.decibels import MIN_POWER_RATIO
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.metrics.diagnosis.capture_model import CaptureModel, Indices

BLOCK_LENGTH = 64
MIN_BLOCK_COUNT = 16

# In blocks. At 100 MHz they span 1 to 650 us, which covers bias networks, channel heating and trap emission.
_TIME_CONSTANTS = (2, 8, 32, 128, 1024)
_RANK_TOLERANCE = 1e-6  # of the largest singular value of the normalized regressors
# In standard deviations of the covariance of independent blocks.
_MIN_COVARIANCE_SIGNIFICANCE = 3


class GainTrajectory:
    """The gain of the output relative to its model, in blocks of 64 samples of the on-period.

    Args:
        model: The model of the capture.

    Attributes:
        model: As given.
        times: The index of the center of each block, shape (K,).
        log_gain: The gain in nepers, plus j times the phase in radians, shape (K,).
        weights: The energy of each block. The weights sum to 1.
    """

    def __init__(self, model: CaptureModel) -> None:
        self.model = model
        indices, prediction, error = (
            values[: len(values) // BLOCK_LENGTH * BLOCK_LENGTH].reshape(-1, BLOCK_LENGTH) for values in model.residual
        )
        energies = np.vecdot(prediction, prediction).real
        energies += MIN_POWER_RATIO * (energies.sum() or 1)
        gain = 1 + np.vecdot(prediction, error) / energies
        self.times: Indices = indices[:, BLOCK_LENGTH // 2].astype(np.intp)
        self.log_gain: Samples = np.log(np.where(gain == 0, math.sqrt(MIN_POWER_RATIO), gain))
        self.weights: RealArray = energies / energies.sum()

    @property
    def duration_samples(self) -> float:
        """The length of a continuous signal whose samples have the same spread in time as the on-period."""
        return math.sqrt(12) * float(self.model.residual.indices.std())

    @cached_property
    def ramp(self) -> RealArray:
        """A linear function of time that rises by 1 from the first block to the last, shape (K,)."""
        return np.asarray((self.times - self.times[0]) / (self.times[-1] - self.times[0]))

    @cached_property
    def envelope_regressors(self) -> RealArray:
        """The states of heating (low-pass filtered power) and trapping (decaying peaks), shape (R, K)."""
        x = self.model.x
        amplitude = np.abs(x[: len(x) // BLOCK_LENGTH * BLOCK_LENGTH]).reshape(-1, BLOCK_LENGTH)
        power = np.vecdot(amplitude, amplitude)
        log_peak = np.log(np.maximum(amplitude.max(axis=1), MIN_POWER_RATIO))
        block_count = len(power)
        delay_response = np.exp(-2j * np.pi * np.fft.rfftfreq(block_count))
        # The dissipation of a class AB stage follows the amplitude, and that of a class A stage the power.
        drive_spectra = np.fft.rfft([power, amplitude.mean(axis=1)])
        states = [power]
        # The record is treated as periodic, because the states before its start are unknown.
        for time_constant in _TIME_CONSTANTS:
            pole = math.exp(-1 / time_constant)
            states += list(np.fft.irfft(drive_spectra / (1 - pole * delay_response), block_count))
            decay = np.arange(2 * block_count) / time_constant
            states.append(np.exp(np.maximum.accumulate(np.tile(log_peak, 2) + decay) - decay)[block_count:])
        centers = BLOCK_LENGTH * (np.arange(block_count) + 0.5)
        return np.array([np.interp(self.times, centers, state) for state in states])

    def fit_regressors(self, values: Samples, regressors: RealArray) -> tuple[Samples, Samples]:
        """Return the coefficients, shape (R,), and the remainder, shape (K,), of a weighted fit with a constant.

        Args:
            values: One value per block, shape (K,).
            regressors: One regressor per row, shape (R, K).
        """
        centered_values = values - values @ self.weights
        centered = regressors - (regressors @ self.weights)[:, None]
        scales = np.sqrt(regressors**2 @ self.weights)
        scales[scales == 0] = 1
        root_weights = np.sqrt(self.weights)
        design = (centered * root_weights / scales[:, None]).T
        targets = (centered_values * root_weights).view(np.float64).reshape(-1, 2)
        coefficients = np.linalg.lstsq(design, targets, rcond=_RANK_TOLERANCE)[0] @ np.array([1, 1j]) / scales
        return coefficients, centered_values - coefficients @ centered

    def compute_variance(self, values: RealArray) -> float:
        """Return the weighted variance of one value per block."""
        return float((values - values @ self.weights) ** 2 @ self.weights)

    def compute_slow_variance(self, values: RealArray) -> float:
        """Return the variance without that of the noise, or 0 if successive blocks are not significantly correlated."""
        weighted = (values - values @ self.weights) * np.sqrt(self.weights)
        variance = float(weighted @ weighted)
        first_covariance, second_covariance = (self._compute_covariance(weighted, lag) for lag in (1, 2))
        if first_covariance <= _MIN_COVARIANCE_SIGNIFICANCE * variance / math.sqrt(len(values)):
            return 0.0
        # Noise contributes only at lag 0, so the covariance is extrapolated to it.
        return min(max(first_covariance, 2 * first_covariance - second_covariance), variance)

    def _compute_covariance(self, weighted: RealArray, lag: int) -> float:
        is_contiguous = self.times[lag:] - self.times[:-lag] == lag * BLOCK_LENGTH
        total_weight = np.sqrt(self.weights[lag:] * self.weights[:-lag]) @ is_contiguous
        return float((weighted[lag:] * weighted[:-lag]) @ is_contiguous / total_weight) if total_weight else 0.0
