from types import SimpleNamespace

import pytest

from labdpd import TrainingLimits
from labdpd.config.schema.measurement import LimitSettings
from labdpd.procedures.training_limits import build_training_limits
from labdpd.signals.channel_plan import ChannelPlan

STIMULUS = SimpleNamespace(channel_plan=ChannelPlan(5e6, 4.5e6, carrier_offsets_hz=(-5e6, 5e6)), modulation="256qam")


def build_limits(power_dbm, **limits):
    amplifier = SimpleNamespace(output_power_dbm=power_dbm)
    setup = SimpleNamespace(limits=LimitSettings.model_validate(limits), amplifier=amplifier, carrier_hz=2e9)
    return build_training_limits(setup, STIMULUS)


def test_default_mask_is_no_training_limit():
    assert build_limits(31, nmse="-40 dB") == TrainingLimits(nmse_db=-40, output_power_dbm=31)


@pytest.mark.parametrize(("power_dbm", "expected_acpr2_dbc"), [(46, -45), (31, -34.46), (-10, None)])
def test_preset_gives_looser_of_relative_and_absolute_limit(power_dbm, expected_acpr2_dbc):
    limits = build_limits(power_dbm, preset="nr-wide-area-a", acpr="-50 dBc")

    assert (limits.acpr_dbc, limits.evm_percent, limits.mask.name) == (-50, 3.5, "nr-wide-area-a")
    assert limits.acpr2_dbc == pytest.approx(expected_acpr2_dbc, abs=0.01)
