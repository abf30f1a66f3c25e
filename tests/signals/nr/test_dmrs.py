import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.signals.nr.carrier import get_channel_plan
from labdpd.signals.nr.dmrs import generate_dmrs
from labdpd.signals.nr.frame import Frame
from labdpd.signals.nr.sequences import generate_gold_sequence


def generate_gold_sequence_bitwise(initial_state, bit_count):
    x1 = [1] + [0] * 30
    x2 = [(initial_state >> bit) & 1 for bit in range(31)]
    for n in range(1600 + bit_count):
        x1.append((x1[n + 3] + x1[n]) % 2)
        x2.append((x2[n + 3] + x2[n + 2] + x2[n + 1] + x2[n]) % 2)
    return [(x1[n + 1600] + x2[n + 1600]) % 2 for n in range(bit_count)]


def test_generate_gold_sequence_matches_check_vector():
    assert "".join(map(str, generate_gold_sequence(1179650, 32))) == "00001110000001000111100000000000"


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**31 - 1), st.integers(1, 200))
def test_generate_gold_sequence_matches_bitwise_recurrence(initial_state, bit_count):
    expected = generate_gold_sequence_bitwise(initial_state, bit_count)
    assert generate_gold_sequence(initial_state, bit_count).tolist() == expected


def test_generate_dmrs_maps_gold_bits_to_qpsk():
    # Symbol 2 of cell 1 has c_init = 1179650, whose sequence starts with 00 00 11 10.
    pilots = generate_dmrs(Frame(get_channel_plan(5e6, 30e3), 30e3, 256, 1))
    np.testing.assert_allclose(pilots[0, :4] * np.sqrt(2), [1 + 1j, 1 + 1j, -1 - 1j, -1 + 1j])


def test_generate_dmrs_repeats_after_one_radio_frame():
    pilots = generate_dmrs(Frame(get_channel_plan(5e6, 30e3), 30e3, 256, 21))
    np.testing.assert_array_equal(pilots[40:], pilots[:2])
