"""A subset of `python -m benchmarks.accuracy`. Its option `--case` prints every figure of one case."""

import pytest

from tests.support.accuracy_cases import parse_case
from tests.support.accuracy_checks import check_outcome, run_case

QUICK_CASES = [
    "classj,clean,nr,5,0",
    "doherty,clean,duty-20,5,1",
    "strong-memory,spur,two-tone,5,0",
    "nearly-linear,realistic,off-center,5,1",
    "classj,gain-drift,partly-filled,5,1",
    "doherty,phase-noise,duty-50,5,0",
    "doherty,clean,duty-5,5,2",
]
# Together with the quick cases, these contain every amplifier, impairment, signal and bandwidth.
SLOW_CASES = [
    "classj,realistic,nr,20,2",
    "strong-memory,iq-imbalance,duty-75,5,2",
    "nearly-linear,lo-leakage,duty-20,5,0",
    "classj,generator-ripple,off-center,5,0",
    "doherty,analyzer-ripple,nr,5,1",
    "classj,strong-ripple,nr,20,0",
    "nearly-linear,analyzer-toi,nr,5,2",
    "classj,residual-spur,duty-50,5,1",
    "doherty,oscillation,partly-filled,5,2",
    "strong-memory,trapping,duty-5,5,1",
    "classj,self-heating,duty-75,5,0",
    "nearly-linear,supply-meters,two-tone,20,1",
]


@pytest.mark.parametrize("name", [*QUICK_CASES, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW_CASES)])
def test_run_reports_true_figures_and_causes(name, tmp_path):
    outcome = run_case(parse_case(name), tmp_path)
    assert [result for result in check_outcome(outcome) if not result.has_passed] == []
    assert {comparison.selection for comparison in outcome.comparisons} == {"none", "domp"}


@pytest.mark.slow
def test_run_corrects_analyzer_ripple_with_two_tones(tmp_path):
    outcome = run_case(parse_case("nearly-linear,analyzer-ripple,two-tone,5,1"), tmp_path)
    assert [result for result in check_outcome(outcome) if not result.has_passed] == []


@pytest.mark.slow
def test_run_names_phase_noise_on_short_burst(tmp_path):
    outcome = run_case(parse_case("nearly-linear,phase-noise,duty-20,20,2"), tmp_path)
    assert [result for result in check_outcome(outcome) if not result.has_passed] == []
