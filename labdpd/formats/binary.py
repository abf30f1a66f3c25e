"""Block-wise access to binary arrays, on which every format but text is built."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import numpy as np
from numpy.typing import NDArray

from labdpd.dsp.arrays import RealArray, Samples
from labdpd.formats.errors import CorruptFileError

BLOCK_VALUE_COUNT = 2**16  # at most 1 MiB per block

type FileOpener = Callable[[], AbstractContextManager[IO[bytes]]]
type NumericArray = NDArray[np.number]


@dataclass(frozen=True)
class BinaryArraySource:
    """Consecutive values of one type in a file or an archive member.

    Attributes:
        open_file: Returns a context manager that yields the seekable file.
        dtype: The type and byte order of the values.
        offset: The byte offset of the first value.
    """

    open_file: FileOpener
    dtype: np.dtype[np.number]
    offset: int = 0

    @classmethod
    def from_path(cls, path: Path, dtype: str | np.dtype[np.number], offset: int = 0) -> Self:
        """Return the values that start at byte `offset` of the file `path`."""
        return cls(lambda: path.open("rb"), np.dtype(dtype), offset)

    def read_rows(self, row_count: int, column_count: int = 1, start_index: int = 0) -> Iterator[NumericArray]:
        """Yield `row_count` rows in blocks of shape (n, column_count), starting at value `start_index`.

        Raises:
            CorruptFileError: If the file ends before the last row.
        """
        rows_per_block = max(BLOCK_VALUE_COUNT // column_count, 1)
        with self.open_file() as file:
            file.seek(self.offset + start_index * self.dtype.itemsize)
            for first_row in range(0, row_count, rows_per_block):
                byte_count = min(rows_per_block, row_count - first_row) * column_count * self.dtype.itemsize
                data = file.read(byte_count)
                if len(data) < byte_count:
                    raise CorruptFileError(f"it ends before the last of {row_count:,} samples")
                yield np.frombuffer(data, self.dtype).reshape(-1, column_count)


def read_interleaved(
    source: BinaryArraySource, sample_count: int, channel_index: int = 0, channel_count: int = 1
) -> Iterator[Samples]:
    """Yield one channel of samples stored as I, Q, I, Q, ..., with the channels interleaved sample by sample."""
    for rows in source.read_rows(sample_count, 2 * channel_count):
        yield convert_pairs_to_complex(rows[:, 2 * channel_index : 2 * channel_index + 2])


def read_planar(
    in_phase: BinaryArraySource, quadrature: BinaryArraySource, sample_count: int, quadrature_start_index: int = 0
) -> Iterator[Samples]:
    """Yield samples stored as one vector of I and one of Q, which starts at value `quadrature_start_index`."""
    i_blocks = in_phase.read_rows(sample_count)
    q_blocks = quadrature.read_rows(sample_count, start_index=quadrature_start_index)
    for components in zip(i_blocks, q_blocks, strict=True):
        yield convert_pairs_to_complex(np.hstack(components))


def convert_pairs_to_complex(pairs: NumericArray) -> Samples:
    """Return the n complex samples of an (n, 2) array of I and Q."""
    return pairs.astype(np.float64, order="C").view(np.complex128).ravel()


def convert_complex_to_pairs(samples: Samples) -> RealArray:
    """Return the (n, 2) array of I and Q of n complex samples."""
    return np.ascontiguousarray(samples).view(np.float64).reshape(-1, 2)


def count_samples(byte_count: int, bytes_per_sample: int) -> int:
    """Return the number of samples in `byte_count` bytes.

    Raises:
        CorruptFileError: If the last sample is incomplete.
    """
    sample_count, remainder = divmod(byte_count, bytes_per_sample)
    if remainder:
        raise CorruptFileError(f"{byte_count:,} bytes are not a multiple of the sample size, {bytes_per_sample} bytes")
    return sample_count
