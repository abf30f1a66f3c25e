import numpy as np
import pytest

from labdpd.dsp.noise_estimation import estimate_noise_power
from tests.dsp.reference_signals import delay_periodic, generate_bursts, generate_noise, generate_phase_noise


@pytest.mark.parametrize(("delay_samples", "phase_rad"), [(0, 0), (0, 0.5), (0.1, 0)])
def test_estimate_noise_power_excludes_offset_between_periods(delay_samples, phase_rad):
    period = generate_noise(8000, 0.25)
    capture = np.concatenate([period, np.exp(1j * phase_rad) * delay_periodic(period, delay_samples)])
    capture += 0.01 * generate_noise(16_000, seed=1)
    assert estimate_noise_power(capture, 8000) == pytest.approx(1e-4, rel=0.05)


def test_estimate_noise_power_is_unbiased_in_gap_of_burst(generate_noise):
    assert estimate_noise_power(0.01 * generate_noise(9024), 8000) == pytest.approx(1e-4, rel=0.15)


@pytest.mark.parametrize("rms_deg", [0.1, 0.5, 2])
@pytest.mark.parametrize("duty_cycle", [1, 0.3])
def test_estimate_noise_power_excludes_phase_noise(rms_deg, duty_cycle):
    for seed in range(10):
        capture = np.resize(generate_bursts(8000, duty_cycle, start=800 * seed, seed=seed), 9024)
        capture = capture * generate_phase_noise(9024, rms_deg, seed) + 2e-3 * generate_noise(9024, seed=100 + seed)
        assert 10 * np.log10(estimate_noise_power(capture, 8000) / 4e-6) == pytest.approx(0, abs=1)


def test_estimate_noise_power_includes_noise_burst_under_phase_noise():
    capture = np.tile(generate_noise(8000, 0.25), 2) * generate_phase_noise(16_000, 2)
    capture += 1e-3 * generate_noise(16_000, seed=1)
    capture[3000:3800] += 0.03 * generate_noise(800, seed=2)
    assert estimate_noise_power(capture, 8000) == pytest.approx(1e-6 + 0.03**2 * 800 / 16_000, rel=0.15)
