import inspect

import numpy as np
import pytest

import labdpd
from labdpd import InputError, Term
from labdpd.core.codes import CoreCode
from labdpd.identification.codes import IdentificationCode
from labdpd.identification.options import FitOptions
from labdpd.metrics.nmse import compute_nmse_db
from labdpd.models.basis import build_regressor_matrix
from tests.support.opendpd import compute_test_nmse_db, load_captures
from tests.support.oracles import build_gmp_matrix


def get_fit_error(x, y, **options):
    with pytest.raises(InputError) as raised:
        labdpd.fit(x, y, **options)
    return raised.value


def test_fit_recovers_terms_outside_initial_candidates(generate_noise):
    x = generate_noise(20_000, 0.5)
    coefficient_by_term = {
        Term(): 1,
        Term(delay=-1): 0.1j,
        Term(order=2): -0.3,
        Term(delay=1, order=2, lag=5): 0.1,
        Term(delay=16): 0.03,
        Term(delay=18): 0.02,
        Term(harmonic=-1): 0.01,
    }
    regressors = build_regressor_matrix(x, list(coefficient_by_term), scale=abs(x).max())
    y = regressors @ list(coefficient_by_term.values()) + 1e-5 * generate_noise(len(x))

    assert set(labdpd.fit(x, y).terms) == set(coefficient_by_term)


def test_fit_matches_weighted_ridge_regression(generate_noise, rng):
    x, y = generate_noise(500), generate_noise(500)
    weights = rng.random(500)
    terms = labdpd.gmp(2, 2)
    regressors = build_gmp_matrix(x / abs(x).max(), terms) * abs(x).max()
    gram = regressors.conj().T * weights @ regressors
    expected = np.linalg.solve(gram + 0.01 * np.diag(gram.diagonal()), regressors.conj().T * weights @ y)

    model = labdpd.fit(x, y, terms=terms, selection="ls", weights=weights, regularization=0.01, periodic=True)

    np.testing.assert_allclose(model.coefficients, expected, rtol=1e-6)


def test_fit_excludes_samples_with_unknown_history(generate_noise):
    x = generate_noise(200)
    y = x + 0.5j * np.roll(x, 3)
    y[:3] = 100

    model = labdpd.fit(x, y, terms=[Term(), Term(delay=3)], selection="ls")

    np.testing.assert_allclose(model.coefficients, [1, 0.5j])


@pytest.fixture
def constant_envelope_pair(rng):
    x = np.exp(1j * np.cumsum(rng.standard_normal(3000)))
    return x, 2 * x + 0.1 * np.roll(x, 1)


@pytest.mark.parametrize("selection", ["domp", "hc", "ls"])
def test_fit_bounds_coefficients_for_constant_envelope(selection, constant_envelope_pair):
    x, y = constant_envelope_pair

    model = labdpd.fit(x, y, selection=selection)

    assert np.abs(model.coefficients).max() < 10
    assert compute_nmse_db(y[20:-20], model(x)[20:-20]) < -80


def test_fit_selects_simplest_of_identical_terms(constant_envelope_pair):
    assert labdpd.fit(*constant_envelope_pair).terms == (Term(), Term(delay=1))


@pytest.mark.parametrize("function", [labdpd.fit, labdpd.linearize])
def test_keyword_defaults_equal_fit_options(function):
    parameters = inspect.signature(function).parameters
    defaults = {name: value for name, value in vars(FitOptions()).items() if name in parameters}

    assert {name: parameters[name].default for name in defaults} == defaults


def test_fit_names_unknown_keyword():
    with pytest.raises(TypeError, match="max_coeficients"):
        labdpd.fit([1], [1], max_coeficients=3)


@pytest.mark.parametrize(("length", "x_gain", "y_gain"), [(10, 1, 1), (1000, 0, 1), (1000, 1, np.nan)])
def test_fit_rejects_short_silent_or_nan_array(length, x_gain, y_gain, generate_noise):
    samples = generate_noise(length)

    with pytest.raises(InputError):
        labdpd.fit(x_gain * samples, y_gain * samples)


def test_fit_rejects_unequal_lengths(generate_noise):
    x = generate_noise(1000)

    assert get_fit_error(x, x[1:]).code == IdentificationCode.FIT_LENGTH_MISMATCH


def test_fit_rejects_target_that_is_nonzero_only_at_ends(generate_noise):
    x = generate_noise(1000)

    assert get_fit_error(x, x * (np.arange(1000) < 5)).code == IdentificationCode.FIT_RANGE_SILENT


@pytest.mark.parametrize(
    ("options", "expected_code"),
    [
        ({"terms": [Term(delay=80)]}, IdentificationCode.FIT_UNDERDETERMINED),
        ({"terms": labdpd.gmp(10, 10), "selection": "ls"}, IdentificationCode.FIT_UNDERDETERMINED),
        ({"terms": labdpd.gmp(30, 9, 30, 9, 30)}, IdentificationCode.TOO_MANY_CANDIDATES),
    ],
)
def test_fit_rejects_oversized_terms(options, expected_code, generate_noise):
    x = generate_noise(100)

    assert get_fit_error(x, x, **options).code == expected_code


@pytest.mark.parametrize("weights", [np.ones(99), np.zeros(100), -np.ones(100), np.full(100, np.inf)])
def test_fit_rejects_invalid_weights(weights, generate_noise):
    x = generate_noise(100)

    error = get_fit_error(x, x, weights=weights)

    assert error.code == CoreCode.INVALID_ARGUMENT
    assert "weights" in str(error)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "max_nmse_db", "max_coefficients"), [("APA_200MHz", -39.21, 100), ("DPA_200MHz", -35.5, 50)]
)
def test_fit_outperforms_published_models_on_measured_data(name, max_nmse_db, max_coefficients, data_directory):
    model = labdpd.fit(*load_captures(name, "train"))

    assert compute_test_nmse_db(model, name) <= max_nmse_db
    assert len(model.terms) <= max_coefficients
