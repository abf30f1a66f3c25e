import numpy as np
import pytest

from labdpd.config.search_bounds import Bounds
from labdpd.procedures.optimization.active_constraints import list_active_constraints
from labdpd.procedures.optimization.problem import Trial
from labdpd.procedures.optimization.search import has_converged, propose_next
from tests.support.search_surfaces import (
    BOUNDS,
    COEFFICIENTS,
    POWER,
    VOLTAGE,
    SyntheticAmplifier,
    create_problem,
    run_search,
)

POWER_PROBLEM = create_problem("output_power", {POWER: BOUNDS[POWER]})
EFFICIENCY_PROBLEM = create_problem("drain_efficiency", BOUNDS)


def list_search_trials(trials):
    return [trial for trial in trials if not trial.is_confirmation]


def list_constraints(problem, trials):
    return list_active_constraints(problem, list_search_trials(trials), trials[-1].values)


@pytest.mark.parametrize(
    ("amplifier", "expected_constraints"),
    [
        (SyntheticAmplifier(), ["acpr"]),
        (SyntheticAmplifier(saturated_dbm=36), ["acpr"]),  # the start fails
        (SyntheticAmplifier(saturated_dbm=50), [f"{POWER}.max"]),
        (SyntheticAmplifier(acpr_limit_dbc=-40, evm_limit_percent=8), ["saturation"]),
        (SyntheticAmplifier(floor_dbc=-55, floor_slope=2), ["acpr"]),  # no corner
    ],
)
def test_search_finds_highest_power_within_7_points(amplifier, expected_constraints):
    trials = run_search(amplifier, POWER_PROBLEM)

    assert len(trials) <= 7
    assert trials[-1].is_confirmation
    assert trials[-1].has_passed
    assert trials[-1].values[0] == pytest.approx(amplifier.find_optimum([POWER])[0], abs=0.1)
    assert list_constraints(POWER_PROBLEM, trials) == expected_constraints


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    "amplifier",
    [SyntheticAmplifier(), SyntheticAmplifier(floor_dbc=-54, floor_slope=1), SyntheticAmplifier(saturated_dbm=37)],
)
def test_search_matches_dense_grid_with_four_variables(amplifier, seed):
    trials = run_search(amplifier, EFFICIENCY_PROBLEM, seed=seed)

    values = np.array([trial.values for trial in trials])
    assert np.all((values >= EFFICIENCY_PROBLEM.minima) & (values <= EFFICIENCY_PROBLEM.maxima))
    assert len(trials) <= 30
    assert trials[-1].has_passed
    assert 10 ** (trials[-1].objective_db / 10) > amplifier.find_optimum(list(BOUNDS))[1] - 0.5
    assert f"{VOLTAGE}.min" in list_constraints(EFFICIENCY_PROBLEM, trials)


def test_search_approaches_saturation_from_below():
    amplifier = SyntheticAmplifier()

    trials = run_search(amplifier, create_problem("output_power", {POWER: Bounds(20.0, 44.0, 25.0)}))

    assert trials[0].has_passed
    assert max(trial.values[0] for trial in trials) < amplifier.find_optimum([POWER])[0] + 2


def test_search_repeats_its_proposal_for_equal_trials():
    trials = run_search(SyntheticAmplifier(), EFFICIENCY_PROBLEM, max_points=4)

    assert propose_next(EFFICIENCY_PROBLEM, trials[:2], 4).values == trials[2].values


def test_search_confirms_within_budget_before_convergence():
    trials = run_search(SyntheticAmplifier(), POWER_PROBLEM, max_points=3)

    assert [trial.is_confirmation for trial in trials] == [False, False, True]
    assert trials[-1].values == trials[1].values
    assert not has_converged(POWER_PROBLEM, trials[:2], 3)


def test_search_backs_off_by_payload_penalty_after_failed_confirmation():
    amplifier = SyntheticAmplifier(payload_penalty_db=0.5)

    trials = run_search(amplifier, POWER_PROBLEM)

    confirmations = [trial for trial in trials if trial.is_confirmation]
    assert not confirmations[0].has_passed
    assert confirmations[-1].has_passed
    assert confirmations[-1].values[0] == pytest.approx(amplifier.find_optimum([POWER])[0] - 0.5, abs=0.15)


def test_search_ends_unconfirmed_if_every_confirmation_fails():
    trials = run_search(SyntheticAmplifier(payload_penalty_db=20), POWER_PROBLEM)

    assert 1 <= sum(trial.is_confirmation for trial in trials) <= 4
    assert not trials[-1].has_passed


def test_search_bisects_to_highest_reachable_power():
    trials = run_search(SyntheticAmplifier(max_reachable_dbm=33.3), POWER_PROBLEM)

    assert trials[-1].values[0] == pytest.approx(33.3, abs=0.1)
    assert list_constraints(POWER_PROBLEM, trials) == ["unreachable"]


@pytest.mark.parametrize("amplifier", [SyntheticAmplifier(floor_dbc=-40), SyntheticAmplifier(max_reachable_dbm=20)])
def test_search_ends_at_lowest_power_without_feasible_point(amplifier):
    trials = run_search(amplifier, POWER_PROBLEM)

    assert [trial.values for trial in trials] == [(31.0,), (27.0,)]
    assert not any(trial.has_passed for trial in trials)


def test_search_ends_if_limit_is_never_observed():
    trials = [Trial(values=(power_dbm,), has_passed=False, objective_db=power_dbm) for power_dbm in (31.0, 27.0)]

    assert propose_next(POWER_PROBLEM, trials, 30) is None


def test_search_never_proposes_invalid_point():
    trials = run_search(SyntheticAmplifier(), POWER_PROBLEM, is_valid=lambda values: values[0] <= 33)

    assert max(trial.values[0] for trial in trials) <= 33
    assert trials[-1].values[0] > 32.5


def test_search_proposes_integers_for_integer_key():
    problem = create_problem("output_power", {POWER: BOUNDS[POWER], COEFFICIENTS: Bounds(5, 60, 20)})

    trials = run_search(SyntheticAmplifier(floor_dbc=-53, floor_slope=2), problem, max_points=12)

    assert all(float(trial.values[1]).is_integer() for trial in trials)
    assert trials[-1].has_passed
    assert trials[-1].values[1] > 45
