import pytest

from labdpd.report.tables import build_worst_case_table
from labdpd.results.summary import build_result_document
from labdpd.results.worst_case import find_worst_cases
from tests.results.builders import POWER_KEY, build_row, build_run, build_unreachable_row

SWEEP = {f"sweep.{POWER_KEY}": ["29 dBm", "30 dBm", "31 dBm"]}


def index_worst_cases(rows, overrides=None):
    return {
        (case.row.selection, case.figure): case for case in find_worst_cases(build_run(rows, SWEEP | (overrides or {})))
    }


def test_worst_case_has_its_own_point_for_each_method_and_limit_and_ignores_baseline():
    rows = [
        build_row(0, "none", acpr_lower_dbc=-20.0),
        build_row(0, acpr_lower_dbc=-48.0),
        build_row(0, "hc", evm_percent=2.0),
        build_row(1, evm_percent=4.0),
        build_row(1, "hc", acpr_upper_dbc=-53.0),
    ]
    cases = index_worst_cases(rows)
    assert {key: (case.row.point_index, case.value, case.limit) for key, case in cases.items()} == {
        ("domp", "acpr"): (0, -48.0, -50.0),
        ("domp", "evm"): (1, 4.0, 8.0),
        ("hc", "acpr"): (1, -53.0, -50.0),
        ("hc", "evm"): (0, 2.0, 8.0),
    }
    assert cases["domp", "acpr"].margin_db == -2.0
    assert cases["domp", "evm"].margin_db == pytest.approx(6.02, abs=0.01)


def test_worst_case_of_preset_compares_margins_to_limit_of_each_modulation():
    rows = [build_row(0, modulation="qpsk", evm_percent=9.0), build_row(1, modulation="256qam", evm_percent=3.0)]
    case = index_worst_cases(rows, {"limits.evm": None, "limits.preset": "nr-wide-area-a"})["domp", "evm"]
    assert (case.row.point_index, case.limit) == (1, 3.5)


def test_worst_case_uses_stored_margin_that_allows_for_analyzer_bias():
    rows = [build_row(0, acpr_lower_dbc=-52.0), build_row(1, limit_margins_db={"acpr": -0.5})]
    case = index_worst_cases(rows)["domp", "acpr"]
    assert (case.row.point_index, case.margin_db) == (1, -0.5)


def test_worst_case_prefers_unobserved_figure_and_counts_unreachable_points():
    rows = [build_row(0, acpr_lower_dbc=-30.0), build_row(1, acpr_upper_dbc=None), build_unreachable_row(2)]
    run = build_run(rows, SWEEP)
    document = build_result_document(run)["worst_case"][0]
    assert (document["figure"], document["point"], document["label"]) == ("acpr", 1, "point 1")
    assert (document["value"], document["margin_db"], document["unreachable_point_count"]) == (None, None, 1)
    assert build_worst_case_table(run).failed_row_indices == {0}


@pytest.mark.parametrize("overrides", [{}, SWEEP | {"limits": None}])
def test_worst_case_is_empty_without_sweep_or_limits(overrides):
    assert build_worst_case_table(build_run([build_row()], overrides)) is None
