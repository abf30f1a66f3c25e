"""Quantization of complex samples to the 16-bit I/Q pairs that signal generators play."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

FULL_SCALE_CODE = 32767
"""The magnitude of an I/Q pair at full scale."""

_BLOCK_LENGTH = 2**16  # arbitrary; it bounds the temporary arrays
_PEAK_TOLERANCE = 1e-12  # relative; allows for floating-point error in a full scale computed from the peak


def split_blocks[Scalar: np.generic](array: NDArray[Scalar]) -> Iterator[NDArray[Scalar]]:
    """Yield consecutive views of `array` along its first axis."""
    for start in range(0, len(array), _BLOCK_LENGTH):
        yield array[start : start + _BLOCK_LENGTH]


def compute_peak(samples: NDArray[np.complex128]) -> float:
    """Return the largest magnitude of `samples`, shape (N,) with N >= 1, or NaN if one is NaN."""
    return float(np.max([np.abs(block).max() for block in split_blocks(samples)]))


def quantize_samples(samples: NDArray[np.complex128], full_scale: float) -> NDArray[np.int16]:
    """Quantize samples as round(32767 * samples / full_scale), without clipping.

    A pair whose rounded magnitude would exceed 32767 is rounded toward zero instead, because a generator reports
    such a pair as clipped.

    Args:
        samples: Shape (N,), with N >= 1.
        full_scale: The magnitude that maps to 32767, in the unit of `samples`.

    Returns:
        Shape (N, 2), with I in column 0 and Q in column 1.

    Raises:
        ValueError: If a sample is not finite or exceeds `full_scale`, or `full_scale` is not positive and finite.
    """
    peak = compute_peak(samples)
    if not math.isfinite(peak):
        raise ValueError("the samples contain NaN or infinity")
    if not 0 < full_scale < math.inf:
        raise ValueError(f"full_scale must be positive and finite, not {full_scale:g}")
    if peak > full_scale * (1 + _PEAK_TOLERANCE):
        raise ValueError(f"the peak magnitude {peak:.6g} exceeds full_scale = {full_scale:.6g} and would clip")
    pairs = np.empty((len(samples), 2), np.int16)
    for block, block_pairs in zip(split_blocks(samples), split_blocks(pairs), strict=True):
        scaled = np.ascontiguousarray(block * (FULL_SCALE_CODE / full_scale), dtype=np.complex128)
        codes = np.rint(scaled)
        overflows = np.abs(codes) > FULL_SCALE_CODE
        codes[overflows] = np.trunc(scaled[overflows].real) + 1j * np.trunc(scaled[overflows].imag)
        block_pairs[:] = codes.view(np.float64).reshape(-1, 2)
    return pairs


def measure_level_offsets(blocks: Iterable[NDArray[np.int16]]) -> tuple[int, float, float]:
    """Return the sample count, and the RMS and peak back-off from full scale in dB.

    Args:
        blocks: I/Q pairs, each block of shape (N, 2).

    Raises:
        ValueError: If every sample is zero.
    """
    sample_count = 0
    energy = 0.0
    peak_power = 0.0
    for block in blocks:
        power = np.square(block[:, 0], dtype=np.float64) + np.square(block[:, 1], dtype=np.float64)
        sample_count += len(power)
        energy += power.sum()
        peak_power = power.max(initial=peak_power)
    if energy == 0:
        raise ValueError("every sample quantizes to zero at this full scale, so the level is undefined")
    full_scale_power = FULL_SCALE_CODE**2
    rms_offset_db = 10 * math.log10(full_scale_power * sample_count / energy)
    peak_offset_db = 10 * math.log10(full_scale_power / peak_power)
    return sample_count, rms_offset_db, peak_offset_db
