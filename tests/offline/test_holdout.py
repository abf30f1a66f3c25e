import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.offline.holdout import split_recording


@pytest.mark.parametrize("peak_index", [500, 9500])
def test_split_recording_trains_on_end_with_peak(peak_index):
    samples = np.ones(10_000, complex)
    samples[peak_index] = 3
    training, held_out = split_recording(samples, np.ones(10_000, bool))
    assert peak_index in training
    assert held_out.stop - held_out.start == 1000


def test_split_recording_holds_out_last_tenth_of_energy_between_weak_ends():
    samples = np.pad(np.ones(4000, complex), 3000, constant_values=0.05)
    training, held_out = split_recording(samples, np.ones(10_000, bool))
    assert training.stop == held_out.start == pytest.approx(6606, abs=2)


@pytest.mark.parametrize("start_index", [0, 7000, 19_000])
@pytest.mark.parametrize("burst_count", [1, 4])
def test_split_recording_holds_out_tenth_of_on_period(start_index, burst_count):
    mask = np.tile(np.roll(np.arange(20_000) < 1000, start_index), burst_count)
    training, held_out = split_recording(mask.astype(complex), mask)
    assert mask[held_out].sum() == 100 * burst_count
    assert mask[training].sum() > 800 * burst_count


@settings(derandomize=True, deadline=None)
@given(burst_length=st.integers(256, 3000), padding=st.tuples(st.integers(0, 3000), st.integers(0, 3000)))
def test_split_recording_returns_disjoint_ranges(burst_length, padding):
    samples = np.pad(np.ones(burst_length, complex), padding)
    training, held_out = split_recording(samples, samples != 0)
    held_out_indices = range(len(samples))[held_out]
    assert len(training) >= 64
    assert len(held_out_indices) >= 64
    assert set(training).isdisjoint(held_out_indices)
