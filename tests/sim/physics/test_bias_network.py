import numpy as np
import pytest

from labdpd_sim.physics.violations import ViolationCode


@pytest.mark.parametrize(
    ("fields", "gate_setpoint_v"),
    [({}, 2.9), ({"quiescent_gate_v": -3.4}, 3.4), ({"device": "ldmos", "gate": {"channel": 1}}, 2)],
    ids=str,
)
def test_drain_draws_50_ma_at_quiescent_gate_voltage(start_scpi_bench, fields, gate_setpoint_v):
    bench = start_scpi_bench(**fields).enable_output(1, gate_setpoint_v).enable_output(2, 28)
    assert bench.supply.query_number("MEAS:CURR?") == pytest.approx(0.05, abs=1e-4)


def test_drain_current_rises_with_drive(bench):
    assert 0.2 < bench.apply_bias().play_waveform().supply.query_number("MEAS:CURR?") < 0.4


def test_drain_current_vanishes_at_pinch_off(bench):
    assert bench.enable_output(1, 5).enable_output(2, 28).supply.query_number("MEAS:CURR?") < 1e-3


def test_manual_bias_is_nominal(start_scpi_bench):
    state = start_scpi_bench(gate=None, drain=None, live=True).simulator.state
    assert (state.gate_on, state.gate_v, state.drain_on, state.drain_v) == (True, -2.9, True, 28)


@pytest.mark.parametrize(("faults", "current_limit_a"), [([], 0.03), ([{"current_limit": {"size": 0.03}}], 2)])
def test_current_limit_lowers_drain_voltage(start_scpi_bench, faults, current_limit_a):
    state = start_scpi_bench(faults=faults).enable_output(1, 2.9).enable_output(2, 28, current_limit_a).simulator.state
    # Without drive, I = 50 mA * tanh(V / 2 V).
    assert (state.drain_v, state.drain_a) == pytest.approx((2 * np.arctanh(0.03 / 0.05), 0.03), abs=2e-5)


def test_zero_current_limit_gives_zero_drain_voltage(bench):
    assert bench.enable_output(1, 2.9).enable_output(2, 28, 0).simulator.state.drain_v == 0


@pytest.mark.parametrize(("gate_setpoint_v", "expected_v"), [(5, [28 * 0.4, 28 * 0.4**2]), (2.9, [0, 0])])
def test_drain_discharges_gradually_only_at_pinch_off(bench, gate_setpoint_v, expected_v):
    bench.enable_output(1, gate_setpoint_v).enable_output(2, 28).supply.write("OUTP OFF")
    assert [bench.supply.query_number("MEAS:VOLT?") for _ in range(2)] == pytest.approx(expected_v, abs=1e-3)


def test_gan_gate_conducts_when_forward_biased(start_scpi_bench):
    bench = start_scpi_bench(gate={"channel": 1}).enable_output(1, 1.5)
    assert bench.supply.query_number("MEAS:CURR?") == pytest.approx(0.05, abs=1e-4)


def test_common_return_shorts_reversed_gate(start_scpi_bench):
    bench = start_scpi_bench(supplies={"supply": "dp832"}, gate={"channel": 3, "reversed": True}).enable_output(3, 5)
    assert (bench.simulator.state.gate_v, bench.supply.query("OUTP:MODE?")) == (0, "CC")


def test_drain_before_gate_is_violation(bench):
    assert bench.enable_output(2, 28).drain_violation_codes() == [ViolationCode.DRAIN_WITHOUT_GATE]


@pytest.mark.parametrize("message", ["*RST", "OUTP:GEN OFF"])
def test_simultaneous_turn_off_is_violation(bench, message):
    bench.apply_bias().supply.execute(message)
    assert bench.drain_violation_codes() == [ViolationCode.DRAIN_WITHOUT_GATE]


@pytest.mark.parametrize(("is_reversed", "setpoint_v"), [(True, 10.1), (False, 2.1)])
def test_gate_overvoltage_is_violation(start_scpi_bench, is_reversed, setpoint_v):
    bench = start_scpi_bench(gate={"channel": 1, "reversed": is_reversed}).enable_output(1, setpoint_v)
    assert bench.drain_violation_codes() == [ViolationCode.GATE_OVERVOLTAGE]


def test_reversed_drain_is_violation(start_scpi_bench):
    bench = start_scpi_bench(drain={"channel": 2, "reversed": True}).apply_bias()
    assert bench.drain_violation_codes() == [ViolationCode.DRAIN_OVERVOLTAGE]
