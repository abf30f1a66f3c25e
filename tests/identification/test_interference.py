import numpy as np
import pytest

import labdpd
from labdpd.identification.interference import remove_spurs
from labdpd.metrics.nmse import compute_model_nmse_db

SAMPLE_COUNT = 16384
INDICES = np.arange(SAMPLE_COUNT)
CONTINUOUS = np.ones(SAMPLE_COUNT, bool)


def compress(x):
    return x / np.sqrt(1 + abs(x / 4) ** 2)


def create_tone(cycles_per_sample, level_db=0.0):
    return 10 ** (level_db / 20) * np.exp(2j * np.pi * cycles_per_sample * INDICES)


@pytest.mark.parametrize("is_active", [CONTINUOUS, INDICES % 8192 > 5000], ids=["continuous", "bursts"])
@pytest.mark.parametrize("cycles_per_sample", [0.03123, -0.2171])
def test_remove_spurs_removes_tone_with_phase_jump(cycles_per_sample, is_active, generate_noise):
    x = generate_noise(SAMPLE_COUNT, 0.2) * is_active
    y = compress(x) + 1e-3 * generate_noise(SAMPLE_COUNT)
    spur = np.roll(create_tone(cycles_per_sample, -50), 6000)

    cleaned = remove_spurs(x, y + spur, periodic=True, active_mask=is_active)

    assert compute_model_nmse_db(y[is_active], cleaned[is_active]) < -62


def test_remove_spurs_returns_clean_output_with_dc_unchanged(generate_noise):
    x = generate_noise(SAMPLE_COUNT, 0.2)
    y = compress(x) + 1e-3 * generate_noise(SAMPLE_COUNT) + 0.01

    assert remove_spurs(x, y, periodic=True, active_mask=CONTINUOUS) is y


@pytest.mark.parametrize(("spacing", "periodic"), [(700 / SAMPLE_COUNT, True), (0.04321, False)])
def test_remove_spurs_retains_intermodulation_of_two_tones(spacing, periodic, generate_noise):
    x = create_tone(spacing) + create_tone(-spacing / 2)
    y = x / np.maximum(abs(x), 1) + 1e-4 * generate_noise(SAMPLE_COUNT)

    assert compute_model_nmse_db(y, remove_spurs(x, y, periodic=periodic, active_mask=CONTINUOUS)) < -70


def test_fit_is_accurate_despite_phase_noise_and_spur(generate_noise, rng):
    x = generate_noise(SAMPLE_COUNT, 0.2)
    phase_rad = 2e-4 * rng.standard_normal(SAMPLE_COUNT).cumsum()
    phase_rad -= phase_rad.mean()
    y = compress(x) * np.exp(1j * phase_rad) + create_tone(0.1717, -45) + 1e-4 * generate_noise(SAMPLE_COUNT)

    model = labdpd.fit(x, y, max_coefficients=8)

    assert min(nmse_db for _, nmse_db in model.search.held_out) < -58
    assert compute_model_nmse_db(compress(x[::-1]), model(x[::-1])) < -68
