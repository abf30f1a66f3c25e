import numpy as np
import pytest

from labdpd.identification.selection.criteria import compute_tolerance_db


def test_bic_tolerance_matches_published_value():
    assert compute_tolerance_db("bic", 5500) == pytest.approx(0.00735, abs=1e-5)


def test_aic_tolerance_offsets_penalty_of_one_coefficient():
    assert compute_tolerance_db("aic", 5500) == pytest.approx(-10 * np.log10(np.exp(-2 / 5500)))


@pytest.mark.parametrize(("stop", "expected_db"), [(0.2, 0.2), (1, 1.0), (None, -np.inf)])
def test_explicit_tolerance_is_independent_of_sample_count(stop, expected_db):
    assert compute_tolerance_db(stop, 5500) == expected_db
