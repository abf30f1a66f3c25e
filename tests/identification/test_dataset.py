import numpy as np
import pytest

from labdpd.identification.dataset import RegressionDataset, get_max_tap_offset, select_range_around_peak


@pytest.mark.parametrize(("sample_count", "expected"), [(64, 2), (2048, 64), (10**6, 64)])
def test_max_tap_offset_grows_up_to_limit(sample_count, expected):
    assert get_max_tap_offset(sample_count) == expected


@pytest.mark.parametrize(
    ("peak_index", "max_length", "expected"),
    [(50, 20, range(40, 60)), (12, 20, range(10, 30)), (88, 20, range(70, 90)), (50, None, range(10, 90))],
)
def test_select_range_around_peak_stays_inside_range(peak_index, max_length, expected):
    samples = np.ones(100, complex)
    samples[peak_index] = 2
    samples[0] = 9

    assert select_range_around_peak(samples, range(10, 90), max_length) == expected


def test_split_for_validation_holds_out_median_of_five_highest_segments():
    x = np.repeat([1, 7, 3, 5, 2, 6, 4], 10).astype(complex)
    dataset = RegressionDataset(x=x, y=x, sample_ranges=(range(70),), scale=7.0)

    search, validation = dataset.split_for_validation(max_search_samples=40)

    assert search.sample_ranges == (range(10, 20), range(50, 60), range(60, 70), range(20, 30))
    assert validation.sample_ranges == (range(30, 40),)


def test_select_range_around_peak_counts_only_active_samples():
    samples = np.zeros(100, complex)
    samples[52] = 1
    is_active = np.arange(100) % 50 < 10

    assert select_range_around_peak(samples, range(100), 10, is_active) == range(7, 57)


def test_split_for_validation_continues_segments_across_gaps():
    x = np.arange(100, dtype=complex)
    dataset = RegressionDataset(x=x, y=x, sample_ranges=(range(25), range(70, 95)), scale=99.0)

    search, validation = dataset.split_for_validation(1000)

    assert search.sample_count == 40
    assert validation.sample_ranges == (range(20, 25), range(70, 75))
