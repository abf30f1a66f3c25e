"""The choice of the next operating point, as a deterministic function of the trials so far."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from labdpd.dsp.arrays import RealArray
from labdpd.procedures.optimization.acquisition import (
    EXCLUSION_PENALTY,
    GUARD_DEVIATIONS,
    OVERDRIVE_GUARD_DB,
    VIOLATION_PENALTY,
    compute_excesses_db,
    compute_violation_db,
    get_tolerance_db,
    maximize_score,
)
from labdpd.procedures.optimization.back_off import find_backed_off_values, select_confirmation
from labdpd.procedures.optimization.problem import Problem, Proposal, Trial, Values, Variable, find_best_trial
from labdpd.procedures.optimization.surrogate import MIN_SIGNIFICANT_SHORTFALL_DB, Prediction, fit_surrogate

# All empirical, on the simulated amplifiers. Distances are in the unit of `Problem.convert_to_coordinates`.
MAX_BRACKET_DISTANCE = 1.0  # from the best trial to a failure that locates a limit
MAX_FINAL_BRACKET = 0.1  # the same distance, at which a search of one variable ends
PROBE_DB = 0.4  # how far beyond a predicted corner to test it
EXPLORATION_DEVIATIONS = 1.5
STAGNATION_DISTANCE = 0.4
EXPLORATION_DISTANCE = 0.8
MAX_EXPLORATION_LOSS_DB = 0.2  # of the predicted objective
NEAR_LIMIT_DB = 0.5
TYPICAL_FLOOR_SLOPE = 3.0  # dB of margin per dB of load
MAX_LOAD_ERROR_DB = 0.5
FEASIBILITY_DEVIATIONS = 2.0  # a limit is out of reach if even this optimistic prediction violates it
EXPLOITATION_POINT_COUNT = 2  # the last points of the budget do not explore
MAX_CONFIRMATION_COUNT = 4
POINTS_PER_BACK_OFF = 5  # one point in this many is reserved for backing off
MAX_REJECTION_COUNT = 8


def propose_next(
    problem: Problem,
    trials: Sequence[Trial],
    max_points: int,
    is_valid: Callable[[Values], bool] = lambda values: True,
) -> Proposal | None:
    """Return the next point of the search, or None if the optimum is confirmed or none can be.

    Args:
        problem: The variables.
        trials: The outcomes of all earlier proposals, in order.
        max_points: The maximum number of trials.
        is_valid: Returns whether a point may be measured. The variables' `start` must be valid.
    """
    if not trials:
        return Proposal(values=tuple(variable.start for variable in problem.variables))
    if trials[-1].is_confirmation:
        confirmation_count = sum(trial.is_confirmation for trial in trials)
        if trials[-1].has_passed or len(trials) >= max_points or confirmation_count >= MAX_CONFIRMATION_COUNT:
            return None
        values = _find_valid_values(lambda rejected: find_backed_off_values(problem, [*trials, *rejected]), is_valid)
        return select_confirmation(problem, trials, values)
    best = find_best_trial(trials)
    remaining_count = (_count_search_points(max_points) if best else max_points - 1) - len(trials)
    if remaining_count > 0:
        explores = remaining_count > EXPLOITATION_POINT_COUNT
        values = _find_valid_values(
            lambda rejected: _advance(problem, [*trials, *rejected], explores=explores), is_valid
        )
        if values:
            return Proposal(values=values)
    return Proposal(values=best.values, is_confirmation=True, source_index=trials.index(best)) if best else None


def has_converged(problem: Problem, trials: Sequence[Trial], max_points: int) -> bool:
    """Return whether the search, whose `trials` precede any confirmation, would end with more points too."""
    return len(trials) < _count_search_points(max_points) or _advance(problem, trials, explores=False) is None


def _count_search_points(max_points: int) -> int:
    """Return how many of `max_points` may precede the first confirmation."""
    return max_points - min(1 + max_points // POINTS_PER_BACK_OFF, MAX_CONFIRMATION_COUNT)


def _find_valid_values(
    find_values: Callable[[Sequence[Trial]], Values | None], is_valid: Callable[[Values], bool]
) -> Values | None:
    """Call `find_values` with each invalid result so far as a failed trial, until its result is valid."""
    rejected: list[Trial] = []
    while len(rejected) < MAX_REJECTION_COUNT and (values := find_values(rejected)):
        if is_valid(values):
            return values
        rejected.append(Trial(values=values, has_passed=False))
    return None


def _advance(problem: Problem, trials: Sequence[Trial], *, explores: bool) -> Values | None:
    """Return the most promising point that is expected to pass, or None if none improves on the best trial."""
    best = find_best_trial(trials)
    if best is None:
        return _seek_feasibility(problem, trials)
    failure_distance = min(
        (problem.compute_distance(trial.values, best.values) for trial in trials if not trial.has_passed),
        default=np.inf,
    )
    if len(problem.variables) == 1 and failure_distance <= MAX_FINAL_BRACKET:
        return None
    surrogate = fit_surrogate(problem, trials, best)
    objective_slope = max(variable.objective_slope for variable in problem.variables)
    deviations = EXPLORATION_DEVIATIONS if explores and len(problem.variables) > 1 else 0.0

    def compute_score_db(guard_db: float, values: RealArray) -> RealArray:
        prediction = surrogate.predict_figures(values, guard_db, GUARD_DEVIATIONS)
        load_error_db = _estimate_load_error_db(prediction)
        bonus_db = deviations * np.hypot(prediction.objective_error_db, objective_slope * load_error_db)
        return prediction.objective_db + bonus_db - VIOLATION_PENALTY * compute_violation_db(prediction)

    min_score_db = surrogate.predict_figures(np.array([best.values])).objective_db[0] + get_tolerance_db(problem)
    # Passing trials alone do not locate the corner at saturation, so a step beyond the predicted one tests it.
    is_located = failure_distance <= MAX_BRACKET_DISTANCE or (best.shortfall_db or 0.0) > MIN_SIGNIFICANT_SHORTFALL_DB
    guards_db = [OVERDRIVE_GUARD_DB] if is_located else [OVERDRIVE_GUARD_DB, -PROBE_DB]
    for guard_db in guards_db:
        values, score_db = maximize_score(problem, trials, best, partial(compute_score_db, guard_db))
        if score_db > min_score_db:
            break
    if deviations and _is_stagnating(problem, [*(trial.values for trial in trials), values]):
        # The model may be confident and wrong, which only a point in an unvisited region reveals.
        distant_values, distant_score_db = maximize_score(
            problem, trials, best, partial(compute_score_db, 0.0), min_distance=EXPLORATION_DISTANCE
        )
        if distant_score_db > min_score_db - MAX_EXPLORATION_LOSS_DB:
            return distant_values
    return values if score_db > min_score_db else None


def _is_stagnating(problem: Problem, points: Sequence[Values]) -> bool:
    """Return whether each of the last two `points` is close to an earlier one."""
    return all(
        any(problem.compute_distance(points[index], other) < STAGNATION_DISTANCE for other in points[:index])
        for index in (-2, -1)
    )


def _estimate_load_error_db(prediction: Prediction) -> RealArray:
    """Return the uncertainty of the highest passing load, for points that are near saturation or a limit."""
    floor_errors_db = prediction.floor_errors_db * (prediction.excesses_db > -NEAR_LIMIT_DB) / TYPICAL_FLOOR_SLOPE
    errors_db = np.vstack([prediction.overdrive_error_db * (prediction.overdrive_db > 0), floor_errors_db])
    return np.minimum(errors_db.max(axis=0), MAX_LOAD_ERROR_DB)


def _seek_feasibility(problem: Problem, trials: Sequence[Trial]) -> Values | None:
    """Return the next point of a search in which no trial has passed, or None if none is expected to."""
    explained = [trial for trial in trials if trial.objective_db is not None and not trial.is_unexplained_failure]
    if not explained:
        middle = problem.convert_to_values(problem.convert_to_coordinates(problem.maxima) / 2).tolist()
        fallbacks = [_lower_load(problem, trials[0].values), _lower_load(problem, middle)]
        return next((values for values in fallbacks if all(values != trial.values for trial in trials)), None)
    center = max(explained, key=lambda trial: (not trial.is_saturated, min(trial.margins_db.values(), default=0.0)))
    surrogate = fit_surrogate(problem, trials, center)

    def compute_score_db(values: RealArray) -> RealArray:
        prediction = surrogate.predict_figures(values, OVERDRIVE_GUARD_DB, GUARD_DEVIATIONS)
        return prediction.objective_db - VIOLATION_PENALTY * compute_violation_db(prediction)

    def compute_optimistic_margin_db(values: RealArray) -> RealArray:
        return -compute_excesses_db(surrogate.predict_figures(values), -FEASIBILITY_DEVIATIONS).max(axis=0)

    values, score_db = maximize_score(problem, trials, center, compute_score_db)
    violation_db = compute_violation_db(surrogate.predict_figures(np.array([values])))[0]
    if violation_db == 0 and score_db > -EXCLUSION_PENALTY / 2:
        return values
    lowest_load = _lower_load(problem, trials[0].values)
    if all(lowest_load != trial.values for trial in trials):
        return lowest_load
    values, margin_db = maximize_score(problem, trials, center, compute_optimistic_margin_db, max_step=np.inf)
    return values if margin_db > 0 else None


def _lower_load(problem: Problem, values: Sequence[float]) -> Values:
    """Return `values`, with each variable that affects the peak load at its safe bound."""

    def select_value(variable: Variable, value: float) -> float:
        candidates = np.array([value, variable.minimum, variable.maximum])
        return float(candidates[np.argmin(variable.compute_load_db(candidates))])

    return tuple(map(select_value, problem.variables, values, strict=True))
