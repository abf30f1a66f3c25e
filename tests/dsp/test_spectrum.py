import numpy as np
import pytest
from scipy.signal import welch

from labdpd.dsp.spectrum import Spectrum, compute_band_spectrum, estimate_psd
from labdpd.dsp.windows import create_tukey_window
from tests.dsp.reference_signals import generate_noise, generate_tone
from tests.support.memory import measure_peak_memory_mb

FLAT_SPECTRUM = Spectrum(np.arange(-50.0, 50.0, 10), np.ones(10))


def test_spectrum_density_db_is_power_per_hertz():
    np.testing.assert_allclose(FLAT_SPECTRUM.density_db, -10)


@pytest.mark.parametrize(("center_hz", "width_hz", "expected"), [(0, 30, 3), (3, 25, 2.5), (45, 20, 1), (90, 20, 0)])
def test_compute_band_power_weights_edge_bins_by_overlap(center_hz, width_hz, expected):
    assert FLAT_SPECTRUM.compute_band_power(center_hz, width_hz) == pytest.approx(expected)


def test_compute_band_edges_hz_excludes_equal_tails():
    assert FLAT_SPECTRUM.compute_band_edges_hz(0.5) == pytest.approx((-30, 20))


@pytest.mark.parametrize("estimate_spectrum", [estimate_psd, compute_band_spectrum])
@pytest.mark.parametrize("sample_count", [301, 5000, 150_000])
def test_spectrum_estimate_recovers_tone_power_and_frequency(estimate_spectrum, sample_count):
    spectrum = estimate_spectrum(3 * generate_tone(-0.123, sample_count), 1e6)
    assert spectrum.power.sum() == pytest.approx(9)
    assert spectrum.frequency_hz[spectrum.power.argmax()] == pytest.approx(-123e3, abs=spectrum.bin_hz / 2)


def test_estimate_psd_preserves_dc_component():
    assert estimate_psd(np.full(4096, 2j), 1024.0).compute_band_power(0, 5) == pytest.approx(4)


@pytest.mark.parametrize("segment_length", [1023, 1024])
def test_estimate_psd_matches_unbatched_welch(segment_length):
    samples = generate_noise(150_000)
    window = create_tukey_window(segment_length, segment_length // 2)
    _, density = welch(samples, 1e6, window, detrend=False, return_onesided=False)
    expected_db = 10 * np.log10(np.fft.fftshift(density))
    np.testing.assert_allclose(estimate_psd(samples, 1e6, segment_length).density_db, expected_db)


def test_estimate_psd_bounds_memory_for_long_signal():
    samples = np.ones(1_000_000, complex)
    assert measure_peak_memory_mb(lambda: estimate_psd(samples, 1.0, 4096)) < samples.nbytes / 2e6


def test_compute_band_spectrum_has_no_leakage_for_periodic_signal():
    spectrum = compute_band_spectrum(generate_tone(0.1, 1000), 1000.0, periodic=True)
    np.testing.assert_allclose(spectrum.power, spectrum.frequency_hz == 100, atol=1e-20)


def test_compute_band_spectrum_suppresses_leakage_for_aperiodic_signal():
    spectrum = compute_band_spectrum(generate_noise(20_000, 0.2)[:15_000], 1.0)
    assert spectrum.compute_band_power(0.22, 0.2) < 1e-8


def test_compute_band_spectrum_includes_end_of_long_signal():
    samples = np.zeros(100_000, complex)
    samples[-10_000:] = 1
    assert compute_band_spectrum(samples, 1.0).power.sum() > 0.05
