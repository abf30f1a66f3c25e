import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd_sim.physics.periodic_signal import PeriodicSignal, compute_phasor_from_cycles
from tests.sim.support import generate_tone


def test_from_samples_gives_frequency_and_power_of_tone():
    signal = PeriodicSignal.from_samples(2 * generate_tone(-3, 16), 1e-3)
    assert signal.frequencies_hz[np.abs(signal.spectrum).argmax()] == pytest.approx(-3e3)
    assert signal.power_mw == pytest.approx(4)


@pytest.mark.parametrize(("sample_count", "retained_bins"), [(40, [2, -6]), (13, [2, -6]), (11, [2]), (1, [])])
def test_resample_period_retains_tones_within_bandwidth(sample_count, retained_bins):
    signal = PeriodicSignal.from_samples(generate_tone(2, 16) + generate_tone(-6, 16), 1)
    expected = sum(generate_tone(bin_index, sample_count) for bin_index in retained_bins)
    np.testing.assert_allclose(signal.resample_period(sample_count).to_samples(), expected, atol=1e-6)


@settings(derandomize=True, deadline=None)
@given(
    st.integers(1, 40), st.integers(1, 100), st.just(1.0) | st.floats(0.3, 0.99) | st.floats(1.01, 3), st.floats(-2, 2)
)
def test_evaluate_samples_matches_fourier_series(bin_count, sample_count, rate_ratio, start_s):
    spectrum = np.random.default_rng(0).standard_normal(2 * bin_count).view(complex).astype(np.complex64)
    sample_rate_hz = rate_ratio * bin_count
    times_s = start_s + np.arange(sample_count) / sample_rate_hz
    expected = np.exp(2j * np.pi * np.outer(times_s, np.fft.fftfreq(bin_count, 1 / bin_count))) @ spectrum
    actual = PeriodicSignal(spectrum, 1).evaluate_samples(sample_rate_hz, sample_count, start_s)
    np.testing.assert_allclose(actual, expected, atol=2e-5)


def test_evaluate_samples_stays_accurate_in_long_capture():
    signal = PeriodicSignal.from_samples(generate_tone(30_000, 100_000), 1)
    sample_rate_hz = 100_000.01
    expected = np.exp(2j * np.pi * 30_000 * np.arange(500_000) / sample_rate_hz)
    np.testing.assert_allclose(signal.evaluate_samples(sample_rate_hz, 500_000, 0), expected, atol=2e-6)


def test_compute_phasor_from_cycles_is_accurate_for_large_argument():
    assert compute_phasor_from_cycles(np.array([1e9 + 0.25])) == pytest.approx(1j, abs=1e-6)
