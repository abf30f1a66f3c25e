"""The normal equations G h = b, on which every selector and estimator operates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from labdpd.core.decibels import convert_db_to_power
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.identification.codes import IdentificationCode
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.gram import compute_gram_matrix
from labdpd.models.terms import Term

MAX_CANDIDATES = 8000  # G then takes 8000^2 * 16 bytes = 1 GB

# Numerical margins above the float64 rounding error of a G with unit diagonal.
DIAGONAL_LOADING = 1e-13  # keeps G positive definite when columns are linearly dependent
MIN_NMSE = 1e-11  # a lower NMSE is rounding error
MIN_RELATIVE_COLUMN_ENERGY = 1e-30
MIN_COLUMN_ENERGY = 1e-300

# Heuristic, with no recorded sensitivity study. It influences the number of selected coefficients.
RIDGE_PER_NMSE = 2e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalEquations:
    """G = X^H X and b = X^H y, where y and every column of X have unit norm.

    With that normalization, the residual energy of a fit is its NMSE.

    Attributes:
        terms: The term of each column.
        gram: G, shape (terms, terms).
        cross_correlation: b, shape (terms,).
        coefficient_scales: The factors that convert a solution h to model coefficients, shape (terms,).
    """

    terms: Sequence[Term]
    gram: Samples
    cross_correlation: Samples
    coefficient_scales: RealArray

    def select_columns(self, support: Sequence[int]) -> NormalEquations:
        """Return the equations of the columns in `support`, in that order."""
        return NormalEquations(
            terms=[self.terms[column] for column in support],
            gram=self.gram[np.ix_(support, support)],
            cross_correlation=self.cross_correlation[support],
            coefficient_scales=self.coefficient_scales[support],
        )

    def add_ridge(self, ridge: float | RealArray) -> Self:
        """Return the equations that minimize |y - X h|^2 + sum of ridge_j |h_j|^2, for one ridge or one per column."""
        if not np.any(ridge):
            return self
        gram = self.gram.copy()
        gram[np.diag_indices_from(gram)] += ridge
        return replace(self, gram=gram)

    def solve_coefficients(self) -> Samples:
        """Return the least-squares model coefficients. They are finite even if columns are linearly dependent."""
        gram = np.ascontiguousarray(self.gram)
        factor = cho_factor(gram + DIAGONAL_LOADING * np.eye(len(gram)), check_finite=False)
        solution = cho_solve(factor, self.cross_correlation, check_finite=False)
        # One step of iterative refinement removes the loading's bias in every direction that the data determines.
        solution += cho_solve(factor, self.cross_correlation - gram @ solution, check_finite=False)
        return np.asarray(solution * self.coefficient_scales, np.complex128)

    def evaluate_nmse(self, coefficients: Samples) -> float:
        """Return the power ratio |y - X h|^2 / |y|^2 = 1 + h^H G h - 2 Re(h^H b), limited to `MIN_NMSE`.

        This is `labdpd.metrics.nmse.compute_model_nmse_db` evaluated without the samples, plus any ridge penalty.

        Args:
            coefficients: Model coefficients, shape (terms,). They may come from a fit on other samples.
        """
        solution = coefficients / self.coefficient_scales
        nmse = 1 + np.vdot(solution, np.ascontiguousarray(self.gram) @ solution - 2 * self.cross_correlation).real
        return max(float(nmse), MIN_NMSE)


def build_normal_equations(dataset: RegressionDataset, terms: Sequence[Term]) -> NormalEquations:
    """Return the normal equations of `terms` on `dataset`.

    Raises:
        InputError: If there are more than `MAX_CANDIDATES` terms.
    """
    if len(terms) > MAX_CANDIDATES:
        raise InputError(
            f"`terms` has {len(terms)} candidates, and the limit is {MAX_CANDIDATES}. Use fewer terms.",
            code=IdentificationCode.TOO_MANY_CANDIDATES,
        )
    return normalize_gram_matrix(compute_gram_matrix(dataset, terms), terms)


def normalize_gram_matrix(augmented_gram: Samples, terms: Sequence[Term]) -> NormalEquations:
    """Return the normal equations of [X y]^H [X y], shape (terms + 1, terms + 1), which is overwritten."""
    energy = augmented_gram.diagonal().real
    # A column that the input never excites contains only rounding error, which normalization must not amplify.
    min_energy = max(MIN_RELATIVE_COLUMN_ENERGY * energy[:-1].max(), MIN_COLUMN_ENERGY)
    inverse_norms = 1 / np.sqrt(np.maximum(energy, min_energy))
    augmented_gram *= inverse_norms
    augmented_gram *= inverse_norms[:, None]
    return NormalEquations(
        terms=terms,
        gram=augmented_gram[:-1, :-1],
        cross_correlation=augmented_gram[:-1, -1],
        coefficient_scales=inverse_norms[:-1] / inverse_norms[-1],
    )


def compute_ridge_parameter(nmse_db: float) -> float:
    """Return the ridge `RIDGE_PER_NMSE` * NMSE, which suppresses large coefficients that cancel each other.

    It is 0 for an NMSE near `MIN_NMSE`, so that an exact fit remains exact.
    """
    nmse = convert_db_to_power(nmse_db)
    return RIDGE_PER_NMSE * nmse if nmse > 2 * MIN_NMSE else 0.0
