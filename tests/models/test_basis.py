import numpy as np
import pytest

from labdpd import Term
from labdpd.models.basis import build_regressor_matrix, slice_with_padding

FORMULA_BY_TERM = {
    Term(delay=2, order=3, lag=-4): lambda x: np.roll(x, 2) * abs(np.roll(x, -2)) ** 3,
    Term(order=1, knot=0.25): lambda x: x * np.maximum(abs(x) - 0.25, 0),
    Term(order=2, window=3): lambda x: x * sum(abs(np.roll(x, delay)) ** 2 for delay in range(3)) / 3,
    Term(delay=1, partner=2): lambda x: np.roll(x, 1) ** 2 * np.roll(x, 3).conj(),
    Term(delay=-1, harmonic=-1): lambda x: np.roll(x, -1).conj(),
    Term(harmonic=3): lambda x: x**3,
    Term(harmonic=0): np.ones_like,
}


@pytest.mark.parametrize("term", FORMULA_BY_TERM, ids=str)
def test_regressor_matches_formula(term, generate_noise):
    x = generate_noise(300) / 5

    regressors = build_regressor_matrix(x, [term], periodic=True)

    np.testing.assert_allclose(regressors[:, 0], FORMULA_BY_TERM[term](x), atol=1e-12)


def test_regressors_are_linear_in_amplitude_above_scale():
    terms = [Term(order=4), Term(harmonic=3), Term(partner=1)]

    regressors = build_regressor_matrix(np.array([6j]), terms, scale=2.0, periodic=True)

    np.testing.assert_allclose(regressors, [[3j, -3j, 3j]])


@pytest.mark.parametrize(("periodic", "expected"), [(False, [0, 0, 1, 2, 3, 0]), (True, [2, 3, 1, 2, 3, 1])])
def test_slice_with_padding_extends_both_ends(periodic, expected):
    assert slice_with_padding(np.array([1, 2, 3]), -2, 4, periodic=periodic).tolist() == expected
