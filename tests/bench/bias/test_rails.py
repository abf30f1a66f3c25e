import math

import pytest

from labdpd.bench.bias.rails import METER_DELAY_S
from labdpd.bench.codes import BenchCode
from labdpd.core.errors import BenchFault
from tests.support.fake_instruments import MANUAL_BIAS_OVERRIDES, SEPARATE_SUPPLY_OVERRIDES


def test_rail_inverts_and_rounds_voltage_when_reversed(fake):
    gate = fake.rails.gate
    gate.enable_output()
    gate.settle_to_voltage(-2.90049)
    assert fake.gate.setpoint_v == 2.9
    assert gate.measure_voltage() == -2.9


def test_set_voltage_never_sends_negative_zero(fake):
    fake.rails.gate.set_voltage(0.0)
    assert math.copysign(1, fake.gate.setpoint_v) == 1


def test_wait_for_voltage_ignores_current_limit_while_capacitor_charges(fake):
    fake.drain.voltage_readings_v = [5.0, 20.0, 28.0]
    fake.drain.forced_state = "current limit"
    fake.rails.drain.wait_for_voltage(28.0)
    assert 0 < fake.clock.time_s < METER_DELAY_S


def test_wait_for_voltage_accepts_meter_error_only_after_meter_delay(fake):
    fake.drain.voltage_readings_v = [27.7] * 100
    fake.rails.drain.wait_for_voltage(28.0)
    assert METER_DELAY_S < fake.clock.time_s < 2 * METER_DELAY_S


def test_wait_for_voltage_times_out_when_setpoint_is_not_reached(fake):
    with pytest.raises(BenchFault) as raised:
        fake.rails.drain.wait_for_voltage(28.0)
    assert raised.value.code == BenchCode.VOLTAGE_NOT_REACHED
    assert fake.clock.time_s == pytest.approx(3 + 0.55, abs=0.2)


@pytest.mark.parametrize(
    ("state", "expected_code"),
    [("tripped", BenchCode.SUPPLY_TRIPPED), ("current limit", BenchCode.SUPPLY_CURRENT_LIMIT)],
)
def test_wait_for_voltage_stops_early_when_supply_does_not_regulate(state, expected_code, fake):
    fake.drain.forced_state = state
    with pytest.raises(BenchFault) as raised:
        fake.rails.drain.wait_for_voltage(28.0)
    assert raised.value.code == expected_code
    assert fake.clock.time_s < 2 * METER_DELAY_S


def test_has_shared_output_requires_one_supply_with_one_switch(create_fake_bench):
    assert create_fake_bench(shared_output=True).rails.has_shared_output
    assert not create_fake_bench().rails.has_shared_output
    assert not create_fake_bench(SEPARATE_SUPPLY_OVERRIDES, shared_output=True).rails.has_shared_output


def test_build_rails_returns_none_with_manual_bias(create_fake_bench):
    assert create_fake_bench(MANUAL_BIAS_OVERRIDES).rails is None
