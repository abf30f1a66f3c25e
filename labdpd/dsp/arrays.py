"""Array types, sample validation and block iteration."""

from collections.abc import Iterator
from typing import overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labdpd.core.errors import InputError
from labdpd.dsp.codes import DspCode

type Samples = NDArray[np.complex128]
type RealArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]

# 1 MiB of complex128 samples.
DEFAULT_BLOCK_LENGTH = 1 << 16


@overload
def iterate_blocks(extent: int, block_length: int = ...) -> Iterator[slice]: ...
@overload
def iterate_blocks(extent: range, block_length: int = ...) -> Iterator[range]: ...
def iterate_blocks(extent: int | range, block_length: int = DEFAULT_BLOCK_LENGTH) -> Iterator[slice | range]:
    """Partition an index interval, so that a long signal can be processed in bounded memory.

    Args:
        extent: The length of an array, or a range of sample indices.
        block_length: The number of samples per block. The last block may be shorter.

    Yields:
        Consecutive blocks: slices of the array for a length, and subranges for a range.
    """
    length = len(extent) if isinstance(extent, range) else extent
    for start in range(0, length, block_length):
        block = slice(start, min(start + block_length, length))
        yield extent[block] if isinstance(extent, range) else block


def select_segments(length: int, segment_count: int, segment_length: int) -> list[slice]:
    """Return evenly spaced segments that bound the cost of an estimate on a long signal.

    Args:
        length: The number of samples in the signal.
        segment_count: The number of segments.
        segment_length: The number of samples per segment.

    Returns:
        Disjoint slices, from the first sample to the last. A signal of at most `segment_count * segment_length`
        samples gives one slice that covers it.
    """
    if length <= segment_count * segment_length:
        return [slice(0, length)]
    starts = np.linspace(0, length - segment_length, segment_count).astype(int)
    return [slice(start, start + segment_length) for start in starts.tolist()]


def validate_samples(values: ArrayLike, name: str, min_length: int = 1) -> Samples:
    """Convert a caller's array to a complex vector, and validate it.

    Args:
        values: Real or complex samples, shape (N,), (N, 1) or (1, N).
        name: The name of the array in error messages.
        min_length: The minimum N.

    Returns:
        The samples, shape (N,). They may share memory with `values`.

    Raises:
        InputError: If `values` is not a vector, is too short, contains NaN or infinity, or is all zero.
    """
    samples = np.asarray(values, dtype=np.complex128)
    if samples.ndim == 2 and 1 in samples.shape:
        samples = samples.ravel()
    if samples.ndim != 1:
        raise InputError(
            f"{name} has shape {samples.shape}. Pass one complex vector, such as i + 1j * q.",
            code=DspCode.INVALID_SAMPLE_SHAPE,
        )
    if len(samples) < min_length:
        raise InputError(
            f"{name} has too few samples: {len(samples)}. At least {min_length} are required.",
            code=DspCode.TOO_FEW_SAMPLES,
        )
    is_finite = np.isfinite(samples)
    if not is_finite.all():
        raise InputError(
            f"{name} contains NaN or infinity in {np.count_nonzero(~is_finite)} of its samples, first at index "
            f"{is_finite.argmin()}. Remove that segment, or repeat the capture.",
            code=DspCode.NON_FINITE_SAMPLES,
        )
    if not samples.any():
        raise InputError(
            f"{name} is silent: all {len(samples)} samples are zero. Check that RF was on, and check the cables.",
            code=DspCode.ZERO_SIGNAL,
        )
    return samples
