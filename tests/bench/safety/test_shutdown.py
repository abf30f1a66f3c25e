import itertools
from unittest.mock import Mock

import pytest

from labdpd.bench.safety.shutdown import find_active_outputs, requires_urgent_shutdown, run_shutdown_sequence
from labdpd.core.errors import BenchFault
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError, LinkError
from tests.support.fake_instruments import MANUAL_BIAS_OVERRIDES, SEPARATE_SUPPLY_OVERRIDES

DISCHARGE_TIMEOUT_S = 10
RF_OFF = ("generator", "set_rf", (False,))
GATE_TO_PINCH_OFF = ("supply", "set_voltage", (1, 5.0))
DRAIN_TO_ZERO = ("supply", "set_voltage", (2, 0.0))
DRAIN_READING = ("supply", "measure_voltage", (2,))
DRAIN_OFF = ("supply", "set_output", (2, False))
GATE_OFF = ("supply", "set_output", (1, False))
STEPS = [RF_OFF, GATE_TO_PINCH_OFF, DRAIN_TO_ZERO, DRAIN_READING, DRAIN_OFF, GATE_OFF]


@pytest.fixture
def create_live_bench(create_fake_bench):
    def create_bench(overrides=None, **options):
        fake = create_fake_bench(overrides, **options)
        fake.force_outputs_on()
        return fake

    return create_bench


@pytest.fixture
def live(create_live_bench):
    return create_live_bench()


def shut_down(fake, **options):
    """Return the reported states of RF, drain and gate."""
    state = run_shutdown_sequence(fake.instruments, fake.rails, **options)
    return state.rf, state.drain, state.gate


def list_steps(fake):
    return [command for command in fake.commands if command.method != "connect"]


def test_shutdown_switches_off_rf_then_drain_then_gate(live):
    assert shut_down(live) == ("off", "off", "off")
    assert [step for step, _ in itertools.groupby(list_steps(live))] == STEPS
    assert live.is_off


def test_shutdown_switches_only_rf_with_manual_bias(create_live_bench):
    fake = create_live_bench(MANUAL_BIAS_OVERRIDES)
    assert shut_down(fake) == ("off", "manual", "manual")
    assert list_steps(fake) == [RF_OFF]


def test_shutdown_zeroes_drain_before_opening_shared_switch(create_live_bench):
    fake = create_live_bench(shared_output=True)
    assert shut_down(fake) == ("off", "off", "off")
    assert [step for step, _ in itertools.groupby(list_steps(fake))] == [step for step in STEPS if step != DRAIN_OFF]
    assert fake.is_off


@pytest.mark.parametrize("failure_count", [1, 2])
@pytest.mark.parametrize("step", STEPS, ids=str)
def test_shutdown_retries_step_in_order_after_transient_failure(step, failure_count, live):
    live.inject_failure(*step, count=failure_count)
    assert shut_down(live) == ("off", "off", "off")
    assert list(dict.fromkeys(list_steps(live))) == STEPS
    assert live.is_off


@pytest.mark.parametrize(
    ("step", "expected_states"),
    [
        (RF_OFF, ("unknown", "off", "pinch_off")),
        (GATE_TO_PINCH_OFF, ("off", "off", "off")),
        (DRAIN_TO_ZERO, ("off", "off", "off")),
        (DRAIN_READING, ("off", "unknown", "pinch_off")),
        (DRAIN_OFF, ("off", "unknown", "pinch_off")),
        (GATE_OFF, ("off", "off", "unknown")),
    ],
    ids=str,
)
def test_shutdown_keeps_gate_on_until_rf_and_drain_are_confirmed(step, expected_states, live):
    live.inject_failure(*step)
    assert shut_down(live) == expected_states
    assert live.drain.voltage_v == 0
    assert live.gate_v == (0 if expected_states[2] == "off" else -5)


def test_urgent_shutdown_retries_rf_after_drain_is_off(live):
    live.inject_failure(*RF_OFF, count=3)
    assert shut_down(live, is_urgent=True) == ("off", "off", "off")
    assert list_steps(live)[-3:] == [DRAIN_OFF, RF_OFF, GATE_OFF]


def test_shutdown_retries_pinch_off_when_gate_must_stay_on(live):
    live.inject_failure(*GATE_TO_PINCH_OFF, count=3)
    live.inject_failure(*DRAIN_OFF)
    assert shut_down(live) == ("off", "unknown", "pinch_off")
    assert live.gate_v == -5


def test_shutdown_switches_rf_off_when_supply_is_unreachable(live):
    live.inject_failure("supply")
    assert shut_down(live) == ("off", "unknown", "unknown")
    assert not live.generator.is_rf_on


@pytest.mark.parametrize(
    ("role", "expected_states"),
    [("supply", ("off", "off", "unknown")), ("drain_supply", ("off", "unknown", "pinch_off"))],
)
def test_shutdown_uses_remaining_supply_when_other_is_unreachable(role, expected_states, create_live_bench):
    fake = create_live_bench(SEPARATE_SUPPLY_OVERRIDES)
    fake.inject_failure(role)
    assert shut_down(fake) == expected_states
    assert fake.gate.is_on
    assert fake.drain.is_on is (role == "drain_supply")


def test_shutdown_waits_for_drain_discharge_before_gate_is_off(live):
    live.drain.voltage_readings_v = [20.0, 8.0, 1.5, 0.5]
    assert shut_down(live) == ("off", "off", "off")
    assert list_steps(live)[3:] == [DRAIN_READING] * 4 + [DRAIN_OFF, GATE_OFF]


@pytest.mark.parametrize("shared_output", [False, True])
@pytest.mark.parametrize("reading_v", [12.0, -12.0, float("nan")])
def test_shutdown_keeps_gate_at_pinch_off_when_drain_does_not_discharge(reading_v, shared_output, create_live_bench):
    fake = create_live_bench(shared_output=shared_output)
    fake.drain.forced_voltage_v = reading_v
    state = run_shutdown_sequence(fake.instruments, fake.rails)
    assert (state.rf, state.drain, state.gate) == ("off", "unknown", "pinch_off")
    assert f"{reading_v:.1f} V" in state.failures[0]
    assert fake.gate_v == -5
    assert DISCHARGE_TIMEOUT_S <= fake.clock.time_s < 2.1 * DISCHARGE_TIMEOUT_S


def test_shutdown_lowers_discharge_threshold_for_low_drain_voltage(create_live_bench):
    fake = create_live_bench({"amplifier.drain.voltage": "3 V"})
    fake.drain.forced_voltage_v = 0.8
    assert shut_down(fake) == ("off", "unknown", "pinch_off")


@pytest.mark.parametrize(("duration_s", "expected_count"), [(0.0, 3), (5.0, 2)])
def test_shutdown_skips_second_retry_after_timeouts(duration_s, expected_count, live):
    live.inject_failure(*RF_OFF, duration_s=duration_s)
    shut_down(live, is_urgent=True)
    steps = list_steps(live)
    assert steps.index(GATE_TO_PINCH_OFF) == expected_count
    assert steps.count(RF_OFF) == expected_count + 1


def test_shutdown_continues_after_unexpected_driver_exception(live):
    live.inject_failure("generator", error=ZeroDivisionError())
    state = run_shutdown_sequence(live.instruments, live.rails)
    assert state.failures == ("ZeroDivisionError()",)
    assert not live.drain.is_on


def test_shutdown_sends_no_command_to_unidentified_instrument(live):
    live.inject_failure("supply", "connect", error=InstrumentError("Another model."))
    assert shut_down(live) == ("off", "unknown", "unknown")
    assert list_steps(live) == [RF_OFF]


def test_find_active_outputs_lists_outputs_in_shutdown_order(live):
    assert find_active_outputs(live.instruments, live.rails) == ["RF", "drain", "gate"]
    assert find_active_outputs(live.instruments, None) == ["RF"]
    shut_down(live)
    assert find_active_outputs(live.instruments, live.rails) == []


def test_shutdown_rejects_zero_reading_that_slow_meter_holds(live):
    live.drain.voltage_readings_v, live.drain.forced_voltage_v = [0.0] * 9, 12.0  # held for 0.25 s
    assert shut_down(live) == ("off", "unknown", "pinch_off")


def test_shutdown_applies_discharge_timeout_of_setup(create_live_bench):
    fake = create_live_bench({"bench.bias.discharge_timeout": "60 s"})
    fake.drain.voltage_readings_v = [12.0] * 200  # about 40 s
    assert shut_down(fake) == ("off", "off", "off")


def test_shutdown_waits_for_supply_that_holds_dead_connection(live):
    live.inject_failure("supply", "connect", count=4)
    assert shut_down(live) == ("off", "off", "off")
    assert list(dict.fromkeys(list_steps(live))) == STEPS


@pytest.mark.parametrize(
    ("fails", "expected_calls"),
    [(False, ["release_watchdog", "disarm_watchdog", "restore_settings"]), (True, ["release_watchdog"])],
)
def test_shutdown_leaves_watchdog_armed_unless_drain_is_off(fails, expected_calls, create_live_bench):
    fake = create_live_bench(SEPARATE_SUPPLY_OVERRIDES)
    calls = Mock()
    for name in ("release_watchdog", "disarm_watchdog", "restore_settings"):
        setattr(fake.supplies["drain_supply"], name, getattr(calls, name))
    if fails:
        fake.inject_failure("drain_supply", "set_output")
    shut_down(fake)
    assert [call[0] for call in calls.mock_calls] == expected_calls


def test_shutdown_holds_bias_until_generator_returns(live):
    live.inject_failure(*RF_OFF, count=40)
    state = run_shutdown_sequence(live.instruments, live.rails)
    assert (state.is_safe, state.failures) == (True, ())
    assert [step for step, _ in itertools.groupby(live.list_writes())] == [
        step for step in STEPS if step != DRAIN_READING
    ]


def test_shutdown_switches_rf_off_first_after_network_outage(live):
    live.inject_failure("generator", count=20)
    live.inject_failure("supply", count=20)
    assert shut_down(live) == ("off", "off", "off")
    assert live.list_writes()[0] == RF_OFF


@pytest.mark.parametrize("timeout_s", [0, 20])
def test_shutdown_removes_bias_after_rf_off_timeout(timeout_s, create_live_bench):
    fake = create_live_bench({"bench.bias.rf_off_timeout": f"{timeout_s} s"})
    fake.inject_failure(*RF_OFF)
    assert shut_down(fake) == ("unknown", "off", "pinch_off")
    assert timeout_s <= fake.clock.time_s < timeout_s + 2


@pytest.mark.parametrize("condition", ["current limit", "tripped", "drain off", "later error", "urgent"])
def test_shutdown_does_not_hold_bias_of_amplifier_at_risk(condition, live):
    live.inject_failure(*RF_OFF)
    live.gate.forced_state = condition if condition in ("current limit", "tripped") else None
    live.drain.is_on = condition != "drain off"
    if condition == "later error":
        live.inject_failure("supply", "state", skip_count=4, error=InstrumentError("Revoked."))
    state = run_shutdown_sequence(live.instruments, live.rails, is_urgent=condition == "urgent")
    assert (state.rf, state.drain, state.gate) == ("unknown", "off", "pinch_off")
    assert live.clock.time_s < 2


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (BenchFault("The gain is too high."), True),
        (InstrumentError("The level changed.", code=InstrumentCode.INSTRUMENT_STATE_CHANGED), True),
        (LinkError("The link is lost."), False),
        (KeyboardInterrupt(), False),
    ],
)
def test_requires_urgent_shutdown_only_for_risk_to_amplifier(error, expected):
    assert requires_urgent_shutdown(error) is expected


@pytest.mark.parametrize(("threshold_v", "expected_drain_state"), [(1, "unknown"), (2, "off")])
def test_shutdown_applies_discharged_voltage_of_setup(threshold_v, expected_drain_state, create_live_bench):
    fake = create_live_bench({"bench.bias.discharged_voltage": f"{threshold_v} V"})
    fake.drain.voltage_readings_v = [1.5] * 1000  # the offset of a meter
    assert shut_down(fake)[1] == expected_drain_state
