import numpy as np
import pytest

from labdpd.identification.frequency_weighting import MAX_WEIGHT, design_weighting
from labdpd.signals.channel_plan import Band, ChannelPlan


@pytest.mark.parametrize(
    ("frequency_hz", "expected_weight"), [(0, 1), (20e6, 15), (-14e6, 15 / 0.7**2), (35e6, 15 / 1.5**2), (46e6, 0.03)]
)
def test_weighting_filter_has_documented_zero_phase_response(frequency_hz, expected_weight):
    taps = design_weighting(100e6, ChannelPlan(20e6, 18e6), Band(-40e6, 40e6)).taps
    delays = np.arange(len(taps)) - len(taps) // 2

    response = taps @ np.exp(-2j * np.pi * frequency_hz / 100e6 * delays)

    assert response == pytest.approx(np.sqrt(expected_weight), rel=0.02)


@pytest.mark.parametrize(
    ("offsets_hz", "frequency_hz", "expected_weight"),
    [((15e6,), 15e6, 1), ((15e6,), 35e6, 15), ((15e6,), -5e6, 15), ((-10e6, 10e6), 0, 1), ((-10e6, 10e6), 30e6, 15)],
)
def test_weighting_follows_carriers(offsets_hz, frequency_hz, expected_weight):
    taps = design_weighting(100e6, ChannelPlan(20e6, 18e6, carrier_offsets_hz=offsets_hz)).taps

    response = taps @ np.exp(-2j * np.pi * frequency_hz / 100e6 * np.arange(len(taps)))

    assert abs(response) ** 2 == pytest.approx(expected_weight, rel=0.05)


def get_weight(weighting, frequency_hz):
    return weighting.weights[abs(weighting.frequency_hz - frequency_hz).argmin()]


@pytest.mark.parametrize(("frequency_hz", "expected_weight"), [(0, 15 / 1.5**2), (30e6, 15 / 1.5**2), (40e6, 1)])
def test_weighting_covers_wide_gap_and_products_within_default_passband(frequency_hz, expected_weight):
    weighting = design_weighting(100e6, ChannelPlan(5e6, 4.5e6, carrier_offsets_hz=(-10e6, 10e6)))

    assert get_weight(weighting, frequency_hz) == pytest.approx(expected_weight)


def test_weighting_omits_second_adjacent_channel_that_is_mostly_outside_passband():
    weighting = design_weighting(100e6, ChannelPlan(20e6, 18e6), Band(-33e6, 40e6))

    assert [get_weight(weighting, sign * 32e6) for sign in (-1, 1)] == pytest.approx([1, 15 / 1.5**2])


def test_raise_weights_stops_at_passband_and_maximum():
    weighting = design_weighting(100e6, ChannelPlan(20e6, 18e6), Band(-40e6, 40e6))
    outer_factor = (Band(31e6, 49e6), 1e6)

    raised = weighting.raise_weights([(Band(-9e6, 9e6), 4), outer_factor])

    weights = [get_weight(raised, frequency_hz) for frequency_hz in (0, 20e6, 35e6, 45e6)]
    assert weights == pytest.approx([4, 15, MAX_WEIGHT, 0.03], rel=0.01)
    assert raised.raise_weights([outer_factor]) is raised
