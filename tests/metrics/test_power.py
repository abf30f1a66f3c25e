import numpy as np
import pytest

from labdpd.metrics import compute_ccdf, compute_mean_power_dbm, compute_papr_db


def test_compute_mean_power_dbm_treats_samples_as_root_milliwatts(generate_tone):
    assert compute_mean_power_dbm(np.sqrt(1000) * generate_tone(1)) == pytest.approx(30)


def test_compute_papr_db_is_3_db_for_two_tones(generate_tone):
    assert compute_papr_db(generate_tone(1) + generate_tone(2)) == pytest.approx(10 * np.log10(2))


def test_compute_ccdf_is_exponential_for_gaussian_noise(generate_noise):
    levels_db, probabilities = compute_ccdf(generate_noise(200_000))
    assert np.interp(6, levels_db, probabilities) == pytest.approx(np.exp(-(10**0.6)), rel=0.05)
