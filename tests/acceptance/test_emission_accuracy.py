"""A subset of `python -m benchmarks.accuracy --emissions`, and the same checks of tracked and resumed runs."""

import pytest

import labdpd
from labdpd.core.cancellation import CancellationToken
from labdpd.core.events import PointCompleted
from labdpd.results.codes import ResultCode
from tests.support.accuracy_checks import check_outcome
from tests.support.emission_cases import build_emission_overrides, parse_emission_case
from tests.support.emission_checks import compare_emission_run, run_emission_case
from tests.support.runs import POWER_SWEEP_KEY
from tests.support.truth_recorder import record_truth

pytestmark = pytest.mark.slow

SENSOR_CASE = parse_emission_case("contiguous,clean,smw200a,0")


def assert_checks_pass(outcome):
    assert [result for result in check_outcome(outcome) if not result.has_passed] == []
    assert outcome.comparisons


def test_run_reports_true_figures_of_tdd_test_model_with_power_sensor(tmp_path):
    assert_checks_pass(run_emission_case(parse_emission_case("tdd,clean,smbv100b,0"), tmp_path))


def test_run_shows_worst_emission_beyond_fifth_order_products(tmp_path):
    outcome = run_emission_case(parse_emission_case("oversampled,clean,n5182b,0"), tmp_path)
    assert_checks_pass(outcome)
    assert ResultCode.EMISSION_OUTSIDE_GENERATOR_BANDWIDTH in outcome.codes


def test_report_recomputes_true_figures_of_stitched_carriers(tmp_path):
    assert_checks_pass(run_emission_case(parse_emission_case("unequal-gaps,strong-ripple,n5172b,0"), tmp_path))
    stored, recomputed = (labdpd.load_run(tmp_path / "run", recompute=recompute) for recompute in (False, True))
    assert all(row["retuned_captures"] for row in stored.rows)
    assert recomputed.rows == stored.rows


def test_track_drift_rests_on_power_sensor(tmp_path):
    overrides = build_emission_overrides(SENSOR_CASE, tmp_path) | {
        "tracking.steps": 1,
        "tracking.rules": ["rls"],
        "measurement.repeats": 1,
    }
    with record_truth() as recorder:
        run = labdpd.track_drift(
            "classj", simulate=True, out=tmp_path, overrides=overrides, on_event=recorder.record_event, report=False
        )
    assert [row["power_reference"] for row in run.rows] == 5 * ["power_sensor"]
    outcome = compare_emission_run(SENSOR_CASE, run, recorder)
    for code in ("gain_drift", "training_gain_drift"):  # true of the fault that `track_drift` injects
        outcome.warnings.pop(code, None)
    assert_checks_pass(outcome)


def test_resume_rests_on_power_sensor(tmp_path):
    overrides = build_emission_overrides(SENSOR_CASE, tmp_path) | {
        POWER_SWEEP_KEY: ["27 dBm", "29 dBm"],
        "dpd.selection": "none",
        "measurement.repeats": 1,
    }
    cancellation = CancellationToken()

    def cancel_after_point(event):
        recorder.record_event(event)
        if isinstance(event, PointCompleted):
            cancellation.cancel()

    with record_truth() as recorder:
        options = {"on_event": cancel_after_point, "cancellation": cancellation, "report": False}
        assert len(labdpd.run("classj", simulate=True, out=tmp_path, overrides=overrides, **options).rows) == 1
        run = labdpd.resume(tmp_path, on_event=recorder.record_event, report=False)
    assert [row["power_reference"] for row in run.rows] == 2 * ["power_sensor"]
    assert_checks_pass(compare_emission_run(SENSOR_CASE, run, recorder))
