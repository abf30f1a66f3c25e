import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.dsp.sync.coarse import compute_correlation, compute_overlap, estimate_coarse_delay, find_correlation_peak
from tests.dsp.reference_signals import generate_noise, generate_tone

SOURCE = generate_noise(1 << 18, 0.25)


@settings(derandomize=True, deadline=None)
@given(x_length=st.integers(1, 20), y_length=st.integers(1, 20), lag=st.integers(-30, 30))
def test_compute_overlap_matches_definition(x_length, y_length, lag):
    overlap = compute_overlap(x_length, y_length, lag)
    assert list(range(overlap.start, overlap.stop)) == [n for n in range(y_length) if 0 <= n - lag < x_length]


@pytest.mark.parametrize(("y", "expected"), [([2j, 0], 1), ([3, 4], 0.6), ([0, 1], 0), ([0, 0], 0)])
def test_compute_correlation_returns_known_value(y, expected):
    assert compute_correlation(np.array([1, 0j]), np.array(y, complex)) == pytest.approx(expected)


def test_find_correlation_peak_prefers_smallest_lag_among_ties():
    period = generate_noise(100)
    lag, _ = find_correlation_peak(np.tile(period, 5), np.roll(period, -20))
    assert lag == -20


@pytest.mark.parametrize("cycles_per_sample", [0, 0.01, -0.4])
def test_estimate_coarse_delay_finds_lag_at_any_frequency_offset(cycles_per_sample):
    result = estimate_coarse_delay(SOURCE[300:8000], SOURCE[:8000] * generate_tone(cycles_per_sample, 8000))
    assert result.lag == 300
    assert result.cycles_per_sample == pytest.approx(cycles_per_sample, abs=2**-14)


def test_estimate_coarse_delay_skips_leading_zeros():
    capture = np.append(np.zeros(100_000), SOURCE[:8000])
    assert estimate_coarse_delay(SOURCE[:8000], capture, exhaustive=False).lag == 100_000


@pytest.mark.parametrize(
    ("reference", "capture", "expected_lag"),
    [(SOURCE[200_000:220_000], SOURCE, 200_000), (SOURCE, SOURCE[200_000:220_000], -200_000)],
)
def test_estimate_coarse_delay_finds_distant_match_only_when_exhaustive(reference, capture, expected_lag):
    assert estimate_coarse_delay(reference, capture, exhaustive=False).correlation < 0.5
    assert estimate_coarse_delay(reference, capture).lag == expected_lag


def test_estimate_coarse_delay_returns_low_correlation_when_only_last_sample_is_nonzero():
    capture = np.append(np.zeros(70_000, complex), 1)
    assert estimate_coarse_delay(SOURCE[:8000], capture, exhaustive=False).correlation < 0.1
