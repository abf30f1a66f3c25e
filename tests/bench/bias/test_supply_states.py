"""The bias and shutdown sequences with every driver, on simulated supplies that start in arbitrary settings."""

import contextlib
import time
from types import SimpleNamespace

import pytest

from labdpd.bench.bias.controller import BiasController
from labdpd.bench.bias.rails import build_rails
from labdpd.bench.codes import BenchCode
from labdpd.bench.factory import create_instruments
from labdpd.bench.safety.shutdown import find_active_outputs, run_shutdown_sequence
from labdpd.bench.safety.validation import validate_bias
from labdpd.bench.simulation import SimulatorClock, create_simulator
from labdpd.core.errors import BenchFault
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError
from labdpd_sim.bench import SimulatedBench
from labdpd_sim.config import BenchConfig
from labdpd_sim.supply_state import generate_supply_state
from tests.sim.support import ScpiClient
from tests.support.fake_instruments import load_test_setup

pytestmark = pytest.mark.slow

LOW_POWER_DRAIN = {"amplifier.drain.voltage": "24 V", "amplifier.drain.current_limit": "1 A"}
LDMOS_GATE = {"amplifier.gate.reversed": False, "amplifier.gate.pinch_off": "0 V", "amplifier.gate.max": "2.5 V"}
WIRINGS = {
    "hmp4040": {},
    "ngp": {},
    "ngp-ldmos": LDMOS_GATE,
    "dp832": {},
    "n6705": {},
    "n6705-negative": {"amplifier.gate.reversed": False},
    "n6705-drain": {"amplifier.gate.supply.model": "ngp"},
    "e36312a": LOW_POWER_DRAIN | {"amplifier.gate.channel": 3},
    "e3631a": LOW_POWER_DRAIN | {"amplifier.gate.channel": 3, "amplifier.gate.reversed": False},
    "e3632a": {"amplifier.drain.channel": 1, "amplifier.gate.supply.model": "e3632a"},
    "e3634a": {"amplifier.drain.channel": 1, "amplifier.gate.supply.model": "n6705"},
}
SHORT_TIMEOUT = {"bench.supply.timeout": "0.3 s"}


@pytest.fixture
def start_bench():
    """Return a function that connects the drivers of a wiring to a simulator. `state` applies to every supply."""
    with contextlib.ExitStack() as stack:

        def start(wiring, state=None, overrides=None, *, live=False, **config_fields):
            model = {"bench.supply.model": wiring.partition("-")[0]}
            setup = load_test_setup(model | WIRINGS[wiring] | (overrides or {}))
            config = create_simulator(setup).config
            states = {role: dict(config.supply_states.get(role, {})) for role in config.supplies}
            for fields in states.values():
                fields |= {name: value for name, value in dict(state or {}).items() if value != frozenset()}
            fields = dict(config) | {"supply_states": states, "live": live, "has_virtual_time": True} | config_fields
            simulator = stack.enter_context(SimulatedBench(BenchConfig(**fields)))
            instruments = stack.enter_context(contextlib.closing(create_instruments(setup, None, simulator.addresses)))
            instruments.clock = SimulatorClock(simulator)
            rails, diagnostics = build_rails(setup.bench, setup.amplifier, instruments), []
            bias = BiasController(instruments, rails, None, diagnostics.append)
            return SimpleNamespace(
                simulator=simulator, instruments=instruments, rails=rails, bias=bias, diagnostics=diagnostics
            )

        yield start


def query_supply(bench, message):
    with contextlib.closing(ScpiClient(bench.simulator.addresses[bench.rails.drain.role])) as client:
        return client.query(message)


def assert_biases(bench):
    bench.bias.apply_bias()
    state = bench.simulator.state
    assert (state.drain_v, state.drain_a) == pytest.approx((bench.rails.drain_settings.voltage_v, 0.05), rel=0.03)


def assert_shuts_down(bench):
    reported = run_shutdown_sequence(bench.instruments, bench.rails)
    state = bench.simulator.state
    assert reported.is_safe, reported.message
    assert (state.rf_on, state.drain_on, state.gate_on) == (False, False, False)


def assert_refuses(bench, expected_code):
    with pytest.raises((BenchFault, InstrumentError), check=lambda error: error.code == expected_code):
        bench.bias.apply_bias()
    assert bench.simulator.state.drain_v < 1
    assert_shuts_down(bench)


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 16))])
@pytest.mark.parametrize("wiring", WIRINGS)
def test_bias_is_correct_or_refused_from_random_state(wiring, seed, start_bench):
    is_live = seed % 2 == 1
    state = generate_supply_state(len(WIRINGS) * seed + list(WIRINGS).index(wiring))
    bench = start_bench(wiring, state, live=is_live)
    assert bool(find_active_outputs(bench.instruments, bench.rails)) == is_live
    if is_live:
        assert_shuts_down(bench)
    is_tripped = any(state.channels[rail.channel].is_tripped for rail in (bench.rails.gate, bench.rails.drain))
    if is_tripped and not is_live and wiring != "e3631a":
        assert_refuses(bench, BenchCode.SUPPLY_TRIPPED)
        return
    assert_biases(bench)
    assert_shuts_down(bench)
    expected_codes = [BenchCode.DRAIN_PROTECTION_NOT_ARMED] if wiring == "e3631a" else []
    bench.bias.report_supply_warnings()
    assert [diagnostic.code for diagnostic in bench.diagnostics] == expected_codes


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("wiring", ["dp832", "ngp", "e36312a", "e3631a"])
def test_tracking_is_disabled_before_first_setpoint(wiring, live, start_bench):
    bench = start_bench(wiring, {"is_tracking": True}, live=live)
    if live:
        assert_shuts_down(bench)
    assert_biases(bench)


@pytest.mark.parametrize(
    ("wiring", "headers"),
    [*((wiring, []) for wiring in ("hmp4040", "ngp", "dp832", "n6705", "e3632a")), ("n6705", ["VOLT:PROT"])],
    ids=str,
)
def test_shutdown_does_not_trip_live_gate_whose_trip_level_is_below_pinch_off(wiring, headers, start_bench):
    state = {"channels": {1: {"protection_ratio": 0}}, "unsupported_headers": headers}
    assert_shuts_down(start_bench(wiring, state, live=True))


def test_shutdown_warns_when_link_drops_before_settings_are_restored(start_bench):
    bench = start_bench("dp832")
    supply = bench.rails.drain.supply
    supply.arm_protection(2, 10)
    bench.simulator.inject({"dropped_link": {"instrument": "supply", "permanent": True}})
    with pytest.raises(InstrumentError):
        supply.restore_settings()
    assert [warning.code for warning in supply.pop_warnings()] == [InstrumentCode.SUPPLY_SETTING_NOT_RESTORED]


def test_bias_is_refused_when_tracking_stays_on(start_bench):
    bench = start_bench("dp832", {"is_tracking": True, "unsupported_headers": ["OUTP:TRAC"]}, live=True)
    assert_shuts_down(bench)
    assert_refuses(bench, InstrumentCode.SUPPLY_SETTING_UNSAFE)


def test_bias_is_refused_when_setpoints_reveal_unknown_tracking(start_bench):
    state = {"is_tracking": True, "unsupported_headers": ["OUTP:TRAC", "OUTP:TRAC?"]}
    assert_refuses(start_bench("e36312a", state, SHORT_TIMEOUT), InstrumentCode.SUPPLY_SETTING_UNSAFE)


@pytest.mark.parametrize(
    ("wiring", "header"), [("n6705", "CURR:PROT:STAT"), ("dp832", "OUTP:OVP"), ("hmp4040", "FUSE"), ("ngp", "FUSE:UNL")]
)
def test_bias_is_refused_when_gate_protection_stays_on(wiring, header, start_bench):
    channels = dict.fromkeys((1, 3), frozendict(protection_ratio=1, fuse_links={1}))
    bench = start_bench(wiring, {"channels": channels, "unsupported_headers": [header]})
    assert_refuses(bench, InstrumentCode.SUPPLY_SETTING_UNSAFE)


@pytest.mark.parametrize(
    ("wiring", "headers", "expected_codes"),
    [
        ("n6705", ["VOLT:PROT"], [BenchCode.DRAIN_PROTECTION_NOT_ARMED, InstrumentCode.SUPPLY_COMMAND_REJECTED]),
        ("n6705-drain", ["OUTP:PROT:WDOG"], [InstrumentCode.SUPPLY_COMMAND_REJECTED]),
        ("n6705-negative", ["CURR:LIM"], [InstrumentCode.SUPPLY_COMMAND_REJECTED]),
        ("e36312a", ["OUTP:PAIR", "OUTP:PAIR?"], [InstrumentCode.SUPPLY_COMMAND_REJECTED]),
        ("e36312a", ["OUTP:TRAC"], []),  # it reads as disabled
    ],
    ids=str,
)
def test_rejected_safety_command_becomes_diagnostic(wiring, headers, expected_codes, start_bench):
    bench = start_bench(wiring, {"unsupported_headers": headers}, SHORT_TIMEOUT)
    assert_biases(bench)
    assert [diagnostic.code for diagnostic in bench.diagnostics] == expected_codes


@pytest.mark.parametrize(
    ("wiring", "query", "expected_while_biased"),
    [
        (
            "n6705",
            "VOLT:PROT? (@1,2);:CURR:PROT:STAT? (@1,2);:OUTP:PROT:COUP?;:OUTP:DEL:RISE? (@1)",
            "56.1,31.3;0,0;0;0",
        ),
        ("ngp", "INST 1;VOLT:PROT:STAT?;:FUSE?;:VOLT:RAMP?;:INST 2;VOLT:PROT?;:INST 3;FUSE:LINK? 1", "0;0;0;31.3;0"),
        ("dp832", "OUTP:OVP? CH1;OCP? CH1;OVP:VAL? CH2", "OFF;OFF;31.3"),
        ("e3634a", "VOLT:RANG?;PROT?", "P50V;31.3"),
    ],
)
def test_shutdown_restores_protections_and_range(wiring, query, expected_while_biased, start_bench):
    channel = {"protection_ratio": 0.1, "fuse_links": {1}, "turn_on_delay_s": 8, "ramp_duration_s": 8}
    bench = start_bench(wiring, {"channels": dict.fromkeys((1, 2, 3), channel), "has_coupled_protection": True})
    initial_settings = query_supply(bench, query)
    assert_biases(bench)
    assert query_supply(bench, query) == expected_while_biased
    assert_shuts_down(bench)
    assert query_supply(bench, query) == initial_settings


@pytest.mark.parametrize(("voltage", "limit_a"), [("24 V", 7), ("28 V", 4)])
def test_dual_range_supply_keeps_current_limit(voltage, limit_a, start_bench):
    overrides = {"amplifier.drain.voltage": voltage, "amplifier.drain.current_limit": f"{limit_a} A"}
    bench = start_bench("e3634a", {"is_high_range": limit_a == 7}, overrides)
    assert validate_bias(bench.rails) == []
    assert_biases(bench)
    assert float(query_supply(bench, "CURR?")) == limit_a


def test_validation_rates_each_range_separately(start_bench):
    (issue,) = validate_bias(start_bench("e3634a", overrides={"amplifier.drain.current_limit": "7 A"}).rails)
    assert (issue.key, issue.code) == ("amplifier.drain.current_limit", BenchCode.SUPPLY_RATING_EXCEEDED)


def test_negative_gate_is_refused_on_unipolar_module(start_bench):
    assert_refuses(start_bench("n6705-negative", supply_states={}), InstrumentCode.COMMAND_REJECTED)


@pytest.mark.parametrize("header", ["OUTP:GEN?", "OUTP:SEL?"])
def test_hmp4040_works_without_output_query(header, start_bench):
    state = {"unsupported_headers": [header], "channels": {3: {"is_preselected": True}}}
    bench = start_bench("hmp4040", state, SHORT_TIMEOUT)
    assert_biases(bench)
    assert query_supply(bench, "INST 3;OUTP?") == "0"
    assert_shuts_down(bench)


def test_hmp4040_pauses_when_it_loses_messages(start_bench):
    bench = start_bench("hmp4040", {"min_message_interval_s": 0.02}, SHORT_TIMEOUT, live=True)
    assert_shuts_down(bench)


def test_hmp4040_does_not_keep_pauses_after_one_late_reply(start_bench):
    bench = start_bench("hmp4040", overrides=SHORT_TIMEOUT)
    bench.rails.drain.measure_voltage()
    bench.simulator.inject({"late_reply": {"instrument": "supply", "exchange": 6}})
    bench.rails.drain.measure_voltage()
    assert bench.instruments.supplies["supply"]._link.pause_s == 0


def test_hmp4040_does_not_keep_pauses_after_second_fault_during_burst(start_bench):
    bench = start_bench("hmp4040", overrides=SHORT_TIMEOUT)
    bench.rails.drain.measure_voltage()
    bench.simulator.inject({"late_reply": {"instrument": "supply", "exchange": 6}})
    bench.simulator.inject({"dropped_link": {"instrument": "supply", "exchange": 16}})
    bench.rails.drain.measure_voltage()
    assert bench.simulator.traffic["supply"].exchanges > 16
    assert bench.instruments.supplies["supply"]._link.pause_s == 0


def test_tripped_output_is_not_switched_on_after_link_fault(start_bench):
    bench = start_bench("ngp", {"channels": {2: {"is_tripped": True}}})
    supply, faults = bench.instruments.supplies["supply"], []
    supply.connection.recovery.on_recovery = faults.append
    bench.simulator.inject({"dropped_link": {"instrument": "supply"}})
    with pytest.raises(InstrumentError, match="has tripped channel 2") as raised:
        supply.set_output(2, True)
    assert (raised.value.code, len(faults)) == (InstrumentCode.OUTPUT_SWITCH_FAILED, 1)


def test_watchdog_is_fed_while_idle_and_disarmed_at_shutdown(start_bench):
    bench = start_bench("n6705-drain", overrides={"bench.bias.watchdog_timeout": "1 s"})
    assert_biases(bench)
    time.sleep(1.3)
    assert bench.simulator.state.drain_on
    assert query_supply(bench, "OUTP:PROT:WDOG?") == "1"
    assert_shuts_down(bench)
    assert query_supply(bench, "OUTP:PROT:WDOG?;WDOG:DEL?") == "0;60"


def test_watchdog_removes_only_drain_and_next_run_clears_its_latch(start_bench):
    bench = start_bench("n6705-drain", overrides={"bench.bias.watchdog_timeout": "1 s"})
    assert_biases(bench)
    bench.instruments.close()
    time.sleep(1.1)
    assert (bench.simulator.state.drain_on, bench.simulator.state.gate_on) == (False, True)
    assert_shuts_down(bench)
    bench.bias.point = None
    assert_biases(bench)


@pytest.mark.parametrize(("wiring", "command"), [("n6705", "*CLS"), ("n6705-drain", "OUTP ON,(@3)")])
def test_watchdog_is_off_when_supply_feeds_another_load(wiring, command, start_bench):
    bench = start_bench(wiring, {"watchdog_timeout_s": 60})
    query_supply(bench, f"{command};*OPC?")
    assert_biases(bench)
    assert query_supply(bench, "OUTP:PROT:WDOG?") == "0"


@pytest.mark.parametrize("noise", [{}, {"voltage_noise_v": 0, "current_noise_a": 0}], ids=["noisy", "noise_free"])
def test_bias_takes_under_30_s_with_2_hz_meters(noise, start_bench):
    bench = start_bench("dp832", impairments={"supply_meters": {"refresh_rate_hz": 2, **noise}})
    assert_biases(bench)
    assert bench.simulator.get_time_s() < 30
    assert_shuts_down(bench)


def test_hmp4040_biases_when_it_loses_messages(start_bench):
    overrides = SHORT_TIMEOUT | {"amplifier.gate.pinch_off": "-3.5 V"}  # fewer steps, at 60 ms per message
    bench = start_bench("hmp4040", {"min_message_interval_s": 0.02}, overrides)
    assert_biases(bench)
    assert bench.diagnostics == []
    assert_shuts_down(bench)
