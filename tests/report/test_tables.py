import pytest

from labdpd.core.codes import CoreCode
from labdpd.core.diagnostics import Severity
from labdpd.report.tables import NEAR_FLOOR_NOTE, build_instrument_table, build_linearity_table, build_power_table
from labdpd.results.codes import ResultCode
from labdpd.results.records import DiagnosticRecord, ResultRow, SpreadRecord
from tests.report.support import load_stored_run, replace_rows, replace_setup

ROW = ResultRow(
    point_index=0,
    selection="hc",
    output_power_dbm=30.996,
    nmse_db=-51.14,
    acpr_lower_dbc=-59.44,
    acpr_upper_dbc=-58.36,
    evm_percent=0.158,
    coefficient_count=192,
    update_count=5,
)


@pytest.fixture(scope="module")
def run():
    return load_stored_run("finished-run")


def replace_row(run, **changes):
    return replace_rows(run, [ROW.model_copy(update=changes)])


def create_errors(*codes):
    return [DiagnosticRecord(code=code, severity=Severity.ERROR, message="") for code in codes]


def test_linearity_table_formats_cells(run):
    table = build_linearity_table(replace_row(run))
    assert table.rows == [["Hill climbing", "31.00", "-51.1", "-59.4 / -58.4", "0.16", "192", "5", "pass"]]
    assert table.note == ""


def test_linearity_table_shows_dashes_for_unreachable_power(run):
    row = ResultRow(point_index=0, selection="domp", diagnostics=create_errors(CoreCode.POWER_UNREACHABLE))
    assert build_linearity_table(replace_rows(run, [row])).rows == [["DOMP", *["-"] * 6, "unreachable"]]


@pytest.mark.parametrize(
    ("metric_name", "expected_cells"), [("nmse", ["-51.1*", "-59.4 / -58.4"]), ("acpr", ["-51.1", "-59.4 / -58.4*"])]
)
def test_linearity_table_marks_metric_near_noise_floor(metric_name, expected_cells, run):
    table = build_linearity_table(replace_row(run, near_floor=[metric_name]))
    assert table.rows[0][2:4] == expected_cells
    assert table.note == NEAR_FLOOR_NOTE


def test_linearity_table_marks_evm_near_floor(run):
    table = build_linearity_table(replace_row(run, near_floor=["evm"]))
    assert [cell.endswith("*") for cell in table.rows[0][2:5]] == [False, False, True]


@pytest.mark.parametrize(
    ("changes", "expected_outcome", "has_failed"),
    [
        ({"selection": "none"}, "", False),
        ({"has_drift": True}, "pass, drift", False),
        ({"beyond_saturation": True}, "saturated", True),
        ({"diagnostics": create_errors(ResultCode.NMSE_LIMIT_EXCEEDED)}, "NMSE exceeded", True),
        (
            {"diagnostics": create_errors(ResultCode.ACPR_LIMIT_EXCEEDED, ResultCode.EVM_LIMIT_EXCEEDED)},
            "ACPR exceeded, EVM exceeded",
            True,
        ),
        ({"diagnostics": create_errors(ResultCode.LIMIT_EXCEEDED, ResultCode.LIMIT_EXCEEDED)}, "Limit exceeded", True),
    ],
)
def test_linearity_table_derives_outcome_from_codes(changes, expected_outcome, has_failed, run):
    table = build_linearity_table(replace_row(run, **changes))
    assert (table.rows[0][-1], 0 in table.failed_row_indices) == (expected_outcome, has_failed)


def test_linearity_table_has_no_outcome_without_limits(run):
    assert build_linearity_table(replace_setup(replace_row(run), limits={})).rows[0][-1] == ""


def test_linearity_table_leads_with_swept_values_and_mode(run):
    table = build_linearity_table(replace_row(run, sweep_values={"carrier": 850e6}, mode="warm start"))
    assert table.headings[: table.label_column_count] == ["carrier", "Method"]
    assert table.rows[0][: table.label_column_count] == ["850 MHz", "Hill climbing, warm start"]


@pytest.mark.parametrize(("evm_kind", "heading"), [("demodulated", "EVM, %"), ("in-band error", "In-band error, %")])
def test_linearity_table_names_evm_column_by_kind(evm_kind, heading, run):
    assert build_linearity_table(replace_row(run, evm_kind=evm_kind)).headings[4] == heading


def test_power_table_formats_cells(run):
    spread = SpreadRecord(output_power_db=0.01, nmse_db=0.04, acpr_db=0.12, evm_percent=0.02)
    run = replace_row(
        run,
        gain_db=50.884,
        compression_db=-0.01,
        dc_power_w=7.8,
        drain_efficiency_percent=16.14,
        pae_percent=15.92,
        spread=spread,
        acpr_floor_dbc=-62,
    )
    expected_cells = ["Hill climbing", "50.88", "0.0", "7.80", "16.1", "15.9", "0.04", "0.12", "-62.0"]
    assert build_power_table(run).rows == [expected_cells]


def test_instrument_table_lists_identity_by_role(run):
    table = build_instrument_table(run.manifest)
    assert [cells[0] for cells in table.rows] == ["generator", "analyzer", "supply"]
    assert table.rows[1][1:4] == ["Agilent Technologies N9030A", "US00000000", "A.14.04"]
