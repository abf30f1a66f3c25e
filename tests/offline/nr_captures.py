"""Test models from the bit-by-bit oracle, modulated as another vendor would, and impaired as an analyzer would."""

from functools import cache

import numpy as np
from scipy import ndimage

from tests.support.nr_oracle import build_grid

BLOCK_COUNTS = {(5, 15): 25, (5, 30): 11, (10, 30): 24, (10, 60): 11}
NATIVE_RATE_HZ = 30.72e6


@cache
def get_grid(test_model, bandwidth_mhz, spacing_khz, duplex, cell_id):
    return build_grid(test_model, BLOCK_COUNTS[bandwidth_mhz, spacing_khz], spacing_khz, duplex, cell_id)[0]


def modulate_test_model(
    test_model="tm3.1a", bandwidth_mhz=5, spacing_khz=30, duplex="fdd", *, cell_id=1, compensation_hz=0.0
):
    """Return one period at 30.72 MS/s and unit power, with a linear cross-fade of 0.26 us between the symbols."""
    grid = get_grid(test_model, bandwidth_mhz, spacing_khz, duplex, cell_id)
    fft_size, fade_length = 2048 * 15 // spacing_khz, 8
    spectra = np.zeros((len(grid), fft_size), complex)
    spectra[:, np.arange(grid.shape[1]) - grid.shape[1] // 2] = grid * fft_size / np.sqrt(grid.shape[1])
    samples = np.zeros(round(NATIVE_RATE_HZ * (20e-3 if duplex == "tdd" else 10e-3)), complex)
    position = 0
    for index, body in enumerate(np.fft.ifft(spectra)):
        prefix_length = 144 * fft_size // 2048 + 16 * (index % (7 * spacing_khz // 15) == 0)
        position += prefix_length
        offsets = np.arange(-prefix_length - fade_length // 2, fft_size + fade_length // 2)
        window = np.clip((np.minimum(offsets - offsets[0], offsets[-1] - offsets) + 0.5) / fade_length, 0, 1)
        phase = np.exp(-2j * np.pi * compensation_hz * (position % 30720) / NATIVE_RATE_HZ)
        samples[(position + offsets) % len(samples)] += body[offsets % fft_size] * window * phase
        position += fft_size
    return samples


def record(period, start_s, duration_s, sample_rate_hz, *, frequency_hz=0.0, clock_ppm=0.0, noise_density=0.0):
    """Sample a periodic signal at any times, and add white noise with `noise_density` per Hz."""
    time_s = start_s + np.arange(round(duration_s * sample_rate_hz)) / (sample_rate_hz * (1 + 1e-6 * clock_ppm))
    frequencies_hz = np.fft.fftfreq(len(period), 1 / NATIVE_RATE_HZ)
    filtered = np.fft.ifft(np.fft.fft(period) * (np.abs(frequencies_hz) < 0.45 * sample_rate_hz))
    samples = ndimage.map_coordinates(filtered, [time_s * NATIVE_RATE_HZ], order=5, mode="grid-wrap")
    noise = np.random.default_rng(5).standard_normal(2 * len(samples)).view(complex)
    return samples * np.exp(2j * np.pi * frequency_hz * time_s) + np.sqrt(noise_density * sample_rate_hz / 2) * noise
