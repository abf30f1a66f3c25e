"""Doubly orthogonal matching pursuit (DOMP) on the normal equations."""

from typing import NamedTuple

import numpy as np

from labdpd.core.decibels import convert_power_to_db
from labdpd.core.errors import InputError
from labdpd.identification.codes import IdentificationCode
from labdpd.identification.normal_equations import DIAGONAL_LOADING, MIN_NMSE, NormalEquations
from labdpd.identification.selection.stop_reasons import SearchStopReason

# Numerical margins above the float64 rounding error of a Gram matrix with unit diagonal.
RANK_TOLERANCE = 1e-11  # a column with less energy outside the span of the support is linearly dependent
TIE_TOLERANCE = 1e-10  # NMSE reductions that differ by a smaller fraction are equal


class DompResult(NamedTuple):
    """The result of `run_domp`.

    Attributes:
        support: The indices of the selected columns, in the order of selection.
        nmse_db: The NMSE after each selection.
        stop_reason: Why the pursuit ended.
    """

    support: list[int]
    nmse_db: list[float]
    stop_reason: SearchStopReason


def run_domp(equations: NormalEquations, tolerance_db: float, max_coefficients: int) -> DompResult:
    """Select columns greedily, until the next one lowers the NMSE by less than `tolerance_db`.

    The published algorithm orthogonalizes every column of X against each selected column. One step of a pivoted
    Cholesky factorization of G yields the same quantities. Let d_j be the energy of column j outside the span of the
    support, c_j its correlation with the residual, and R the factor so far. Starting from d = diag(G) and c = b:

        p     = argmax over j of |c_j|^2 / d_j
        NMSE <- NMSE - |c_p|^2 / d_p
        r     = (G[p, :] - R[:, p]^H R) / sqrt(d_p)    the new row of R
        c    <- c - conj(r) c_p / sqrt(d_p)
        d    <- d - |r|^2

    Args:
        equations: The normal equations of the candidates.
        tolerance_db: The NMSE reduction required of every column after the first.
        max_coefficients: The maximum number of columns to select, at least 1.

    Raises:
        InputError: If no column correlates with the target.
    """
    candidate_count = len(equations.terms)
    residual_energies = equations.gram.diagonal().real + DIAGONAL_LOADING
    correlations = equations.cross_correlation.copy()
    factor = np.empty((min(max_coefficients, candidate_count), candidate_count), np.complex128)
    support: list[int] = []
    nmse_db: list[float] = []
    nmse = 1.0
    for step in range(len(factor)):
        residual_energies[residual_energies < RANK_TOLERANCE] = np.inf
        reductions = (correlations.real**2 + correlations.imag**2) / residual_energies
        # Among columns that are the same signal, the first is the simplest term.
        column = int((reductions >= reductions.max() * (1 - TIE_TOLERANCE)).argmax())
        if reductions[column] <= 0:
            break
        nmse = max(nmse - reductions[column], MIN_NMSE)
        if support and nmse_db[-1] - convert_power_to_db(nmse) < tolerance_db:
            return DompResult(support, nmse_db, SearchStopReason.BELOW_TOLERANCE)
        support.append(column)
        nmse_db.append(convert_power_to_db(nmse))
        if nmse <= MIN_NMSE:
            return DompResult(support, nmse_db, SearchStopReason.EXACT_FIT)
        pivot = np.sqrt(residual_energies[column])
        factor_row = (equations.gram[column] - factor[:step, column].conj() @ factor[:step]) / pivot
        factor[step] = factor_row
        correlations -= factor_row.conj() * (correlations[column] / pivot)
        residual_energies -= factor_row.real**2 + factor_row.imag**2
        residual_energies[column] = np.inf
    if not support:
        raise InputError(
            f"None of the {candidate_count} candidate terms correlates with the target. Check `terms`, `weights` and "
            "the alignment of the signals.",
            code=IdentificationCode.TARGET_UNCORRELATED,
        )
    if len(support) == max_coefficients:
        return DompResult(support, nmse_db, SearchStopReason.COEFFICIENT_LIMIT)
    return DompResult(support, nmse_db, SearchStopReason.CANDIDATES_EXHAUSTED)
