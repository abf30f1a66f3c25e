import gc
import tracemalloc
from xml.etree import ElementTree

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.core.codes import CoreCode
from labdpd.core.events import PointStarted
from labdpd.procedures.codes import ProcedureCode
from labdpd_sim.physics import violations
from tests.support.runs import POWER_SWEEP_KEY, list_codes
from tests.support.setups import FAST_RUN_OVERRIDES


@pytest.mark.slow
def test_sweep_preset_reports_highest_power_within_limits(run_cli, tmp_path):
    """The optimum at 31 dBm and 30 mA is a regression pin of the fitted class J simulator."""
    result = run_cli("run", "classj-sweep", "--simulate", "--out", "run", "--json").json

    baseline_rows, predistorted_rows = result["rows"][::2], result["rows"][1::2]
    assert [row["mode"] for row in predistorted_rows] == ["retrained"] + ["warm start"] * 8
    for baseline, row in zip(baseline_rows, predistorted_rows, strict=True):
        output_w = 10 ** (row["output_power_dbm"] / 10) / 1e3
        assert row["output_power_dbm"] == pytest.approx(baseline["output_power_dbm"], abs=0.1)
        assert row["drain_efficiency_percent"] == pytest.approx(100 * output_w / row["dc_power_w"])
        assert (baseline["near_floor"], row["near_floor"], row["drift"]) == ([], ["nmse", "acpr", "evm"], False)
    assert result["cost"]["uploads"] <= 5 * 9
    assert (tmp_path / "run/plots/sweep-acpr.svg").exists()
    run = labdpd.load_run(tmp_path / "run", recompute=True)
    assert run.rows == result["rows"]
    power_row, efficiency_row = run.find_best_rows()
    assert power_row is efficiency_row
    assert power_row.sweep_values == {"amplifier.output_power": 31, "amplifier.drain.quiescent_current": 0.03}
    assert run.get_point_label(power_row.point_index) in result["answer"]


@pytest.mark.slow
def test_sweep_applies_carrier_bias_signal_and_model_keys(start_fast_bench):
    axes = {
        "sweep.carrier": ["840 MHz", "860 MHz"],
        "sweep.amplifier.drain.voltage": ["26 V", "30 V"],
        "sweep.dpd.max_coefficients": [6],
        "sweep.signal.bandwidth": ["5 MHz"],
    }
    run = start_fast_bench(axes | {"limits": None}).run()

    rows = run.result_rows[1::2]
    assert [row.drain_v for row in rows] == pytest.approx([26, 30, 26, 30], abs=0.01)
    assert {row.coefficient_count for row in rows} == {6}
    assert labdpd.read(run.path / rows[-1].capture_files[0]).carrier_hz == 860e6


def test_sweep_continues_after_unreachable_and_saturated_points_and_fails(
    start_fast_bench, run_cli, to_cli_overrides, tmp_path
):
    bench = start_fast_bench({POWER_SWEEP_KEY: ["44 dBm", "36 dBm", "30 dBm"]})
    output = run_cli("run", "classj", *to_cli_overrides(bench.overrides), "--junit", "junit.xml", "--json", status=1)

    unreachable_row, saturated_row, passed_row = output.json["rows"][1::2]
    assert list_codes(unreachable_row["diagnostics"]) == [CoreCode.POWER_UNREACHABLE]
    assert "+44.0 dBm" in unreachable_row["reason"]
    assert ProcedureCode.PEAK_POWER_SHORTFALL in list_codes(saturated_row["diagnostics"])
    assert passed_row["missed"] == []
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2")
    assert bench.simulator.highest_input_peak_dbm <= 0


def test_simulated_run_reports_damage_if_peak_limit_is_too_high(run_cli, to_cli_overrides, no_report):
    overrides = FAST_RUN_OVERRIDES | {"amplifier.max_input_peak": "6 dBm", "amplifier.output_power": "38 dBm"}
    output = run_cli("run", "classj", "--simulate", "--json", *to_cli_overrides(overrides), status=1)
    safety_violations = violations.drain_violations()

    [diagnostic] = [item for item in output.json["diagnostics"] if item["code"] == BenchCode.SIMULATED_DAMAGE]
    assert safety_violations[0].message in diagnostic["message"]
    assert diagnostic["message"] in output.stderr


def test_sweep_reuses_frozen_model_and_marks_drift(start_fast_bench):
    overrides = {POWER_SWEEP_KEY: ["27 dBm", "29 dBm", "31 dBm"], "dpd.frozen": True, "simulation.faults": ["drift"]}
    run = start_fast_bench(overrides).run()

    rows = run.result_rows[1::2]
    assert [row.mode for row in rows] == ["retrained", "frozen", "frozen"]
    assert len({(run.path / row.model_file).read_text() for row in rows}) == 1
    assert all(row.has_drift for row in rows)


@pytest.mark.slow
def test_sweep_memory_does_not_grow_with_point_count(start_fast_bench):
    allocated_bytes = []

    def measure_memory(event):
        if isinstance(event, PointStarted) and event.point_index in (4, 24):
            tracemalloc.start()
            gc.collect()
            allocated_bytes.append(tracemalloc.get_traced_memory()[0])

    axis = {"from": "25 dBm", "to": "31 dBm", "step": "0.25 dB"}
    try:
        start_fast_bench({POWER_SWEEP_KEY: axis, "dpd.frozen": True}).run(on_event=measure_memory)
    finally:
        tracemalloc.stop()

    # One capture is 0.2 MB, and each of the 20 points acquires several.
    assert allocated_bytes[1] - allocated_bytes[0] < 4e6
