"""Runs through the real drivers that continue after a link fault."""

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.core.events import BiasApplied, CaptureAcquired, LinkRecovered, RecoveryStarted
from labdpd_instruments.codes import InstrumentCode
from tests.support.fake_instruments import generate_waveform
from tests.support.protocols import SOCKET_AND_SLOW_PROTOCOLS, send_commands
from tests.support.runs import BASELINE_ONLY, POWER_SWEEP_KEY, is_powered_off, list_codes

SHORT_TIMEOUTS = {f"bench.{role}.timeout": "1 s" for role in ("generator", "analyzer", "supply")}
TARGET_POWER_DBM = 31.0
OUTAGE_DROP_COUNT = 8  # more than the operation and its four reconnections


@pytest.fixture
def protocol():
    return "socket"


@pytest.fixture
def start_bench(protocol, start_fast_bench, monkeypatch):
    monkeypatch.setattr("labdpd.procedures.runner.Supervisor", lambda *arguments: None)  # saves a process per run
    defaults = BASELINE_ONLY | {"bench.reconnect_timeout": "30 s", "amplifier.output_power": f"{TARGET_POWER_DBM} dBm"}
    defaults["simulation.protocol"] = protocol
    return lambda overrides=None: start_fast_bench(defaults | (overrides or {}))


def mark_slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def drop_link(bench, role, count=1):
    for _ in range(count):
        bench.simulator.inject({"dropped_link": {"instrument": role}})


def run_with_action(bench, event_type, action, max_action_count=1):
    """Return a run that calls `action` at the first events of a type, and its events."""
    events = []

    def handle_event(event):
        events.append(event)
        if isinstance(event, event_type) and len(filter_events(events, event_type)) <= max_action_count:
            action()

    return bench.run(on_event=handle_event), events


def filter_events(events, event_type):
    return [event for event in events if isinstance(event, event_type)]


def assert_recovered(bench, run, link_recovery_count, point_repeat_count):
    cost = run.manifest.usage_counts
    assert run.status == "passed", run.error
    assert (cost["link_recoveries"], cost["point_repeats"]) == (link_recovery_count, point_repeat_count)
    assert (BenchCode.LINK_RECOVERED in list_codes(run.diagnostics)) == bool(link_recovery_count)
    assert (BenchCode.POINT_REPEATED in list_codes(run.diagnostics)) == bool(point_repeat_count)
    assert [row.output_power_dbm for row in run.result_rows] == [pytest.approx(TARGET_POWER_DBM, abs=0.1)]
    assert is_powered_off(bench)


@pytest.mark.parametrize(
    ("fault", "role", "expected_code"),
    [
        ("dropped_link", "supply", InstrumentCode.LINK_LOST),
        ("late_reply", "supply", InstrumentCode.LINK_TIMEOUT),
        pytest.param("hang", "generator", InstrumentCode.LINK_TIMEOUT, marks=pytest.mark.slow),
        ("truncated_block", "generator", InstrumentCode.COMMAND_REJECTED),
        pytest.param("truncated_block", "analyzer", InstrumentCode.LINK_TIMEOUT, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("protocol", SOCKET_AND_SLOW_PROTOCOLS)
def test_transient_fault_costs_one_reconnection(fault, role, expected_code, start_bench):
    bench = start_bench(SHORT_TIMEOUTS)
    run, events = run_with_action(bench, BiasApplied, lambda: bench.simulator.inject({fault: {"instrument": role}}))
    assert_recovered(bench, run, 1, 0)
    assert filter_events(events, LinkRecovered) == [LinkRecovered(role=role, error_code=expected_code)]
    assert len(filter_events(events, BiasApplied)) == 1


@pytest.mark.parametrize("role", ["generator", *mark_slow("analyzer", "supply")])
def test_point_is_repeated_after_instrument_restart(role, start_bench):
    bench = start_bench()

    def restart_instrument():
        if role == "supply":  # in the safe order, because no program can protect a device from a supply's restart
            send_commands(bench.addresses["generator"], "OUTP OFF")
            send_commands(bench.addresses[role], "INST:NSEL 2;:VOLT 0;:OUTP:SEL OFF")
        send_commands(bench.addresses[role], "*RST")
        drop_link(bench, role)

    run, events = run_with_action(bench, CaptureAcquired, restart_instrument)
    assert_recovered(bench, run, 0, 1)
    (recovery,) = filter_events(events, RecoveryStarted)
    assert recovery.error_code == InstrumentCode.INSTRUMENT_STATE_CHANGED


@pytest.mark.parametrize("role", ["supply", *mark_slow("generator", "analyzer")])
@pytest.mark.parametrize("protocol", SOCKET_AND_SLOW_PROTOCOLS)
def test_point_is_repeated_after_outage(role, start_bench):
    bench = start_bench()
    run, events = run_with_action(bench, CaptureAcquired, lambda: drop_link(bench, role, OUTAGE_DROP_COUNT))
    assert (run.status, run.manifest.usage_counts["point_repeats"]) == ("passed", 1), run.error
    assert run.result_rows[0].output_power_dbm == pytest.approx(TARGET_POWER_DBM, abs=0.1)
    assert len(filter_events(events, BiasApplied)) == 2


def test_point_is_repeated_at_most_four_times(start_bench):
    bench = start_bench()
    run, _ = run_with_action(bench, BiasApplied, lambda: drop_link(bench, "analyzer", 5), max_action_count=10)
    assert (run.status, run.error_code) == ("fault", InstrumentCode.LINK_LOST)
    assert run.manifest.usage_counts["point_repeats"] == 4
    assert is_powered_off(bench)


def test_bench_is_off_while_run_waits_for_dead_link(start_bench):
    fault = {"dropped_link": {"capture": 3, "permanent": True}}
    bench, states = start_bench({"simulation.faults": [fault], "bench.reconnect_timeout": "1 s"}), []
    run, _ = run_with_action(bench, RecoveryStarted, lambda: states.append(is_powered_off(bench)))
    assert (run.status, run.error_code, states) == ("fault", InstrumentCode.LINK_LOST, [True])


@pytest.mark.parametrize("protocol", SOCKET_AND_SLOW_PROTOCOLS)
def test_open_bench_continues_after_dropped_links(start_bench, monkeypatch):
    monkeypatch.setattr("labdpd.api.bench.Supervisor", lambda *arguments: None)
    bench, events = start_bench(), []
    with labdpd.open_bench(bench.setup, overrides=bench.overrides, on_event=events.append) as session:
        for role in bench.addresses:
            drop_link(bench, role)
        session.amplify(generate_waveform(-25))
    assert {event.role for event in filter_events(events, LinkRecovered)} == set(bench.addresses)


@pytest.mark.slow
def test_sweep_with_random_faults_reaches_every_power(start_bench):
    powers_dbm = list(range(24, 32))
    sweep = {POWER_SWEEP_KEY: [f"{power_dbm} dBm" for power_dbm in powers_dbm]}
    run = start_bench(SHORT_TIMEOUTS | sweep | {"simulation.faults": [{"random_link_faults": {"size": 200}}]}).run()
    assert [row.output_power_dbm for row in run.result_rows] == pytest.approx(powers_dbm, abs=0.1)
    assert run.manifest.usage_counts["link_recoveries"] >= 5
