"""Seeded signals, and direct forms of the operations under test."""

import numpy as np
from scipy.signal import lfilter


def generate_noise(sample_count, bandwidth_cycles=1.0, seed=0):
    """Return one period of unit-power complex Gaussian noise with the given two-sided bandwidth."""
    spectrum = np.random.default_rng(seed).standard_normal(2 * sample_count).view(complex)
    samples = np.fft.ifft(spectrum * (np.abs(np.fft.fftfreq(sample_count)) <= bandwidth_cycles / 2))
    return samples / np.sqrt(np.mean(np.abs(samples) ** 2))


def generate_tone(cycles_per_sample, sample_count):
    return np.exp(2j * np.pi * cycles_per_sample * np.arange(sample_count))


def generate_phase_noise(sample_count, rms_deg, seed=0):
    """Return exp(j phi), where phi has a Lorentzian spectrum with a corner at 1e-4 cycles per sample."""
    pole = np.exp(-2e-4 * np.pi)
    innovations = np.random.default_rng([seed, 1]).standard_normal(sample_count)
    innovations[1:] *= np.sqrt(1 - pole**2)
    return np.exp(1j * np.radians(rms_deg) * lfilter([1], [1, -pole], innovations))


def generate_bursts(sample_count, duty_cycle, start=0, burst_count=1, seed=0):
    """Return one period with identical, evenly spaced bursts of unit power. A burst may wrap around its end."""
    frame = generate_noise(sample_count // burst_count, 0.2, seed)
    frame[round(duty_cycle * len(frame)) :] = 0
    return np.roll(np.tile(frame, burst_count), start)


def amplify_periodic(samples):
    """Return the output of a Wiener model with compression and AM/PM, for an input of unit power."""
    filtered = samples + 0.03j * np.roll(samples, 1) - 0.01 * np.roll(samples, 2)
    power = np.abs(filtered) ** 2
    return filtered * np.exp(0.02j * power) / (1 + (power / 9) ** 2) ** 0.25


def delay_periodic(samples, delay_samples):
    response = np.exp(-2j * np.pi * np.fft.fftfreq(len(samples)) * delay_samples)
    return np.fft.ifft(np.fft.fft(samples) * response)


def compute_error_db(expected, actual):
    """Return the NMSE in dB, with no gain removed."""
    return 10 * np.log10(np.sum(np.abs(actual - expected) ** 2) / np.sum(np.abs(expected) ** 2) + 1e-40)
