import numpy as np
import pytest

import labdpd
from labdpd.results.codes import ResultCode
from tests.support.runs import BASELINE_ONLY, RELEASED_RUNS_DIRECTORY, copy_released_run, read_result

RELEASED_RUN_NAMES = ["finished-run", "interrupted-sweep", "tracking-run"]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def rendered_runs(monkeypatch):
    """Replace the renderer, and collect the runs that it receives."""
    runs = []

    def collect_runs(report_runs, path):
        runs.extend(report_runs)
        return path

    monkeypatch.setattr("labdpd.api.reports.write_run_report", collect_runs)
    return runs


@pytest.mark.parametrize("name", RELEASED_RUN_NAMES)
def test_load_run_returns_every_released_value(name):
    stored, run = read_result(RELEASED_RUNS_DIRECTORY / name), labdpd.load_run(RELEASED_RUNS_DIRECTORY / name)

    for row, stored_row in zip(run.rows, stored["rows"], strict=True):
        assert {key: row[key] for key in stored_row} == stored_row
    assert [step.model_dump() for step in run.steps] == stored.get("steps", [])


@pytest.mark.parametrize("name", RELEASED_RUN_NAMES)
def test_load_run_recomputes_released_values_without_writing(name, tmp_path):
    path = copy_released_run(name, tmp_path)
    stored, files = read_result(path), read_files(path)

    run = labdpd.load_run(path, recompute=True)

    assert (run.status, read_files(path)) == (stored["status"], files)
    for row, stored_row in zip(run.rows, stored["rows"], strict=True):
        del stored_row["limited_by"]  # a message that is worded anew
        assert len(row["missed"]) == len(stored_row.pop("missed"))
        for key, value in stored_row.items():
            assert row[key] == (pytest.approx(value, abs=1e-6) if isinstance(value, float) else value), key


def test_load_run_recomputes_after_input_file_is_deleted(start_fast_bench, generate_noise, tmp_path):
    waveform_path = tmp_path / "waveform.npy"
    np.save(waveform_path, generate_noise(8192, 0.19))
    run = start_fast_bench(BASELINE_ONLY | {"signal.file": str(waveform_path)}).run()
    waveform_path.unlink()

    assert labdpd.load_run(run.path, recompute=True).rows == run.rows


@pytest.mark.parametrize(
    ("run_count", "out", "expected_path"),
    [(1, None, "finished-run/report.html"), (2, None, "finished-run/comparison.html"), (1, "a/b.html", "a/b.html")],
)
def test_write_report_selects_path(run_count, out, expected_path, rendered_runs, tmp_path):
    directories = [copy_released_run("finished-run", tmp_path)] * run_count

    assert labdpd.write_report(*directories, out=out and tmp_path / out) == tmp_path / expected_path
    assert len(rendered_runs) == run_count


def test_write_report_rejects_missing_directories():
    with pytest.raises(labdpd.InputError):
        labdpd.write_report()


def test_write_report_never_overwrites_data_file(tmp_path):
    path = copy_released_run("finished-run", tmp_path)
    files = read_files(path)
    with pytest.raises(labdpd.InputError):
        labdpd.write_report(path, out=path / "result.json")

    assert read_files(path) == files


def test_write_report_rejects_corrupt_capture(tmp_path):
    path = copy_released_run("finished-run", tmp_path)
    (path / read_result(path)["rows"][0]["captures"][0]).write_bytes(b"PK")
    with pytest.raises(labdpd.InputError) as error:
        labdpd.write_report(path)

    assert error.value.code == ResultCode.RUN_FILE_CORRUPT
