import numpy as np
import pytest

from labdpd import Model, Term, gmp
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.normal_equations import build_normal_equations, compute_ridge_parameter
from labdpd.metrics.nmse import compute_model_nmse_db


def build_dataset(x, y):
    return RegressionDataset(x=x, y=y, sample_ranges=(range(len(x)),), scale=abs(x).max(), periodic=True)


def test_evaluate_nmse_equals_sample_domain_metric(generate_noise):
    x = generate_noise(500)
    y = x + 0.1 * generate_noise(500)
    model = Model(tuple(gmp(1, 1)), np.array([0.9, 0.1j, 0.2, -0.05]), input_scale=abs(x).max(), input_rms=1.0)

    nmse = build_normal_equations(build_dataset(x, y), model.terms).evaluate_nmse(model.coefficients)

    assert 10 * np.log10(nmse) == pytest.approx(compute_model_nmse_db(y, model(x, periodic=True)))


def test_solve_coefficients_splits_gain_between_duplicate_terms(generate_noise):
    x = generate_noise(500)

    coefficients = build_normal_equations(build_dataset(x, 2j * x), [Term(), Term()]).solve_coefficients()

    np.testing.assert_allclose(coefficients, [1j, 1j], atol=0.02)


@pytest.mark.parametrize(("nmse_db", "expected"), [(-40, 2e-7), (-110, 0)])
def test_ridge_parameter_follows_nmse_and_vanishes_for_exact_fit(nmse_db, expected):
    assert compute_ridge_parameter(nmse_db) == pytest.approx(expected, abs=1e-20)
