"""Identification of the limits and bounds that prevent a better operating point."""

from collections.abc import Sequence

import numpy as np

from labdpd.procedures.optimization.problem import Problem, Trial, Values, find_best_trial
from labdpd.procedures.optimization.surrogate import fit_surrogate
from labdpd.results.optimum import SATURATION_CONSTRAINT, UNREACHABLE_CONSTRAINT

PROBE_STEP = 0.25  # in the unit of `Problem.convert_to_coordinates`; several times the search's guards and tolerance
MAX_FAILURE_DISTANCE = 0.5
MAX_SATURATION_DISTANCE_DB = 0.1  # a limit at the corner is always within a probe step of saturation
BOUND_TOLERANCE = 0.01  # of a variable's range; the search may end a few steps from an active bound
MIN_EFFECT_DB = 1e-3


def list_active_constraints(problem: Problem, trials: Sequence[Trial], values: Values) -> list[str]:
    """Return the constraints that the model predicts within a small step from the best trial of the search.

    Args:
        problem: The variables.
        trials: The trials of the search, of which at least one has passed.
        values: The optimum, which differs from the best trial after a back-off. Only its bounds can be active.

    Returns:
        Keys of `Trial.margins_db`, "saturation", "unreachable", and "KEY.min" or "KEY.max" for a variable's bound.
    """
    best = find_best_trial(trials)
    assert best
    surrogate = fit_surrogate(problem, trials, best)
    names = [*surrogate.limit_names, SATURATION_CONSTRAINT]
    origin = np.array(best.values)
    steps = np.diag(PROBE_STEP * (problem.maxima - problem.minima) / problem.convert_to_coordinates(problem.maxima))
    # A step that would change the sign of a voltage is shortened.
    probes = np.vstack(
        [origin, origin + steps, np.where(origin > 0, np.maximum(origin - steps, origin / 2), origin - steps)]
    )
    prediction = surrogate.predict_figures(probes)
    excesses_db = np.vstack([prediction.excesses_db, prediction.saturation_excess_db])
    is_active = excesses_db.max(axis=1) > 0
    is_active[-1] = excesses_db[-1, 0] > -MAX_SATURATION_DISTANCE_DB
    failures = [trial for trial in trials if not trial.has_passed]
    nearest = min(failures, key=lambda trial: problem.compute_distance(trial.values, best.values), default=None)
    if nearest and problem.compute_distance(nearest.values, best.values) > MAX_FAILURE_DISTANCE:
        nearest = None
    if nearest and not is_active.any():  # the model misses a limit whose margin is noisy and changes slowly
        is_active = np.array([*(nearest.margins_db.get(name, 0) < 0 for name in names[:-1]), nearest.is_saturated])
    active = [name for name, is_reached in zip(names, is_active, strict=True) if is_reached]
    if nearest and nearest.objective_db is None:
        active.append(UNREACHABLE_CONSTRAINT)

    # A bound is active if a step beyond it raises the objective, or relieves an active limit.
    gains_db = np.vstack([prediction.objective_db, -excesses_db[is_active]])
    is_useful = ((gains_db[:, 1:] - gains_db[:, :1]).max(axis=0) > MIN_EFFECT_DB).reshape(2, -1)
    for index, (variable, value) in enumerate(zip(problem.variables, values, strict=True)):
        tolerance = BOUND_TOLERANCE * (variable.maximum - variable.minimum)
        if value >= variable.maximum - tolerance and is_useful[0, index]:
            active.append(f"{variable.name}.max")
        if value <= variable.minimum + tolerance and is_useful[1, index]:
            active.append(f"{variable.name}.min")
    return active
