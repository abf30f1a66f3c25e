"""Whole runs whose bench hides an adjacent channel, distorts or drifts. tests/acceptance compares with the truth."""

import numpy as np
import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.metrics.codes import MetricsCode
from labdpd.results.codes import ResultCode
from tests.support.runs import BASELINE_ONLY, POWER_SWEEP_KEY, list_codes


@pytest.mark.parametrize(("low_mhz", "is_lower_observed"), [(846, False), (830, True)])
def test_run_reports_no_acpr_beyond_undeclared_filter(low_mhz, is_lower_observed, start_fast_bench, tmp_path):
    rows = [f"{mhz} -30 0 {-40 if low_mhz <= mhz <= 854 else -90} 0 -90 0 -30 0" for mhz in np.arange(810, 890, 0.25)]
    (tmp_path / "filter.s2p").write_text("\n".join(["# MHz S DB R 50", *rows]))
    bench = start_fast_bench({"bench.output_loss": tmp_path / "filter.s2p", "limits.acpr": "-30 dBc"})

    run = bench.run({"bench.output_loss": "40 dB"})

    for row in run.result_rows:
        assert (row.acpr_lower_dbc is not None, row.acpr_upper_dbc) == (is_lower_observed, None)
        assert MetricsCode.BAND_NOT_OBSERVED in list_codes(row.diagnostics)
    assert run.status == "failed"
    assert ResultCode.ACPR_LIMIT_EXCEEDED in list_codes(run.result_rows[1].limit_violations)
    assert labdpd.load_run(run.path, recompute=True).rows == run.rows


def test_run_fails_limit_that_only_analyzer_intermodulation_meets(start_fast_bench):
    overrides = {
        "simulation.impairments.analyzer_toi": "-5 dBm",
        "bench.analyzer.attenuation": "12 dB",
        "limits.acpr": "-42 dBc",
        "dpd.iterations": 3,
    }

    run = start_fast_bench(overrides).run()

    row = run.result_rows[1]
    assert row.acpr_dbc < -42
    assert (run.status, list_codes(run.diagnostics)) == ("failed", [BenchCode.ANALYZER_INTERMODULATION])
    assert {ResultCode.BIASED_BY_ANALYZER, ResultCode.ACPR_LIMIT_EXCEEDED} <= set(list_codes(row.diagnostics))
    assert "acpr" in row.near_floor


@pytest.mark.parametrize("drift_db", [-0.05, 0.05])
def test_sweep_reaches_each_power_despite_gain_drift(drift_db, start_fast_bench):
    overrides = {"simulation.impairments.gain_drift": f"{drift_db} dB", POWER_SWEEP_KEY: ["27 dBm", "29 dBm", "31 dBm"]}

    run = start_fast_bench(BASELINE_ONLY | overrides).run()

    assert [row.output_power_dbm for row in run.result_rows] == pytest.approx([27, 29, 31], abs=0.05)
    assert (run.status, list_codes(run.diagnostics)) == ("passed", [BenchCode.GAIN_DRIFT])


def test_open_bench_raises_attenuation_of_distorting_analyzer(start_fast_bench):
    simulated = start_fast_bench({"simulation.impairments.analyzer_toi": "-5 dBm"})

    with labdpd.open_bench(simulated.setup, overrides=simulated.overrides) as bench:
        result = bench.level_output_power(bench.stimulus.samples, 31)
        true_output = simulated.simulator.compute_truth().output_samples

    assert result.capture.power_dbm == pytest.approx(10 * np.log10(np.mean(np.abs(true_output) ** 2)), abs=0.03)
    assert list_codes(bench.diagnostics) == [BenchCode.ANALYZER_INTERMODULATION]
