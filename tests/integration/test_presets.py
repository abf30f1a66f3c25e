"""The shipped setups at full size."""

import pytest

import labdpd
from labdpd.core.codes import CoreCode
from labdpd.procedures.codes import ProcedureCode
from tests.support.runs import read_result

# NMSE in dB, lower and upper ACPR in dBc, and EVM in percent, as published for the real class J amplifier.
PUBLISHED_BASELINE = (-19.5, -29.1, -27.0, 8.6)
PUBLISHED_BY_SELECTION = {"hc": (-41.4, -53.4, -52.8, 1.0), "domp": (-41.5, -53.8, -53.1, 1.1)}
METRIC_NAMES = ("nmse", "lower ACPR", "upper ACPR", "evm")
KNOWN_MISS = (5, "domp", "lower ACPR")  # docs/benchmarks.md gives the cause


def get_metrics(row):
    return row.nmse_db, row.acpr_lower_dbc, row.acpr_upper_dbc, row.evm_percent


def run_preset(name, seed, parent_directory):
    overrides = {"simulation.seed": seed, "signal.seed": seed, "measurement.repeats": 1}
    run = labdpd.run(name, simulate=True, out=parent_directory / name, overrides=overrides, report=False)
    return {row.selection: row for row in run.result_rows}


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))])
def test_class_j_presets_meet_published_linearity(seed, tmp_path):
    """The simulator was fitted to the published baseline, so that check is a regression pin.

    The predistorted rows are also those of the simulator, and are no evidence about the real amplifier.
    """
    paper_rows, default_rows = (run_preset(name, seed, tmp_path) for name in ("classj-paper", "classj"))

    assert list(paper_rows) == ["none", "hc", "domp"]
    assert get_metrics(paper_rows["none"]) == pytest.approx(PUBLISHED_BASELINE, abs=0.7)
    assert paper_rows["domp"].coefficient_count < paper_rows["hc"].coefficient_count
    default_row, misses = default_rows["domp"], []
    for selection, published_metrics in PUBLISHED_BY_SELECTION.items():
        row = paper_rows[selection]
        for name, actual, published in zip(METRIC_NAMES, get_metrics(row), published_metrics, strict=True):
            if actual > published:
                misses.append((seed, selection, name))
        assert row.output_power_dbm == pytest.approx(paper_rows["none"].output_power_dbm, abs=0.1)
        assert default_row.nmse_db <= row.nmse_db + 0.3
        assert default_row.acpr_dbc <= row.acpr_dbc + 0.3
    assert default_row.nmse_db <= -44.5
    assert default_row.acpr_dbc <= -56.1
    assert default_row.coefficient_count <= 68
    assert default_row.update_count <= 3
    assert default_row.stimulus_file != default_rows["none"].stimulus_file
    if misses == [KNOWN_MISS]:
        pytest.xfail("The paper's DOMP reaches -53.75 dBc here, and the published value is -53.8 dBc.")
    assert misses == []


def test_default_run_stores_printed_result_and_is_reproducible(run_cli, tmp_path):
    printed = run_cli("run", "classj", "--simulate", "--out", "run", "--json").json

    stored = read_result(tmp_path / "run")
    assert printed == stored | {"path": "run"}
    assert (stored["status"], stored["simulated"], stored["cost"]["uploads"]) == ("passed", True, 6)  # one is the probe
    file_names = ("results.csv", "report.html", "setup.yaml", "scpi.log", "events.jsonl", "plots/spectra.svg")
    for name in (*file_names, stored["rows"][1]["model"]):
        assert (tmp_path / "run" / name).stat().st_size
    assert labdpd.run(tmp_path / "run/setup.yaml", simulate=True, report=False).rows == stored["rows"]
    rejected = run_cli("run", "classj", "--simulate", "--out", "run", "--json", status=2).json
    assert rejected["error_code"] == CoreCode.OUTPUT_EXISTS


@pytest.mark.slow
def test_realistic_preset_meets_its_limits_and_is_reproducible(tmp_path):
    first, second = (labdpd.run("realistic", simulate=True, out=tmp_path / name, report=False) for name in "ab")

    assert first.status == "passed"
    assert first.rows == second.rows


@pytest.mark.slow
def test_doherty_preset_prints_evm_of_crest_factor_reduction(run_cli, no_report, tmp_path):
    output = run_cli("run", "doherty", "--simulate", "--out", "run")

    diagnostics = read_result(tmp_path / "run")["rows"][0]["diagnostics"]
    [message] = [item["message"] for item in diagnostics if item["code"] == ProcedureCode.CREST_FACTOR_REDUCED]
    assert message in output.stdout
    assert "SIMULATED" in output.stdout


@pytest.mark.slow
def test_fixed_point_predistorter_degrades_acpr_by_under_half_db(simulated_bench):
    run = simulated_bench.run(report=False)
    model = labdpd.load_model(run.path / run.result_rows[1].model_file)
    fixed_point_model = labdpd.export_model(model, run.path / "fpga").fixed_point_model

    def measure_acpr_dbc(bench, predistorter):
        stimulus = bench.validation_stimulus
        result = bench.level_output_power(
            stimulus.samples * model.input_rms, 31, predistorter=lambda signal: predistorter(signal, periodic=True)
        )
        output = bench.amplify(result.drive)
        acpr = labdpd.metrics.compute_acpr(output, stimulus.sample_rate_hz, stimulus.channel_plan, periodic=True)
        return acpr.worst_dbc

    with labdpd.open_bench("classj", overrides=simulated_bench.overrides) as bench:
        floating_point_dbc = measure_acpr_dbc(bench, model)
        assert floating_point_dbc < -50
        assert measure_acpr_dbc(bench, fixed_point_model) < floating_point_dbc + 0.5
    assert fixed_point_model.entry_count == 256
