import errno
import signal
from dataclasses import dataclass

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.config.issues import SetupError
from labdpd.config.schema.setup import Setup
from labdpd.config.sweep import OperatingPoint, build_point_setup
from labdpd.core.codes import CoreCode
from labdpd.core.events import CaptureAcquired
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.linearization import LinearizationProcedure
from labdpd.procedures.planning import load_plan
from labdpd.procedures.provenance import create_manifest
from labdpd.procedures.runner import RunCallbacks, RunInterrupt, Runner
from labdpd.results.run_directory import RunDirectory
from tests.support.runs import BASELINE_ONLY, is_powered_off, read_event_log, read_result

POWER_KEY = "amplifier.output_power"
TARGET_ACPR_DBC = -33.0
UNSAFE_VALUES = {"bench.output_loss": 10.0}  # the analyzer would receive more than its damage level


@dataclass
class ListSource:
    """Proposes the given values without validating them."""

    setup: Setup
    values: list

    @property
    def point_count(self):
        return len(self.values)

    def propose_point(self, completed):
        index = len(completed)
        return build_point(self.setup, index, self.values[index]) if index < len(self.values) else None

    def restore_point(self, record):
        return build_point(self.setup, record.index, record.rows[0].sweep_values)


class BackOffSearch(ListSource):
    """Lowers the output power by half of the last ACPR excess plus 0.5 dB, until the baseline meets the target."""

    point_count = 20

    def propose_point(self, completed):
        if not completed:
            return build_point(self.setup, 0, {POWER_KEY: 31.0})
        row = completed[-1].rows[0]
        if row.acpr_dbc <= TARGET_ACPR_DBC:
            return None
        power_dbm = round(row.sweep_values[POWER_KEY] - (row.acpr_dbc - TARGET_ACPR_DBC) / 2 - 0.5, 1)
        return build_point(self.setup, len(completed), {POWER_KEY: power_dbm})


def build_point(setup, index, values):
    return OperatingPoint(index, build_point_setup(setup, values), values, (index,))


def execute_with_source(bench, source_type, values=()):
    plan = load_plan(bench.setup, bench.overrides, simulate=False)
    source = source_type(plan.setup, values)
    manifest = create_manifest(plan.setup, "run", source.point_count, simulate=False)
    with RunDirectory.create(bench.directory / "run", manifest) as directory:
        return Runner(plan, directory, RunCallbacks()).execute_procedure(LinearizationProcedure(), source)


def call_on_capture(action):
    return lambda event: action() if isinstance(event, CaptureAcquired) else None


def test_runner_follows_adaptive_source_until_it_stops(start_fast_bench):
    run = execute_with_source(start_fast_bench({"limits": None}), BackOffSearch)

    baseline_rows, predistorted_rows = run.result_rows[::2], run.result_rows[1::2]
    assert run.status == "passed"
    assert 1 < len(run.points) < BackOffSearch.point_count
    assert [row.acpr_dbc <= TARGET_ACPR_DBC for row in baseline_rows] == [False] * (len(run.points) - 1) + [True]
    for row in run.result_rows:
        assert row.output_power_dbm == pytest.approx(row.sweep_values[POWER_KEY], abs=0.05)
    assert {row.mode for row in predistorted_rows[1:]} == {"warm start"}
    assert [check.completed_point_count for check in run.manifest.drift_checks] == [len(run.points)]
    assert labdpd.load_run(run.path, recompute=True).rows == run.rows


def test_runner_records_fault_and_shuts_down_if_later_proposed_point_is_invalid(start_fast_bench):
    bench = start_fast_bench(BASELINE_ONLY)
    run = execute_with_source(bench, ListSource, [{POWER_KEY: 29.0}, UNSAFE_VALUES])

    assert (run.status, run.error_code, len(run.points)) == ("fault", SetupError.default_code, 1)
    assert "bench.output_loss" in run.error
    assert is_powered_off(bench)


def test_runner_raises_without_upload_if_first_proposed_point_is_invalid(start_fast_bench):
    bench = start_fast_bench(BASELINE_ONLY)
    with pytest.raises(SetupError) as error:
        execute_with_source(bench, ListSource, [UNSAFE_VALUES])

    assert [issue.code for issue in error.value.issues] == [BenchCode.ANALYZER_DAMAGE_MARGIN]
    assert bench.simulator.uploads == 0


def test_runner_raises_run_interrupt_with_stored_run_on_sigint(start_fast_bench):
    bench = start_fast_bench()
    previous_handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt) as interrupt:
        bench.run(on_event=call_on_capture(lambda: signal.raise_signal(signal.SIGINT)))

    assert isinstance(interrupt.value, RunInterrupt)
    run = interrupt.value.run
    assert (run.status, run.error_code) == ("interrupted", CoreCode.INTERRUPTED)
    assert read_result(run.path)["hardware_state"]["is_safe"]
    assert is_powered_off(bench)
    assert signal.getsignal(signal.SIGINT) == previous_handler


def test_runner_records_and_reraises_unexpected_exception(start_fast_bench, tmp_path):
    bench = start_fast_bench()
    with pytest.raises(ZeroDivisionError):
        bench.run(out=tmp_path / "run", on_event=call_on_capture(lambda: 1 / 0))

    result = read_result(tmp_path / "run")
    assert (result["status"], result["error_code"]) == ("fault", CoreCode.INTERNAL_ERROR)
    assert "ZeroDivisionError" in result["error"]
    assert read_event_log(tmp_path / "run")[-1]["error_code"] == CoreCode.INTERNAL_ERROR
    assert is_powered_off(bench)


def test_runner_returns_bench_fault_as_status(start_fast_bench):
    run = start_fast_bench({"simulation.faults": ["pulled_cable"]}).run()

    assert (run.status, run.error_code) == ("fault", BenchCode.GAIN_TOO_LOW)
    assert run.manifest.hardware_message in run.error


def test_runner_raises_if_results_of_complete_run_cannot_be_stored(start_fast_bench, monkeypatch, tmp_path):
    def raise_disk_full(runs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("labdpd.api.runs.write_run_report", raise_disk_full)
    with pytest.raises(labdpd.BenchFault) as error:
        start_fast_bench(BASELINE_ONLY).run(out=tmp_path / "run")

    assert error.value.code == ProcedureCode.STORAGE_FAILED
    assert labdpd.resume(tmp_path / "run", report=False).status == "passed"
