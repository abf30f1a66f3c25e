"""The slowly varying phase between a capture and a prediction of it.

With the phase error theta and the predicted energy W of each block, the tracked phase phi minimizes

    sum W (theta - phi)^2 + stiffness * sum (phi[b + 1] - phi[b])^2

This is the optimal smoother for a random walk, which is phase noise with a 1/f^2 density. It needs no special case for
the gaps of a burst or the nulls of an envelope, where W is zero. Noise and distortion disturb amplitude and phase
alike, and an oscillator disturbs only the phase. The amplitude error therefore shows how much of the tracked phase is
noise, whatever its spectrum. That selects the stiffness, by Stein's unbiased risk estimate.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy import linalg

from labdpd.dsp.arrays import BoolArray, RealArray, Samples

# All tuned values in this module are heuristic.
BLOCK_LENGTH = 16  # samples per phase estimate
MIN_BLOCK_COUNT = 16
_MIN_STIFFNESS = 0.5  # For a mean W of 1. The smoother's time constant is sqrt(stiffness) blocks.
_STIFFNESS_RATIO = 6.0
_MIN_TIME_CONSTANT_COUNT = 4  # in the on-period
# Tracking must lower the risk by a multiple of the noise that it tracks: the first value, plus the second divided by
# the degrees of freedom.
_TRACKED_NOISE_MARGIN = 2.0
_SMALL_SAMPLE_MARGIN = 20.0
# A regressor must lower the cost by this multiple of the cost per block: four standard errors.
_REGRESSOR_SIGNIFICANCE = 16.0
_MAX_REGRESSOR_COUNT = 16
_MAX_CHANCE_REGRESSOR_COUNT = 3
_MAX_UNEXPLAINED_RATIO = 0.15
_MAX_UNEXPLAINED_RATIO_WITH_CAUSE = 0.25
# Relative to the strongest block. A burst's tail decays to subnormal numbers, and a division by them overflows.
_MIN_BLOCK_ENERGY_RATIO = 1e-12
_RIDGE = 1e-9  # relative to the energy of a regressor


@dataclass(frozen=True, eq=False)
class BlockErrors:
    """The complex gain error of each block of `BLOCK_LENGTH` samples. All arrays have shape (B,).

    Attributes:
        weights: The predicted energy, with a mean of 1 over the on-period, and zero in the gaps.
        phase_rad: The phase error.
        amplitude: The relative amplitude error.
    """

    weights: RealArray
    phase_rad: RealArray
    amplitude: RealArray


def measure_block_errors(
    predicted: Samples, measured: Samples, active_mask: BoolArray | None = None
) -> BlockErrors | None:
    """Return the errors of `measured` in each whole block, or None if fewer than 16 blocks are active."""
    length = len(predicted) // BLOCK_LENGTH * BLOCK_LENGTH
    if active_mask is not None and not active_mask.all():
        predicted = predicted * active_mask
    blocks = predicted[:length].reshape(-1, BLOCK_LENGTH)
    energy = np.vecdot(blocks, blocks).real
    energy[energy < _MIN_BLOCK_ENERGY_RATIO * energy.max(initial=0)] = 0
    active_count = np.count_nonzero(energy)
    if active_count < MIN_BLOCK_COUNT:
        return None
    products = np.vecdot(blocks, measured[:length].reshape(blocks.shape))
    gains = np.divide(products, energy, out=np.ones_like(products), where=energy > 0)
    return BlockErrors(energy * (active_count / energy.sum()), np.angle(gains), np.abs(gains) - 1)


def select_stiffness(errors: BlockErrors, regressors: RealArray | None = None) -> float | None:
    """Return the stiffness with the lowest risk, or None if there is no significant slow phase.

    Args:
        errors: The errors of each block.
        regressors: Known causes of a gain error, shape (K, B). What they explain is no evidence of a slow phase.
    """
    weights = errors.weights
    columns = _remove_mean(np.stack([errors.phase_rad, errors.amplitude]), weights)
    if regressors is not None:
        regressors = _remove_mean(regressors, weights)
        weighted = regressors * weights
        columns -= _solve_ridge(weighted @ regressors.T, weighted @ columns.T).T @ regressors
    phase, amplitude = columns
    active_count = np.count_nonzero(weights)
    block_noise = _estimate_block_noise(replace(errors, phase_rad=phase))

    untracked_risk = best_risk = float(weights @ phase**2)
    best_stiffness = None
    stiffness = _MIN_STIFFNESS
    while _MIN_TIME_CONSTANT_COUNT * math.sqrt(stiffness) <= active_count:
        smooth_phase, smooth_amplitude = _smooth_rows(columns, weights, stiffness)
        # The second estimate covers AM/PM that the prediction misses, which has no counterpart in the amplitude.
        degrees_of_freedom = active_count / math.sqrt(1 + 4 * stiffness)
        tracked_noise = max(float(weights @ (amplitude * smooth_amplitude)), block_noise * degrees_of_freedom)
        risk = float(weights @ (phase - smooth_phase) ** 2) + 2 * tracked_noise
        margin = (_TRACKED_NOISE_MARGIN + _SMALL_SAMPLE_MARGIN / degrees_of_freedom) * tracked_noise
        if risk < min(best_risk, untracked_risk - margin):
            best_risk, best_stiffness = risk, stiffness
        stiffness *= _STIFFNESS_RATIO
    return best_stiffness


def track_phase(errors: BlockErrors, stiffness: float, regressors: RealArray | None = None) -> RealArray:
    """Return the slow phase of each block in radians, shape (B,), with a weighted mean of zero.

    Args:
        errors: The errors of each block.
        stiffness: The result of `select_stiffness`.
        regressors: Known causes of a phase error, shape (K, B). The significant ones are fitted jointly with the slow
            phase, and their part of the error is excluded from the result.
    """
    weights = errors.weights
    rows = _remove_mean(np.vstack([errors.phase_rad, *([] if regressors is None else [regressors])]), weights)
    smooth_rows = _smooth_rows(rows, weights, stiffness)
    if regressors is None:
        return np.asarray(smooth_rows[0])
    # Eliminating the slow phase from the cost leaves this quadratic form: generalized least squares.
    weighted = rows * weights
    gram = weighted @ (rows - smooth_rows).T
    block_count = int(np.count_nonzero(weights))
    selected = _select_regressors(gram, block_count)
    coefficients = _solve_ridge(gram[np.ix_(selected, selected)], gram[selected, 0])
    phase = np.asarray(smooth_rows[0] - coefficients @ smooth_rows[selected])

    # A random walk can imitate the lowest frequencies of any regressor, such as the self-heating during a burst. If
    # regressors explain most of the tracked phase, it is therefore attributed to them. Many would do so by chance, so
    # all take part only if the significant ones dominate.
    phase_energy = weights @ phase**2
    plain_gram = weighted @ rows.T
    if weights @ (coefficients @ rows[selected]) ** 2 > phase_energy:
        selected, max_ratio = list(range(1, len(rows))), _MAX_UNEXPLAINED_RATIO_WITH_CAUSE
    else:
        selected, max_ratio = (
            _select_regressors(plain_gram, block_count)[:_MAX_CHANCE_REGRESSOR_COUNT],
            _MAX_UNEXPLAINED_RATIO,
        )
    coefficients = _solve_ridge(plain_gram[np.ix_(selected, selected)], plain_gram[selected, 0])
    unexplained = smooth_rows[0] - coefficients @ smooth_rows[selected]
    return unexplained if weights @ unexplained**2 < max_ratio * phase_energy else phase


def subtract_phase(samples: Samples, block_phase_rad: RealArray) -> Samples:
    """Return `samples` times exp(-j phi), where phi is interpolated between the centers of the blocks."""
    centers = BLOCK_LENGTH * np.arange(len(block_phase_rad)) + (BLOCK_LENGTH - 1) / 2
    return samples * np.exp(-1j * np.interp(np.arange(len(samples)), centers, block_phase_rad))


def remove_relative_phase(template: Samples, samples: Samples, active_mask: BoolArray | None = None) -> Samples:
    """Give `samples` the slow phase of `template`, another aligned capture of the same signal.

    Args:
        template: The capture whose phase is kept, shape (N,).
        samples: The capture to correct, at the delay and the gain of `template`, shape (N,).
        active_mask: The on-period, shape (N,). By default the signal is continuous.

    Returns:
        The corrected capture, or `samples` itself if the phases do not differ significantly.
    """
    errors = measure_block_errors(template, samples, active_mask)
    if errors is None or (stiffness := select_stiffness(errors)) is None:
        return samples
    return subtract_phase(samples, track_phase(errors, stiffness))


def _remove_mean(rows: RealArray, weights: RealArray) -> RealArray:
    return rows - (rows @ weights / weights.sum())[:, None]


def _solve_ridge(gram: RealArray, cross_correlation: RealArray) -> RealArray:
    ridge = np.diag(_RIDGE * np.abs(gram.diagonal()) + np.finfo(np.float64).tiny)
    return np.asarray(np.linalg.solve(gram + ridge, cross_correlation), np.float64)


def _smooth_rows(rows: RealArray, weights: RealArray, stiffness: float) -> RealArray:
    """Solve the tridiagonal system (W + stiffness D^T D) phi = W theta for each row theta."""
    bands = np.stack([weights + 2 * stiffness, np.full(len(weights), -stiffness)])
    bands[0, [0, -1]] -= stiffness
    return np.asarray(linalg.solveh_banded(bands, (rows * weights).T, lower=True, check_finite=False).T)


def _estimate_block_noise(errors: BlockErrors) -> float:
    """Return the variance of the phase error at a weight of 1, from the differences of adjacent blocks."""
    first, second = errors.weights[:-1], errors.weights[1:]
    is_active = first * second > 0
    pair_weights = (first * second)[is_active] / (first + second)[is_active]
    return float(pair_weights @ np.diff(errors.phase_rad)[is_active] ** 2) / max(len(pair_weights), 1)


def _select_regressors(gram: RealArray, block_count: int) -> list[int]:
    """Return the rows of `gram` that significantly lower the cost `gram[0, 0]`, by forward selection."""
    selected: list[int] = []
    ridge = _RIDGE * np.abs(gram.diagonal()) + np.finfo(np.float64).tiny
    while len(selected) < min(_MAX_REGRESSOR_COUNT, len(gram) - 1):
        reductions = gram[0, 1:] ** 2 / (np.abs(gram.diagonal()) + ridge)[1:]
        index = 1 + int(reductions.argmax())
        if reductions[index - 1] * block_count <= _REGRESSOR_SIGNIFICANCE * abs(gram[0, 0] - reductions[index - 1]):
            break
        selected.append(index)
        gram = gram - np.outer(gram[index], gram[index]) / gram[index, index]
    return selected
