"""A drain supply's I/O watchdog together with a reconnection and with the supervisor."""

import subprocess
import sys
import time
from contextlib import closing

import pytest

import labdpd
from labdpd.core.events import LinkRecovered
from tests.sim.support import ScpiClient
from tests.support.fake_instruments import SEPARATE_SUPPLY_OVERRIDES, generate_waveform
from tests.support.runs import BASELINE_ONLY, is_powered_off

pytestmark = pytest.mark.slow


def start_watchdog_bench(start_fast_bench, timeout_s):
    overrides = {"bench.bias.watchdog_timeout": f"{timeout_s} s", "bench.reconnect_timeout": "30 s"}
    return start_fast_bench(BASELINE_ONLY | SEPARATE_SUPPLY_OVERRIDES | overrides)


def query_watchdog(bench):
    """Return whether the watchdog is armed, and whether it has tripped the drain."""
    with closing(ScpiClient(bench.addresses["drain_supply"])) as supply:
        return supply.query("OUTP:PROT:WDOG?") == "1", supply.query_number("STAT:QUES:COND? (@2)") != 0


def drop_link(bench, count):
    for _ in range(count):
        bench.simulator.inject({"dropped_link": {"instrument": "drain_supply"}})


def test_watchdog_is_fed_across_dropped_link_while_idle(start_fast_bench):
    bench, events = start_watchdog_bench(start_fast_bench, 2), []
    with labdpd.open_bench(bench.setup, overrides=bench.overrides, on_event=events.append) as session:
        session.amplify(generate_waveform(-25))
        drop_link(bench, 2)
        time.sleep(3)
        assert query_watchdog(bench) == (True, False)
        session.amplify(generate_waveform(-25))
    assert [event.role for event in events if isinstance(event, LinkRecovered)] == ["drain_supply"]
    assert query_watchdog(bench) == (False, False)


def test_watchdog_is_armed_again_when_point_is_repeated(start_fast_bench):
    bench, states = start_watchdog_bench(start_fast_bench, 10), []

    def drop_link_after_first_bias(event):
        if event.name == "bias_applied":
            states.append(query_watchdog(bench))
            drop_link(bench, 8 if len(states) == 1 else 0)

    run = bench.run(on_event=drop_link_after_first_bias)
    assert (run.status, run.manifest.usage_counts["point_repeats"]) == ("passed", 1), run.error
    assert [*states, query_watchdog(bench)] == [(True, False), (True, False), (False, False)]


def test_supervisor_shuts_down_and_disarms_watchdog_before_it_trips(start_fast_bench, to_cli_overrides, tmp_path):
    bench = start_watchdog_bench(start_fast_bench, 20)
    options = to_cli_overrides(bench.overrides | {"bench.settling": "0.3 s"})
    command = [sys.executable, "-m", "labdpd", "run", "classj", "--out", tmp_path / "run", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not bench.simulator.state.rf_on:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            assert query_watchdog(bench) == (True, False)
        finally:
            process.kill()
        process.stderr.read()  # ends when the supervisor exits
    assert is_powered_off(bench)
    assert not bench.simulator.state.gate_on
    assert query_watchdog(bench) == (False, False)
