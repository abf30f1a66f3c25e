"""Whole runs on each generator model."""

import pytest

from labdpd.core.events import CaptureAcquired
from labdpd_instruments.codes import InstrumentCode
from tests.bench.test_simulated_recovery import drop_link, run_with_action
from tests.support.protocols import send_commands
from tests.support.runs import BASELINE_ONLY, is_powered_off, list_codes

pytestmark = pytest.mark.slow


@pytest.fixture(params=["smw200a", "smbv100b", "n5182b", "n5172b"])
def start_bench(request, start_fast_bench, monkeypatch):
    monkeypatch.setattr("labdpd.procedures.runner.Supervisor", lambda *arguments: None)  # saves a process per run
    return lambda overrides: start_fast_bench({"bench.generator.model": request.param} | overrides)


def test_predistorted_peaks_reach_but_do_not_exceed_drive_limit(start_bench):
    bench = start_bench({"amplifier.max_input_peak": "-8 dBm"})
    run = bench.run()
    assert run.error is None
    assert -8.5 < bench.simulator.highest_input_peak_dbm <= -8
    assert InstrumentCode.GENERATOR_DAC_OVER_RANGE not in list_codes(run.diagnostics)
    assert is_powered_off(bench)


def test_point_is_repeated_after_generator_restart(start_bench):
    bench = start_bench(BASELINE_ONLY | {"bench.reconnect_timeout": "30 s"})

    def restart_generator():
        send_commands(bench.addresses["generator"], "*RST")
        drop_link(bench, "generator")

    run, _ = run_with_action(bench, CaptureAcquired, restart_generator)
    assert (run.status, run.manifest.usage_counts["point_repeats"]) == ("passed", 1), run.error
    assert is_powered_off(bench)
