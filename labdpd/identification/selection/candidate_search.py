"""The DOMP search: pursuit, refinement by exchanges, candidate expansion, and pruning on validation samples.

Refined selections of n terms are compared by the cost NMSE (dB) + size_penalty_db * log2(n).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labdpd.core.decibels import convert_power_to_db
from labdpd.identification.dataset import RegressionDataset, get_max_tap_offset
from labdpd.identification.normal_equations import NormalEquations, build_normal_equations, compute_ridge_parameter
from labdpd.identification.options import FitOptions
from labdpd.identification.selection.candidates import (
    create_initial_candidates,
    expand_candidates,
    filter_by_memory_span,
)
from labdpd.identification.selection.criteria import compute_tolerance_db
from labdpd.identification.selection.domp import DompResult, run_domp
from labdpd.identification.selection.exchange import IncrementalLeastSquares, iterate_backward_elimination
from labdpd.identification.selection.stop_reasons import SearchStopReason
from labdpd.models.search_history import SizeErrorPoint
from labdpd.models.terms import Term

# These constants are heuristic, with no recorded sensitivity study.
MAX_EXPANSIONS = 8
MIN_EXPANSION_GAIN_FRACTION = 0.5  # of the size penalty
MIN_SAMPLES_PER_WINDOW_SAMPLE = 16
# Pruning ends at a model that is this much smaller than the best one, and this much worse.
PRUNING_STOP_SIZE_RATIO = 0.7
PRUNING_STOP_NMSE_INCREASE_DB = 0.5


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchIteration:
    """The selection from one set of candidates.

    Attributes:
        equations: The normal equations of the candidates, including the ridge.
        ridge: The ridge.
        pursuit: The result of DOMP, before refinement.
        support: The indices of the selected candidates, most significant first.
        cost_db: The penalized NMSE of the selection.
    """

    equations: NormalEquations
    ridge: float
    pursuit: DompResult
    support: list[int]
    cost_db: float

    @property
    def terms(self) -> list[Term]:
        """The selected terms, most significant first."""
        return [self.equations.terms[column] for column in self.support]


def search_candidates(
    dataset: RegressionDataset, options: FitOptions, max_coefficients: int, initial_terms: Sequence[Term]
) -> SearchIteration:
    """Select from the initial candidates, then expand them around the selection while the cost falls.

    Args:
        dataset: The samples to search on.
        options: The stopping criterion and the refinement settings.
        max_coefficients: The maximum size of the selection.
        initial_terms: An earlier selection, which is added to the candidates and tried as a starting point.

    Returns:
        The iteration with the lowest cost.
    """
    candidates = _filter_candidates(list(dict.fromkeys([*initial_terms, *create_initial_candidates()])), dataset)
    tried_shapes = {term._replace(delay=0) for term in candidates}
    best = select_from_candidates(dataset, candidates, options, max_coefficients, initial_terms)
    for _ in range(MAX_EXPANSIONS):
        if best.pursuit.stop_reason is SearchStopReason.EXACT_FIT:
            break
        candidates = _filter_candidates(expand_candidates(best.terms, tried_shapes), dataset)
        latest = select_from_candidates(dataset, candidates, options, max_coefficients, best.terms)
        improvement_db = best.cost_db - latest.cost_db
        if improvement_db > 0:
            best = latest
        if improvement_db < MIN_EXPANSION_GAIN_FRACTION * options.size_penalty_db:
            break
    return best


def select_from_candidates(
    dataset: RegressionDataset,
    candidates: Sequence[Term],
    options: FitOptions,
    max_coefficients: int,
    initial_terms: Sequence[Term],
) -> SearchIteration:
    """Run DOMP on fixed candidates and, if `options.refine` is set, refine its selection.

    Refinement repeats DOMP with a ridge, truncates the support at the lowest cost, and improves it by exchanges.

    Args:
        dataset: The samples to search on.
        candidates: The terms to select from.
        options: The stopping criterion and the refinement settings.
        max_coefficients: The maximum size of the selection.
        initial_terms: An earlier selection. The exchanges start from it if it fits better than DOMP's.
    """
    tolerance_db = compute_tolerance_db(options.stop, dataset.sample_count)
    unregularized = build_normal_equations(dataset, candidates)
    ridge = options.regularization
    equations = unregularized.add_ridge(ridge)
    pursuit = run_domp(equations, tolerance_db, max_coefficients)
    if not options.refine:
        cost_db = pursuit.nmse_db[-1] + max(tolerance_db, 0) * len(pursuit.support)
        return SearchIteration(
            equations=equations, ridge=ridge, pursuit=pursuit, support=pursuit.support, cost_db=cost_db
        )

    ridge += compute_ridge_parameter(pursuit.nmse_db[-1])
    equations = unregularized.add_ridge(ridge)
    pursuit = run_domp(equations, tolerance_db, max_coefficients)
    size = len(pursuit.support)
    if options.stop is not None:
        size, _ = min(enumerate(pursuit.nmse_db, 1), key=lambda point: _compute_cost_db(point, options))
    solver = _choose_starting_point(equations, pursuit.support[:size], initial_terms)
    solver.exchange_columns()
    support = [solver.support[position] for position in np.argsort(-solver.removal_costs)]
    cost_db = _compute_cost_db((len(support), convert_power_to_db(solver.nmse)), options)
    return SearchIteration(equations=equations, ridge=ridge, pursuit=pursuit, support=support, cost_db=cost_db)


def prune_by_validation(
    iteration: SearchIteration, validation_dataset: RegressionDataset, options: FitOptions
) -> tuple[list[Term], list[SizeErrorPoint]]:
    """Remove terms by backward elimination, and choose the size with the lowest cost on validation samples.

    The BIC alone selects too many terms, because an oversampled residual is not white.

    Args:
        iteration: The selection to prune.
        validation_dataset: Samples that the search did not use.
        options: Provides the size penalty.

    Returns:
        The terms of the best model, and the validation NMSE of every size that was evaluated, by increasing size.
    """
    pool_columns = list(dict.fromkeys([*iteration.support, *iteration.pursuit.support]))
    training_equations = iteration.equations.select_columns(pool_columns)
    validation_equations = build_normal_equations(validation_dataset, training_equations.terms)
    support_by_point: dict[SizeErrorPoint, list[int]] = {}
    for support in iterate_backward_elimination(training_equations, range(len(iteration.support))):
        coefficients = training_equations.select_columns(support).solve_coefficients()
        nmse_db = convert_power_to_db(validation_equations.select_columns(support).evaluate_nmse(coefficients))
        support_by_point[len(support), nmse_db] = support
        best_size, best_nmse_db = min(support_by_point, key=lambda point: _compute_cost_db(point, options))
        is_much_smaller = len(support) < PRUNING_STOP_SIZE_RATIO * best_size
        if is_much_smaller and nmse_db > best_nmse_db + PRUNING_STOP_NMSE_INCREASE_DB:
            break
    best_support = support_by_point[best_size, best_nmse_db]
    return [training_equations.terms[column] for column in best_support], sorted(support_by_point)


def _filter_candidates(terms: Sequence[Term], dataset: RegressionDataset) -> list[Term]:
    """Return the terms whose memory the dataset can identify, and whose output is zero in the gaps of a burst."""
    if dataset.active_mask is not None:
        terms = [term for term in terms if term.has_carrier]
    max_window = dataset.active_count // MIN_SAMPLES_PER_WINDOW_SAMPLE
    if dataset.max_window is not None:
        max_window = min(max_window, dataset.max_window)
    return filter_by_memory_span(terms, max_tap_offset=get_max_tap_offset(dataset.active_count), max_window=max_window)


def _choose_starting_point(
    equations: NormalEquations, support: list[int], initial_terms: Sequence[Term]
) -> IncrementalLeastSquares:
    """Return the fit on `support`, or that on `initial_terms` resized to match, whichever has the lower NMSE."""
    pursuit_solver = IncrementalLeastSquares(equations, support)
    column_by_term = {term: column for column, term in enumerate(equations.terms)}
    initial_support = [column_by_term[term] for term in initial_terms if term in column_by_term]
    if not initial_support:
        return pursuit_solver
    initial_solver = IncrementalLeastSquares(equations, initial_support)
    initial_solver.resize_support(len(support))
    return initial_solver if initial_solver.nmse < pursuit_solver.nmse else pursuit_solver


def _compute_cost_db(point: SizeErrorPoint, options: FitOptions) -> float:
    size, nmse_db = point
    return nmse_db + options.size_penalty_db * math.log2(size)
