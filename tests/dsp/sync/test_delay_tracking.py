import numpy as np
import pytest

from labdpd.dsp.resampling import resample_by_step
from labdpd.dsp.sync.coarse import CoarseAlignment
from labdpd.dsp.sync.delay_tracking import (
    DelayTrackingResult,
    Discontinuity,
    find_longest_continuous_segment,
    track_delay,
)
from tests.dsp.reference_signals import delay_periodic, generate_noise

LENGTH = 32_768
REFERENCE = generate_noise(LENGTH, 0.25)
ZERO_LAG = CoarseAlignment(0, 0.0, 1.0)


@pytest.mark.parametrize("seed", range(1, 11))
def test_track_delay_reports_no_error_for_noisy_capture(seed):
    capture = delay_periodic(REFERENCE, 0.3) + 0.2 * generate_noise(LENGTH, seed=seed)
    assert track_delay(ZERO_LAG, REFERENCE, capture, periodic=True) == DelayTrackingResult(0.0, [], slice(0, LENGTH))


@pytest.mark.parametrize("clock_offset", [-40e-6, 2e-6, 300e-6])
def test_track_delay_estimates_clock_offset(clock_offset):
    capture = resample_by_step(REFERENCE, 1 / (1 + clock_offset), 32_000)
    result = track_delay(ZERO_LAG, REFERENCE, capture, periodic=False)
    assert result.clock_offset == pytest.approx(clock_offset, rel=0.02)
    assert result.discontinuities == []


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("dropped_sample_count", [1, 7, 3000, -5])
def test_track_delay_counts_dropped_samples(dropped_sample_count, periodic):
    capture = np.append(REFERENCE[:20_000], REFERENCE[20_000 + dropped_sample_count :])
    result = track_delay(ZERO_LAG, REFERENCE, capture, periodic=periodic)
    (discontinuity,) = result.discontinuities
    assert discontinuity.dropped_sample_count == dropped_sample_count
    assert 17_000 < discontinuity.start <= 20_000 < discontinuity.stop < 23_000
    assert result.continuous_segment == slice(0, discontinuity.start)


@pytest.mark.parametrize(("start", "stop"), [(0, 3000), (10_000, 13_000), (LENGTH - 3000, LENGTH)])
def test_track_delay_locates_corrupted_segment(start, stop):
    capture = REFERENCE.copy()
    capture[start:stop] = generate_noise(stop - start, seed=1)
    (discontinuity,) = track_delay(ZERO_LAG, REFERENCE, capture, periodic=False).discontinuities
    assert discontinuity.dropped_sample_count == 0
    assert start - 2048 <= discontinuity.start <= start
    assert stop <= discontinuity.stop <= stop + 2048


def test_track_delay_merges_adjacent_steps():
    capture = np.delete(REFERENCE, np.r_[10_240:10_250, 11_274:11_294])
    (discontinuity,) = track_delay(ZERO_LAG, REFERENCE, capture, periodic=False).discontinuities
    assert discontinuity.dropped_sample_count == 30


def test_track_delay_ignores_inactive_part_of_reference():
    reference = REFERENCE.copy()
    reference[10_000:20_000] = 0
    capture = reference + 0.01 * generate_noise(LENGTH, seed=1)
    assert track_delay(ZERO_LAG, reference, capture, periodic=False).discontinuities == []


@pytest.mark.parametrize(
    ("lag", "capture"),
    [(0, REFERENCE[:1000]), (5000, REFERENCE[:4096]), (0, generate_noise(4096, seed=1))],
    ids=["short overlap", "no overlap", "uncorrelated"],
)
def test_track_delay_reports_no_error_without_usable_windows(lag, capture):
    result = track_delay(CoarseAlignment(lag, 0.0, 1.0), REFERENCE, capture, periodic=False)
    assert result == DelayTrackingResult(0.0, [], slice(0, len(capture)))


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [([], slice(10, 100)), ([(0, 20), (80, 120)], slice(20, 80)), ([(30, 40), (50, 55)], slice(55, 100))],
)
def test_find_longest_continuous_segment_avoids_discontinuities(ranges, expected):
    discontinuities = [Discontinuity(start, stop, 0) for start, stop in ranges]
    assert find_longest_continuous_segment(discontinuities, slice(10, 100)) == expected
