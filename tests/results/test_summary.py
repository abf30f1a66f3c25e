import json

import pytest

from labdpd.results.codes import ResultCode
from labdpd.results.summary import (
    build_result_document,
    format_optimum_summary,
    format_status_message,
    list_row_messages,
)
from tests.results.builders import (
    POWER_KEY,
    build_diagnostic,
    build_row,
    build_run,
    build_step,
    build_unreachable_row,
)


def test_status_message_differs_for_each_outcome():
    runs = [
        build_run([build_row()]),
        build_run([build_row()], {"limits": None}),
        build_run([build_row(beyond_saturation=True)], status="failed"),
        build_run([build_row()], status="fault"),
        build_run([build_row()], status="interrupted"),
    ]

    assert len({format_status_message(run) for run in runs}) == len(runs)


def test_status_message_includes_first_failure_and_its_point():
    violation = build_diagnostic(ResultCode.ACPR_LIMIT_EXCEEDED, "<violation>")
    message = format_status_message(build_run([build_row(0), build_row(1, diagnostics=[violation])], status="failed"))

    assert "point 1" in message
    assert "<violation>" in message


@pytest.mark.parametrize(("status", "expected"), [("failed", ["43 dBm"]), ("interrupted", ["44 dBm", "43 dBm"])])
def test_row_messages_keep_each_unreachable_point_that_status_message_omits(status, expected):
    rows = [
        build_unreachable_row(index, selection, message)
        for index, message in enumerate(["44 dBm", "43 dBm"])
        for selection in ("none", "domp")
    ]

    assert list_row_messages(build_run(rows, status=status)) == expected


def test_row_messages_omit_limit_violations_and_bench_diagnostics():
    bench_diagnostics = [build_diagnostic("shared"), build_diagnostic(ResultCode.UNCLASSIFIED, "bench")]
    row_diagnostics = [
        build_diagnostic("shared"),
        build_diagnostic(ResultCode.EVM_LIMIT_EXCEEDED),
        build_diagnostic(ResultCode.UNCLASSIFIED, "row"),
    ]
    run = build_run([build_row(diagnostics=row_diagnostics)], diagnostics=bench_diagnostics)

    assert list_row_messages(run) == ["row"]


@pytest.mark.parametrize(
    ("efficiencies_percent", "expected_values"),
    [((None, None), ["+31.0"]), ((20, 25), ["+31.0", "25.0"]), ((30, 25), ["+31.0", "30.0", "point 0"])],
)
def test_optimum_summary_includes_highest_power_and_efficiency(efficiencies_percent, expected_values):
    rows = [
        build_row(
            index, output_power_dbm=30 + index, sweep_values={POWER_KEY: 30 + index}, drain_efficiency_percent=percent
        )
        for index, percent in enumerate(efficiencies_percent)
    ]
    summary = format_optimum_summary(build_run(rows))

    assert [value for value in ["point 1", *expected_values] if value not in summary] == []


def test_optimum_summary_names_no_point_if_all_fail():
    assert "point 0" not in format_optimum_summary(build_run([build_unreachable_row()]))


def test_optimum_summary_is_none_without_limits_or_rows_or_in_tracking():
    runs = [build_run([build_row()], {"limits": None}), build_run([]), build_run([build_row()], procedure="track")]

    assert [format_optimum_summary(run) for run in runs] == [None] * 3


@pytest.mark.parametrize(("procedure", "extra_keys"), [("run", set()), ("track", {"steps"})])
def test_result_document_has_documented_keys(procedure, extra_keys):
    document = build_result_document(build_run([build_row()], steps=[build_step()], procedure=procedure))

    assert json.loads(json.dumps(document)).keys() == extra_keys | {
        *("format", "status", "simulated", "rows", "name", "verdict", "answer", "error", "error_code"),
        *("hardware", "hardware_state", "diagnostics", "findings", "references", "cost"),
    }
