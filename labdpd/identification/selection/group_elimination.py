"""Selection of one support for several least-squares problems, each of which has its own coefficients."""

from collections.abc import Iterator, Sequence

import numpy as np

from labdpd.dsp.arrays import RealArray
from labdpd.identification.normal_equations import NormalEquations
from labdpd.identification.selection.exchange import (
    COLUMNS_PER_EXTRA_REMOVAL,
    MAX_EXCHANGES_PER_COLUMN,
    MIN_EXCHANGE_IMPROVEMENT,
    IncrementalLeastSquares,
)


def iterate_group_elimination(
    problems: Sequence[NormalEquations], weights: RealArray, max_size: int | None = None
) -> Iterator[list[int]]:
    """Yield supports of decreasing size, down to one column, that minimize the weighted sum of the NMSEs.

    This is `iterate_backward_elimination`, with each removal and exchange applied to every problem.

    Args:
        problems: Normal equations with the same columns.
        weights: The weight of each problem's NMSE, shape (problems,).
        max_size: The size of the first support, if that is below the number of columns.
    """
    support = list(range(len(problems[0].terms)))
    while True:
        solvers = [IncrementalLeastSquares(equations, support) for equations in problems]
        removal_count = 1 + len(support) // COLUMNS_PER_EXTRA_REMOVAL
        if max_size is not None and len(support) > max_size:
            removal_count = min(removal_count, len(support) - max_size)
        else:
            _exchange_columns(solvers, weights)
            yield list(solvers[0].support)
        if len(support) == 1:
            return
        for _ in range(removal_count):
            position = int((weights @ np.array([solver.removal_costs for solver in solvers])).argmin())
            for solver in solvers:
                solver.remove_column(position)
        support = solvers[0].support


def _exchange_columns(solvers: Sequence[IncrementalLeastSquares], weights: RealArray) -> None:
    for _ in range(MAX_EXCHANGES_PER_COLUMN * len(solvers[0].support)):
        reductions = np.tensordot(weights, [solver.compute_exchange_reductions() for solver in solvers], axes=1)
        position, column = np.unravel_index(reductions.argmax(), reductions.shape)
        if reductions[position, column] <= MIN_EXCHANGE_IMPROVEMENT * (weights @ [solver.nmse for solver in solvers]):
            return
        for solver in solvers:
            solver.remove_column(int(position))
            solver.add_column(int(column))
