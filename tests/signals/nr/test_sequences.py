import itertools

import numpy as np
import pytest

from labdpd.signals.nr.sequences import generate_gold_sequence, generate_pn23_sequence
from tests.support import nr_oracle


def format_hex(bits):
    return np.packbits(bits).tobytes().hex().upper()


def test_generate_pn23_sequence_matches_check_value():
    assert format_hex(generate_pn23_sequence(96)) == "FFFFFE00007C001FF807C1F1"


@pytest.mark.parametrize(("seed", "expected"), [(1, "02830374"), (65537, "8A040473")])
def test_generate_gold_sequence_matches_check_value(seed, expected):
    assert format_hex(generate_gold_sequence(seed, 32)) == expected


def test_scrambled_payload_matches_check_value():
    assert format_hex(generate_pn23_sequence(32) ^ generate_gold_sequence(1, 32)) == "FD7CFD74"


@pytest.mark.parametrize("bit_count", [0, 5, 23, 24, 20_000])
def test_generate_pn23_sequence_matches_shift_register(bit_count):
    expected = list(itertools.islice(nr_oracle.iterate_pn23_bits(), bit_count))
    assert generate_pn23_sequence(bit_count).tolist() == expected


def test_generate_pn23_sequence_has_maximal_period():
    bits = generate_pn23_sequence(2**23 - 1 + 96)
    assert (bits[: 2**23 - 1].sum(), format_hex(bits[2**23 - 1 :])) == (2**22, format_hex(bits[:96]))
