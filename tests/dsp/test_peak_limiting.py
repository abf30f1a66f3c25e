import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from labdpd.dsp import peak_limiting
from labdpd.dsp.peak_limiting import clip_magnitude, compute_analog_envelope, limit_analog_peaks
from tests.dsp.reference_signals import delay_periodic, generate_noise

SAMPLE_ARRAYS = arrays(complex, st.integers(1, 200), elements=st.complex_numbers(max_magnitude=1e3))


def compute_oversampled_peak(samples):
    return max(np.abs(delay_periodic(samples, phase / 64)).max() for phase in range(64))


def test_compute_analog_envelope_finds_peak_between_samples():
    pulse = np.fft.ifft(np.abs(np.fft.fftfreq(256)) < 0.45)
    samples = delay_periodic(pulse / pulse[0], 100.5)
    envelope = compute_analog_envelope(samples, 1.0)
    assert np.abs(samples).max() < 0.75
    assert envelope.argmax() == 100
    assert envelope.max() == pytest.approx(1.006, abs=1e-4)


def test_compute_analog_envelope_includes_overshoot_of_narrow_passband():
    phase = 2 * np.pi * np.arange(64) / 64
    # The third harmonic flattens the peaks. A passband that removes it leaves the fundamental's amplitude of 1.
    samples = (np.cos(8 * phase) - np.cos(24 * phase) / 6).astype(complex)
    assert compute_analog_envelope(samples, 1.0).max() < 0.88
    assert compute_analog_envelope(samples, 0.5).max() == pytest.approx(1.006, abs=1e-4)


def test_limit_analog_peaks_returns_input_within_limit():
    samples = generate_noise(1000, 0.25)
    assert limit_analog_peaks(samples, 5.0, 0.8) is samples


def test_limit_analog_peaks_preserves_samples_far_from_peak():
    samples = 0.1 * generate_noise(1000, 0.25)
    samples[490:511] += 2 * np.hanning(21)
    limited = limit_analog_peaks(samples, 1.0, 0.8)
    np.testing.assert_array_equal(limited[:400], samples[:400])
    assert 0.95 < np.abs(limited).max() <= 1


def test_limit_analog_peaks_scales_waveform_when_iterations_are_exhausted(monkeypatch):
    monkeypatch.setattr(peak_limiting, "_MAX_LIMITER_ITERATIONS", 0)
    limited = limit_analog_peaks(generate_noise(1000, 0.25), 1.0, 0.8)
    assert 0.99 < compute_analog_envelope(limited, 0.8).max() <= 1


@settings(derandomize=True, deadline=None, max_examples=60)
@given(samples=SAMPLE_ARRAYS, max_peak=st.floats(1e-3, 1e3), passband_cycles=st.floats(0.1, 1.2))
def test_limit_analog_peaks_never_exceeds_limit_for_any_samples(samples, max_peak, passband_cycles):
    limited = limit_analog_peaks(samples, max_peak, passband_cycles)
    assert compute_analog_envelope(limited, passband_cycles).max() <= max_peak
    assert np.abs(limited).max() <= max_peak


@settings(derandomize=True, deadline=None, max_examples=40)
@given(seed=st.integers(0, 2**32), bandwidth_cycles=st.floats(0.05, 1), max_peak=st.floats(0.1, 3))
def test_limit_analog_peaks_bounds_oversampled_noise(seed, bandwidth_cycles, max_peak):
    limited = limit_analog_peaks(generate_noise(512, bandwidth_cycles, seed), max_peak, 0.8)
    assert compute_oversampled_peak(limited) <= max_peak


@settings(derandomize=True, deadline=None)
@given(samples=SAMPLE_ARRAYS, max_peak=st.floats(1e-6, 1e3))
def test_clip_magnitude_never_exceeds_limit(samples, max_peak):
    assert np.abs(clip_magnitude(samples, max_peak)).max() <= max_peak


def test_clip_magnitude_preserves_phase_and_small_samples():
    np.testing.assert_allclose(clip_magnitude(np.array([3 + 4j, 0, -0.5j]), 1.0), [0.6 + 0.8j, 0, -0.5j])


@pytest.mark.parametrize("peak_index", [0, 57_343, 57_344, 599_999])
def test_compute_analog_envelope_of_long_waveform_finds_peak_at_any_block_edge(peak_index):
    samples = np.zeros(600_000, complex)
    offsets = np.arange(-200, 201)
    samples[(peak_index + offsets) % len(samples)] = np.sinc(0.6 * (offsets - 0.5)) * np.hanning(len(offsets))
    envelope = compute_analog_envelope(samples, 0.8)
    assert envelope.argmax() == peak_index
    assert envelope.max() == pytest.approx(1.006, abs=2e-4)
