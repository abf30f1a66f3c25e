import itertools
import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from logging.handlers import BufferingHandler
from types import SimpleNamespace

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.core.codes import CoreCode
from labdpd.core.events import CaptureAcquired, DiagnosticRaised, PointCompleted, PointStarted, RunFinished
from labdpd.procedures.codes import ProcedureCode
from tests.support.runs import (
    BASELINE_ONLY,
    POWER_SWEEP_KEY,
    copy_released_run,
    is_powered_off,
    read_event_log,
    read_result,
)
from tests.support.setups import FAST_RUN_OVERRIDES

TWO_POINTS = {POWER_SWEEP_KEY: ["29 dBm", "30 dBm"]}
TIMEOUT_S = 60


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """A sweep of two points with one corrupted capture, and everything that its subscribers received."""
    path, events, progress_lines, stored_statuses = tmp_path_factory.mktemp("sweep"), [], [], []

    def record_event(event):
        events.append(event)
        if isinstance(event, RunFinished):
            stored_statuses.append(read_result(path)["status"])

    logger, handler = logging.getLogger("labdpd"), BufferingHandler(capacity=10_000)
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        run = labdpd.run(
            "classj",
            simulate=True,
            out=path,
            overrides=FAST_RUN_OVERRIDES | TWO_POINTS | {"simulation.faults": [{"spoiled_capture": {"capture": 6}}]},
            on_event=record_event,
            progress=progress_lines.append,
            report=False,
        )
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
    return SimpleNamespace(
        run=run, events=events, progress_lines=progress_lines, log_records=handler.buffer, statuses=stored_statuses
    )


def test_event_log_lists_events_in_order(sweep):
    records = read_event_log(sweep.run.path)
    names = [record["event"] for record in records if record["event"] not in ("capture_acquired", "diagnostic_raised")]

    assert [name for name, _ in itertools.groupby(names)] == [
        "run_started",
        *("point_started", "bias_applied", "iteration_completed", "point_completed"),
        *("point_started", "iteration_completed", "point_completed"),
        *("drift_checked", "run_finished"),
    ]


def test_on_event_receives_every_logged_event(sweep):
    records = read_event_log(sweep.run.path)
    for record in records:
        del record["time"]

    assert records == [event.to_dict() for event in sweep.events]


def test_capture_events_name_every_stored_capture(sweep):
    paths = [sweep.run.path / event.file for event in sweep.events if isinstance(event, CaptureAcquired)]

    assert paths == sorted(sweep.run.path.glob("captures/*"))


def test_results_are_stored_before_run_finished_is_delivered(sweep):
    assert sweep.statuses == ["passed"]


def test_logger_receives_progress_lines_with_level_of_severity(sweep):
    [diagnostic] = sweep.run.diagnostics

    assert diagnostic.code == BenchCode.NOISY_CAPTURE_REPEATED
    assert [record.getMessage() for record in sweep.log_records] == sweep.progress_lines
    assert [record.getMessage() for record in sweep.log_records if record.levelno > logging.INFO] == [
        diagnostic.message
    ]


def test_run_writes_no_report_if_disabled(sweep):
    assert not (sweep.run.path / "report.html").exists()


def test_run_prints_nothing_and_creates_unique_default_directories(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    token = labdpd.CancellationToken()
    token.cancel()
    options = {"simulate": True, "overrides": FAST_RUN_OVERRIDES, "cancellation": token, "report": False}
    paths = {labdpd.run("classj", **options).path.resolve() for _ in range(3)}

    assert len(paths) == 3
    assert paths == set(tmp_path.glob("runs/classj-*"))
    assert capfd.readouterr() == ("", "")


def test_run_leaves_directory_reusable_if_bench_rejects_setup(start_simulated_bench, tmp_path):
    bench = start_simulated_bench("classj", {"simulation.analyzer_options": []})
    with pytest.raises(labdpd.InputError) as error:
        bench.run(out=tmp_path / "run")

    assert [issue.code for issue in error.value.issues] == [BenchCode.ANALYZER_BANDWIDTH_TOO_LOW]
    assert list(tmp_path.glob("run/[!.]*")) == []


def test_cancellation_from_other_thread_ends_settling_and_allows_resume(start_fast_bench, monkeypatch):
    bench = start_fast_bench(BASELINE_ONLY | {"bench.settling": "300 s"})
    is_settling = threading.Event()

    class ObservedToken(labdpd.CancellationToken):
        def sleep(self, duration_s, clock):
            if duration_s == 300:
                is_settling.set()
            super().sleep(duration_s, clock)

    token = ObservedToken()
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(bench.run, cancellation=token)
        try:
            assert is_settling.wait(TIMEOUT_S)
            assert bench.simulator.state.rf_on
            time.sleep(0.1)  # lets the worker enter the delay
        finally:
            token.cancel()
        run = future.result(TIMEOUT_S)

    assert (run.status, run.error_code) == ("interrupted", CoreCode.INTERRUPTED)
    assert read_result(run.path)["hardware_state"]["is_safe"]
    assert is_powered_off(bench)
    # `resume` rejects a changed `bench.settling`, so the delay is skipped instead.
    monkeypatch.setattr(labdpd.CancellationToken, "sleep", lambda *arguments: None)
    resumed = labdpd.resume(run.path)
    assert (resumed.status, resumed.error, resumed.error_code, len(resumed.rows)) == ("passed", None, None, 1)


def test_resume_appends_to_truncated_event_log_and_adds_usage_counts(start_fast_bench):
    bench, token = start_fast_bench(BASELINE_ONLY | TWO_POINTS), labdpd.CancellationToken()
    run = bench.run(cancellation=token, on_event=lambda event: isinstance(event, PointCompleted) and token.cancel())
    log_path = run.path / "events.jsonl"
    truncated_log = log_path.read_bytes()[:-10]
    log_path.write_bytes(truncated_log)

    resumed = labdpd.resume(run.path)

    earlier_log, separator, appended_log = log_path.read_bytes().partition(truncated_log + b"\n")
    records = [json.loads(line) for line in appended_log.splitlines()]
    assert (earlier_log, separator) == (b"", truncated_log + b"\n")
    assert (records[0]["event"], records[0]["completed_point_count"]) == ("run_started", 1)
    assert [record["point_index"] for record in records if record["event"] == PointStarted.name] == [1]
    assert (records[-1]["event"], records[-1]["status"]) == ("run_finished", "passed")
    assert resumed.manifest.usage_counts["uploads"] == bench.simulator.uploads > run.manifest.usage_counts["uploads"]


def test_resume_of_complete_run_only_restores_derived_files(tmp_path):
    path, events = copy_released_run("finished-run", tmp_path), []
    derived_paths = [path / name for name in ("result.json", "results.csv", "setup.yaml")]
    for derived_path in derived_paths:
        derived_path.unlink()

    labdpd.resume(path, on_event=events.append, report=False)

    assert [type(event) for event in events] == [DiagnosticRaised, RunFinished]
    assert events[0].diagnostic.code == ProcedureCode.RUN_ALREADY_COMPLETE
    assert all(derived_path.exists() for derived_path in derived_paths)


def test_resume_preserves_manifest_of_released_run(tmp_path):
    path = copy_released_run("finished-run", tmp_path)
    stored = json.loads((path / "run.json").read_bytes()) | {"findings": ["a 1", "a 2"], "confirmations": ["yes"]}
    (path / "run.json").write_text(json.dumps(stored))

    labdpd.resume(path, report=False)

    rewritten = json.loads((path / "run.json").read_bytes())
    assert {key: rewritten[key] for key in stored} == stored


def test_resume_preserves_findings_of_released_interrupted_run(tmp_path):
    path = copy_released_run("interrupted-sweep", tmp_path)
    stored = json.loads((path / "run.json").read_bytes()) | {"findings": ["a", "b"]}
    (path / "run.json").write_text(json.dumps(stored))

    labdpd.resume(path, report=False)

    rewritten = json.loads((path / "run.json").read_bytes())
    assert rewritten["findings"][:2] == ["a", "b"]
    for key in ("started", "setup", "versions", "inputs", "points"):
        assert rewritten[key] == stored[key]
