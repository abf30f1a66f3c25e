import pytest

from labdpd.procedures.playback_limits import PlaybackLimits
from labdpd.signals.channel_plan import ChannelPlan

SINGLE_CARRIER = ChannelPlan(20e6, 18.36e6)
SEPARATE_CARRIERS = ChannelPlan(20e6, 18.36e6, carrier_offsets_hz=(-20e6, 20e6))


def get_bandwidth_hz(sample_rate_hz):
    return 0.8 * sample_rate_hz if sample_rate_hz <= 200e6 else 0.0


@pytest.mark.parametrize(
    ("limits", "channel_plan", "expected_hz"),
    [
        (PlaybackLimits(), SINGLE_CARRIER, 92.16e6),
        (PlaybackLimits(), ChannelPlan(100e6, 98.28e6), 491.52e6),
        (PlaybackLimits(), SEPARATE_CARRIERS, 368.64e6),
        (PlaybackLimits(get_bandwidth_hz), SEPARATE_CARRIERS, 200e6),
        (PlaybackLimits(get_bandwidth_hz, max_length=1_500_000), SEPARATE_CARRIERS, 150e6),
        (PlaybackLimits(get_bandwidth_hz), ChannelPlan(100e6, 98.28e6), 491.52e6),
        (PlaybackLimits(lambda rate_hz: rate_hz * (rate_hz >= 120e6)), SINGLE_CARRIER, 122.88e6),
    ],
)
def test_select_sample_rate_suits_signal_and_instruments(limits, channel_plan, expected_hz):
    assert limits.select_sample_rate(channel_plan, 10e-3) == expected_hz
