import csv
import json
from xml.etree import ElementTree

import pytest

from labdpd.results.codes import ResultCode
from labdpd.results.records import SpreadRecord
from labdpd.results.writers import write_junit, write_results
from tests.results.builders import POWER_KEY, build_diagnostic, build_row, build_run, build_unreachable_row

MARKUP_NAME = "=1+1 <script>alert('$x^$')</script> & \u653e\u5927\u5668"


def write_and_read_csv(run):
    write_results(run)
    with (run.path / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_and_read_junit(run, tmp_path):
    write_junit(run, tmp_path / "reports/junit.xml")
    return ElementTree.parse(tmp_path / "reports/junit.xml").find("testsuite")


@pytest.mark.parametrize("name", [MARKUP_NAME, "+1", "-1+1", "@SUM(A1)"])
def test_csv_escapes_text_that_spreadsheets_evaluate(name, tmp_path):
    [record] = write_and_read_csv(build_run([build_row()], {"name": name}, path=tmp_path))

    assert record["name"] == f"'{name}"
    assert record["nmse_db"] == "-45.0"


def test_csv_flattens_nested_values(tmp_path):
    row = build_row(
        sweep_values={POWER_KEY: 29},
        spread=SpreadRecord(output_power_db=1, nmse_db=2, acpr_db=3, evm_percent=4),
        near_floor=["nmse", "acpr"],
        diagnostics=[build_diagnostic("a"), build_diagnostic("b")],
    )
    [record] = write_and_read_csv(build_run([row], {f"sweep.{POWER_KEY}": ["29 dBm"]}, path=tmp_path))

    expected = {
        POWER_KEY: "29.0",
        "spread_acpr_db": "3.0",
        "near_floor": "nmse acpr",
        "diagnostic_codes": "a b",
        "simulated": "true",
        "model": "",
    }
    assert {key: record[key] for key in expected} == expected


def test_junit_preserves_markup_as_text(tmp_path):
    suite = write_and_read_junit(build_run([build_row()], {"name": MARKUP_NAME}), tmp_path)

    assert suite.find("testcase").get("classname") == MARKUP_NAME


def test_junit_has_one_case_per_evaluated_row(tmp_path):
    violation = build_diagnostic(ResultCode.ACPR_LIMIT_EXCEEDED, "violation")
    rows = [build_row(0, "none"), build_row(0), build_row(1, diagnostics=[violation]), build_unreachable_row(2)]
    suite = write_and_read_junit(build_run(rows, status="failed"), tmp_path)

    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "2", "0"]
    assert [failure.get("message") for failure in suite.iter("failure")] == ["violation", "unreachable"]
    assert json.loads(suite.findtext("testcase/system-out"))["acpr_upper_dbc"] == -55


@pytest.mark.parametrize("status", ["fault", "interrupted"])
def test_junit_reports_incomplete_run_as_error_without_control_characters(status, tmp_path):
    suite = write_and_read_junit(build_run([], status=status, error="reply \x00\x1b"), tmp_path)

    assert suite.get("errors") == "1"
    assert suite.find("testcase/error").get("message") == "reply ??"
