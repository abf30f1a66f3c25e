"""Periodic test signals in a 20 MHz channel, and amplifiers that share no structure with the fitted models."""

import numpy as np

SAMPLE_RATE_HZ = 122.88e6


def remove_outside_band(samples, low_hz, high_hz):
    frequency_hz = np.fft.fftfreq(len(samples), 1 / SAMPLE_RATE_HZ)
    return np.fft.ifft(np.fft.fft(samples) * ((low_hz < frequency_hz) & (frequency_hz < high_hz)))


def generate_signal(sample_count, seed=0):
    """Return 18 MHz of noise with an RMS of 0.35, and a PAPR of 8 dB from clipping and filtering."""
    samples = np.random.default_rng(seed).standard_normal(2 * sample_count).view(complex)
    for _ in range(10):
        samples = remove_outside_band(samples / np.maximum(np.abs(samples) / (2.5 * samples.std()), 1), -9e6, 9e6)
    return 0.35 * samples / samples.std()


def add_noise(samples, rms=2e-4):
    return samples + rms / np.sqrt(2) * np.random.default_rng(77).standard_normal(2 * len(samples)).view(complex)


def amplify_rapp(x):
    return x / (1 + np.abs(x / 1.15) ** 4) ** 0.25


def amplify_wiener(x):
    filtered = x + (0.02 - 0.04j) * np.roll(x, 1)
    return amplify_rapp(filtered) * np.exp(0.2j * np.abs(filtered) ** 2)


def amplify_memory_polynomial(x):
    previous = np.roll(x, 1)
    power = np.abs(x) ** 2
    return x * (1 - (0.2 - 0.1j) * power + 0.02 * power**2) + previous * (0.05j - 0.03 * np.abs(previous) ** 2)
