from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd import InputError, Model, Term
from labdpd.models import model as model_module
from labdpd.models.basis import build_regressor_matrix
from labdpd.models.codes import ModelCode


def draw_model_and_input(data, term_lists):
    terms = tuple(data.draw(term_lists))
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32 - 1)))
    coefficients = rng.standard_normal(2 * len(terms)).view(complex)
    x = 0.5 * rng.standard_normal(2 * data.draw(st.integers(1, 400))).view(complex)
    return Model(terms, coefficients, input_scale=0.8, input_rms=0.3), x


@settings(derandomize=True, deadline=None, max_examples=50)
@given(data=st.data(), block_length=st.integers(7, 200), periodic=st.booleans())
def test_output_matches_regressor_matrix_for_any_block_length(term_lists, data, block_length, periodic):
    model, x = draw_model_and_input(data, term_lists)
    regressors = build_regressor_matrix(x, model.terms, scale=model.input_scale, periodic=periodic)

    with mock.patch.multiple(model_module, BLOCK_LENGTH=block_length, MIN_BLOCK_TO_MEMORY_RATIO=0):
        output = model(x, periodic=periodic)

    np.testing.assert_allclose(output, model.input_scale * regressors @ model.coefficients, atol=1e-9)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(data=st.data())
def test_output_is_unchanged_by_split_with_memory_span_overlap(term_lists, data):
    model, x = draw_model_and_input(data, term_lists)
    split_index = data.draw(st.integers(0, len(x)))
    history_length, lookahead = model.memory_span
    overlap = min(history_length, split_index)

    head = model(x[: split_index + lookahead])[:split_index]
    tail = model(x[split_index - overlap :])[overlap:]

    np.testing.assert_allclose(np.concatenate([head, tail]), model(x), atol=1e-9)


def test_gain_is_constant_above_input_scale():
    model = Model((Term(), Term(order=2)), np.array([1, 0.2j]), input_scale=2.0, input_rms=1.0)
    x = np.array([1.0, 2.0, 6.0, 1e6])

    np.testing.assert_allclose(model(x) / x, [1 + 0.05j, 1 + 0.2j, 1 + 0.2j, 1 + 0.2j])


def test_output_is_clipped_to_max_peak(model, generate_noise):
    x = generate_noise(2000)
    unclipped = replace(model, max_peak=None)(x)

    output = model(x)

    assert abs(unclipped).max() > model.max_peak >= abs(output).max()
    np.testing.assert_allclose(output, unclipped * np.minimum(1, model.max_peak / abs(unclipped)))


@pytest.mark.parametrize("max_peak", [None, 1.1])
def test_rescale_input_scales_input_and_output(max_peak, model, generate_noise):
    model = replace(model, max_peak=max_peak)
    x = generate_noise(1000)

    np.testing.assert_allclose(model.rescale_input(40.0)(40.0 * x), 40.0 * model(x))


@pytest.mark.parametrize("x", [np.ones((4, 2)), [1, np.nan], np.append(np.ones(8192), np.inf)])
def test_model_rejects_invalid_input(x, model):
    with pytest.raises(InputError) as raised:
        model(x)

    assert raised.value.code == ModelCode.INVALID_MODEL_INPUT


@pytest.mark.parametrize(("terms", "coefficient_count"), [((), 0), ((Term(),), 2)])
def test_model_rejects_invalid_term_count(terms, coefficient_count):
    with pytest.raises(InputError) as raised:
        Model(terms, np.ones(coefficient_count, complex), input_scale=1.0, input_rms=1.0)

    assert raised.value.code == ModelCode.INVALID_MODEL
