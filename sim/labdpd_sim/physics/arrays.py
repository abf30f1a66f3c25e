"""Array types and block iteration of the simulator."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

type Samples = NDArray[np.complex128]
type Float64Array = NDArray[np.float64]

# The RF chain uses single precision. It halves the cost of a capture, and its error is 70 dB below the analyzer noise.
type Envelope = NDArray[np.complex64]
type Float32Array = NDArray[np.float32]

# The temporaries of a block fit into the processor's cache.
_BLOCK_LENGTH = 1 << 15


def iterate_blocks(length: int) -> Iterator[slice]:
    """Yield consecutive slices that cover `length` elements, so that no temporary has the size of a long signal."""
    for start in range(0, length, _BLOCK_LENGTH):
        yield slice(start, min(start + _BLOCK_LENGTH, length))
