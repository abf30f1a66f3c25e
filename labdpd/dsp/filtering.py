"""Filtering by a frequency response, in bounded memory at any length."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy import fft

from labdpd.dsp.arrays import RealArray, Samples, iterate_blocks
from labdpd.dsp.windows import create_tukey_window

# These values are heuristic. One FFT of a long signal needs up to ten times its memory if the length has a large prime
# factor, as that of a capture may.
_MAX_SINGLE_FFT_LENGTH = 1 << 19
_FFT_LENGTH = 1 << 16
_GUARD_LENGTH = 1 << 12  # Samples on each side of a block. The outer half is tapered.


def apply_frequency_response(samples: Samples, compute_response: Callable[[RealArray], ArrayLike]) -> Samples:
    """Return the circular convolution of a signal with a filter.

    A signal of over 2^19 samples is filtered in overlapping blocks, which is exact for an impulse response within
    2048 samples of zero delay.

    Args:
        samples: The signal, shape (N,).
        compute_response: Returns the complex gain at frequencies in cycles per sample, shape (K,).

    Returns:
        The filtered signal, shape (N,).
    """
    length = len(samples) if len(samples) <= _MAX_SINGLE_FFT_LENGTH else _FFT_LENGTH
    response = np.asarray(compute_response(np.fft.fftfreq(length)))
    return map_periodic_blocks(samples, lambda period: np.asarray(fft.ifft(fft.fft(period) * response), np.complex128))


def map_periodic_blocks[T: np.generic](samples: Samples, transform: Callable[[Samples], NDArray[T]]) -> NDArray[T]:
    """Apply a shift-invariant function of one period, to a signal of over 2^19 samples in overlapping blocks.

    Args:
        samples: One period, shape (N,).
        transform: Maps a period of any length to as many values. Each should depend on the nearest 2048 samples only.

    Returns:
        The values, shape (N,).
    """
    if len(samples) <= _MAX_SINGLE_FFT_LENGTH:
        return transform(samples)
    window = create_tukey_window(_FFT_LENGTH, _GUARD_LENGTH // 2)
    offsets = np.arange(_FFT_LENGTH) - _GUARD_LENGTH
    result = None
    for block in iterate_blocks(len(samples), _FFT_LENGTH - 2 * _GUARD_LENGTH):
        values = transform(samples.take(block.start + offsets, mode="wrap") * window)
        if result is None:
            result = np.empty(len(samples), values.dtype)
        result[block] = values[_GUARD_LENGTH:][: block.stop - block.start]
    assert result is not None
    return result
