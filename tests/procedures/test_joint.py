from dataclasses import replace

import pytest

import labdpd
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError
from labdpd.core.events import JointModelFitted, JointPointCompleted, PointCompleted
from labdpd.models.codes import ModelCode
from labdpd.models.joint_model import JointModel
from labdpd.procedures.planning import load_plan
from labdpd.results.records import JOINT_MODEL_FILE, DriftCheck
from labdpd.results.summary import format_optimum_summary
from tests.support.example_model import create_example_point
from tests.support.runs import POWER_SWEEP_KEY, list_codes, read_event_log
from tests.support.setups import FAST_RUN_OVERRIDES
from tests.support.true_runs import run_with_true_acpr

JOINT = FAST_RUN_OVERRIDES | {"dpd.joint": True, "measurement.reference_every": 0}
TWO_POWERS = {POWER_SWEEP_KEY: ["25 dBm", "29 dBm"]}


def run_simulated(run_path, overrides, **options):
    return labdpd.run("classj", simulate=True, out=run_path, overrides=overrides, report=False, **options)


def list_issue_codes(overrides):
    with pytest.raises(SetupError) as error:
        load_plan("classj", overrides, simulate=True)
    return list_codes(error.value.issues)


@pytest.mark.parametrize(
    ("overrides", "expected_code"),
    [
        ({}, ModelCode.INVALID_JOINT_SWEEP),
        ({POWER_SWEEP_KEY: ["25 dBm"]}, ModelCode.INVALID_JOINT_SWEEP),
        ({"sweep.signal.sample_rate": ["23.04 MHz", "30.72 MHz"]}, ModelCode.INVALID_JOINT_SWEEP),
        ({"sweep.dpd.max_coefficients": [6, 8]}, ModelCode.INVALID_JOINT_SWEEP),
        (TWO_POWERS | {"dpd.frozen": True}, ConfigCode.CONFLICTING_KEYS),
        (TWO_POWERS | {"dpd.learning": "ilc"}, ConfigCode.CONFLICTING_KEYS),
        (TWO_POWERS | {"dpd.estimator": "rls"}, ConfigCode.CONFLICTING_KEYS),
        (TWO_POWERS | {"dpd.selection": ["domp", "hc"]}, ConfigCode.CONFLICTING_KEYS),
    ],
)
def test_plan_rejects_setup_that_one_model_cannot_span(overrides, expected_code):
    assert list_issue_codes(JOINT | overrides) == [expected_code]


def test_plan_rejects_frozen_bias_axis_without_drain_settings(tmp_path):
    models = (create_example_point(30.0, 850e6), create_example_point(30.0, 850e6))
    models[1].operating_point["drain_v"] = 24.0
    JointModel(models).save(tmp_path / "joint.json")
    bias = {"amplifier.bias": "manual", "amplifier.gate": None, "amplifier.drain": None, "bench.supply": None}
    overrides = FAST_RUN_OVERRIDES | bias | {"dpd.frozen": str(tmp_path / "joint.json")}
    assert ModelCode.INVALID_OPERATING_POINT in list_issue_codes(overrides)


@pytest.mark.slow
def test_run_without_reachable_point_fails_without_model(tmp_path):
    run = run_simulated(tmp_path, JOINT | {POWER_SWEEP_KEY: ["43 dBm", "44 dBm"]})

    assert run.status == "failed"
    assert [(row.selection, row.is_unreachable) for row in run.evaluated_rows] == [("joint", True)] * 2
    assert not (tmp_path / JOINT_MODEL_FILE).exists()


@pytest.mark.slow
def test_run_resumes_in_each_phase_without_repeating_work(tmp_path):
    token = labdpd.CancellationToken()
    run = run_simulated(
        tmp_path,
        JOINT | TWO_POWERS,
        cancellation=token,
        on_event=lambda event: isinstance(event, PointCompleted) and token.cancel(),
    )
    assert format_optimum_summary(run) is None
    row_counts = [len(run.rows)]
    for event_class in (JointModelFitted, JointPointCompleted, type(None)):
        token = labdpd.CancellationToken()

        def cancel_after_event(event, event_class=event_class, token=token):
            if isinstance(event, event_class):
                token.cancel()

        assert run.status == "interrupted"
        run = labdpd.resume(tmp_path, cancellation=token, on_event=cancel_after_event, report=False)
        row_counts.append(len(run.rows))

    assert (run.status, row_counts) == ("passed", [2, 4, 5, 6])
    assert [event["event"] for event in read_event_log(tmp_path)].count("joint_model_fitted") == 1
    assert [row.selection for row in run.result_rows] == ["none", "domp", "joint"] * 2
    assert [row.model_file for row in run.evaluated_rows] == [JOINT_MODEL_FILE] * 2
    assert run.result_rows[0].stimulus_file != run.result_rows[2].stimulus_file
    assert labdpd.load_run(tmp_path, recompute=True).rows == run.rows

    checks = [
        DriftCheck(
            completed_point_count=2, gain_change_db=1, acpr_change_db=0, exceeds_threshold=has_drift, capture_files=[]
        )
        for has_drift in (False, True)
    ]
    drifted = replace(run, manifest=run.manifest.model_copy(update={"drift_checks": checks}))
    assert [row.has_drift for row in drifted.result_rows] == [False, False, True] * 2


@pytest.mark.slow
def test_failed_points_do_not_affect_others(tmp_path):
    run = run_simulated(tmp_path, JOINT | {POWER_SWEEP_KEY: ["44 dBm", "36 dBm", "29 dBm"]})

    unreachable_row, saturated_row, passed_row = run.evaluated_rows
    assert unreachable_row.is_unreachable
    assert saturated_row.beyond_saturation
    assert ModelCode.OUTSIDE_TRAINED_RANGE in list_codes(saturated_row.diagnostics)
    assert (run.status, passed_row.has_passed) == ("failed", True)
    assert labdpd.load_model(tmp_path / JOINT_MODEL_FILE).axes["output_power_dbm"] == [29]


@pytest.mark.slow
def test_frozen_joint_model_matches_retraining_at_unseen_point(tmp_path):
    common = JOINT | {"dpd.max_coefficients": None, "dpd.iterations": 4, "dpd.joint": False}
    grid = {"sweep.carrier": ["800 MHz", "900 MHz"], POWER_SWEEP_KEY: ["26 dBm", "31 dBm"], "dpd.joint": True}
    run_simulated(tmp_path / "trained", common | grid)
    unseen = common | {"carrier": "860 MHz", "amplifier.output_power": "29 dBm"}
    frozen = {"dpd.frozen": str(tmp_path / "trained" / JOINT_MODEL_FILE), POWER_SWEEP_KEY: ["29 dBm", "24 dBm"]}

    inside, outside = run_with_true_acpr("classj", tmp_path / "frozen", unseen | frozen)
    (retrained,) = run_with_true_acpr("classj", tmp_path / "retrained", unseen)
    assert inside.acpr_dbc < retrained.acpr_dbc + 2
    assert ModelCode.OUTSIDE_TRAINED_RANGE not in list_codes(inside.row.diagnostics)
    assert ModelCode.OUTSIDE_TRAINED_RANGE in list_codes(outside.row.diagnostics)
