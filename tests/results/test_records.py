import pytest

from labdpd.core.codes import CoreCode
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.results.codes import ResultCode
from labdpd.results.records import Manifest, ResultRow, convert_diagnostics
from tests.results.builders import build_diagnostic, build_manifest, build_row, build_step, build_unreachable_row

RELEASED_ROW = {"point": 0, "selection": "domp", "findings": ["f1", "f2"], "missed": ["m1", "m2"], "reason": "r"}


def test_row_migration_derives_codes_from_released_keys():
    row = ResultRow.model_validate(RELEASED_ROW)

    assert [(item.code, item.severity, item.message) for item in row.diagnostics] == [
        (ResultCode.UNCLASSIFIED, Severity.WARNING, "f1"),
        (ResultCode.UNCLASSIFIED, Severity.WARNING, "f2"),
        (ResultCode.LIMIT_EXCEEDED, Severity.ERROR, "m1"),
        (ResultCode.LIMIT_EXCEEDED, Severity.ERROR, "m2"),
        (CoreCode.POWER_UNREACHABLE, Severity.ERROR, "r"),
    ]


def test_row_migration_preserves_released_values():
    document = ResultRow.model_validate(RELEASED_ROW).model_dump(mode="json")

    assert {key: document[key] for key in RELEASED_ROW} == RELEASED_ROW


def test_row_migration_is_idempotent():
    row = ResultRow.model_validate(RELEASED_ROW)

    assert ResultRow.model_validate_json(row.model_dump_json()) == row


@pytest.mark.parametrize(
    ("document", "has_passed"),
    [
        ({"findings": ["f"], "missed": [], "reason": None}, True),
        ({"missed": ["m"]}, False),
        ({"reason": "r"}, False),
        ({"beyond_saturation": True}, False),
    ],
)
def test_row_migration_preserves_outcome(document, has_passed):
    assert ResultRow.model_validate({"point": 0, "selection": "domp"} | document).has_passed == has_passed


def test_manifest_migration_preserves_findings():
    document = build_manifest().model_dump(mode="json", exclude={"diagnostics"}) | {"findings": ["f1", "f2"]}
    manifest = Manifest.model_validate(document)

    assert [diagnostic.code for diagnostic in manifest.diagnostics] == [ResultCode.UNCLASSIFIED] * 2
    assert manifest.findings == ["f1", "f2"]


def test_row_partitions_diagnostics_into_released_keys():
    codes = [ResultCode.EVM_LIMIT_EXCEEDED, ResultCode.EFFICIENCY_IMPOSSIBLE, CoreCode.POWER_UNREACHABLE]
    row = build_row(diagnostics=[build_diagnostic(code, str(index)) for index, code in enumerate(codes)])

    assert (row.missed, row.findings, row.reason) == (["0"], ["1"], "2")


def test_acpr_is_worse_side_or_none_without_metrics():
    assert (build_row().acpr_dbc, build_step().acpr_dbc, build_unreachable_row().acpr_dbc) == (-55, -55, None)


def test_convert_diagnostics_keeps_first_of_each_code():
    records = convert_diagnostics([Diagnostic("a", "1"), Diagnostic("b", "1"), Diagnostic("a", "2")])

    assert [(record.code, record.message) for record in records] == [("a", "1"), ("b", "1")]


@pytest.mark.parametrize("code", [ResultCode.UNCLASSIFIED, ResultCode.LIMIT_EXCEEDED])
def test_convert_diagnostics_compares_migrated_diagnostics_by_message(code):
    records = convert_diagnostics(Diagnostic(code, message) for message in ("1", "2", "1"))

    assert [record.message for record in records] == ["1", "2"]
