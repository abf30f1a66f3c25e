import pytest

from labdpd.bench.bias.controller import MANUAL_BIAS_QUESTION, BiasController
from labdpd.bench.bias.rails import build_rails
from labdpd.bench.codes import BenchCode
from labdpd.core.errors import BenchFault, InputError
from labdpd.core.events import BiasApplied, ManualBiasConfirmed
from labdpd_instruments.errors import InstrumentError
from tests.support.fake_instruments import MANUAL_BIAS_OVERRIDES, load_test_setup


@pytest.fixture
def bias(fake):
    """An applied bias, with the command log cleared."""
    controller = BiasController(fake.instruments, fake.rails, None)
    controller.apply_bias()
    fake.commands.clear()
    return controller


@pytest.fixture
def manual_instruments(create_fake_bench):
    return create_fake_bench(MANUAL_BIAS_OVERRIDES).instruments


def set_target(bias, fake, overrides):
    setup = load_test_setup(overrides)
    bias.target_rails = build_rails(setup.bench, setup.amplifier, fake.instruments)


def test_apply_bias_returns_event_with_quiescent_point(fake):
    bias = BiasController(fake.instruments, fake.rails, None)
    assert not bias.is_applied
    assert fake.commands == []
    assert bias.apply_bias() == BiasApplied(gate_v=fake.gate_v, drain_v=28.0, quiescent_a=bias.point.quiescent_a)
    assert bias.is_applied


def test_apply_bias_moves_only_gate_when_quiescent_current_changes(bias, fake):
    set_target(bias, fake, {"amplifier.drain.quiescent_current": "80 mA"})
    assert not bias.is_applied
    assert bias.apply_bias().quiescent_a == pytest.approx(0.08, rel=0.015)
    assert {(command.method, command.args[0]) for command in fake.list_writes()} == {("set_voltage", 1)}
    assert bias.is_applied


def test_apply_bias_cycles_power_when_drain_voltage_changes(bias, fake):
    set_target(bias, fake, {"amplifier.drain.voltage": "24 V"})
    assert bias.apply_bias().drain_v == fake.drain.voltage_v == 24.0
    assert fake.list_arguments("supply", "set_output") == [(2, False), (1, False), (1, True), (2, True)]


def test_apply_bias_keeps_previous_rails_when_power_down_fails(bias, fake):
    set_target(bias, fake, {"amplifier.drain.voltage": "24 V"})
    fake.inject_failure("supply", "set_output")
    with pytest.raises(BenchFault) as raised:
        bias.apply_bias()
    assert raised.value.code == BenchCode.SHUTDOWN_INCOMPLETE
    assert bias.rails == fake.rails
    assert not bias.is_applied


def test_apply_bias_is_not_applied_after_failed_adjustment(bias, fake):
    set_target(bias, fake, {"amplifier.drain.quiescent_current": "1 A"})
    with pytest.raises(BenchFault) as raised:
        bias.apply_bias()
    assert raised.value.code == BenchCode.QUIESCENT_CURRENT_UNREACHABLE
    assert not bias.is_applied


@pytest.mark.parametrize("rail_name", ["gate", "drain"])
def test_check_regulation_detects_trip_of_either_rail(rail_name, bias, fake):
    bias.check_regulation()
    getattr(fake, rail_name).forced_state = "tripped"
    with pytest.raises(BenchFault) as raised:
        bias.check_regulation()
    assert raised.value.code == BenchCode.SUPPLY_TRIPPED


def test_measure_dc_power_averages_current_readings(bias, fake):
    fake.drain.current_readings_a = [0.1, 0.2, 0.6]
    power = bias.measure_dc_power()
    assert (power.drain_v, power.drain_a, power.power_w) == pytest.approx((28, 0.3, 8.4))


def test_manual_bias_requires_confirm_callback(manual_instruments):
    with pytest.raises(InputError) as raised:
        BiasController(manual_instruments, None, None)
    assert raised.value.code == BenchCode.MANUAL_BIAS_NOT_CONFIRMED


def test_manual_bias_is_not_applied_when_declined(manual_instruments):
    bias = BiasController(manual_instruments, None, lambda question: False)
    with pytest.raises(InputError) as raised:
        bias.apply_bias()
    assert raised.value.code == BenchCode.MANUAL_BIAS_NOT_CONFIRMED
    assert not bias.is_applied


def test_manual_bias_records_confirmation(manual_instruments):
    bias = BiasController(manual_instruments, None, lambda question: question == MANUAL_BIAS_QUESTION)
    assert bias.apply_bias() == ManualBiasConfirmed()
    assert bias.is_applied
    assert len(bias.confirmations) == 1


def test_manual_bias_has_no_supply_measurements(manual_instruments):
    bias = BiasController(manual_instruments, None, lambda question: True)
    bias.check_regulation()
    assert bias.measure_dc_power() is None


def test_apply_bias_reports_unarmed_trip_and_merges_supply_warnings_by_code(fake):
    supply, diagnostics = fake.supplies["supply"], []
    supply.arm_protection = lambda channel, max_v: False
    supply.pop_warnings = lambda: [InstrumentError(message, code="rejected") for message in ("A.", "B.", "A.")]
    BiasController(fake.instruments, fake.rails, None, diagnostics.append).apply_bias()
    assert [diagnostic.code for diagnostic in diagnostics] == [BenchCode.DRAIN_PROTECTION_NOT_ARMED, "rejected"]
    assert diagnostics[1].message == "A.\nB."
