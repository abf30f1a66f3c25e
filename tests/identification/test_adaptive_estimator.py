import numpy as np
import pytest

import labdpd
from labdpd.identification.adaptive_estimator import ESTIMATORS
from labdpd.metrics.nmse import compute_model_nmse_db, compute_nmse_db
from tests.support.amplifiers import generate_class_j_pair


@pytest.fixture(scope="module")
def amplifier_pair():
    return generate_class_j_pair(8000)


@pytest.fixture(scope="module")
def least_squares_model(amplifier_pair, published_terms):
    return labdpd.fit(*amplifier_pair, terms=published_terms, max_coefficients=20, refine=False)


# LMF slows down as its error falls, and does not converge within the pass limit.
@pytest.mark.parametrize("estimator", [name for name in ESTIMATORS if name not in ("ls", "lmf")])
def test_adaptive_estimator_approaches_least_squares(estimator, amplifier_pair, least_squares_model):
    x, y = amplifier_pair
    max_excess_db = 6 if estimator == "leaky" else 1

    model = labdpd.fit(x, y, terms=least_squares_model.terms, selection="ls", estimator=estimator)

    optimal_nmse_db = compute_nmse_db(y[20:-20], least_squares_model(x)[20:-20])
    assert compute_nmse_db(y[20:-20], model(x)[20:-20]) < optimal_nmse_db + max_excess_db


def test_learning_curve_runs_from_zero_to_final_nmse(amplifier_pair):
    x, y = amplifier_pair

    model = labdpd.fit(x, y, terms=labdpd.gmp(2, 1), selection="ls", estimator="rls", periodic=True)

    final_nmse_db = compute_model_nmse_db(y, model(x, periodic=True))
    assert model.search.learning_curve[0] == (0, 0)
    assert model.search.learning_curve[-1] == (len(x), pytest.approx(final_nmse_db))


def test_adaptive_estimator_ignores_samples_with_zero_weight(generate_noise):
    x = generate_noise(1000)
    is_weighted = np.arange(1000) < 500
    y = np.where(is_weighted, 2j * x, -x)

    model = labdpd.fit(x, y, terms=[labdpd.Term()], selection="ls", estimator="rls", weights=is_weighted)

    np.testing.assert_allclose(model.coefficients, [2j], rtol=1e-6)
