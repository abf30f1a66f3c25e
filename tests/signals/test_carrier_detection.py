import numpy as np
import pytest

from labdpd.signals.carrier_detection import diagnose_channel_plan, estimate_channel_plan
from labdpd.signals.codes import SignalsCode

RATE_HZ = 122.88e6
LENGTH = 16384


def generate_bands(*bands_mhz):
    """Return noise that is flat in each (center, width)."""
    frequencies_mhz = np.fft.fftfreq(LENGTH, 1e6 / RATE_HZ)
    is_occupied = np.any([np.abs(frequencies_mhz - center) <= width / 2 for center, width in bands_mhz], axis=0)
    return np.fft.ifft(np.random.default_rng(3).standard_normal(2 * LENGTH).view(complex) * is_occupied)


@pytest.mark.parametrize(
    ("bands_mhz", "expected_offsets_mhz", "expected_codes"),
    [
        ([(0, 18)], [0], []),
        ([(6, 4)], [0], []),
        ([(-4, 0.01), (4, 0.01)], [0], []),
        ([(-9, 18)], [-9], [SignalsCode.CARRIER_OFFSET]),
        ([(30, 5)], [30], [SignalsCode.CARRIER_OFFSET]),
        ([(-10, 18), (10, 18)], [-10, 10], [SignalsCode.MULTIPLE_CARRIERS]),
        ([(-25, 18), (15, 18)], [-25, 15], [SignalsCode.MULTIPLE_CARRIERS]),
        ([(0, 36)], [0], [SignalsCode.BANDWIDTH_TOO_NARROW]),
        ([(-7.5, 14), (7.5, 14)], [0], [SignalsCode.BANDWIDTH_TOO_NARROW]),
    ],
)
def test_estimate_channel_plan_finds_carriers_of_20_mhz(bands_mhz, expected_offsets_mhz, expected_codes):
    samples = generate_bands(*bands_mhz)

    plan = estimate_channel_plan(samples, RATE_HZ, 20e6)

    assert np.array(plan.carrier_offsets_hz) / 1e6 == pytest.approx(expected_offsets_mhz, abs=0.11)
    assert plan.adjacent_hz >= 19.08e6
    assert [diagnostic.code for diagnostic in diagnose_channel_plan(samples, RATE_HZ, plan)] == expected_codes


def test_estimate_channel_plan_centers_carrier_without_bandwidth():
    plan = estimate_channel_plan(generate_bands((-9, 18)), RATE_HZ)

    assert plan.carrier_offsets_hz == (-9e6,)
    assert plan.bandwidth_hz == pytest.approx(20e6, rel=0.01)


def test_estimate_channel_plan_ignores_switching_transients():
    samples = generate_bands((0, 18)) * (np.arange(LENGTH) % 4096 < 600)

    assert estimate_channel_plan(samples, RATE_HZ).occupied_hz == pytest.approx(18e6, rel=0.02)
