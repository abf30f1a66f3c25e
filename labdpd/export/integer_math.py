"""Integer arithmetic on complex codes. Each function matches its counterpart in `reference.c` bit for bit."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Integer codes. Complex values have shape (2, n), with I in row 0 and Q in row 1.
type Codes = NDArray[np.int64]


def round_to_codes(values: ArrayLike) -> Codes:
    """Return the nearest integers to complex `values` of shape (n,), as shape (2, n)."""
    samples = np.asarray(values)
    return np.rint([samples.real, samples.imag]).astype(np.int64)


def convert_codes_to_complex(codes: Codes) -> NDArray[np.complex128]:
    """Return I + jQ of shape (n,) for `codes` of shape (2, n)."""
    return np.asarray(codes[0] + 1j * codes[1], np.complex128)


def round_shift(values: Codes, bits: int) -> Codes:
    """Return floor(values / 2^bits + 1/2). A negative `bits` shifts left."""
    if bits <= 0:
        return values << -bits
    return (values + (1 << (bits - 1))) >> bits


def multiply_complex(first: Codes, second: Codes) -> Codes:
    """Return the exact complex product."""
    return np.array([first[0] * second[0] - first[1] * second[1], first[0] * second[1] + first[1] * second[0]])


def conjugate_complex(values: Codes) -> Codes:
    """Return the complex conjugate."""
    return np.array([values[0], -values[1]])


def compute_integer_sqrt(values: Codes) -> Codes:
    """Return floor(sqrt(values)) for nonnegative `values` below 2^62."""
    root = np.sqrt(values).astype(np.int64)
    # Above 2^52, the floating-point root of k^2 - 1 can round up to k.
    return np.asarray(root - (root * root > values), np.int64)


def compute_magnitude(values: Codes) -> Codes:
    """Return floor(|I + jQ|), shape (n,)."""
    return compute_integer_sqrt((values**2).sum(axis=0))
