import numpy as np
import pytest

from labdpd.dsp.linear_prediction import extrapolate_linear_prediction, is_continuous_at_wrap
from tests.dsp.reference_signals import generate_noise, generate_tone


def test_extrapolate_linear_prediction_continues_two_tones():
    samples = generate_tone(0.0123, 3064) + 0.5 * generate_tone(-0.21, 3064)
    np.testing.assert_allclose(extrapolate_linear_prediction(samples[:3000], 64), samples[3000:], atol=0.01)


def test_extrapolate_linear_prediction_decays_for_white_noise():
    assert np.abs(extrapolate_linear_prediction(generate_noise(3000), 500)[-100:]).max() < 1e-6


@pytest.mark.parametrize("samples", [np.zeros(100, complex), np.ones(3, complex)])
def test_extrapolate_linear_prediction_returns_zeros_without_information(samples):
    np.testing.assert_array_equal(extrapolate_linear_prediction(samples, 5), np.zeros(5))


@pytest.mark.parametrize(
    ("bandwidth_cycles", "length", "expected"),
    [(0.25, 4096, True), (0.25, 3000, False), (1.0, 4096, False), (0.25, 3, False)],
    ids=["complete period", "truncated period", "white noise", "too short"],
)
def test_is_continuous_at_wrap_accepts_only_predictable_period(bandwidth_cycles, length, expected):
    samples = generate_noise(4096, bandwidth_cycles)[:length]
    assert is_continuous_at_wrap(samples, samples) is expected
