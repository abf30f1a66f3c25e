import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.dsp.resampling import (
    delay_signal,
    generate_phasor,
    is_same_rate,
    resample,
    resample_periodic,
    shift_frequency,
)
from tests.dsp.reference_signals import compute_error_db, delay_periodic, generate_noise, generate_tone

SEEDS = st.integers(0, 2**32)


@pytest.mark.parametrize(("second_hz", "expected"), [(92_160_050, True), (92_160_200, False)])
def test_is_same_rate_tolerates_one_ppm(second_hz, expected):
    assert is_same_rate(92.16e6, second_hz) is expected


@settings(derandomize=True, deadline=None)
@given(cycles=st.floats(-0.5, 0.5), sample_count=st.integers(0, 500), start_index=st.floats(-1000, 1000))
def test_generate_phasor_matches_complex_exponential(cycles, sample_count, start_index):
    expected = np.exp(2j * np.pi * cycles * (start_index + np.arange(sample_count)))
    np.testing.assert_allclose(generate_phasor(cycles, sample_count, start_index), expected, atol=1e-10)


def test_shift_frequency_continues_phase_from_start_index():
    shifted = shift_frequency(generate_tone(0.1, 100)[37:], 0.03, 37)
    np.testing.assert_allclose(shifted, generate_tone(0.13, 100)[37:])


def test_shift_frequency_returns_copy_for_zero_shift():
    samples = generate_noise(10)
    shifted = shift_frequency(samples, 0.0)
    np.testing.assert_array_equal(shifted, samples)
    assert not np.shares_memory(shifted, samples)


@pytest.mark.parametrize("sample_count", [100, 101])
@pytest.mark.parametrize("delay_samples", [0, 3, -7.25, 250.5])
def test_delay_signal_is_circular_for_periodic_signal(sample_count, delay_samples):
    samples = generate_noise(sample_count)
    expected = delay_periodic(samples, delay_samples)
    np.testing.assert_allclose(delay_signal(samples, delay_samples, periodic=True), expected, atol=1e-10)


@pytest.mark.parametrize("delay_samples", [0.4, -0.3])
def test_delay_signal_is_accurate_at_ends_and_block_boundaries(delay_samples):
    period = generate_noise(80_000, 0.25)
    expected = delay_periodic(period, delay_samples)[:70_000]
    np.testing.assert_allclose(delay_signal(period[:70_000], delay_samples), expected, atol=1e-3)


def test_delay_signal_pads_with_zeros_beyond_extrapolation():
    np.testing.assert_array_equal(delay_signal(generate_tone(0.01, 1000), 300)[: 300 - 64], 0)


@pytest.mark.parametrize("output_rate_hz", [30.0, 73.3, 100.004, 250.0])
@pytest.mark.parametrize(("relative_frequency", "max_error_db"), [(0.3, -80), (-0.45, -65)])
def test_resample_preserves_tone_in_passband(output_rate_hz, relative_frequency, max_error_db):
    frequency_hz = relative_frequency * min(100.0, output_rate_hz)
    resampled = resample(generate_tone(frequency_hz / 100, 40_000), 100.0, output_rate_hz)
    expected = generate_tone(frequency_hz / output_rate_hz, round(400 * output_rate_hz))
    assert compute_error_db(expected, resampled) < max_error_db


def test_resample_suppresses_tone_above_output_nyquist_frequency():
    assert np.abs(resample(generate_tone(0.3, 10_000), 100.0, 50.0)[500:-500]).max() < 1e-3


@settings(derandomize=True, deadline=None, max_examples=30)
@given(seed=SEEDS, rate_ratio=st.floats(0.4, 3))
def test_resample_round_trips_aperiodic_signal(seed, rate_ratio):
    samples = generate_noise(4096, 0.25, seed)[:3000]
    restored = resample(resample(samples, 1.0, rate_ratio), rate_ratio, 1.0)
    assert abs(len(restored) - len(samples)) <= 1
    assert compute_error_db(samples[:2999], restored[:2999]) < -60


@settings(derandomize=True, deadline=None)
@given(seed=SEEDS, sample_count=st.integers(3, 300), added_count=st.integers(0, 300))
def test_resample_periodic_round_trips_full_band_signal(seed, sample_count, added_count):
    samples = generate_noise(sample_count, seed=seed)
    restored = resample_periodic(resample_periodic(samples, sample_count + added_count), sample_count)
    np.testing.assert_allclose(restored, samples, atol=1e-12)


def test_resample_rounds_period_to_whole_samples():
    resampled = resample(generate_tone(-7 / 100, 100), 100.0, 73.3, periodic=True)
    np.testing.assert_allclose(resampled, generate_tone(-7 / 73, 73), atol=1e-12)


def test_resample_returns_input_for_equal_rates():
    samples = generate_noise(10)
    assert resample(samples, 1e6, 1e6) is samples


@pytest.mark.parametrize("rates_hz", [(0, 1), (1, -1), (np.inf, 1), (1, np.nan)])
def test_resample_rejects_invalid_rate(rates_hz):
    with pytest.raises(InputError) as raised:
        resample(generate_noise(10), *rates_hz)
    assert raised.value.code == CoreCode.INVALID_ARGUMENT


def test_scipy_signal_is_not_imported_without_resampling_or_psd():
    script = """
import sys
import numpy as np
import labdpd
from labdpd.dsp import resampling, spectrum

samples = np.random.default_rng(0).standard_normal(512).view(complex)
labdpd.align(samples, resampling.delay_signal(samples, 0.3))
resampling.resample_periodic(samples, len(samples))
spectrum.compute_band_spectrum(samples, 1.0)
assert "scipy.signal" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
