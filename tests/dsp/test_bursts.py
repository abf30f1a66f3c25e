import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.dsp.bursts import (
    compute_burst_offset_db,
    create_gate,
    detect_active_mask,
    list_active_ranges,
    trim_burst_edges,
)

LENGTH = 20_000


def generate_band_limited_noise(seed, width=0.2):
    spectrum = np.random.default_rng(seed).standard_normal(2 * LENGTH).view(complex)
    samples = np.fft.ifft(spectrum * (np.abs(np.fft.fftfreq(LENGTH)) <= width / 2))
    return samples / np.sqrt(np.mean(np.abs(samples) ** 2))


@settings(derandomize=True, deadline=None)
@given(
    duty_cycle=st.floats(0.01, 0.98),
    start=st.integers(0, LENGTH - 1),
    noise_db=st.sampled_from([-300, -60, -40]),
    seed=st.integers(0, 99),
)
def test_detect_active_mask_finds_burst_at_any_duty_and_position(duty_cycle, start, noise_db, seed):
    expected = np.roll(np.arange(LENGTH) < duty_cycle * LENGTH, start)
    noise = 10 ** (noise_db / 20) * generate_band_limited_noise(seed + 100, 1.0)

    mask = detect_active_mask(generate_band_limited_noise(seed) * expected + noise)

    # A gap that the end of the record cuts to under four blocks may be missed.
    assert np.count_nonzero(mask & ~expected) < 64
    assert np.count_nonzero(expected & ~mask) <= 4


@pytest.mark.parametrize("width", [0.9, 0.2, 0.01, 0.001])
@pytest.mark.parametrize("seed", range(5))
def test_detect_active_mask_ignores_fades_of_continuous_noise(width, seed):
    assert detect_active_mask(generate_band_limited_noise(seed, width)).mean() > 0.995


@pytest.mark.parametrize("cycle_count", [1, 3, 10, 100, 1000])
def test_detect_active_mask_ignores_two_tone_nulls(cycle_count):
    assert detect_active_mask(np.cos(2 * np.pi * cycle_count * np.arange(LENGTH) / LENGTH) + 0j).all()


def test_detect_active_mask_keeps_weak_symbol_next_to_short_gap():
    envelope = np.ones(LENGTH)
    envelope[5000:9000] = 0.1
    envelope[9000:9500] = 0

    mask = detect_active_mask(envelope * np.exp(0.3j * np.arange(LENGTH)))

    assert list_active_ranges(mask) == [range(9000), range(9500, LENGTH)]


def test_trim_burst_edges_keeps_burst_continuous_across_loop():
    mask = np.roll(np.arange(4000) < 2000, -500)

    assert list_active_ranges(trim_burst_edges(mask)) == [range(1468), range(3532, 4000)]


def test_create_gate_is_flat_across_loop_only_if_periodic():
    mask = np.roll(np.arange(4000) < 2000, -1000)

    assert create_gate(mask, periodic=True)[[0, -1, 2000]] == pytest.approx([1, 1, 0])
    assert create_gate(mask, periodic=False)[[0, -1, 2000]] == pytest.approx([0, 0, 0], abs=1e-4)


def test_compute_burst_offset_db_equals_inverse_duty_cycle():
    mask = np.arange(1000) < 50

    assert compute_burst_offset_db(mask + 0j, mask) == pytest.approx(13.0103, abs=1e-4)
