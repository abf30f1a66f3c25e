"""Selection of the windows in which a delay can be measured. The gaps of a burst signal hold only noise."""

import numpy as np
from numpy.typing import NDArray

from labdpd.dsp.arrays import BoolArray, RealArray, Samples

type Indices = NDArray[np.int64]

# Heuristic, relative to the fullest window. A window with less holds only the edge of a burst.
_MIN_FILL_RATIO = 0.5


def select_active_windows(mask: BoolArray, window_length: int, max_count: int) -> Indices:
    """Return the starts of evenly spread windows that lie in the on-period, as far as its bursts are long enough.

    Args:
        mask: The on-period, shape (N,) with N >= `window_length`.
        window_length: The number of samples per window.
        max_count: The maximum number of windows.

    Returns:
        The ascending starts of disjoint windows. There are none if no sample is active.
    """
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    starts: list[int] = []
    for burst_start, burst_stop in edges.tolist():
        first = max(burst_start, starts[-1] + window_length) if starts else burst_start
        if first < burst_stop:
            count = max((burst_stop - first) // window_length, 1)
            starts += np.linspace(first, max(burst_stop - window_length, first), count).astype(int).tolist()
    candidates = np.unique(np.minimum(np.array(starts, np.int64), len(mask) - window_length))
    active_counts = np.array([np.count_nonzero(mask[start : start + window_length]) for start in candidates])
    candidates = candidates[active_counts >= _MIN_FILL_RATIO * active_counts.max(initial=0)]
    return candidates.take(np.linspace(0, len(candidates) - 1, min(max_count, len(candidates))).astype(int))


def estimate_rms_bandwidth(windows: Samples) -> RealArray:
    """Return the standard deviation of each row's spectrum in radians per sample, from its correlation at lag 1.

    It is the sensitivity to a delay: a delay of d samples gives a relative error of d times this value.
    """
    earlier, later = windows[..., :-1], windows[..., 1:]
    norm_product = np.sqrt(np.vecdot(earlier, earlier).real * np.vecdot(later, later).real)
    correlation = np.abs(np.vecdot(earlier, later)) / np.where(norm_product > 0, norm_product, 1)
    return np.asarray(np.sqrt(2 * np.maximum(1 - correlation, 0)))
