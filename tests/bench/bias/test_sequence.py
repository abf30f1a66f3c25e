import numpy as np
import pytest

from labdpd.bench.bias.rails import build_rails
from labdpd.bench.bias.sequence import power_up, requires_power_cycle
from labdpd.bench.codes import BenchCode
from labdpd.core.errors import BenchFault
from labdpd_instruments.errors import InstrumentError, LinkError
from tests.support.fake_instruments import load_test_setup


def test_power_up_pinches_off_gate_and_arms_limits_before_ramping_drain(fake):
    power_up(fake.rails)
    assert [(command.method, *command.args) for command in fake.list_writes()[:13]] == [
        ("set_voltage", 2, 0.0),
        ("disarm_protection", 1),
        ("set_current_limit", 1, 0.01),
        ("set_voltage", 1, 5.0),
        ("set_output", 1, True),
        ("set_current_limit", 2, 2.0),
        ("arm_protection", 2, pytest.approx(31.3)),
        ("set_output", 2, True),
        *[("set_voltage", 2, voltage_v) for voltage_v in (2.8, 7.0, 14.0, 21.0, 28.0)],
    ]


def test_power_up_returns_true_quiescent_point(fake):
    point = power_up(fake.rails)
    assert (point.gate_v, point.drain_v) == (fake.gate_v, fake.drain.voltage_v)
    assert (point.gate_v, point.drain_v, point.quiescent_a) == pytest.approx((-2.9, 28, 0.05), rel=0.015)


def test_power_up_zeroes_stale_drain_setpoint_before_closing_shared_switch(create_fake_bench):
    fake = create_fake_bench(shared_output=True)
    fake.drain.setpoint_v = 32.0
    power_up(fake.rails)
    assert fake.list_writes()[0] == ("supply", "set_voltage", (2, 0.0))
    assert fake.list_arguments("supply", "set_output") == [(1, True)]


def test_power_up_stops_at_first_drain_step_when_current_flows_at_pinch_off(fake):
    fake.amplifier.leakage_a = 0.3
    with pytest.raises(BenchFault) as raised:
        power_up(fake.rails)
    assert raised.value.code == BenchCode.NOT_PINCHED_OFF
    assert fake.drain.setpoint_v == 2.8


def test_power_up_tolerates_inrush_current(fake):
    fake.drain.current_readings_a = [1.0, 0.4, 0.1]
    assert power_up(fake.rails).quiescent_a == pytest.approx(0.05, rel=0.015)


@pytest.mark.parametrize(
    ("attribute", "value", "expected_code"),
    [
        ("forced_voltage_v", 0.0, BenchCode.VOLTAGE_NOT_REACHED),
        ("forced_state", "current limit", BenchCode.SUPPLY_CURRENT_LIMIT),
        ("forced_state", "tripped", BenchCode.SUPPLY_TRIPPED),
    ],
)
def test_power_up_leaves_drain_off_when_gate_fails(attribute, value, expected_code, fake):
    setattr(fake.gate, attribute, value)
    with pytest.raises(BenchFault) as raised:
        power_up(fake.rails)
    assert raised.value.code == expected_code
    assert not fake.drain.is_on


def test_power_up_reports_drain_trip_at_quiescent_point(fake):
    fake.drain.forced_state = "tripped"
    with pytest.raises(BenchFault) as raised:
        power_up(fake.rails)
    assert raised.value.code == BenchCode.SUPPLY_TRIPPED


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, False),
        ({"amplifier.drain.quiescent_current": "80 mA"}, False),
        ({"amplifier.drain.voltage": "24 V"}, True),
        ({"amplifier.drain.current_limit": "1 A"}, True),
        ({"amplifier.gate.pinch_off": "-4 V"}, True),
    ],
    ids=str,
)
def test_requires_power_cycle_unless_only_quiescent_current_differs(overrides, expected, fake):
    setup = load_test_setup(overrides)
    assert requires_power_cycle(fake.rails, build_rails(setup.bench, setup.amplifier, fake.instruments)) is expected


@pytest.mark.parametrize(("step_index", "expected_drain_v"), list(enumerate([2.8, 7.0, 14.0, 21.0, 28.0])))
def test_power_up_stops_at_drain_step_that_moves_gate(step_index, expected_drain_v, fake):
    fake.gate.voltage_readings_v = [0.0, 5.0] + [5.0] * step_index + [4.5]
    with pytest.raises(BenchFault) as raised:
        power_up(fake.rails)
    assert raised.value.code == BenchCode.GATE_BIAS_LOST
    assert fake.drain.setpoint_v == expected_drain_v


@pytest.mark.parametrize("error_type", [InstrumentError, LinkError])
def test_power_up_passes_on_switch_failure_without_trip(error_type, fake):
    fake.inject_failure("supply", "set_output", error=error_type())
    with pytest.raises(error_type):
        power_up(fake.rails)


def test_power_up_applies_gate_step_dwell_and_tolerance_of_setup(create_fake_bench):
    settings = {"gate_step": "10 mV", "dwell": "1 s", "quiescent_tolerance": "20 %", "max_meter_period": "0 s"}
    fake = create_fake_bench({"bench.bias": settings})
    point = power_up(fake.rails)
    setpoints_v = [voltage_v for channel, voltage_v in fake.list_arguments("supply", "set_voltage") if channel == 1]
    assert np.abs(np.diff(setpoints_v)).max() == pytest.approx(0.01)
    assert fake.clock.time_s > 200
    assert 0.04 <= point.quiescent_a < 0.045


def test_power_up_applies_inrush_timeout_of_setup(create_fake_bench):
    fake = create_fake_bench({"bench.bias.inrush_timeout": "3 s"})
    fake.drain.current_readings_a = np.linspace(1, 0.1, 15).tolist()
    assert power_up(fake.rails).quiescent_a == pytest.approx(0.05, rel=0.015)
