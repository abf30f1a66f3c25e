"""Weighted and regularized least squares: the batch solution that the adaptive rules approach."""

import numpy as np
from numpy.typing import ArrayLike

from labdpd.adaptive.codes import AdaptiveCode
from labdpd.adaptive.state import Array
from labdpd.core.errors import InputError

# Relative to the largest eigenvalue. Rounding can make the zero eigenvalues of a semidefinite matrix negative.
_NEGATIVE_EIGENVALUE_TOLERANCE = 1e-12


def least_squares(
    regressors: ArrayLike, desired: ArrayLike, *, weighting: ArrayLike = 1.0, regularization: ArrayLike = 0.0
) -> Array:
    """Solve a weighted and regularized least-squares problem.

        minimize  w^H Pi w + (d - H w)^H W (d - H w)
        w = (Pi + H^H W H)^-1 H^H W d

    The equivalent stacked system is solved by SVD, so the condition number is not squared.

    Args:
        regressors: The matrix H with one row per sample, real or complex, shape (N, K).
        desired: The desired response d, shape (N,).
        weighting: W, as a non-negative scalar, a diagonal of shape (N,), or a Hermitian positive semidefinite matrix
            of shape (N, N). Only the lower triangle of a matrix is read.
        regularization: Pi, in the same forms as `weighting`, with K in place of N.

    Returns:
        The weights w, shape (K,). If the minimizer is not unique, the one of minimum norm.

    Raises:
        InputError: If a shape is inconsistent, a value is not finite, or W or Pi has a negative eigenvalue.
    """
    matrix = np.asarray(regressors)
    targets = np.asarray(desired)
    if matrix.ndim != 2 or targets.shape != matrix.shape[:1]:
        raise InputError(
            f"`regressors` has shape {matrix.shape} and `desired` has shape {targets.shape}. Pass (N, K) and (N,).",
            code=AdaptiveCode.INVALID_FILTER_DATA,
        )
    data_rows = np.column_stack([matrix, targets])
    if not np.isfinite(data_rows).all():
        raise InputError(
            "`regressors` or `desired` contains NaN or infinity. Remove those samples.",
            code=AdaptiveCode.INVALID_FILTER_DATA,
        )
    weight_count = matrix.shape[1]
    prior_rows = np.eye(weight_count, weight_count + 1)
    system = np.vstack(
        [
            _multiply_by_square_root(weighting, data_rows, "weighting"),
            _multiply_by_square_root(regularization, prior_rows, "regularization"),
        ]
    )
    return np.asarray(np.linalg.lstsq(system[:, :-1], system[:, -1])[0])


def _multiply_by_square_root(weight_matrix: ArrayLike, rows: Array, name: str) -> Array:
    """Return S @ rows, where S^H S = `weight_matrix`."""
    values = np.asarray(weight_matrix)
    row_count = len(rows)
    if values.shape not in ((), (row_count,), (row_count, row_count)) or not np.isfinite(values).all():
        raise InputError(
            f"`{name}` must be finite, with shape (), ({row_count},) or ({row_count}, {row_count}). Its shape is "
            f"{values.shape}.",
            code=AdaptiveCode.INVALID_FILTER_DATA,
        )
    eigenvalues = values
    if values.ndim == 2:
        eigenvalues, eigenvectors = np.linalg.eigh(values)
        rows = eigenvectors.conj().T @ rows
    if eigenvalues.min() < -_NEGATIVE_EIGENVALUE_TOLERANCE * eigenvalues.max():
        raise InputError(
            f"`{name}` has the negative eigenvalue {eigenvalues.min():g}, so the cost may have no minimum. Pass "
            "non-negative values or a positive semidefinite matrix.",
            code=AdaptiveCode.INVALID_FILTER_DATA,
        )
    return np.asarray(np.sqrt(np.maximum(eigenvalues, 0)).reshape(-1, 1) * rows)
