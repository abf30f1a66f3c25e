"""Raised-cosine windows.

They are sampled at half-integer positions, unlike `scipy.signal.windows.tukey`. No weight is therefore zero, and
overlapping edges sum to exactly one.
"""

import numpy as np

from labdpd.dsp.arrays import RealArray


def create_rising_edge(length: int) -> RealArray:
    """Return w(n) = sin^2(pi (n + 1/2) / (2 length)), shape (length,). It satisfies w + w[::-1] = 1."""
    return np.sin(np.pi / 2 * (np.arange(length) + 0.5) / length) ** 2


def create_tukey_window(length: int, edge_length: int) -> RealArray:
    """Return a flat window with raised-cosine edges.

    Args:
        length: The number of samples.
        edge_length: The number of samples in each edge. 0 gives a rectangular window, and `length // 2` a Hann window.

    Returns:
        The weights, shape (length,).
    """
    window = np.ones(length)
    window[:edge_length] = create_rising_edge(edge_length)
    window[length - edge_length :] = window[:edge_length][::-1]
    return window
