import math
from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.export.integer_math import compute_integer_sqrt, round_shift


@settings(derandomize=True, deadline=None)
@given(value=st.integers(-(2**50), 2**50), bits=st.integers(-8, 40))
def test_round_shift_rounds_half_up(value, bits):
    assert round_shift(np.array([value]), bits)[0] == math.floor(value / Fraction(2) ** bits + Fraction(1, 2))


@settings(derandomize=True, deadline=None)
@given(root=st.integers(1, 2**31 - 1))
def test_integer_sqrt_is_exact_around_squares(root):
    values = [root**2 - 1, root**2, root**2 + 1]
    assert compute_integer_sqrt(np.array(values)).tolist() == [math.isqrt(value) for value in values]
