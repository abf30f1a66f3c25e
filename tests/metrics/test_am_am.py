import numpy as np
import pytest

from labdpd.metrics import compute_am_curves, compute_compression_db
from labdpd.metrics.am_am import apply_am_curves


def amplify(x):
    return x * (1 - 0.3 * abs(x) ** 2) * np.exp(0.2j * abs(x))


@pytest.fixture(scope="module")
def ramp(generate_tone):
    return np.linspace(0, 1, 100_000) * generate_tone(1, 100_000)


@pytest.fixture(scope="module")
def curves(ramp):
    return compute_am_curves(ramp, amplify(ramp))


def test_compute_am_curves_recovers_am_am(curves):
    assert curves.output_amplitude == pytest.approx(abs(amplify(curves.input_amplitude)), rel=1e-3)


def test_compute_am_curves_recovers_am_pm(curves):
    expected_rad = 0.2 * curves.input_amplitude - np.angle(curves.average_gain)
    assert curves.phase_deg == pytest.approx(np.degrees(expected_rad), abs=0.1)


def test_compute_am_curves_omits_empty_bins():
    curves = compute_am_curves([0, 1, 2j], [0, 3, 4j])
    assert curves.gain.tolist() == [3, 2]
    assert curves.energy_fraction.tolist() == [0.2, 0.8]


def test_apply_am_curves_reproduces_memoryless_amplifier(ramp, curves):
    np.testing.assert_allclose(apply_am_curves(curves, ramp[:95_000]), amplify(ramp[:95_000]), atol=1e-3)


def test_compute_compression_db_uses_highest_bin(ramp):
    expected_db = -20 * np.log10(1 - 0.3 * (63 / 64) ** 2)
    assert compute_compression_db(ramp, amplify(ramp)) == pytest.approx(expected_db, abs=0.03)


def test_compute_compression_db_counts_from_maximum_gain():
    assert compute_compression_db([1, 2, 3], [1, 20, 3]) == pytest.approx(20)


def test_compute_compression_db_ignores_bin_with_negligible_energy():
    assert compute_compression_db([0.01, 0.5, 1], [0.1, 0.5, 1]) == 0


def test_am_curves_saturation_is_limiter_level(ramp):
    limited = 2 * ramp / np.maximum(abs(ramp) / 0.7, 1)
    assert compute_am_curves(ramp, limited).saturation == pytest.approx(1.4, rel=1e-3)


def test_am_curves_saturation_is_infinite_for_linear_amplifier(ramp):
    assert compute_am_curves(ramp, 2 * ramp).saturation == np.inf


def test_am_curves_saturation_is_infinite_for_constant_envelope(generate_tone):
    assert compute_am_curves(generate_tone(1), generate_tone(1)).saturation == np.inf


def test_compute_am_curves_ignores_gaps_of_recorded_burst(generate_noise):
    is_on = np.arange(40_000) < 2000
    x = generate_noise(40_000, 0.2) * is_on
    # Both recordings have carrier leakage in the gaps, with unrelated levels.
    curves = compute_am_curves(x + 0.02 * ~is_on, 2 * x + 0.08 * ~is_on)
    assert curves.gain == pytest.approx(2)
