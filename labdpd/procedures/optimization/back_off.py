"""The choice of the next candidate after a failed confirmation."""

from collections.abc import Sequence

import numpy as np

from labdpd.dsp.arrays import RealArray
from labdpd.procedures.optimization.acquisition import (
    EXCLUSION_PENALTY,
    GUARD_DEVIATIONS,
    MARGIN_GUARD_DB,
    OVERDRIVE_GUARD_DB,
    VIOLATION_PENALTY,
    compute_violation_db,
    get_tolerance_db,
    maximize_score,
)
from labdpd.procedures.optimization.problem import Problem, Proposal, Trial, Values, find_best_trial
from labdpd.procedures.optimization.surrogate import fit_surrogate

MAX_PAYLOAD_OVERDRIVE_DB = 2.0  # twice the usual range of the PAPR of short payloads
PAYLOAD_OVERDRIVE_COUNT = 201  # for steps of 0.01 dB


def find_backed_off_values(problem: Problem, trials: Sequence[Trial]) -> Values | None:
    """Return a point with the additional margin that the last confirmation lacked."""
    failures = [trial for trial in trials if trial.is_confirmation]
    failure = failures[-1]
    surrogate = fit_surrogate(problem, trials, failure)
    # The other payload's peaks act as an offset of the overdrive. What that does not explain is added to the excesses.
    offsets_db = np.linspace(0, MAX_PAYLOAD_OVERDRIVE_DB, PAYLOAD_OVERDRIVE_COUNT)
    predicted = surrogate.predict_figures(np.tile(failure.values, (len(offsets_db), 1)), offsets_db)
    observed_db = np.array([[-failure.margins_db.get(name, np.nan)] for name in surrogate.limit_names])
    residuals_db = np.nan_to_num(observed_db - predicted.excesses_db)
    index = np.argmin(np.sum(residuals_db**2, axis=0) + offsets_db**2)
    errors_db = np.maximum(residuals_db[:, index, np.newaxis], 0)
    # The guards double with each failure.
    factor = 2 ** (len(failures) - 1)
    max_objective_db = predicted.objective_db[0] - factor * get_tolerance_db(problem)

    def compute_score_db(values: RealArray) -> RealArray:
        prediction = surrogate.predict_figures(
            values, offsets_db[index] + factor * OVERDRIVE_GUARD_DB, GUARD_DEVIATIONS
        )
        violation_db = compute_violation_db(prediction, errors_db + factor * MARGIN_GUARD_DB)
        violation_db += np.maximum(prediction.objective_db - max_objective_db, 0)
        return prediction.objective_db - VIOLATION_PENALTY * violation_db

    values, score_db = maximize_score(problem, trials, failure, compute_score_db)
    return values if score_db > -EXCLUSION_PENALTY / 2 else None


def select_confirmation(problem: Problem, trials: Sequence[Trial], backed_off: Values | None) -> Proposal | None:
    """Return an earlier trial with the margin that the confirmations lacked, unless `backed_off` is better."""
    failures = [trial for trial in trials if trial.is_confirmation]
    best = find_best_trial(trials)
    assert best
    # How much margin each limit lost with the other payload.
    losses_db = [
        (name, source.margins_db[name] - margin_db)
        for failure in failures
        for source in trials
        if source.has_passed and source.values == failure.values
        for name, margin_db in failure.margins_db.items()
        if margin_db < 0
    ]
    candidate = find_best_trial(
        [
            trial
            for trial in trials
            if trial.has_passed
            and all(trial.values != failure.values for failure in failures)
            and all(trial.margins_db[name] > loss_db + len(failures) * MARGIN_GUARD_DB for name, loss_db in losses_db)
        ]
    )
    if candidate and backed_off:
        surrogate = fit_surrogate(problem, trials, best)
        objectives_db = surrogate.predict_figures(np.array([candidate.values, backed_off])).objective_db
        if objectives_db[1] > objectives_db[0]:
            candidate = None
    if candidate:
        return Proposal(values=candidate.values, is_confirmation=True, source_index=trials.index(candidate))
    return Proposal(values=backed_off, is_confirmation=True) if backed_off else None
