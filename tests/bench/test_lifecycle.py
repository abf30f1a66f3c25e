import atexit
import signal
import time
from dataclasses import replace
from unittest.mock import Mock

import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.lifecycle import activate_bench, force_shutdown
from labdpd.bench.rf.drive_limiter import DriveLimitError
from labdpd.bench.safety.ownership import own_instruments
from labdpd.bench.safety.signal_handlers import SignalHandler
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError
from labdpd.core.errors import BenchFault, CancelledError, InputError
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import LinkError
from tests.support.fake_instruments import SEPARATE_SUPPLY_OVERRIDES, TUNING, FakeBench, generate_waveform


@pytest.fixture
def controller(fake):
    return fake.create_controller()


def run_with_rf_on(fake, controller, action=lambda: None):
    with activate_bench(controller, SignalHandler(), [TUNING]):
        controller.configure_point(fake.setup, TUNING)
        controller.level_output_power(generate_waveform(), 31.0)
        assert fake.generator.is_rf_on
        action()


def raise_signal_at_pinch_off(fake):
    set_voltage = fake.supplies["supply"].set_voltage

    def set_voltage_after_signal(channel, voltage_v):
        signal.raise_signal(signal.SIGINT)
        set_voltage(channel, voltage_v)

    fake.supplies["supply"].set_voltage = set_voltage_after_signal


def list_codes(controller):
    return [diagnostic.code for diagnostic in controller.events.diagnostics]


def test_activate_bench_shuts_down_disconnects_and_unlocks_on_normal_exit(fake, controller):
    run_with_rf_on(fake, controller)
    assert fake.is_off
    assert controller.hardware_state.is_safe
    assert list_codes(controller) == []
    assert not any(instrument.is_connected for instrument in fake.instruments.by_role.values())
    with own_instruments(FakeBench().instruments):
        pass


@pytest.mark.parametrize(
    "error",
    [ZeroDivisionError(), KeyboardInterrupt(), SystemExit(), OSError(), InputError("A"), CancelledError("A")],
    ids=repr,
)
def test_activate_bench_shuts_down_and_adds_state_to_callers_exception(error, fake, controller):
    with pytest.raises(type(error)) as raised:
        run_with_rf_on(fake, controller, Mock(side_effect=error))
    assert raised.value is error
    assert error.__notes__ == [controller.hardware_state.message]
    assert fake.is_off


@pytest.mark.parametrize(
    ("error", "expected_type"),
    [
        (BenchFault("CAUSE", code=BenchCode.GAIN_JUMP), BenchFault),
        (DriveLimitError("CAUSE", code=BenchCode.PEAK_DRIVE_LIMIT), DriveLimitError),
        (LinkError("CAUSE", code=InstrumentCode.LINK_LOST), BenchFault),
    ],
    ids=repr,
)
def test_activate_bench_reports_fault_with_its_code_and_hardware_state(error, expected_type, fake, controller):
    with pytest.raises(expected_type) as raised:
        run_with_rf_on(fake, controller, Mock(side_effect=error))
    assert raised.value.code == error.code
    assert str(raised.value) == f"CAUSE\n{controller.hardware_state.message}"
    assert fake.is_off


@pytest.mark.parametrize("error", [None, KeyboardInterrupt(), OSError(), CancelledError("A")], ids=repr)
def test_activate_bench_raises_fault_when_shutdown_is_incomplete(error, fake, controller):
    fake.inject_failure("supply", "set_output", (2, False))
    with pytest.raises(BenchFault) as raised:
        run_with_rf_on(fake, controller, Mock(side_effect=error))
    assert raised.value.code == BenchCode.SHUTDOWN_INCOMPLETE
    assert raised.value.__cause__ is error
    assert controller.hardware_state.message in str(raised.value)


def test_activate_bench_preserves_programming_error_when_shutdown_is_incomplete(fake, controller):
    fake.inject_failure("supply", "set_output", (2, False))
    with pytest.raises(ZeroDivisionError) as raised:
        run_with_rf_on(fake, controller, Mock(side_effect=ZeroDivisionError))
    assert not controller.hardware_state.is_safe
    assert raised.value.__notes__ == [controller.hardware_state.message]


def test_activate_bench_shuts_down_on_termination_signal(fake, controller):
    with pytest.raises(KeyboardInterrupt):
        run_with_rf_on(fake, controller, lambda: signal.raise_signal(signal.SIGTERM))
    assert fake.is_off


def test_activate_bench_defers_signal_until_shutdown_is_complete(fake, controller):
    with pytest.raises(KeyboardInterrupt) as raised:
        run_with_rf_on(fake, controller, lambda: raise_signal_at_pinch_off(fake))
    assert raised.value.__notes__ == [controller.hardware_state.message]
    assert fake.is_off


def test_activate_bench_registers_shutdown_for_process_exit(fake, controller, monkeypatch):
    exit_actions = []
    monkeypatch.setattr(atexit, "register", exit_actions.append)
    monkeypatch.setattr(atexit, "unregister", exit_actions.remove)

    def simulate_process_exit():
        for action in exit_actions:
            action()
        assert fake.is_off

    run_with_rf_on(fake, controller, simulate_process_exit)
    assert exit_actions == []


def test_activate_bench_reports_every_connection_failure_and_shuts_down_the_rest(fake, controller):
    fake.force_outputs_on()
    fake.inject_failure("generator", error=LinkError("FIRST", code=InstrumentCode.LINK_LOST))
    fake.inject_failure("analyzer", error=LinkError("SECOND"))
    with pytest.raises(BenchFault, match="FIRST\nSECOND") as raised:
        run_with_rf_on(fake, controller)
    assert raised.value.code == InstrumentCode.LINK_LOST
    assert not fake.drain.is_on


def test_activate_bench_first_shuts_down_outputs_that_are_on(fake, controller):
    fake.force_outputs_on()
    with activate_bench(controller, SignalHandler()):
        assert fake.is_off
    assert list_codes(controller) == [BenchCode.OUTPUT_ALREADY_ON]


def test_activate_bench_fails_when_active_outputs_cannot_be_switched_off(fake, controller):
    fake.force_outputs_on()
    fake.inject_failure("generator", "set_rf")
    with pytest.raises(BenchFault) as raised:
        run_with_rf_on(fake, controller)
    assert raised.value.code == BenchCode.SHUTDOWN_INCOMPLETE
    assert fake.generator.upload_count == 0


def test_activate_bench_rejects_narrow_analyzer_before_any_bias(fake, controller):
    fake.analyzer.relative_bandwidth = 0.5
    with pytest.raises(SetupError) as raised, activate_bench(controller, SignalHandler(), [TUNING]):
        pytest.fail("The block must not run.")
    assert [issue.code for issue in raised.value.issues] == [BenchCode.ANALYZER_BANDWIDTH_TOO_LOW]
    assert not any(on for _, on in fake.list_arguments("supply", "set_output"))


@pytest.mark.parametrize(("is_locked", "expected_codes"), [(False, [BenchCode.REFERENCE_UNLOCKED]), (None, [])])
def test_activate_bench_warns_only_when_reference_is_known_to_be_unlocked(is_locked, expected_codes, fake, controller):
    fake.analyzer.is_reference_locked = is_locked
    run_with_rf_on(fake, controller)
    assert list_codes(controller) == expected_codes


def test_activate_bench_sends_no_command_when_locked(fake, controller):
    with own_instruments(FakeBench().instruments), pytest.raises(BenchFault) as raised:
        run_with_rf_on(fake, controller)
    assert raised.value.code == BenchCode.BENCH_LOCKED
    assert fake.commands == []


def test_force_shutdown_completes_without_analyzer_despite_signals(fake):
    fake.force_outputs_on()
    raise_signal_at_pinch_off(fake)
    assert force_shutdown(fake.setup, fake.instruments).is_safe
    assert fake.is_off
    assert "analyzer" not in {command.role for command in fake.commands}


def test_force_shutdown_raises_fault_when_step_is_unconfirmed(fake):
    fake.inject_failure("generator")
    with pytest.raises(BenchFault) as raised:
        force_shutdown(fake.setup, fake.instruments)
    assert raised.value.code == BenchCode.SHUTDOWN_INCOMPLETE


def test_force_shutdown_revokes_open_bench_which_switches_nothing_on_again(fake, controller):
    other = FakeBench()

    def take_over_and_continue():
        assert force_shutdown(other.setup, other.instruments).is_safe
        fake.commands.clear()
        controller.level_output_power(generate_waveform(seed=2), 31.0)

    with pytest.raises(BenchFault) as raised:
        run_with_rf_on(fake, controller, take_over_and_continue)
    assert raised.value.code == BenchCode.BENCH_REVOKED
    assert (True,) not in fake.list_arguments("generator", "set_rf")
    assert controller.hardware_state.is_safe


def test_takeover_disconnects_stuck_owner(fake, controller):
    other = FakeBench()

    def take_over_and_wait():
        force_shutdown(other.setup, other.instruments)
        while fake.generator.is_connected or fake.supplies["supply"].is_connected:
            time.sleep(0.01)

    run_with_rf_on(fake, controller, take_over_and_wait)
    assert fake.is_off


@pytest.mark.skipif(not hasattr(signal, "SIGCONT"), reason="requires SIGCONT")
def test_activate_bench_is_interrupted_by_sigcont_only_after_takeover(fake, controller):
    other, steps = FakeBench(), []

    def continue_twice():
        signal.raise_signal(signal.SIGCONT)
        steps.append(force_shutdown(other.setup, other.instruments))
        signal.raise_signal(signal.SIGCONT)

    with pytest.raises(BenchFault) as raised:
        run_with_rf_on(fake, controller, continue_twice)
    assert (raised.value.code, len(steps)) == (BenchCode.BENCH_REVOKED, 1)


def test_activate_bench_repeats_shutdown_that_takeover_interrupts(fake, controller):
    other, set_rf = FakeBench(), fake.generator.set_rf

    def set_rf_after_takeover(on):
        fake.generator.set_rf = set_rf
        force_shutdown(other.setup, other.instruments)
        set_rf(on)

    run_with_rf_on(fake, controller, lambda: setattr(fake.generator, "set_rf", set_rf_after_takeover))
    assert controller.hardware_state.is_safe
    assert fake.is_off


def test_activate_bench_changes_nothing_when_instrument_is_locked_under_other_address(fake, controller):
    other = FakeBench()
    for driver in other.instruments.by_role.values():
        driver.connection = replace(driver.connection, address=f"{driver.connection.address}::alias")
    fake.force_outputs_on()
    with activate_bench(other.create_controller(), SignalHandler()), pytest.raises(BenchFault) as raised:
        run_with_rf_on(fake, controller)
    assert raised.value.code == BenchCode.BENCH_LOCKED
    assert [command.method for command in fake.commands] == ["connect"]


def test_activate_bench_rejects_one_supply_at_two_addresses(create_fake_bench):
    fake = create_fake_bench(SEPARATE_SUPPLY_OVERRIDES)
    fake.supplies["drain_supply"].serial = fake.supplies["supply"].serial
    with pytest.raises(SetupError) as raised:
        run_with_rf_on(fake, fake.create_controller())
    assert [issue.code for issue in raised.value.issues] == [ConfigCode.INVALID_WIRING]
    assert fake.list_writes() == []
