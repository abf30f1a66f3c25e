"""Detection of short segments in which an aligned output does not follow its input."""

import numpy as np

from labdpd.dsp.arrays import Samples, iterate_blocks
from labdpd.dsp.bursts import compute_active_power, detect_active_mask
from labdpd.dsp.sync.coarse import compute_correlation
from labdpd.metrics.am_am import apply_am_curves, compute_am_curves

_WINDOW_LENGTH = 64
# A window is corrupted if its relative error exceeds both thresholds.
_MIN_ERROR_TO_MEDIAN_RATIO = 20  # 13 dB above the typical window, which adapts the test to noise and memory
_MIN_RELATIVE_ERROR = 0.25  # -6 dB; a blanked window of average power has 1
# Only windows with this fraction of the average input energy define the typical error, so that idle time does not.
_MIN_ACTIVE_ENERGY_FRACTION = 0.5
# A segment that follows the input at another gain is a gain step. It is long enough to be measured and corrected.
_MIN_RESCALED_LENGTH = 512
_MIN_RESCALED_CORRELATION = 0.9


def find_error_bursts(x: Samples, y: Samples) -> list[slice]:
    """Find the segments whose error is far above that of the rest of the capture.

    The error is taken against a memoryless model, in windows of 64 samples. It is relative to the input energy of the
    window, or to that of an average window of the on-period if this is larger.

    Args:
        x: The input, shape (N,).
        y: The output, aligned to `x` and at its level, shape (N,).

    Returns:
        The segments in ascending order, each extended by one window on both sides.
    """
    curves = compute_am_curves(x, y)
    error_blocks = []
    input_blocks = []
    for block in iterate_blocks(len(x)):
        window_starts = np.arange(0, block.stop - block.start, _WINDOW_LENGTH)
        error_blocks.append(np.add.reduceat(np.abs(y[block] - apply_am_curves(curves, x[block])) ** 2, window_starts))
        input_blocks.append(np.add.reduceat(np.abs(x[block]) ** 2, window_starts))
    input_energy = np.concatenate(input_blocks)
    is_active = input_energy >= _MIN_ACTIVE_ENERGY_FRACTION * input_energy.mean()
    average_energy = _WINDOW_LENGTH * compute_active_power(x, detect_active_mask(x))
    relative_error = np.concatenate(error_blocks) / np.maximum(input_energy, average_energy)

    threshold = max(_MIN_ERROR_TO_MEDIAN_RATIO * np.median(relative_error[is_active]), _MIN_RELATIVE_ERROR)
    transitions = np.flatnonzero(np.diff(relative_error > threshold, prepend=False, append=False)) * _WINDOW_LENGTH
    return [
        slice(max(start - _WINDOW_LENGTH, 0), min(stop + _WINDOW_LENGTH, len(x)))
        for start, stop in transitions.reshape(-1, 2).tolist()
        if not _is_rescaled(x, y, start, stop)
    ]


def _is_rescaled(x: Samples, y: Samples, start: int, stop: int) -> bool:
    """Return whether a segment is part of a long one in which `y` follows `x` at some gain."""
    extensions = (
        slice(start, max(stop, start + _MIN_RESCALED_LENGTH)),
        slice(max(min(start, stop - _MIN_RESCALED_LENGTH), 0), stop),
    )
    return compute_correlation(x[start:stop], y[start:stop]) > _MIN_RESCALED_CORRELATION and any(
        compute_correlation(x[segment], y[segment]) > _MIN_RESCALED_CORRELATION for segment in extensions
    )
