import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.metrics import compute_model_nmse_db, compute_nmse_db


@settings(derandomize=True, deadline=None, max_examples=30)
@given(gain=st.complex_numbers(min_magnitude=1e-6, max_magnitude=1e6))
def test_compute_nmse_db_removes_any_complex_gain(gain, generate_tone):
    assert compute_nmse_db(generate_tone(1), gain * (generate_tone(1) + 0.01 * generate_tone(2))) == pytest.approx(-40)


def test_compute_nmse_db_sums_error_over_all_blocks():
    reference = np.ones(200_000)
    measured = reference.copy()
    measured[[0, -1]] += [1, -1]
    assert compute_nmse_db(reference, measured) == pytest.approx(-50)


def test_compute_nmse_db_is_finite_for_equal_signals():
    assert compute_nmse_db([1, 2j], [1, 2j]) == -300


def test_compute_model_nmse_db_counts_gain_error(generate_tone):
    assert compute_model_nmse_db(generate_tone(1), 1.1 * generate_tone(1)) == pytest.approx(-20)
