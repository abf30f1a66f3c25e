"""Removal of the phase noise and wander of the instruments from an amplifier's output."""

from dataclasses import replace

import numpy as np
lazy from scipy import signal

from labdpd.core.blas import limit_blas_threads
from labdpd.dsp.arrays import BoolArray, RealArray, Samples, iterate_blocks
from labdpd.dsp.bursts import detect_active_mask, trim_burst_edges
from labdpd.dsp.phase_tracking import (
    BLOCK_LENGTH,
    MIN_BLOCK_COUNT,
    measure_block_errors,
    select_stiffness,
    subtract_phase,
    track_phase,
)
from labdpd.dsp.power import compute_peak
from labdpd.dsp.regression import solve_least_squares

# All tuned values in this module are heuristic.
_MIN_PHASE_POWER = 1e-7  # rad^2: -70 dBc, or 0.018 degrees RMS

# The terms x(n - delay) |x(n - envelope_delay)|^order of the amplifier's short-term model.
_TERMS = (
    *((delay, 0, 0) for delay in (-6, -3, -1, 0, 1, 2, 4, 7)),
    *((0, 0, order) for order in range(1, 7)),
    *((delay, delay, order) for delay in (-1, 1, 3) for order in (1, 2)),
    *((0, envelope_delay, order) for envelope_delay in (-2, 1, 3, 6) for order in (1, 2)),
    (0, 10, 2),
    (0, 16, 2),
)
_MAX_DELAY = max(max(abs(delay), abs(envelope_delay)) for delay, envelope_delay, _ in _TERMS)
_MAX_FIT_SAMPLE_COUNT = 4096
_PREDICTION_BLOCK_LENGTH = 4096

# The time constants of the long-term model in blocks: 32 to 130,000 samples.
_TIME_CONSTANTS = (2, 5, 12, 30, 75, 190, 500, 1500, 8000)
_MIN_HELD_PEAK = 1e-12  # keeps the logarithm finite in a gap


@limit_blas_threads
def remove_slow_phase(
    reference: Samples, output: Samples, *, periodic: bool, active_mask: BoolArray | None = None
) -> Samples:
    """Remove the slowly varying phase that is independent of the signal.

        output(n) = A[reference](n) exp(j phi(n)) + noise

    The phase phi is tracked against a model of the amplifier A, so that AM/PM and memory stay in the output. The model
    is a generalized memory polynomial, times a gain that follows the envelope's averages and held peaks, as bias
    networks, self-heating and trapping do. The tracking bandwidth is chosen from the data; see `phase_tracking`.

    Args:
        reference: The amplifier's input, or the signal before predistortion, shape (N,).
        output: The output, aligned to `reference` in delay and frequency, at any gain, shape (N,).
        periodic: Whether the signals are one period.
        active_mask: The on-period, shape (N,). By default it is detected in `reference`.

    Returns:
        `output` times exp(-j phi), where phi has a mean of zero. It is `output` itself if phi is not significant, or is
        below 0.018 degrees RMS, or if the on-period is shorter than about 300 samples.
    """
    mask = trim_burst_edges(detect_active_mask(reference) if active_mask is None else active_mask).copy()
    if not periodic:
        mask[:_MAX_DELAY] = mask[-_MAX_DELAY:] = False
    if np.count_nonzero(mask) < MIN_BLOCK_COUNT * BLOCK_LENGTH or not reference.any():
        return output
    reference = reference / compute_peak(reference)
    errors = measure_block_errors(_predict_output(reference, output, mask), output, mask)
    # The long-term model can only explain a slow phase, or an amplitude error that conceals one.
    if errors is None or errors.weights @ errors.phase_rad**2 < _MIN_PHASE_POWER * errors.weights.sum():
        return output
    regressors = _build_envelope_regressors(reference, periodic=periodic)
    if (stiffness := select_stiffness(errors, regressors)) is None:
        return output

    # The slow phase has disturbed the short-term model, so fit it again without.
    phase_rad = track_phase(errors, stiffness)
    corrected = subtract_phase(output, phase_rad)
    errors = measure_block_errors(_predict_output(reference, corrected, mask), corrected, mask) or errors
    errors = replace(errors, phase_rad=errors.phase_rad + phase_rad)
    if (stiffness := select_stiffness(errors, regressors)) is None:
        return output
    phase_rad = track_phase(errors, stiffness, regressors)
    if errors.weights @ phase_rad**2 < _MIN_PHASE_POWER * errors.weights.sum():
        return output
    return subtract_phase(output, phase_rad)


def _predict_output(reference: Samples, output: Samples, mask: BoolArray) -> Samples:
    """Fit the short-term model to samples of the on-period, and return its output, shape (N,)."""
    padded = np.pad(reference, _MAX_DELAY, "wrap")
    magnitude = np.abs(padded)
    indices = np.flatnonzero(mask)
    if len(indices) > _MAX_FIT_SAMPLE_COUNT:
        # A regular stride could meet a periodic envelope, as of two tones, at only a few of its values.
        indices = np.sort(np.random.default_rng(0).choice(indices, _MAX_FIT_SAMPLE_COUNT, replace=False))
    # The highest peaks keep the polynomial from extrapolating.
    blocks = (np.abs(reference) * mask)[: len(mask) // BLOCK_LENGTH * BLOCK_LENGTH].reshape(-1, BLOCK_LENGTH)
    peak_blocks = np.argpartition(blocks.max(axis=1), -MIN_BLOCK_COUNT)[-MIN_BLOCK_COUNT:]
    indices = np.union1d(indices, peak_blocks * BLOCK_LENGTH + blocks[peak_blocks].argmax(axis=1))

    def build_basis(selection: slice | np.ndarray) -> Samples:
        center = reference[selection]
        basis = np.empty((len(_TERMS) + 2, len(center)), np.complex128)
        for row, (delay, envelope_delay, order) in zip(basis, _TERMS, strict=False):
            envelope = magnitude[_MAX_DELAY - envelope_delay :][selection] ** order if order else 1
            np.multiply(padded[_MAX_DELAY - delay :][selection], envelope, out=row)
        # I/Q imbalance and carrier leakage.
        basis[-2], basis[-1] = center.conj(), 1
        return basis

    coefficients = solve_least_squares(build_basis(indices), output[indices])
    blocks_to_predict = iterate_blocks(len(reference), _PREDICTION_BLOCK_LENGTH)
    return np.concatenate([coefficients @ build_basis(block) for block in blocks_to_predict])


def _build_envelope_regressors(reference: Samples, *, periodic: bool) -> RealArray:
    """Return the envelope's average power, average amplitude and held peak for each time constant, shape (K, B)."""
    magnitude = np.abs(reference[: len(reference) // BLOCK_LENGTH * BLOCK_LENGTH]).reshape(-1, BLOCK_LENGTH)
    block_count = len(magnitude)
    means = np.stack([np.vecdot(magnitude, magnitude), magnitude.sum(axis=1)]) / BLOCK_LENGTH
    log_peaks = np.log(np.maximum(magnitude.max(axis=1), _MIN_HELD_PEAK))
    # The short-term model absorbs a part of any long-term effect. These regressors can return it.
    energy = BLOCK_LENGTH * means[0] + np.finfo(np.float64).tiny
    power = magnitude**2
    regressors = [np.vecdot(power, envelope) / energy for envelope in (magnitude, power, power**2)]
    for time_constant in _TIME_CONSTANTS:
        decay = np.arange(1, block_count + 1) / time_constant
        transient = np.exp(-decay)
        averages = signal.lfilter([1 - transient[0]], [1, -transient[0]], means)
        # In the logarithm the decay is a ramp, so the peak detector becomes a cumulative maximum.
        held_peaks = np.maximum.accumulate(log_peaks + decay)
        if periodic:
            averages += np.outer(averages[:, -1] / (1 - transient[-1]), transient)
            held_peaks = np.maximum(held_peaks, held_peaks[-1] - decay[-1])
        else:
            # The state before the record is unknown. The averages start from their mean.
            averages += np.outer(means.mean(axis=1), transient)
        regressors += [*averages, np.exp(held_peaks - decay)]
    return np.array(regressors)
