from types import SimpleNamespace

import pytest

import labdpd
from labdpd.config.issues import SetupError
from labdpd.core.events import TrackingStepCompleted
from labdpd.procedures.codes import ProcedureCode
from tests.support.runs import POWER_SWEEP_KEY, list_codes
from tests.support.setups import FAST_RUN_OVERRIDES


def track_drift(path, overrides, **options):
    overrides = FAST_RUN_OVERRIDES | {"tracking.steps": 2} | overrides
    return labdpd.track_drift("classj", simulate=True, out=path, overrides=overrides, report=False, **options)


@pytest.fixture(scope="module")
def tracking(tmp_path_factory):
    """A run whose rule has the name of its selection, and the state on disk after each step."""
    path, snapshots = tmp_path_factory.mktemp("tracking"), []

    def load_snapshot(event):
        if isinstance(event, TrackingStepCompleted):
            snapshots.append(labdpd.load_run(path))

    overrides = {"dpd.selection": "ls", "dpd.max_coefficients": None, "tracking.rules": ["ls"]}
    return SimpleNamespace(run=track_drift(path, overrides, on_event=load_snapshot), snapshots=snapshots)


def test_tracking_stores_separate_models_if_rule_and_selection_share_name(tracking):
    _, initial, frozen, tracked, _ = rows = tracking.run.result_rows
    initial_text, frozen_text, tracked_text = (
        (tracking.run.path / row.model_file).read_text() for row in (initial, frozen, tracked)
    )

    assert [row.selection for row in rows] == ["none", "ls", "frozen", "ls", "refit"]
    assert initial_text == frozen_text != tracked_text


def test_tracking_updates_only_rules(tracking):
    steps = [(step.step_index, step.rule, step.is_accepted) for step in tracking.run.steps]

    assert steps == [(0, "frozen", False), (0, "ls", True), (1, "frozen", False), (1, "ls", True)]
    assert tracking.run.result_rows[3].update_count == 2


def test_tracking_stores_rows_steps_and_manifest_after_each_step(tracking):
    first, second = tracking.snapshots

    assert (len(first.rows), len(first.steps), len(second.steps)) == (2, 2, 4)
    assert 0 < first.manifest.usage_counts["captures"] < second.manifest.usage_counts["captures"]


def test_tracking_adds_drift_to_simulation_without_faults(tracking):
    assert tracking.run.manifest.setup["simulation"]["faults"] == ["drift"]
    assert ProcedureCode.DRIFT_SIMULATED in list_codes(tracking.run.diagnostics)


def test_tracking_run_is_not_resumable(tracking):
    with pytest.raises(labdpd.InputError) as error:
        labdpd.resume(tracking.run.path)

    assert error.value.code == ProcedureCode.NOT_RESUMABLE


@pytest.mark.parametrize(
    ("key", "value", "issue_key"),
    [
        (POWER_SWEEP_KEY, ["29 dBm", "30 dBm"], "sweep"),
        ("dpd.frozen", True, "dpd.frozen"),
        ("dpd.learning", "ilc", "dpd.learning"),
        ("dpd.selection", "none", "dpd.selection"),
    ],
)
def test_tracking_rejects_unsupported_setting(key, value, issue_key, tmp_path):
    with pytest.raises(SetupError) as error:
        track_drift(tmp_path / "run", {key: value})

    assert [(issue.key, issue.code) for issue in error.value.issues] == [
        (issue_key, ProcedureCode.TRACKING_UNSUPPORTED)
    ]
    assert not (tmp_path / "run").exists()
