"""Direct, unoptimized reference implementations. Tests compare results with them, and benchmarks compare speed."""

import numpy as np


def build_gmp_matrix(x, terms):
    """Return the regressor matrix of a periodic signal, shape (len(x), len(terms))."""
    return np.column_stack([build_gmp_column(x, term) for term in terms])


def build_gmp_column(x, term):
    """Return x(n - delay) |x(n - delay - lag)|^order for a periodic signal."""
    return np.roll(x, term.delay) * np.abs(np.roll(x, term.delay + term.lag)) ** term.order


def compute_residual_db(matrix, y):
    """Return the NMSE in dB of the least-squares fit of `y` to the columns of `matrix`."""
    return _compute_energy_ratio_db(_compute_residual(matrix, y), y)


def run_published_domp(matrix, y, count):
    """Run doubly orthogonal matching pursuit as published by Becerra et al.

    Args:
        matrix: The candidate regressors, shape (M, K).
        y: The target, shape (M,).
        count: The number of columns to select.

    Returns:
        The column indices in order of selection, and the NMSE in dB after each.
    """
    orthogonalized = matrix / np.linalg.norm(matrix, axis=0)
    residual = y
    support = []
    nmse_history_db = []
    for _ in range(count):
        correlations = np.abs(orthogonalized.conj().T @ residual)
        correlations[support] = -1
        support.append(int(correlations.argmax()))
        residual = _compute_residual(matrix[:, support], y)
        nmse_history_db.append(_compute_energy_ratio_db(residual, y))
        selected_column = orthogonalized[:, support[-1]]
        orthogonalized = orthogonalized - np.outer(selected_column, selected_column.conj() @ orthogonalized)
        orthogonalized /= np.maximum(np.linalg.norm(orthogonalized, axis=0), 1e-300)
    return support, nmse_history_db


def _compute_residual(matrix, y):
    return y - matrix @ np.linalg.lstsq(matrix, y)[0]


def _compute_energy_ratio_db(residual, y):
    return 10 * np.log10(np.vdot(residual, residual).real / np.vdot(y, y).real)
