import pytest

from labdpd.results.codes import ResultCode
from labdpd.results.records import DriftCheck
from tests.results.builders import POWER_KEY, build_diagnostic, build_row, build_run, build_unreachable_row

VIOLATIONS = [build_diagnostic(ResultCode.ACPR_LIMIT_EXCEEDED)]


def build_drift_check(completed_point_count, exceeds_threshold):
    return DriftCheck(
        completed_point_count=completed_point_count,
        gain_change_db=0,
        acpr_change_db=0,
        exceeds_threshold=exceeds_threshold,
        capture_files=[],
    )


def build_sweep_row(point_index, target_dbm, efficiency_percent, **attributes):
    return build_row(
        point_index, sweep_values={POWER_KEY: target_dbm}, drain_efficiency_percent=efficiency_percent, **attributes
    )


def test_result_rows_mark_drift_since_preceding_check():
    checks = [build_drift_check(2, False), build_drift_check(4, True), build_drift_check(5, False)]
    run = build_run([build_row(index) for index in range(5)], drift_checks=checks)

    assert [row["drift"] for row in run.rows] == [False, False, True, True, False]


@pytest.mark.parametrize(
    ("row", "has_passed"),
    [
        (build_row(selection="frozen", mode="frozen", diagnostics=VIOLATIONS), True),
        (build_row(selection="refit", mode="retrained", diagnostics=VIOLATIONS), True),
        (build_row(selection="rls", mode="tracked", diagnostics=VIOLATIONS), False),
        (build_row(selection="refit", mode="retrained", beyond_saturation=True), False),
        (build_unreachable_row(selection="none"), False),
    ],
)
def test_tracking_status_ignores_limit_violations_of_reference_rows(row, has_passed):
    assert build_run([row], procedure="track").has_passed == has_passed


def test_find_best_rows_excludes_failed_and_baseline_rows():
    rows = [
        build_sweep_row(0, 29, 30),
        build_sweep_row(1, 30, 20),
        build_sweep_row(2, 31, 40, diagnostics=VIOLATIONS),
        build_sweep_row(3, 33, 60, selection="none"),
    ]

    assert build_run(rows).find_best_rows() == (rows[1], rows[0])


def test_find_best_rows_breaks_tie_in_target_power_by_efficiency():
    rows = [build_sweep_row(0, 31, 20, output_power_dbm=31.04), build_sweep_row(1, 31, 25, output_power_dbm=30.96)]

    assert build_run(rows).find_best_rows() == (rows[1], rows[1])


def test_find_best_rows_has_no_efficiency_row_without_dc_power():
    assert build_run([build_row()]).find_best_rows() == (build_row(), None)


def test_find_best_rows_requires_every_swept_signal_to_pass():
    rows = [
        build_row(0, sweep_values={POWER_KEY: 29, "signal.modulation": "qpsk"}),
        build_row(1, sweep_values={POWER_KEY: 29, "signal.modulation": "64qam"}),
        build_row(2, sweep_values={POWER_KEY: 30, "signal.modulation": "qpsk"}),
        build_row(3, sweep_values={POWER_KEY: 30, "signal.modulation": "64qam"}, diagnostics=VIOLATIONS),
    ]
    power_row, _ = build_run(rows).find_best_rows()
    assert power_row.sweep_values[POWER_KEY] == 29
