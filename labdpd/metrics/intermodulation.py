"""The third-order intermodulation of a receiver, from captures of one signal at two attenuations."""

from typing import NamedTuple

import numpy as np

from labdpd.core.decibels import convert_db_to_power
from labdpd.dsp.arrays import BoolArray, Samples, iterate_blocks
from labdpd.dsp.regression import estimate_complex_gain

# Heuristic: a block spans several envelope peaks at the usual oversampling, but little phase noise.
BLOCK_LENGTH = 64


class CubicEstimate(NamedTuple):
    """The coefficient c of x + c x |x|^2 and its standard error, both in the unit of 1 / |x|^2."""

    coefficient: complex
    standard_error: float


def estimate_cubic_difference(first: Samples, second: Samples) -> CubicEstimate:
    """Estimate c in second = first + c first |first|^2, where the distortion that both signals share cancels.

    Each block of 64 samples has its own gain and delay, so phase noise, drift and a clock offset do not bias c.

    Args:
        first: A capture, shape (N,) with N >= 64.
        second: Another capture, aligned and scaled to `first`, shape (N,).
    """

    def split_blocks(samples: Samples) -> Samples:
        return samples[: len(samples) // BLOCK_LENGTH * BLOCK_LENGTH].reshape(-1, BLOCK_LENGTH)

    # The noise of the mean is uncorrelated with that of the difference.
    mean = (first + second) / 2
    signal, difference = split_blocks(mean), split_blocks(second - first)
    slope = _remove_projection(split_blocks(np.roll(mean, -1) - np.roll(mean, 1)), signal)
    cubic = _remove_projection(_remove_projection(signal * np.abs(signal) ** 2, signal), slope)
    correlations, energies = np.vecdot(cubic, difference), np.vecdot(cubic, cubic).real
    total_energy = float(energies.sum()) or 1.0
    coefficient = complex(correlations.sum()) / total_energy
    return CubicEstimate(coefficient, float(np.linalg.norm(correlations - coefficient * energies)) / total_energy)


def compute_intermodulation(samples: Samples, intercept_dbm: float, active_mask: BoolArray) -> Samples:
    """Return the distortion x |x|^2 / TOI, shape (N,), without the part that is proportional to x.

    Args:
        samples: The signal x in sqrt(mW), shape (N,).
        intercept_dbm: The third-order intercept TOI.
        active_mask: The on-period, shape (N,).
    """
    distortion = np.empty(len(samples), np.complex128)
    for block in iterate_blocks(len(samples)):
        distortion[block] = samples[block] * np.abs(samples[block]) ** 2 / convert_db_to_power(intercept_dbm)
    gain = estimate_complex_gain(samples, distortion, active_mask)
    for block in iterate_blocks(len(samples)):
        distortion[block] -= gain * samples[block]
    return distortion


def _remove_projection(blocks: Samples, regressors: Samples) -> Samples:
    """Remove from each row of `blocks` its projection on the same row of `regressors`."""
    energies = np.vecdot(regressors, regressors).real
    gains = np.vecdot(regressors, blocks) / np.where(energies > 0, energies, 1)
    return np.asarray(blocks - gains[:, None] * regressors)
