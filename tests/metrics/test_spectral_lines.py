"""Narrowband tone estimates against known signals."""

import numpy as np
import pytest

from labdpd.metrics.spectral_lines import LineSpectrum, SpectralLine, compute_relative_im3

SAMPLE_RATE_HZ = 1e6
TIMES_S = np.arange(8192) / SAMPLE_RATE_HZ


def generate_tone(frequency_hz):
    return np.exp(2j * np.pi * frequency_hz * TIMES_S)


@pytest.mark.parametrize("error_hz", [0.0, 61.0, -3333.0])
def test_line_excludes_leakage_and_image_at_any_frequency_error(error_hz):
    samples = 0.5j * generate_tone(50e3 + error_hz) + 3 + generate_tone(-50e3)
    spectrum = LineSpectrum(samples, SAMPLE_RATE_HZ)
    estimate_hz = spectrum.estimate_frequency_error_hz(50e3, 25e3)
    assert estimate_hz == pytest.approx(error_hz, abs=0.5)
    assert spectrum.estimate_line(50e3 + estimate_hz).amplitude == pytest.approx(0.5j, abs=5e-3)
    assert spectrum.estimate_line(50e3 + estimate_hz).power_dbm == pytest.approx(-6.0206, abs=1e-3)


def test_line_is_measured_below_wideband_noise(generate_noise):
    line = LineSpectrum(generate_tone(-200e3) + 2 * generate_noise(len(TIMES_S)), SAMPLE_RATE_HZ).estimate_line(-200e3)
    expected_snr_db = 10 * np.log10(len(TIMES_S) / 1.5 / 4)  # a Hann window has a noise bandwidth of 1.5 bins
    assert line.snr_db == pytest.approx(expected_snr_db, abs=1.5)
    assert line.power_dbm == pytest.approx(0, abs=0.5)


def test_silence_has_no_line():
    assert LineSpectrum(np.zeros(1024, complex), SAMPLE_RATE_HZ).estimate_line(1e5).snr_db <= 0


def test_relative_im3_is_independent_of_gain_and_delay():
    amplitudes, harmonics = np.array([0.01j, 1, 1, -0.02]), np.array([-3, -1, 1, 3])
    lines = [SpectralLine(amplitude, 0.0) for amplitude in 3 * np.exp(1j * (0.7 + 2.1 * harmonics)) * amplitudes]
    assert compute_relative_im3(lines) == pytest.approx((0.01j, -0.02))
