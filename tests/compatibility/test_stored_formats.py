"""Setups, run directories and models that release 0.1.0 wrote must open, resume and report."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import labdpd

FIXTURE_DIRECTORY = Path(__file__).parent / "format_1"
METRIC_KEYS = ("output_power_dbm", "nmse_db", "acpr_lower_dbc", "acpr_upper_dbc", "evm_percent")


def copy_fixture(name, tmp_path):
    return Path(shutil.copytree(FIXTURE_DIRECTORY / name, tmp_path / name))


def read_stored_result(name):
    return json.loads((FIXTURE_DIRECTORY / name / "result.json").read_bytes())


def select_stored_keys(rows, stored_rows):
    """Drop the keys that later releases added."""
    return [{key: row[key] for key in stored} for row, stored in zip(rows, stored_rows, strict=True)]


def read_csv_header(path):
    with path.open(encoding="utf-8", newline="") as file:
        return next(csv.reader(file))


def test_resume_preserves_every_value_of_finished_run(tmp_path):
    stored = read_stored_result("finished-run")
    run = labdpd.resume(copy_fixture("finished-run", tmp_path))

    assert run.status == "passed"
    assert select_stored_keys(run.rows, stored["rows"]) == stored["rows"]
    rewritten = json.loads((run.path / "result.json").read_bytes())
    assert rewritten.keys() >= stored.keys()
    for key in ("format", "status", "simulated", "name", "cost", "hardware", "findings", "references"):
        assert rewritten[key] == stored[key]


def test_resume_keeps_csv_columns_in_released_order(tmp_path):
    stored_header = read_csv_header(FIXTURE_DIRECTORY / "finished-run/results.csv")
    run = labdpd.resume(copy_fixture("finished-run", tmp_path))

    assert read_csv_header(run.path / "results.csv")[: len(stored_header)] == stored_header


def test_resume_measures_only_missing_point_of_interrupted_sweep(tmp_path):
    stored_rows = read_stored_result("interrupted-sweep")["rows"]
    run_directory = copy_fixture("interrupted-sweep", tmp_path)
    stored_files = {
        path: path.read_bytes() for part in ("points", "captures", "models") for path in run_directory.glob(f"{part}/*")
    }

    run = labdpd.resume(run_directory)

    assert run.status == "failed"
    assert [row["point"] for row in run.rows] == [0, 0, 1, 1, 2, 2]
    assert select_stored_keys(run.rows[:4], stored_rows) == stored_rows
    assert run.rows[5]["output_power_dbm"] == pytest.approx(30, abs=0.05)
    assert run.rows[5]["missed"] == []
    assert {path: path.read_bytes() for path in stored_files} == stored_files


def test_resume_rejects_tracking_run(tmp_path):
    with pytest.raises(labdpd.InputError):
        labdpd.resume(copy_fixture("tracking-run", tmp_path))


@pytest.mark.parametrize(
    ("name", "plot_name"),
    [("finished-run", "spectra"), ("interrupted-sweep", "sweep-acpr"), ("tracking-run", "tracking")],
)
def test_report_reproduces_stored_metrics(name, plot_name, run_cli, tmp_path):
    run_directory = copy_fixture(name, tmp_path)
    run_cli("report", name)

    page = (run_directory / "report.html").read_text(encoding="utf-8")
    assert (run_directory / f"plots/{plot_name}.svg").stat().st_size
    measured_rows = [row for row in read_stored_result(name)["rows"] if not row["reason"]]
    assert measured_rows
    for row in measured_rows:
        assert f"{row['acpr_lower_dbc']:.1f} / {row['acpr_upper_dbc']:.1f}" in page


@pytest.mark.parametrize("setup_name", ["setup.yaml", "finished-run/setup.yaml"])
def test_run_repeats_stored_metrics_from_stored_setup(setup_name, tmp_path):
    run = labdpd.run(FIXTURE_DIRECTORY / setup_name, simulate=True, out=tmp_path / "run")

    for row, stored in zip(run.rows, read_stored_result("finished-run")["rows"], strict=True):
        assert [row[key] for key in METRIC_KEYS] == pytest.approx([stored[key] for key in METRIC_KEYS], abs=0.1)


def test_load_model_reproduces_stored_response():
    model = labdpd.load_model(FIXTURE_DIRECTORY / "model.json")
    with np.load(FIXTURE_DIRECTORY / "model-response.npz") as response:
        np.testing.assert_allclose(model(response["input"]), response["output"], atol=1e-12)


@pytest.mark.parametrize("name", ["model.json", "finished-run/models/0000-domp.json"])
def test_model_save_preserves_stored_document(name, tmp_path):
    labdpd.load_model(FIXTURE_DIRECTORY / name).save(tmp_path / "copy.json")

    assert json.loads((tmp_path / "copy.json").read_bytes()) == json.loads((FIXTURE_DIRECTORY / name).read_bytes())


def test_finished_run_with_key_that_is_no_longer_sweepable_loads_and_reports(tmp_path):
    path = copy_fixture("finished-run", tmp_path)
    manifest = json.loads((path / "run.json").read_bytes())
    manifest["setup"]["sweep"] = {"simulation.seed": [1]}
    (path / "run.json").write_text(json.dumps(manifest), encoding="utf-8")
    (path / "setup.yaml").unlink()
    point = json.loads((path / "points/0000.json").read_bytes())
    for row in point["rows"]:
        row["sweep"] = {"simulation.seed": 1}
    (path / "points/0000.json").write_text(json.dumps(point), encoding="utf-8")

    assert labdpd.load_run(path).result_rows[0].sweep_values == {"simulation.seed": 1}
    assert labdpd.resume(path, report=False).status == "passed"
    assert labdpd.write_report(path).is_file()
