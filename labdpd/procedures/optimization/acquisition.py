"""The maximization of a score over the points that the search may measure next."""

from collections.abc import Callable, Sequence

import numpy as np
lazy from scipy.optimize import differential_evolution
lazy from scipy.spatial.distance import cdist

from labdpd.dsp.arrays import RealArray
from labdpd.procedures.optimization.problem import Problem, Trial, Values
from labdpd.procedures.optimization.surrogate import Prediction

# All empirical, on the simulated amplifiers. Distances are in the unit of `Problem.convert_to_coordinates`.
MAX_STEP = 3.0  # from the best trial, along each axis and in peak load
# The step in peak load shrinks as the predistorter's peak expansion nears the value that is typical at saturation.
SATURATED_PEAK_EXPANSION_DB = 5.0
MIN_LOAD_STEP_DB = 1.5
MIN_DISTANCE = 0.02  # from any trial
POWER_TOLERANCE_DB = 0.04  # the search ends when it expects a smaller improvement
EFFICIENCY_TOLERANCE_DB = 0.01
# A proposal keeps these distances from the predicted limits, which covers the power servo's error.
OVERDRIVE_GUARD_DB = 0.02
MARGIN_GUARD_DB = 0.1
GUARD_DEVIATIONS = 0.15
VIOLATION_PENALTY = 100.0  # per dB; far more than any objective gains from a violation
EXCLUSION_PENALTY = 1e5
GENERATION_COUNT = 40
POPULATION_SIZE = 64


def get_tolerance_db(problem: Problem) -> float:
    """Return the smallest improvement of the objective that is worth a point."""
    return POWER_TOLERANCE_DB if problem.is_objective_exact else EFFICIENCY_TOLERANCE_DB


def compute_excesses_db(prediction: Prediction, deviations: float, guard_db: RealArray | float = 0.0) -> RealArray:
    """Return the excess over each limit and, in the last row, over the tolerated saturation."""
    excesses_db = prediction.excesses_db + deviations * prediction.floor_errors_db + guard_db
    return np.vstack([excesses_db, prediction.saturation_excess_db])


def compute_violation_db(prediction: Prediction, guard_db: RealArray | float = MARGIN_GUARD_DB) -> RealArray:
    """Return the sum of the guarded excesses, which is 0 for a point that is expected to pass."""
    return np.maximum(compute_excesses_db(prediction, GUARD_DEVIATIONS, guard_db), 0).sum(axis=0)


def maximize_score(
    problem: Problem,
    trials: Sequence[Trial],
    center: Trial,
    compute_score_db: Callable[[RealArray], RealArray],
    *,
    max_step: float = MAX_STEP,
    min_distance: float = MIN_DISTANCE,
) -> tuple[Values, float]:
    """Return the best new point within `max_step` of `center` and `min_distance` from any trial, and its score.

    A point that is nearer to an unexplained failure than to any other trial is excluded, which bisects the way to it.
    """
    coordinates = problem.convert_to_coordinates([trial.values for trial in trials])
    is_unexplained = np.array([trial.is_unexplained_failure for trial in trials])
    load_step_db = np.clip(SATURATED_PEAK_EXPANSION_DB - center.peak_expansion_db, MIN_LOAD_STEP_DB, MAX_STEP)
    max_load_db = problem.compute_load_db(np.array(center.values)) + load_step_db

    def compute_cost(columns: RealArray) -> RealArray:
        values = problem.convert_to_values(columns.T)
        distances = cdist(problem.convert_to_coordinates(values), coordinates)
        is_excluded = (distances.min(axis=1) < min_distance) | is_unexplained[distances.argmin(axis=1)]
        excess_load_db = np.maximum(problem.compute_load_db(values) - max_load_db, 0)
        penalty = EXCLUSION_PENALTY * is_excluded + VIOLATION_PENALTY * excess_load_db
        return np.asarray(penalty - compute_score_db(values))

    origin = problem.convert_to_coordinates(center.values)
    lower = np.maximum(origin - max_step, 0)
    upper = np.minimum(origin + max_step, problem.convert_to_coordinates(problem.maxima))
    # The margin around the box is clipped onto it, so that the population reaches the bounds exactly.
    margin = (upper - lower) / 10
    result = differential_evolution(  # type: ignore[call-overload]  # the stubs lack a vectorized function
        lambda columns: compute_cost(np.clip(columns.T, lower, upper).T),
        list(zip(lower - margin, upper + margin, strict=True)),
        maxiter=GENERATION_COUNT,
        popsize=POPULATION_SIZE // len(origin),
        tol=0,
        atol=get_tolerance_db(problem) / 20,
        x0=origin,
        rng=0,
        polish=False,
        updating="deferred",
        vectorized=True,
    )
    return tuple(problem.convert_to_values(np.clip(result.x, lower, upper)).tolist()), -float(result.fun)
