"""The term selectors, one class for each value of the `selection` option."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import override

from labdpd.core.errors import InputError
from labdpd.identification.codes import IdentificationCode
from labdpd.identification.dataset import RegressionDataset, get_max_tap_offset
from labdpd.identification.normal_equations import NormalEquations
from labdpd.identification.options import FitOptions, SelectionName
from labdpd.identification.selection.candidate_search import (
    SearchIteration,
    prune_by_validation,
    search_candidates,
    select_from_candidates,
)
from labdpd.identification.selection.candidates import COMPACT_TERMS
from labdpd.identification.selection.criteria import compute_tolerance_db
from labdpd.identification.selection.domp import DompResult
from labdpd.identification.selection.hill_climbing import HillClimbResult, run_hill_climbing
from labdpd.identification.selection.stop_reasons import SearchStopReason
from labdpd.models.search_history import SearchHistory
from labdpd.models.terms import Term, gmp

# Heuristic limits against overfitting and long searches.
MIN_SAMPLES_PER_COEFFICIENT = 4
DEFAULT_MAX_COEFFICIENTS = 1000

# GMP structures of 1 to 206 terms. The largest has the size of the hill-climbing result of Becerra et al. (2020); the
# others are heuristic.
STANDARD_GMP_STRUCTURES = (
    (0, 0),
    (2, 0),
    (4, 0),
    (4, 1),
    (4, 3),
    (5, 3, 2, 1, 1, 2, 1, 1),
    (5, 4, 2, 2, 2, 2, 2, 2),
    (5, 5, 3, 2, 2, 3, 2, 4),
    (5, 7, 3, 2, 2, 4, 4, 7),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class SelectionResult:
    """The output of a selector.

    Attributes:
        terms: The selected terms.
        ridge: The ridge with which to estimate their coefficients.
        history: How they were selected.
        equations: Their normal equations on the whole dataset, including the ridge, if the search computed them.
    """

    terms: Sequence[Term]
    ridge: float
    history: SearchHistory
    equations: NormalEquations | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Selector(ABC):
    """Selects the terms of a model. `identify_model` documents the fields."""

    dataset: RegressionDataset
    options: FitOptions
    initial_terms: Sequence[Term]
    max_search_samples: int

    @abstractmethod
    def select_terms(self) -> SelectionResult:
        """Return the terms, and the history of the search."""

    @property
    def max_coefficients(self) -> int:
        """The size limit that results from the options and the length of the dataset."""
        return min(self.options.max_coefficients or DEFAULT_MAX_COEFFICIENTS, self._max_identifiable_coefficients)

    @property
    def _max_identifiable_coefficients(self) -> int:
        return self.dataset.sample_count // MIN_SAMPLES_PER_COEFFICIENT

    @property
    def _hill_climbing_tolerance_db(self) -> float:
        return max(compute_tolerance_db(self.options.stop, self.dataset.sample_count), 0.0)

    def _run_hill_climbing(self, max_coefficients: int) -> HillClimbResult:
        return run_hill_climbing(
            self.dataset, self._hill_climbing_tolerance_db, max_coefficients, use_ridge=self.options.refine
        )


class LeastSquaresSelector(Selector):
    """Keeps all of the caller's terms. Without any, it uses the largest standard GMP within the limits."""

    @override
    def select_terms(self) -> SelectionResult:
        sample_count = self.dataset.sample_count
        terms = self.options.explicit_terms
        if terms is None:
            terms = self._choose_standard_gmp()
        elif len(terms) > sample_count:
            raise InputError(
                f"Least squares on {len(terms)} terms requires at least as many samples, and {sample_count} are "
                "usable. Record more samples, or use fewer terms.",
                code=IdentificationCode.FIT_UNDERDETERMINED,
            )
        history = SearchHistory(
            selection="ls", sample_count=sample_count, tolerance_db=None, stopped=SearchStopReason.ALL_TERMS_KEPT.value
        )
        return SelectionResult(terms=terms, ridge=self.options.regularization, history=history)

    def _choose_standard_gmp(self) -> list[Term]:
        max_tap_offset = get_max_tap_offset(self.dataset.active_count)
        term_sets = (gmp(*structure) for structure in STANDARD_GMP_STRUCTURES if max(structure) <= max_tap_offset)
        return max((terms for terms in term_sets if len(terms) <= self.max_coefficients), key=len)


class HillClimbingSelector(Selector):
    """Selects a whole GMP structure by hill climbing."""

    @override
    def select_terms(self) -> SelectionResult:
        result = self._run_hill_climbing(self.max_coefficients)
        tolerance_db = self._hill_climbing_tolerance_db
        history = SearchHistory(
            selection="hc",
            sample_count=self.dataset.sample_count,
            tolerance_db=tolerance_db,
            stopped=SearchStopReason.LOCAL_OPTIMUM.format(structure=result.structure, tolerance_db=tolerance_db),
        )
        return SelectionResult(
            terms=gmp(*result.structure),
            ridge=self.options.regularization + result.ridge,
            history=_add_hill_climbing_history(history, result),
        )


class DompSelector(Selector):
    """Selects individual terms by DOMP.

    The candidates are the caller's terms, or for `terms="gmp"` the largest GMP that hill climbing visits. By default
    they are expanded around the selection.
    """

    @override
    def select_terms(self) -> SelectionResult:
        if self.options.terms != "gmp":
            return self._select_from(self.options.explicit_terms)
        climb = self._run_hill_climbing(self._max_identifiable_coefficients)
        selection = self._select_from(gmp(*climb.largest_structure))
        return replace(selection, history=_add_hill_climbing_history(selection.history, climb))

    def _select_from(self, candidates: Sequence[Term] | None) -> SelectionResult:
        if not self.options.uses_pruning:
            iteration = self._run_search(self.dataset, candidates)
            return SelectionResult(
                terms=iteration.terms,
                ridge=iteration.ridge,
                history=self._build_history(iteration.pursuit, self.dataset.sample_count),
                equations=iteration.equations.select_columns(iteration.support),
            )
        search_dataset, validation_dataset = self.dataset.split_for_validation(self.max_search_samples)
        iteration = self._run_search(search_dataset, candidates)
        terms, validation_curve = prune_by_validation(iteration, validation_dataset, self.options)
        history = self._build_history(iteration.pursuit, search_dataset.sample_count)
        stopped = history.stopped
        if len(terms) < len(iteration.pursuit.support):
            pruning_text = SearchStopReason.PRUNED.format(
                count=len(terms), size_penalty_db=self.options.size_penalty_db
            )
            stopped = f"{stopped} {pruning_text}"
        history = replace(history, stopped=stopped, held_out=tuple(validation_curve))
        return SelectionResult(terms=terms, ridge=iteration.ridge, history=history)

    def _run_search(self, dataset: RegressionDataset, candidates: Sequence[Term] | None) -> SearchIteration:
        if candidates is None and dataset.has_line_spectrum:
            # Any few terms fit a few lines exactly, and the validation samples repeat the same lines.
            candidates = COMPACT_TERMS
        if candidates is None:
            return search_candidates(dataset, self.options, self.max_coefficients, self.initial_terms)
        return select_from_candidates(dataset, candidates, self.options, self.max_coefficients, self.initial_terms)

    def _build_history(self, pursuit: DompResult, sample_count: int) -> SearchHistory:
        stop = self.options.stop
        tolerance_db = None if stop is None else compute_tolerance_db(stop, sample_count)
        criterion = stop.upper() if isinstance(stop, str) else "tolerance"
        return SearchHistory(
            selection="domp",
            sample_count=sample_count,
            tolerance_db=tolerance_db,
            stopped=pursuit.stop_reason.format(
                count=len(pursuit.support), tolerance_db=tolerance_db, criterion=criterion
            ),
            pursuit=tuple(enumerate(pursuit.nmse_db, 1)),
        )


SELECTORS: dict[SelectionName, type[Selector]] = {
    "domp": DompSelector,
    "hc": HillClimbingSelector,
    "ls": LeastSquaresSelector,
}


def _add_hill_climbing_history(history: SearchHistory, result: HillClimbResult) -> SearchHistory:
    return replace(history, neighbors=result.neighbors, optima=result.optima, structure=result.structure)
