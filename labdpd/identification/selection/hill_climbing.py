"""Hill climbing over the eight parameters of a GMP (Wang et al., 2018).

A structure with n terms has the cost J = NMSE (dB) + tolerance_db * n.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.normal_equations import build_normal_equations, compute_ridge_parameter
from labdpd.identification.selection.gmp_structures import (
    PARAMETER_COUNT,
    StructureEvaluator,
    Structures,
    compute_full_nmse_db,
    count_terms,
    enumerate_neighborhood,
)
from labdpd.models.search_history import SizeErrorPoint
from labdpd.models.terms import gmp

# The ridge is lowered only by at least this factor, because each change invalidates the cached fits. Heuristic.
MIN_RIDGE_REDUCTION_FACTOR = 4

_INITIAL_NMSE_BOUND_DB = -1000.0  # below any NMSE; finite, so that adding an infinite penalty is defined
_MASK_BITS_PER_PARAMETER = 4  # a parameter takes at most four values in one neighborhood


@dataclass(frozen=True, kw_only=True)
class HillClimbResult:
    """The result of `run_hill_climbing`.

    Attributes:
        structure: The local optimum, as the arguments of `gmp`.
        largest_structure: The largest structure in any neighborhood that was visited.
        optima: The size and the NMSE of each structure on the path, in order.
        neighbors: The size and the NMSE of every structure that was fitted.
        ridge: The ridge of the last step.
    """

    structure: tuple[int, ...]
    largest_structure: tuple[int, ...]
    optima: tuple[SizeErrorPoint, ...]
    neighbors: tuple[SizeErrorPoint, ...]
    ridge: float


def run_hill_climbing(
    dataset: RegressionDataset, tolerance_db: float, max_coefficients: int, *, use_ridge: bool
) -> HillClimbResult:
    """Start at the linear memoryless model, and move to the neighbor with the lowest J until none is lower.

    Args:
        dataset: The samples to search on.
        tolerance_db: The penalty per coefficient, at least 0.
        max_coefficients: The maximum size of a structure.
        use_ridge: Whether every fit has a small ridge, so that no structure wins by large, canceling coefficients.
    """
    structure = np.zeros(PARAMETER_COUNT, np.int64)
    largest_structure = structure
    ridge = math.inf if use_ridge else 0.0
    search = _NeighborhoodSearch(tolerance_db, max_coefficients)
    optima: list[SizeErrorPoint] = []
    while True:
        neighborhood = enumerate_neighborhood(structure)
        enclosing_structure = neighborhood.max(axis=0)
        largest_structure = max(largest_structure, enclosing_structure, key=count_terms)
        equations = build_normal_equations(dataset, gmp(*enclosing_structure.tolist()))
        if use_ridge:
            required_ridge = compute_ridge_parameter(compute_full_nmse_db(equations))
            # The ridge never rises, so J never rises either, which guarantees termination.
            if required_ridge < ridge / MIN_RIDGE_REDUCTION_FACTOR:
                ridge = required_ridge
                search.nmse_cache_db.clear()
        evaluator = StructureEvaluator(equations.add_ridge(ridge), neighborhood)
        best_neighbor = search.find_best_neighbor(evaluator, neighborhood, structure)
        optima.append((int(count_terms(structure)), search.nmse_cache_db[tuple(structure.tolist())]))
        if np.array_equal(best_neighbor, structure):
            return HillClimbResult(
                structure=tuple(structure.tolist()),
                largest_structure=tuple(largest_structure.tolist()),
                optima=tuple(optima),
                neighbors=tuple(search.fitted_points),
                ridge=ridge,
            )
        structure = best_neighbor


class _NeighborhoodSearch:
    """Finds the lowest J exactly, by branch and bound: no structure fits better than one that contains it."""

    def __init__(self, tolerance_db: float, max_coefficients: int) -> None:
        self._tolerance_db = tolerance_db
        self._max_coefficients = max_coefficients
        self.nmse_cache_db: dict[tuple[int, ...], float] = {}
        self.fitted_points: list[SizeErrorPoint] = []

    def find_best_neighbor(
        self, evaluator: StructureEvaluator, neighborhood: Structures, current: Structures
    ) -> Structures:
        sizes = count_terms(neighborhood)
        masks = _encode_containment_masks(neighborhood)
        # The largest structures are fitted first, because each bounds the NMSE of every structure that it contains.
        open_indices = np.argsort(-sizes, kind="stable")
        open_masks = masks[open_indices]
        penalties_db = self._tolerance_db * sizes[open_indices].astype(np.float64)
        penalties_db[sizes[open_indices] > self._max_coefficients] = np.inf
        nmse_bounds_db = np.full(len(neighborhood), _INITIAL_NMSE_BOUND_DB)

        best_structure = current
        best_cost_db = math.inf
        index = int((neighborhood == current).all(axis=1).argmax())
        while True:
            size = int(sizes[index])
            nmse_db = self._get_nmse_db(evaluator, tuple(neighborhood[index].tolist()), size)
            cost_db = nmse_db + self._tolerance_db * size
            if cost_db < best_cost_db:
                best_structure, best_cost_db = neighborhood[index], cost_db
            is_contained = (open_masks & ~masks[index]) == 0
            np.maximum(nmse_bounds_db, nmse_db, out=nmse_bounds_db, where=is_contained)
            (still_open,) = (nmse_bounds_db + penalties_db < best_cost_db).nonzero()
            if len(still_open) == 0:
                return best_structure
            open_indices = open_indices[still_open]
            open_masks = open_masks[still_open]
            penalties_db = penalties_db[still_open]
            nmse_bounds_db = nmse_bounds_db[still_open]
            index = open_indices[0]

    def _get_nmse_db(self, evaluator: StructureEvaluator, structure: tuple[int, ...], size: int) -> float:
        if structure not in self.nmse_cache_db:
            self.nmse_cache_db[structure] = evaluator.compute_nmse_db(structure)
            self.fitted_points.append((size, self.nmse_cache_db[structure]))
        return self.nmse_cache_db[structure]


def _encode_containment_masks(structures: Structures) -> NDArray[np.int64]:
    """Encode each parameter's rank in unary, so that a structure contains another if it has all of its bits."""
    ranks = np.column_stack([np.unique(values, return_inverse=True)[1] for values in structures.T])
    unary_ranks = (1 << ranks) - 1
    return np.asarray((unary_ranks << (_MASK_BITS_PER_PARAMETER * np.arange(PARAMETER_COUNT))).sum(axis=1))
