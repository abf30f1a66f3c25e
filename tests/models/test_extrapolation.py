import numpy as np
import pytest

from labdpd import Model, Term
from labdpd.models.extrapolation import extrapolate_model

MODEL = Model((Term(), Term(order=1)), np.array([1, -0.2j]), input_scale=1.0, input_rms=0.3)
X = np.linspace(0, 1.3, 50) * np.exp(1j * np.arange(50))
EXPECTED = X * (1 - 0.2j * np.abs(X))


@pytest.mark.parametrize("degree", [2, 3])
def test_extrapolate_model_continues_quadratic_curve(degree):
    np.testing.assert_allclose(extrapolate_model(MODEL, X, degree=degree), EXPECTED, atol=1e-12)


def test_extrapolate_model_omits_curvature_at_degree_1():
    excess = np.maximum(np.abs(X) - 1, 0)
    np.testing.assert_allclose(np.abs(extrapolate_model(MODEL, X, degree=1) - EXPECTED), 0.4 * excess**2, atol=1e-12)


def test_extrapolate_model_equals_model_within_training_range():
    np.testing.assert_array_equal(extrapolate_model(MODEL, X / 2, degree=3), MODEL(X / 2))
