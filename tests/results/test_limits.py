import pytest

from labdpd.config.loader import load_setup
from labdpd.config.schema.measurement import LimitSettings
from labdpd.results.codes import ResultCode
from labdpd.results.limits import find_limit_violations, format_above_limit, is_subject_to_limits
from tests.results.builders import build_manifest, build_row

LIMITS = LimitSettings.model_validate({"acpr": "-50 dBc", "evm": "2 %", "nmse": "-40 dB"})


@pytest.mark.parametrize(
    ("metrics", "expected_codes"),
    [
        ({"acpr_lower_dbc": -50, "evm_percent": 2, "nmse_db": -40}, []),
        ({"acpr_lower_dbc": -49.99}, [ResultCode.ACPR_LIMIT_EXCEEDED]),
        ({"acpr_upper_dbc": -49.99}, [ResultCode.ACPR_LIMIT_EXCEEDED]),
        ({"evm_percent": 2.01, "nmse_db": -39.99}, [ResultCode.EVM_LIMIT_EXCEEDED, ResultCode.NMSE_LIMIT_EXCEEDED]),
    ],
)
def test_find_limit_violations_reports_each_metric_above_limit(metrics, expected_codes):
    assert [violation.code for violation in find_limit_violations(build_row(**metrics), LIMITS)] == expected_codes


@pytest.mark.parametrize(("worst_case_dbc", "expected_codes"), [(-49, [ResultCode.ACPR_LIMIT_EXCEEDED]), (-51, [])])
def test_find_limit_violations_applies_limit_to_worst_case(worst_case_dbc, expected_codes):
    violations = find_limit_violations(build_row(), LIMITS, {"acpr": worst_case_dbc})

    assert [violation.code for violation in violations] == expected_codes


def test_find_limit_violations_skips_missing_limits():
    assert find_limit_violations(build_row(nmse_db=-1), LimitSettings()) == []


def test_find_limit_violations_rejects_unobserved_side():
    violations = find_limit_violations(build_row(acpr_lower_dbc=None), LIMITS)

    assert [violation.code for violation in violations] == [ResultCode.ACPR_LIMIT_EXCEEDED]


@pytest.mark.parametrize(("value", "expected"), [(3.6, "3.60"), (3.503, "3.503"), (3.50004, "3.50004")])
def test_format_above_limit_shows_the_excess(value, expected):
    assert format_above_limit(value, 3.5, "%").split()[0] == expected


@pytest.mark.parametrize(
    ("setup_selection", "row_selection", "conventions", "expected"),
    [("domp", "domp", 2, True), ("domp", "none", 2, False), ("none", "none", 2, False), ("none", "none", 1, True)],
)
def test_limits_apply_to_baseline_only_in_released_runs(setup_selection, row_selection, conventions, expected):
    setup = load_setup("classj", {"dpd.selection": setup_selection}).setup
    manifest = build_manifest().model_copy(update={"conventions": conventions})

    assert is_subject_to_limits(build_row(selection=row_selection), setup, manifest) == expected
