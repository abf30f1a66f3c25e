"""Detection and correction of abrupt gain changes within a capture, as an AGC or an attenuator causes them."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from labdpd.core.decibels import MIN_POWER_RATIO, convert_amplitude_to_db, convert_db_to_amplitude
from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.resampling import delay_signal
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.gain_trajectory import BLOCK_LENGTH, MIN_BLOCK_COUNT, GainTrajectory
from labdpd.metrics.diagnosis.thresholds import MIN_GAIN_STEP_DB

_MIN_STEP_NEPERS = math.log(convert_db_to_amplitude(MIN_GAIN_STEP_DB))
# These values are heuristic. A jump is the difference between the mean gains of the windows around a block boundary.
_WINDOW_BLOCK_COUNTS = (4, 32)  # the short window separates a step from slow variations, and the long one from noise
_MIN_WINDOW_COUNT = 4
_MIN_SIDE_BLOCK_COUNT = 2
_MIN_JUMP_SIGNIFICANCE = 8  # in standard deviations of the jumps at the other boundaries
_MEDIAN_TO_STANDARD_DEVIATION = 1.4826  # for the magnitude of a Gaussian variable
_MIN_ERROR_REDUCTION = 50  # in variances of one block; envelope regressors alone must fit this much worse
_MIN_BLOCKS_PER_REGRESSOR = 3
_MAX_STEP_COUNT = 8
_MAX_SPACING_RATIO = 1.5  # blocks that are further apart than this, relative to the typical maximum, enclose a gap
_SPACING_QUANTILE = 0.9


class GainStep(NamedTuple):
    """A gain change by the factor exp(`log_ratio`), at the start of the block `block_index` of a trajectory."""

    block_index: int
    log_ratio: complex


class _Jump(NamedTuple):
    block_index: int
    is_phase: bool


class _StepFit(NamedTuple):
    """A fitted step, and whether each of its components is significant and above the threshold."""

    step: GainStep
    changes_gain: bool
    changes_phase: bool


def find_gain_steps(trajectory: GainTrajectory) -> list[GainStep]:
    """Return the steps above `MIN_GAIN_STEP_DB`, in order of time.

    A step is abrupt, unlike drift and phase noise. It persists and is independent of the envelope, unlike an
    amplifier's response to heating and trapping.
    """
    if len(trajectory.times) < MIN_BLOCK_COUNT:
        return []
    jumps = _list_jumps(trajectory)
    while jumps:
        fits = _fit_steps(trajectory, [jump.block_index for jump in jumps])
        confirmed_jumps = [
            jump
            for jump, fit in zip(jumps, fits, strict=True)
            if fit.changes_gain or (fit.changes_phase and jump.is_phase)
        ]
        if confirmed_jumps == jumps:
            return [fit.step for fit in fits]
        jumps = confirmed_jumps
    return []


def measure_step_remainders(trajectory: GainTrajectory, sample_indices: list[int]) -> list[complex]:
    """Return the log ratio, however small, of the steps at `sample_indices` of the trajectory's capture."""
    block_indices = np.searchsorted(trajectory.times, sample_indices).clip(1, len(trajectory.times) - 1).tolist()
    return [fit.step.log_ratio for fit in _fit_steps(trajectory, block_indices)]


def remove_gain_steps(trajectory: GainTrajectory, steps: list[GainStep]) -> Samples:
    """Return the log gain of `trajectory` without `steps`."""
    log_gain = trajectory.log_gain.copy()
    for step in steps:
        log_gain[step.block_index :] -= step.log_ratio
    return log_gain


def locate_gain_step(trajectory: GainTrajectory, step: GainStep, delay_samples: float) -> int:
    """Return the most likely index of the first sample after a step, in the output delayed by `delay_samples`.

    Args:
        trajectory: The gain of the aligned output.
        step: One of its steps.
        delay_samples: The fractional delay that the alignment removed. It spreads a step over several samples.
    """
    model = trajectory.model
    first_block = max(step.block_index - _WINDOW_BLOCK_COUNTS[0], 0)
    last_block = min(step.block_index + _WINDOW_BLOCK_COUNTS[0], len(trajectory.times) - 1)
    start, stop = np.searchsorted(model.active_indices, trajectory.times[[first_block, last_block]])
    indices, prediction, error = model.compute_residual(model.active_indices[start:stop])
    output = delay_signal(prediction + error, delay_samples)
    prediction = delay_signal(prediction, delay_samples)
    earlier_gain = np.exp(trajectory.log_gain[first_block : max(step.block_index - 1, first_block + 1)]).mean()
    earlier_cost = np.abs(output - earlier_gain * prediction) ** 2
    later_cost = np.abs(output - earlier_gain * cmath.exp(step.log_ratio) * prediction) ** 2
    position = int(np.argmin(np.cumsum(earlier_cost - later_cost)[:-1]))
    # A step between two bursts is assigned to the center of the gap.
    return int(indices[position] + indices[position + 1] + 1) // 2


def build_step_diagnostic(log_ratios: list[complex], sample_indices: list[int]) -> Diagnostic:
    """Return a `gain_step` diagnostic for steps of `log_ratios` at `sample_indices` of the output."""
    changes = ", and ".join(
        f"by {convert_amplitude_to_db(math.exp(log_ratio.real)):+z.2f} dB and "
        f"{math.degrees(cmath.phase(cmath.exp(log_ratio))):+z.1f} degrees at sample {index:,}"
        for log_ratio, index in zip(log_ratios, sample_indices, strict=True)
    )
    return Diagnostic(
        MetricsCode.GAIN_STEP,
        f"The output's gain steps {changes}. This was corrected. Switch off the receiver's AGC or auto-ranging, and "
        "change no attenuator during a capture.",
    )


def _compute_jumps(values: RealArray, weights: RealArray, window_length: int) -> tuple[RealArray, RealArray]:
    """Return the jump at the start of each block, and its inverse standard deviation up to a common factor."""
    sums = np.concatenate([[0], np.cumsum(values * weights)])
    totals = np.concatenate([[0], np.cumsum(weights)])
    centers = np.arange(len(values))
    starts, stops = np.maximum(centers - window_length, 0), np.minimum(centers + window_length, len(values))
    before = np.maximum(totals[centers] - totals[starts], MIN_POWER_RATIO)
    after = np.maximum(totals[stops] - totals[centers], MIN_POWER_RATIO)
    jumps = (sums[stops] - sums[centers]) / after - (sums[centers] - sums[starts]) / before
    jumps[:_MIN_SIDE_BLOCK_COUNT] = jumps[1 - _MIN_SIDE_BLOCK_COUNT :] = 0
    return jumps, np.sqrt(before * after / (before + after))


def _list_jumps(trajectory: GainTrajectory) -> list[_Jump]:
    """Return the blocks at which the gain or the phase jumps by much more than elsewhere."""
    spacings = np.diff(trajectory.times, prepend=trajectory.times[0] - BLOCK_LENGTH)
    follows_gap = spacings > _MAX_SPACING_RATIO * np.quantile(spacings, _SPACING_QUANTILE)
    detected: list[_Jump] = []
    for window_length in _WINDOW_BLOCK_COUNTS:
        if len(spacings) < _MIN_WINDOW_COUNT * window_length:
            break
        for is_phase, values in ((True, np.unwrap(trajectory.log_gain.imag)), (False, trajectory.log_gain.real)):
            jumps, precision = _compute_jumps(values, trajectory.weights, window_length)
            if np.abs(jumps).max() < _MIN_STEP_NEPERS / 2:
                continue
            deviations = np.abs(jumps - np.median(jumps))
            scores = deviations * precision
            min_score = _MIN_JUMP_SIGNIFICANCE * _MEDIAN_TO_STANDARD_DEVIATION * np.median(scores)
            # Unlike noise, phase noise does not average out in strong blocks, so the unweighted jump is tested too.
            min_deviation = _MIN_JUMP_SIGNIFICANCE * _MEDIAN_TO_STANDARD_DEVIATION * np.median(deviations)
            scores[(np.abs(jumps) < _MIN_STEP_NEPERS / 2) | (deviations < min_deviation)] = 0
            # Phase noise accumulates during a gap, so a phase jump across one is no evidence of a step.
            for index in [*(jump.block_index for jump in detected), *(np.flatnonzero(follows_gap) if is_phase else [])]:
                scores[max(index - window_length, 0) : index + window_length + 1] = 0
            while scores.max() > min_score and len(detected) < _MAX_STEP_COUNT:
                index = int(scores.argmax())
                # A model's misfit at one envelope peak shifts the mean of a window, but not its median.
                before, after = values[max(index - window_length, 0) : index], values[index : index + window_length]
                if abs(np.median(after) - np.median(before)) > abs(jumps[index]) / 2:
                    detected.append(_Jump(index, is_phase))
                scores[max(index - window_length, 0) : index + window_length + 1] = 0
    return sorted(detected)


def _fit_steps(trajectory: GainTrajectory, block_indices: list[int]) -> list[_StepFit]:
    """Fit steps at `block_indices` together with drift and slow memory."""
    block_count = len(trajectory.times)
    log_gain = trajectory.log_gain.real + 1j * np.unwrap(trajectory.log_gain.imag)
    step_regressors = np.arange(block_count) >= np.array(block_indices)[:, None]
    envelope_regressors = trajectory.envelope_regressors
    if block_count < _MIN_BLOCKS_PER_REGRESSOR * len(envelope_regressors):
        # The states of a short burst are smooth functions of time, and all of them together would fit a step.
        envelope_regressors = trajectory.ramp[None] ** 2
    regressors = np.vstack([step_regressors, trajectory.ramp, envelope_regressors])
    coefficients, remainder = trajectory.fit_regressors(log_gain, regressors)
    # Phase noise biases a fit over the whole capture, so the jump that remains at the step is added to its size.
    gain_jumps, phase_jumps = (
        _compute_jumps(values, trajectory.weights, _WINDOW_BLOCK_COUNTS[-1])[0]
        for values in (remainder.real, remainder.imag)
    )
    steps = []
    for row, block_index in enumerate(block_indices):
        log_ratio = complex(coefficients[row] + gain_jumps[block_index] + 1j * phase_jumps[block_index])
        _, remainder_without_step = trajectory.fit_regressors(log_gain, np.delete(regressors, row, axis=0))
        significances = []
        for project in (np.real, np.imag):
            variance = trajectory.compute_variance(project(remainder))
            reduction = trajectory.compute_variance(project(remainder_without_step)) - variance
            improves_fit = reduction * (block_count - len(regressors)) > _MIN_ERROR_REDUCTION * variance
            significances.append(improves_fit and abs(project(log_ratio)) > _MIN_STEP_NEPERS)
        steps.append(_StepFit(GainStep(block_index, log_ratio), *significances))
    return steps
