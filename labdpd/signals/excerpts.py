"""Selection of a short part of a long periodic signal that has the same statistics."""

import numpy as np
from numpy.typing import NDArray

from labdpd.core.decibels import convert_db_to_power
from labdpd.dsp.arrays import BoolArray, Samples

# These values are heuristic.
_CANDIDATE_COUNT = 32  # window positions per length
_MAX_POWER_SHORTFALL_DB = 0.2
_DUTY_CYCLE_TOLERANCE = 0.05  # relative; a higher duty cycle would heat the amplifier more than the signal does


def find_excerpt_indices(samples: Samples, active_mask: BoolArray, min_length: int) -> NDArray[np.intp] | None:
    """Find a window that holds the highest peak, has the signal's duty cycle, and has at least its PAPR.

    Args:
        samples: One period, shape (N,).
        active_mask: Its on-period, shape (N,).
        min_length: The first length to try. It is doubled until a window qualifies.

    Returns:
        The indices of the window, which may wrap around the end. None if no window of up to N / 2 samples qualifies.
    """
    power = np.abs(samples) ** 2 * active_mask
    peak_index, on_power, duty_cycle = int(power.argmax()), power.sum() / active_mask.sum(), active_mask.mean()
    length = min_length
    while 2 * length <= len(samples):
        # The peak stays clear of the ends, which the caller may taper.
        for peak_position in np.linspace(0, length, _CANDIDATE_COUNT + 2, dtype=int)[1:-1]:
            indices = (np.arange(length) + peak_index - peak_position) % len(samples)
            on_count = active_mask[indices].sum()
            if abs(on_count / length / duty_cycle - 1) > _DUTY_CYCLE_TOLERANCE:
                continue
            if convert_db_to_power(-_MAX_POWER_SHORTFALL_DB) <= power[indices].sum() / on_count / on_power <= 1:
                return np.asarray(indices)
        length *= 2
    return None
