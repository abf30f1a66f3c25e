import numpy as np
import pytest
from scipy.signal import lfilter

import labdpd
from labdpd.dsp.slow_phase import remove_slow_phase
from labdpd_sim.direct import DirectBench
from tests.dsp.reference_signals import (
    amplify_periodic,
    compute_error_db,
    generate_bursts,
    generate_noise,
    generate_phase_noise,
    generate_tone,
)

LENGTH = 32_768
NOISE = 1e-3 * generate_noise(LENGTH, seed=99)
SIGNALS = {
    "continuous": generate_noise(LENGTH, 0.2),
    "wrapped burst": generate_bursts(LENGTH, 0.4, start=-5000),
    "four bursts": generate_bursts(LENGTH, 0.2, start=300, burst_count=4),
    "two tones": np.sqrt(2) * generate_tone(200 / LENGTH, LENGTH).real + 0j,
    "narrowband": generate_noise(LENGTH, 0.02),
}


def measure_error_db(expected, actual):
    """Return the NMSE without a constant phase."""
    return compute_error_db(expected, actual * np.exp(-1j * np.angle(np.vdot(expected, actual))))


def apply_self_heating(x, time_constant, phase_rad):
    power = lfilter([1], [time_constant, 1 - time_constant], np.tile(np.abs(x) ** 2, 4))[-len(x) :]
    return amplify_periodic(x) * np.exp(1j * phase_rad * power) + NOISE


@pytest.mark.parametrize("name", SIGNALS)
@pytest.mark.parametrize("periodic", [True, False])
def test_remove_slow_phase_returns_clean_capture_unchanged(name, periodic):
    output = amplify_periodic(SIGNALS[name]) + NOISE
    assert remove_slow_phase(SIGNALS[name], output, periodic=periodic) is output


@pytest.mark.parametrize("name", SIGNALS)
@pytest.mark.parametrize("rms_deg", [0.5, 2])
def test_remove_slow_phase_lowers_phase_noise(name, rms_deg):
    expected = 3j * (amplify_periodic(SIGNALS[name]) + NOISE)
    output = expected * generate_phase_noise(LENGTH, rms_deg)
    corrected = remove_slow_phase(SIGNALS[name], output, periodic=True)
    assert measure_error_db(expected, corrected) < measure_error_db(expected, output) - 12
    np.testing.assert_allclose(np.abs(corrected), np.abs(output))


def test_remove_slow_phase_follows_large_wander():
    expected = amplify_periodic(SIGNALS["continuous"]) + NOISE
    output = expected * np.exp(0.7j * np.sin(np.arange(LENGTH) / 2000))
    assert measure_error_db(expected, remove_slow_phase(SIGNALS["continuous"], output, periodic=False)) < -45


@pytest.mark.parametrize(
    ("amplifier", "rms", "impairments"), [("strong-memory", 0.15, {}), ("doherty", 0.25, {"trapping": {"depth_db": 1}})]
)
def test_remove_slow_phase_preserves_memory_of_simulated_amplifier(amplifier, rms, impairments):
    x = SIGNALS["continuous"]
    expected = labdpd.align(x, DirectBench(amplifier, 92.16e6, impairments=impairments)(rms * x), periodic=True).samples
    assert -30 < compute_error_db(x, expected) < -14
    assert remove_slow_phase(x, expected, periodic=True) is expected
    corrected = remove_slow_phase(x, expected * generate_phase_noise(LENGTH, 0.5), periodic=True)
    assert measure_error_db(expected, corrected) < -55


@pytest.mark.parametrize("name", ["continuous", "wrapped burst"])
@pytest.mark.parametrize("time_constant", [100, 900, 5000])
def test_remove_slow_phase_preserves_self_heating(name, time_constant):
    expected = apply_self_heating(SIGNALS[name], time_constant, 0.1)
    assert remove_slow_phase(SIGNALS[name], expected, periodic=True) is expected
    output = expected * generate_phase_noise(LENGTH, 0.3)
    corrected = remove_slow_phase(SIGNALS[name], output, periodic=True)
    assert measure_error_db(expected, corrected) <= measure_error_db(expected, output)


@pytest.mark.parametrize("active_count", [0, 200])
def test_remove_slow_phase_returns_short_on_period_unchanged(active_count):
    x, mask = SIGNALS["continuous"], np.arange(LENGTH) < active_count
    output = x * generate_phase_noise(LENGTH, 2)
    assert remove_slow_phase(x, output, periodic=True, active_mask=mask) is output
