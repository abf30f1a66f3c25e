import pytest

from labdpd.core.errors import InputError
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.codes import SignalsCode
from labdpd.signals.nr.carrier import get_channel_plan
from labdpd.signals.resource_blocks import get_max_occupied_hz


def test_get_channel_plan_occupies_51_resource_blocks_at_20_mhz():
    assert get_channel_plan(20e6, 30e3) == ChannelPlan(20e6, 18.36e6)


@pytest.mark.parametrize(
    ("bandwidth_hz", "spacing_hz"), [(22e6, 30e3), (100e6, 15e3), (20e6, 45e3), (float("nan"), 30e3)]
)
def test_get_channel_plan_rejects_undefined_carrier(bandwidth_hz, spacing_hz):
    with pytest.raises(InputError) as raised:
        get_channel_plan(bandwidth_hz, spacing_hz)
    assert raised.value.code == SignalsCode.UNDEFINED_NR_CARRIER


@pytest.mark.parametrize(("bandwidth_hz", "expected_hz"), [(20e6, 19.08e6), (100e6, 98.28e6)])
def test_get_max_occupied_hz_selects_widest_configuration(bandwidth_hz, expected_hz):
    assert get_max_occupied_hz(bandwidth_hz) == expected_hz
