"""The binary sequences of 5G NR: the Gold sequence of 3GPP TS 38.211, and the PN23 payload of the test models."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type Bits = NDArray[np.int8]

_GOLD_OFFSET = 1600  # N_c in section 5.2.1
_GOLD_REGISTER_LENGTH = 31
_PN23_DELAYS = (18, 23)


def generate_gold_sequence(initial_state: int, bit_count: int) -> Bits:
    """Generate the length-31 Gold sequence of TS 38.211 section 5.2.1.

        x1(n + 31) = x1(n + 3) xor x1(n)
        x2(n + 31) = x2(n + 3) xor x2(n + 2) xor x2(n + 1) xor x2(n)
        c(n) = x1(n + 1600) xor x2(n + 1600)

    Args:
        initial_state: c_init, whose bit i is x2(i).
        bit_count: The length of the result.

    Returns:
        The bits c(n) as 0 and 1, shape (bit_count,).
    """
    x1, x2 = (
        _generate_lfsr_sequence(
            [(state >> index) & 1 for index in range(_GOLD_REGISTER_LENGTH)], delays, _GOLD_OFFSET + bit_count
        )
        for state, delays in ((1, (28, 31)), (initial_state, (28, 29, 30, 31)))
    )
    return (x1 ^ x2)[_GOLD_OFFSET:]


def generate_pn23_sequence(bit_count: int) -> Bits:
    """Return s(n) = s(n - 18) xor s(n - 23), whose first 23 bits are ones, shape (bit_count,)."""
    return _generate_lfsr_sequence([1] * max(_PN23_DELAYS), _PN23_DELAYS, bit_count)


def _generate_lfsr_sequence(initial_bits: Sequence[int], delays: Sequence[int], bit_count: int) -> Bits:
    """Return s(n) = xor of s(n - d) over the `delays` d, where `initial_bits` has max(delays) bits."""
    register_length = length = len(initial_bits)
    bits = np.zeros(max(bit_count, length), np.int8)
    bits[:length] = initial_bits
    while length < bit_count:
        # Over GF(2), p(x)^2 = p(x^2): the recurrence also holds with every delay doubled, so the blocks can grow.
        scale = 1 << ((length // register_length).bit_length() - 1)
        block = bits[length : length + scale * min(delays)]
        for delay in delays:
            block ^= bits[length - scale * delay :][: len(block)]
        length += len(block)
    return bits[:bit_count]
