import numpy as np
import pytest

from labdpd.core.errors import InputError
from labdpd.dsp.codes import DspCode
from labdpd.dsp.regression import build_memoryless_basis, estimate_complex_gain, solve_least_squares
from tests.dsp.reference_signals import generate_noise, generate_tone


def test_estimate_complex_gain_ignores_orthogonal_component():
    reference = generate_tone(0.1, 100)
    assert estimate_complex_gain(reference, (2 - 1j) * reference + generate_tone(0.2, 100)) == pytest.approx(2 - 1j)


@pytest.mark.parametrize(
    ("reference", "expected_code"), [(np.ones(3), DspCode.LENGTH_MISMATCH), (np.zeros(4), DspCode.ZERO_SIGNAL)]
)
def test_estimate_complex_gain_rejects_invalid_reference(reference, expected_code):
    with pytest.raises(InputError) as raised:
        estimate_complex_gain(reference, np.ones(4))
    assert raised.value.code == expected_code


def test_build_memoryless_basis_normalizes_to_unit_peak():
    expected = [[0.5j * 0.5**order, -1] for order in range(5)]
    np.testing.assert_allclose(build_memoryless_basis(np.array([2j, -4])), expected)


def test_solve_least_squares_recovers_coefficients_of_each_target():
    basis = generate_noise(300).reshape(3, 100)
    expected = np.array([[1, 2j, -3], [0.5, 0, 1j]])
    np.testing.assert_allclose(solve_least_squares(basis, expected @ basis), expected, atol=1e-12)


def test_solve_least_squares_returns_minimum_norm_for_dependent_rows():
    samples = generate_noise(100)
    np.testing.assert_allclose(solve_least_squares(np.stack([samples, samples]), 2j * samples), [1j, 1j])
