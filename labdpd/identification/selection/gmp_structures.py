"""GMP structures, and the least-squares NMSE of many overlapping structures from one Gram matrix.

A structure is the vector (ka, la, kb, lb, mb, kc, lc, mc) of the arguments of `gmp`.
"""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import ztrsm
from scipy.linalg.lapack import zpotrf

from labdpd.core.decibels import convert_power_to_db
from labdpd.dsp.arrays import Samples
from labdpd.identification.normal_equations import DIAGONAL_LOADING, MIN_NMSE, NormalEquations
from labdpd.models.terms import Term

type Structures = NDArray[np.int64]
"""One structure, shape (8,), or several, shape (structures, 8)."""

PARAMETER_COUNT = 8
MAX_PARAMETER_VALUE = 15  # the largest GMP then has 7456 terms, which is within `MAX_CANDIDATES`

_ALIGNED_BRANCH = slice(0, 2)
_CROSS_BRANCHES = (slice(2, 5), slice(5, 8))


def count_terms(structures: Structures) -> NDArray[np.int64]:
    """Return the number of terms of each structure."""
    ka, la, kb, lb, mb, kc, lc, mc = structures.T
    return np.asarray((ka + 1) * (la + 1) + kb * (lb + 1) * mb + kc * (lc + 1) * mc)


def enumerate_neighborhood(structure: Structures) -> Structures:
    """Return every distinct structure that is within one step of `structure` in each parameter, including itself.

    A cross branch without terms is represented by three zeros.
    """
    branch_variants = [_enumerate_steps(structure[_ALIGNED_BRANCH])]
    for branch in _CROSS_BRANCHES:
        variants = {
            (order, delay, lag) if order > 0 and lag > 0 else (0, 0, 0)
            for order, delay, lag in _enumerate_steps(structure[branch])
        }
        branch_variants.append(sorted(variants))
    # The Cartesian product of the three branches, vectorized because it has up to 3^8 rows.
    variant_indices = np.indices([len(variants) for variants in branch_variants]).reshape(len(branch_variants), -1)
    return np.hstack(
        [
            np.array(variants, np.int64)[indices]
            for variants, indices in zip(branch_variants, variant_indices, strict=True)
        ]
    )


def compute_full_nmse_db(equations: NormalEquations) -> float:
    """Return the NMSE of the least-squares fit on every column of `equations`."""
    return _compute_residual_db(_build_augmented_gram(equations))


class StructureEvaluator:
    """Computes the least-squares NMSE of the structures in one neighborhood.

    Columns that many structures share are projected out once, as Schur complements: first the columns common to all
    structures, then those of the branch with the most remaining columns, once per variant of that branch.

    Args:
        equations: The normal equations of a GMP that contains every structure.
        structures: The neighborhood, shape (structures, 8).
    """

    def __init__(self, equations: NormalEquations, structures: Structures) -> None:
        minimal_structures = np.array([_get_minimal_structure(term) for term in equations.terms])
        is_common = (minimal_structures <= structures.min(axis=0)).all(axis=1)
        self._reduced_gram = _compute_schur_complement(_build_augmented_gram(equations), is_common, ~is_common)
        self._minimal_structures = minimal_structures[~is_common]
        self._largest_branch = max(
            (_ALIGNED_BRANCH, *_CROSS_BRANCHES),
            key=lambda branch: self._minimal_structures[:, branch].any(axis=1).sum(),
        )
        self._is_in_largest_branch = self._minimal_structures[:, self._largest_branch].any(axis=1)
        self._complement_cache: dict[tuple[int, ...], Samples] = {}
        self._column_cache: dict[tuple[int, ...], NDArray[np.intp]] = {}

    def compute_nmse_db(self, structure: tuple[int, ...]) -> float:
        """Return the NMSE of one structure of the neighborhood."""
        columns = self._get_remaining_columns(structure)
        return _compute_residual_db(self._get_complement(structure).take(columns, 0).take(columns, 1))

    def _get_complement(self, structure: tuple[int, ...]) -> Samples:
        """Return the Gram matrix of the other two branches, with the structure's largest branch projected out."""
        key = structure[self._largest_branch]
        if key not in self._complement_cache:
            is_included = (self._minimal_structures <= structure).all(axis=1)
            self._complement_cache[key] = _compute_schur_complement(
                self._reduced_gram, is_included & self._is_in_largest_branch, ~self._is_in_largest_branch
            )
        return self._complement_cache[key]

    def _get_remaining_columns(self, structure: tuple[int, ...]) -> NDArray[np.intp]:
        """Return the structure's columns in that matrix, and the target's."""
        key = structure[: self._largest_branch.start] + structure[self._largest_branch.stop :]
        if key not in self._column_cache:
            is_included = (self._minimal_structures[~self._is_in_largest_branch] <= structure).all(axis=1)
            self._column_cache[key] = _get_indices_with_target(is_included)
        return self._column_cache[key]


def _enumerate_steps(parameters: Structures) -> list[tuple[int, ...]]:
    value_ranges = (range(max(value - 1, 0), min(value + 1, MAX_PARAMETER_VALUE) + 1) for value in parameters)
    return list(itertools.product(*value_ranges))


def _get_minimal_structure(term: Term) -> tuple[int, ...]:
    """Return the smallest structure that contains a GMP term."""
    if term.lag == 0:
        return (term.order, term.delay, 0, 0, 0, 0, 0, 0)
    if term.lag > 0:
        return (0, 0, term.order, term.delay, term.lag, 0, 0, 0)
    return (0, 0, 0, 0, 0, term.order, term.delay, -term.lag)


def _get_indices_with_target(is_selected: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.append(np.flatnonzero(is_selected), len(is_selected))


def _build_augmented_gram(equations: NormalEquations) -> Samples:
    """Return [X y]^H [X y] with diagonal loading."""
    cross_correlation = equations.cross_correlation
    augmented_gram = np.block([[equations.gram, cross_correlation[:, None]], [cross_correlation.conj(), np.ones(1)]])
    augmented_gram[np.diag_indices_from(augmented_gram)] += DIAGONAL_LOADING
    return augmented_gram


def _compute_schur_complement(
    augmented_gram: Samples, is_eliminated: NDArray[np.bool_], is_retained: NDArray[np.bool_]
) -> Samples:
    """Return the Gram matrix of the retained columns and the target, with the eliminated columns projected out."""
    eliminated = np.flatnonzero(is_eliminated)
    retained = _get_indices_with_target(is_retained)
    complement = augmented_gram.take(retained, 0).take(retained, 1)
    if len(eliminated) > 0:
        eliminated_rows = augmented_gram.take(eliminated, 0)
        factor, _ = zpotrf(eliminated_rows.take(eliminated, 1), overwrite_a=True, clean=False)
        whitened = ztrsm(1, factor, eliminated_rows.take(retained, 1), trans_a=2)
        complement -= whitened.conj().T @ whitened
    return complement


def _compute_residual_db(augmented_gram: Samples) -> float:
    """Return the residual energy, the squared last pivot of the Cholesky factor. It overwrites `augmented_gram`."""
    factor, status = zpotrf(augmented_gram.T, lower=True, overwrite_a=True, clean=False)
    is_singular = status != 0
    return convert_power_to_db(MIN_NMSE if is_singular else max(factor[-1, -1].real ** 2, MIN_NMSE))
