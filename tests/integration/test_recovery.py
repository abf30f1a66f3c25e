"""Runs that are killed or cannot write, and their resumption."""

import errno
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import labdpd
from labdpd.core.events import DiagnosticRaised
from labdpd.procedures.codes import ProcedureCode
from labdpd.results.codes import ResultCode
from tests.support.runs import BASELINE_ONLY, POWER_SWEEP_KEY, is_powered_off, list_codes, read_result

pytestmark = pytest.mark.slow

TIMEOUT_S = 120
# Enough drops to defeat both levels of recovery: the operation, four reconnections, and one after the shutdown.
DROPPED_LINK = {"simulation.faults": [{"dropped_link": {"capture": 6}}] * 6}


def wait_for_file(path, process):
    deadline_s = time.monotonic() + TIMEOUT_S
    while not path.exists():
        assert process.poll() is None
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def replace_text(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def test_killed_run_resumes_without_repeating_point(start_fast_bench, run_cli, to_cli_overrides, tmp_path):
    bench = start_fast_bench({POWER_SWEEP_KEY: ["27 dBm", "29 dBm", "31 dBm"]})
    run_path, first_point_path = tmp_path / "run", tmp_path / "run/points/0000.json"
    command = [sys.executable, "-m", "labdpd", "run", "classj", "--out", "run", *to_cli_overrides(bench.overrides)]
    with subprocess.Popen(command) as process:
        try:
            wait_for_file(first_point_path, process)
            assert run_cli("resume", "run", "--json", status=2).json["error_code"] == ResultCode.RUN_DIRECTORY_LOCKED
        finally:
            process.kill()
    first_point = first_point_path.read_bytes()
    assert read_result(run_path)["status"] == "interrupted"

    events = []
    run = labdpd.resume(run_path, on_event=events.append)

    assert run.status == "passed"
    assert [row["point"] for row in run.rows] == [0, 0, 1, 1, 2, 2]
    assert 0 not in [event.point_index for event in events if isinstance(event, labdpd.events.PointStarted)]
    assert first_point_path.read_bytes() == first_point
    capture_count = bench.simulator.captures
    assert run_cli("resume", "run", "--json").json["rows"] == run.rows
    assert bench.simulator.captures == capture_count


@pytest.mark.parametrize(
    "write_count", [23, *(pytest.param(count, marks=pytest.mark.slow) for count in (2, 4, 12, 17, 30))]
)
def test_full_disk_shuts_bench_down_and_preserves_points(write_count, start_fast_bench, monkeypatch, tmp_path):
    bench, write_indices = start_fast_bench({POWER_SWEEP_KEY: ["29 dBm", "31 dBm"]}), itertools.count()

    def sync_file(descriptor):
        if next(write_indices) >= write_count:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", sync_file)
        run = bench.run(out=tmp_path / "run")

    assert (run.status, run.error_code) == ("fault", ProcedureCode.STORAGE_FAILED)
    assert os.strerror(errno.ENOSPC) in run.error
    assert is_powered_off(bench)
    resumed = labdpd.resume(run.path)
    assert (resumed.status, len(resumed.rows)) == ("passed", 4)
    assert resumed.points[: len(run.points)] == run.points


@pytest.mark.parametrize(
    ("file_name", "old", "new", "expected_code", "expected_value"),
    [
        ("run.json", "US00000000", "US1", ProcedureCode.INSTRUMENT_CHANGED, "US1"),
        ("setup.yaml", "850 MHz\nsignal", "860 MHz\nsignal", ProcedureCode.SETUP_CHANGED, "carrier"),
    ],
)
def test_resume_rejects_changed_instrument_or_setup(
    file_name, old, new, expected_code, expected_value, start_fast_bench
):
    run = start_fast_bench(DROPPED_LINK).run()
    replace_text(run.path / file_name, old, new)
    with pytest.raises(labdpd.InputError, match=expected_value) as error:
        labdpd.resume(run.path)

    assert error.value.code == expected_code
    assert (run.path / "captures/000001.npz").exists()


def test_resume_rejects_changed_input_file(start_fast_bench, generate_noise, tmp_path):
    np.save(tmp_path / "waveform.npy", generate_noise(8192, 0.19))
    run = start_fast_bench(DROPPED_LINK | {"signal.file": str(tmp_path / "waveform.npy")}).run()
    np.save(tmp_path / "waveform.npy", generate_noise(8192, 0.19))
    with pytest.raises(labdpd.InputError, match=r"signal\.file") as error:
        labdpd.resume(run.path)

    assert error.value.code == ProcedureCode.SETUP_CHANGED


def test_resume_accepts_changed_addresses(start_fast_bench):
    first_bench, second_bench = start_fast_bench(BASELINE_ONLY | DROPPED_LINK), start_fast_bench(BASELINE_ONLY)
    run = first_bench.run()
    for role, address in first_bench.addresses.items():
        replace_text(run.path / "setup.yaml", address, second_bench.addresses[role])

    assert (run.status, labdpd.resume(run.path).status) == ("fault", "passed")
    assert second_bench.simulator.uploads


def test_run_continues_if_csv_file_is_in_use(start_fast_bench, monkeypatch):
    replace_path, events = Path.replace, []

    def replace_as_on_windows(source, target):
        if target.name == "results.csv":
            raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
        return replace_path(source, target)

    monkeypatch.setattr(Path, "replace", replace_as_on_windows)
    run = start_fast_bench().run(on_event=events.append)

    diagnostics = [event.diagnostic for event in events if isinstance(event, DiagnosticRaised)]
    assert run.status == "passed"
    assert set(list_codes(diagnostics)) == {ResultCode.OUTPUT_FILE_IN_USE}
    assert "results.csv" in diagnostics[-1].message
