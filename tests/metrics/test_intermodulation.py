import numpy as np
import pytest

from labdpd.metrics.intermodulation import compute_intermodulation, estimate_cubic_difference

LENGTH = 16384


@pytest.mark.parametrize("coefficient", [0, -1e-3, 2e-3j])
@pytest.mark.parametrize("duty_cycle", [1, 0.1])
def test_estimate_cubic_difference_ignores_shared_distortion_and_slow_gain(coefficient, duty_cycle, generate_noise):
    signal = generate_noise(LENGTH, 0.2) * (np.arange(LENGTH) < duty_cycle * LENGTH)
    output = signal * (1 - 0.03 * np.abs(signal) ** 2)
    slow_gain = np.exp((0.002 + 0.03j) * np.sin(np.arange(LENGTH) / 1500))
    first = output + 1e-3 * generate_noise(LENGTH)
    second = slow_gain * output * (1 + coefficient * np.abs(output) ** 2) + 1e-3 * generate_noise(LENGTH)

    estimate = estimate_cubic_difference(first, second)

    assert estimate.standard_error < 1e-4
    assert estimate.coefficient == pytest.approx(coefficient, abs=4 * estimate.standard_error + 0.03 * abs(coefficient))


def test_compute_intermodulation_equals_tones_at_intercept():
    tones = 2 * np.cos(2 * np.pi * 10 * np.arange(256) / 256) + 0j  # 0 dBm each

    spectrum = np.fft.fft(compute_intermodulation(tones, 20, np.ones(256, bool))) / 256

    assert np.abs(spectrum[[-30, -10, 10, 30]]) == pytest.approx([0.01, 0, 0, 0.01], abs=1e-9)
