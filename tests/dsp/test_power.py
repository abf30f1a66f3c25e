import numpy as np
import pytest

from labdpd.core.errors import InputError
from labdpd.dsp import power
from labdpd.dsp.codes import DspCode
from tests.dsp.reference_signals import generate_noise, generate_tone


@pytest.mark.parametrize(
    ("compute_statistic", "expected"),
    [
        (power.compute_energy, 400),
        (power.compute_mean_power, 100),
        (power.compute_power_db, 20),
        (power.compute_rms, 10),
        (power.compute_peak, 20),
        (power.compute_papr_db, 6.0206),
    ],
)
def test_power_statistic_returns_known_value(compute_statistic, expected):
    assert compute_statistic(np.array([0, 12 + 16j, 0, 0])) == pytest.approx(expected)


@pytest.mark.parametrize("reference_power", [0.0, -1.0, np.nan])
def test_compute_ratio_db_rejects_invalid_reference(reference_power):
    with pytest.raises(InputError) as raised:
        power.compute_ratio_db(1.0, reference_power)
    assert raised.value.code == DspCode.ZERO_SIGNAL


def test_compute_ccdf_is_exponential_for_gaussian_noise():
    levels_db, fractions = power.compute_ccdf(generate_noise(100_000))
    np.testing.assert_allclose(fractions, np.exp(-(10 ** (levels_db / 10))), atol=0.004)


def test_compute_ccdf_counts_peak_sample_at_last_level():
    _, fractions = power.compute_ccdf(generate_noise(1000))
    assert fractions[-1] == 1 / 1000


@pytest.mark.parametrize("amplitude", np.linspace(0.1, 2, 20))
@pytest.mark.parametrize("cycles_per_sample", [0, 0.25])
def test_compute_ccdf_is_one_for_constant_envelope(amplitude, cycles_per_sample):
    _, fractions = power.compute_ccdf(amplitude * generate_tone(cycles_per_sample, 1000))
    np.testing.assert_array_equal(fractions, 1)
