from dataclasses import replace

import pytest

from labdpd.core.diagnostics import Severity
from labdpd.report.run_details import list_diagnostic_groups, load_detail_traces, select_detailed_rows
from labdpd.results.records import DiagnosticRecord, DriftCheck, ResultRow
from tests.report.support import load_stored_run, replace_manifest, replace_rows

WARNING = DiagnosticRecord(code="example_warning", severity=Severity.WARNING, message="A warning.")
ERROR = DiagnosticRecord(code="example_error", severity=Severity.ERROR, message="An error.")


@pytest.fixture
def run():
    return replace_manifest(load_stored_run("finished-run"), hardware_message="")


def build_two_point_run(run, *, is_first_point_saturated):
    (point,) = run.points
    first_rows = [row.model_copy(update={"beyond_saturation": is_first_point_saturated}) for row in point.rows]
    last_rows = [row.model_copy(update={"point_index": 1, "beyond_saturation": True}) for row in point.rows]
    points = [point.model_copy(update={"rows": first_rows}), point.model_copy(update={"index": 1, "rows": last_rows})]
    return replace(run, points=points)


def test_select_detailed_rows_prefers_point_within_limits(run):
    rows = select_detailed_rows(build_two_point_run(run, is_first_point_saturated=False))
    assert [row.point_index for row in rows] == [0, 0]


def test_select_detailed_rows_returns_last_point_when_none_passes(run):
    rows = select_detailed_rows(build_two_point_run(run, is_first_point_saturated=True))
    assert [row.point_index for row in rows] == [1, 1]


def test_load_detail_traces_assigns_distinct_colors_across_runs(run):
    traces = load_detail_traces([("1: ", run), ("2: ", run)])
    assert len({trace.color for trace in traces.signals}) == 4


def test_load_detail_traces_omits_frozen_and_tracked_models():
    traces = load_detail_traces([("", load_stored_run("tracking-run"))])
    assert [trace.label for trace in traces.models] == ["DOMP", "Full refit"]


def test_list_diagnostic_groups_repeats_errors_but_not_warnings(run):
    row = ResultRow(point_index=0, selection="domp", diagnostics=[WARNING, ERROR])
    groups = list_diagnostic_groups("", replace_rows(run, [row, row]))
    assert [group.diagnostics for group in groups] == [[WARNING, ERROR], [ERROR]]


def test_list_diagnostic_groups_shows_bench_warning_once(run):
    run = replace_rows(run, [ResultRow(point_index=0, selection="domp", diagnostics=[WARNING])])
    groups = list_diagnostic_groups("", replace_manifest(run, diagnostics=[WARNING]))
    assert [(group.heading, group.diagnostics) for group in groups] == [("Bench", [WARNING])]


def test_list_diagnostic_groups_has_notes_only_for_detailed_point(run):
    groups = list_diagnostic_groups("", build_two_point_run(run, is_first_point_saturated=False))
    baseline_row, dpd_row = run.result_rows
    expected_notes = [baseline_row.dominant_error, dpd_row.dominant_error, dpd_row.stop_reason]
    assert [note for group in groups for note in group.notes] == expected_notes


def test_list_diagnostic_groups_states_drift_check_values(run):
    check = DriftCheck(
        completed_point_count=1, gain_change_db=-0.25, acpr_change_db=1.5, exceeds_threshold=True, capture_files=[]
    )
    (note,) = list_diagnostic_groups("", replace_manifest(run, drift_checks=[check]))[0].notes
    assert "-0.25 dB" in note
    assert "+1.50 dB" in note
