import numpy as np
import pytest

from labdpd.core.errors import InputError
from labdpd.signals.carrier_detection import estimate_channel_plan
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.codes import SignalsCode


def test_channel_plan_spans_both_adjacent_channels():
    assert ChannelPlan(20e6, 18e6, 18e6).span_hz == 58e6
    assert ChannelPlan(20e6, 18e6, 18e6, carrier_offsets_hz=(-30e6, 10e6)).span_hz == 118e6


@pytest.mark.parametrize(
    ("bandwidth_mhz", "occupied_mhz", "expected_mhz"),
    [(5, 1, 4.5), (20, 8, 19.08), (100, 97, 98.28), (20, 19.5, 19.5), (7, 2, 6.3), (20.2, 1, 18.18)],
)
def test_channel_plan_adjacent_filter_follows_channel(bandwidth_mhz, occupied_mhz, expected_mhz):
    assert ChannelPlan(1e6 * bandwidth_mhz, 1e6 * occupied_mhz).adjacent_hz == pytest.approx(1e6 * expected_mhz)


@pytest.mark.parametrize(("bandwidth_hz", "occupied_hz"), [(0, 18e6), (20e6, -1), (np.nan, 18e6), (20e6, np.inf)])
def test_channel_plan_rejects_invalid_frequency(bandwidth_hz, occupied_hz):
    with pytest.raises(InputError) as raised:
        ChannelPlan(bandwidth_hz, occupied_hz)
    assert raised.value.code == SignalsCode.INVALID_CHANNEL_PLAN


@pytest.mark.parametrize(
    ("bandwidth_hz", "expected_hz"),
    [(None, (20e6, 18e6)), (25e6, (25e6, 18e6)), (15e6, (15e6, 15e6))],
    ids=["default", "wider", "narrower"],
)
def test_estimate_channel_plan_measures_flat_spectrum(bandwidth_hz, expected_hz, generate_noise):
    channel_plan = estimate_channel_plan(generate_noise(50_000, 0.18), 100e6, bandwidth_hz)
    assert (channel_plan.bandwidth_hz, channel_plan.occupied_hz) == pytest.approx(expected_hz, rel=0.005)
