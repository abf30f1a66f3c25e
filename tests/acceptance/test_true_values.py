"""Known answers for the oracle, the design and the checks on which test_accuracy.py relies."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.accuracy_cases import (
    DUTY_CYCLES,
    Case,
    generate_file_signal,
    list_all_cases,
    list_covering_cases,
    list_factor_pairs,
    parse_case,
)
from tests.support.accuracy_checks import Comparison, Outcome, check_outcome
from tests.support.true_values import compute_true_figures


def list_failed_checks(impairment="clean", **fields):
    defaults = {"faults": [], "comparisons": [], "codes": set(), "warnings": {}}
    outcome = Outcome(case=Case("classj", impairment, "nr"), **defaults | fields)
    return [result.check for result in check_outcome(outcome) if not result.has_passed]


def test_true_figures_match_third_order_products_of_delayed_tones():
    signal = generate_file_signal(Case("classj", "clean", "two-tone"))
    phase = 2 * np.pi * 1e6 * (np.arange(3 * len(signal.samples)) / 3 - 0.37) / signal.sample_rate_hz
    output = 1j * (2 * np.cos(phase) + 0.01 * np.exp(-3j * phase) + 0.001 * np.exp(3j * phase))
    figures = compute_true_figures(signal, output)
    expected = {
        "output_power_dbm": 3.01,
        "acpr_lower_dbc": -43.01,
        "acpr_upper_dbc": -63.01,
        "nmse_db": -42.97,
        "evm_percent": 0,
    }
    assert figures == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("signal_name", DUTY_CYCLES)
def test_true_figures_refer_to_on_period(signal_name, seed):
    signal = generate_file_signal(Case("classj", "clean", signal_name, seed=seed))
    time_s = np.arange(len(signal.samples)) / signal.sample_rate_hz
    tones = 1e-3 * np.exp(2j * np.pi * 5e6 * time_s) + 1e-2 * np.exp(2j * np.pi * 1e6 * time_s)
    figures = compute_true_figures(signal, 10 * (signal.samples + tones))
    assert signal.active_mask.mean() == pytest.approx(DUTY_CYCLES[signal_name])
    assert figures["output_power_dbm"] == pytest.approx(20, abs=0.01)
    assert figures["acpr_upper_dbc"] == pytest.approx(-60, abs=0.1)
    assert figures["acpr_lower_dbc"] < -85
    assert figures["nmse_db"] == pytest.approx(-39.96, abs=0.1)
    assert figures["evm_percent"] == pytest.approx(1, rel=0.01)


def test_covering_design_contains_every_pair_of_levels():
    covered_pairs = set().union(*map(list_factor_pairs, list_covering_cases()))
    assert covered_pairs == set().union(*map(list_factor_pairs, list_all_cases()))


def test_parse_case_inverts_str_and_rejects_unknown_level():
    case = Case("doherty", "spur", "duty-20", 20, 7)
    assert parse_case(str(case)) == case
    with pytest.raises(ValueError, match="duty-21"):
        parse_case(str(replace(case, signal="duty-21")))


@pytest.mark.parametrize(
    ("key", "reported", "true", "is_marked", "expected"),
    [
        ("output_power_dbm", 31.09, 31, False, []),
        ("output_power_dbm", 30.89, 31, False, ["power"]),
        ("acpr_lower_dbc", -50.4, -50, False, []),
        ("acpr_upper_dbc", -50.6, -50, True, ["acpr"]),
        ("acpr_upper_dbc", -46.9, -50, False, ["floor"]),
        ("nmse_db", -46.9, -50, True, []),
        ("nmse_db", -53.1, -50, True, ["error"]),
        ("evm_percent", 1.4, 1, False, []),
        ("evm_percent", 1.42, 1, False, ["floor"]),
    ],
)
def test_check_outcome_applies_tolerances(key, reported, true, is_marked, expected):
    comparison = Comparison(selection="domp", key=key, reported=reported, true=true, is_marked=is_marked)
    assert list_failed_checks(comparisons=[comparison]) == expected


def test_check_outcome_detects_faults_and_missing_or_false_causes():
    assert list_failed_checks(faults=["servo_not_converged"]) == ["completion"]
    assert list_failed_checks(warnings={"spur": ""}) == ["clean"]
    assert list_failed_checks("spur", codes={"spur"}, warnings={"spur": ""}) == []
    assert list_failed_checks("spur", codes={"gain_step"}, warnings={"gain_step": ""}) == ["cause", "false-cause"]
