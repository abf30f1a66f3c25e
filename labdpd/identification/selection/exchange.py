"""Improvement of a support by exchanging and removing columns, using only the normal equations."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from labdpd.dsp.arrays import RealArray
from labdpd.identification.normal_equations import DIAGONAL_LOADING, MIN_NMSE, NormalEquations

# These constants are heuristic, with no recorded sensitivity study.
MIN_INDEPENDENT_ENERGY = 1e-8  # a column closer to the span of the support needs large, canceling coefficients
MIN_EXCHANGE_IMPROVEMENT = 2e-4  # as a fraction of the residual energy: about 0.001 dB
MAX_EXCHANGES_PER_COLUMN = 4
COLUMNS_PER_EXTRA_REMOVAL = 24  # each elimination step removes one column, and one more per this many


class IncrementalLeastSquares:
    """A least-squares fit on a support S, which adds or removes a column with one rank-one update.

    It maintains

        A = inv(G[S, S])              the inverse Gram matrix,
        h = A b[S]                    the solution,
        P = A G[S, :]                 the projection of every column on the support,
        d = diag(G - G[:, S] P)       every column's energy outside the span of the support,
        c = b - G[:, S] h             every column's correlation with the residual.

    Adding column j lowers the NMSE by |c_j|^2 / d_j. Removing position i raises it by |h_i|^2 / A[i, i].

    Args:
        equations: The normal equations of the candidates.
        support: The indices of the initial columns.

    Attributes:
        support: The indices of the current columns.
        nmse: The current NMSE, as a power ratio.
    """

    def __init__(self, equations: NormalEquations, support: Sequence[int]) -> None:
        self.support = list(support)
        self._gram = equations.gram
        identity = np.eye(len(support))
        support_gram = self._gram[np.ix_(support, support)] + DIAGONAL_LOADING * identity
        factor = cholesky(support_gram, lower=True, check_finite=False)
        whitener = solve_triangular(factor, identity, lower=True, check_finite=False)
        whitened_columns = whitener @ self._gram[self.support]
        whitened_target = whitener @ equations.cross_correlation[self.support]
        self._inverse_gram = whitener.conj().T @ whitener
        self._projection = whitener.conj().T @ whitened_columns
        self._solution = whitener.conj().T @ whitened_target
        self._residual_energies = self._gram.diagonal().real - (np.abs(whitened_columns) ** 2).sum(axis=0)
        self._correlations = equations.cross_correlation - (whitened_target.conj() @ whitened_columns).conj()
        self.nmse = max(1 - float(np.vdot(whitened_target, whitened_target).real), MIN_NMSE)

    @property
    def removal_costs(self) -> RealArray:
        """The NMSE increase from removing each column of the support."""
        return np.asarray(np.abs(self._solution) ** 2 / self._inverse_gram.diagonal().real)

    def resize_support(self, size: int) -> None:
        """Remove or add columns greedily until there are `size`, or no independent column remains."""
        while len(self.support) > size:
            self.remove_column(int(self.removal_costs.argmin()))
        while len(self.support) < size:
            is_dependent = self._residual_energies < MIN_INDEPENDENT_ENERGY
            reductions = np.abs(self._correlations) ** 2 / np.where(is_dependent, np.inf, self._residual_energies)
            reductions[self.support] = 0
            if not reductions.any():
                return
            self.add_column(int(reductions.argmax()))

    def exchange_columns(self) -> None:
        """Apply the best exchange of a selected for an unselected column, until none lowers the NMSE significantly."""
        for _ in range(MAX_EXCHANGES_PER_COLUMN * len(self.support)):
            reductions = self.compute_exchange_reductions()
            position, column = np.unravel_index(reductions.argmax(), reductions.shape)
            if reductions[position, column] < MIN_EXCHANGE_IMPROVEMENT * self.nmse + MIN_NMSE:
                return
            self.remove_column(int(position))
            self.add_column(int(column))

    def compute_exchange_reductions(self) -> RealArray:
        """Return the NMSE reduction from replacing position i by column j, shape (support, candidates)."""
        pivots = self._inverse_gram.diagonal().real
        # Row i holds conj(c) and d as they would be after the removal of position i.
        correlations = self._projection * (self._solution.conj() / pivots)[:, None]
        correlations += self._correlations.conj()
        residual_energies = np.abs(self._projection) ** 2 / pivots[:, None] + self._residual_energies
        residual_energies[residual_energies < MIN_INDEPENDENT_ENERGY] = np.inf
        reductions: RealArray = np.abs(correlations) ** 2 / residual_energies - self.removal_costs[:, None]
        reductions[:, self.support] = 0
        return reductions

    def remove_column(self, position: int) -> None:
        """Remove the column at `position` of the support."""
        pivot = self._inverse_gram[position, position].real
        projection_row = self._projection[position]
        coefficient = self._solution[position]
        self._residual_energies = self._residual_energies + np.abs(projection_row) ** 2 / pivot
        self._correlations = self._correlations + projection_row.conj() * (coefficient / pivot)
        self.nmse += abs(coefficient) ** 2 / pivot

        is_retained = np.arange(len(self.support)) != position
        update = self._inverse_gram[is_retained, position] / pivot
        self._projection = self._projection[is_retained] - np.outer(update, projection_row)
        self._solution = self._solution[is_retained] - update * coefficient
        inverse_row = self._inverse_gram[position, is_retained]
        self._inverse_gram = self._inverse_gram[np.ix_(is_retained, is_retained)] - np.outer(update, inverse_row)
        del self.support[position]

    def add_column(self, column: int) -> None:
        """Append the candidate `column` to the support."""
        energy = self._residual_energies[column]
        projection_row = (self._gram[column] - self._gram[column, self.support] @ self._projection) / energy
        coefficient = self._correlations[column] / energy
        self._residual_energies = self._residual_energies - np.abs(projection_row) ** 2 * energy
        self._correlations = self._correlations - projection_row.conj() * (coefficient * energy)
        self.nmse = max(self.nmse - abs(coefficient) ** 2 * energy, MIN_NMSE)

        update = np.append(self._projection[:, column], -1)
        self._projection = np.vstack([self._projection - np.outer(update[:-1], projection_row), projection_row])
        self._solution = np.append(self._solution, 0) - update * coefficient
        self._inverse_gram = np.pad(self._inverse_gram, (0, 1)) + np.outer(update, update.conj() / energy)
        self.support.append(column)


def iterate_backward_elimination(equations: NormalEquations, support: Sequence[int]) -> Iterator[list[int]]:
    """Yield supports of decreasing size, from that of `support` down to one column, each improved by exchanges."""
    while True:
        # Each new factorization discards the rounding error that rank-one updates accumulate.
        solver = IncrementalLeastSquares(equations, support)
        solver.exchange_columns()
        yield solver.support
        size = len(solver.support)
        if size == 1:
            return
        solver = IncrementalLeastSquares(equations, solver.support)
        solver.resize_support(size - 1 - size // COLUMNS_PER_EXTRA_REMOVAL)
        support = solver.support
