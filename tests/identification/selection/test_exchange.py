import itertools

import numpy as np
import pytest

from labdpd import Term
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.normal_equations import build_normal_equations
from labdpd.identification.selection.exchange import IncrementalLeastSquares, iterate_backward_elimination
from tests.support.oracles import build_gmp_matrix, compute_residual_db

INITIAL_SUPPORT = [10, 20, 30, 40]


@pytest.fixture(scope="module")
def dataset(post_inverse_pair):
    x, y = post_inverse_pair
    return RegressionDataset(x=x, y=y, sample_ranges=(range(len(x)),), scale=abs(x).max(), periodic=True)


@pytest.fixture(scope="module")
def equations(dataset, published_terms):
    return build_normal_equations(dataset, published_terms[::3])


@pytest.fixture(scope="module")
def compute_oracle_nmse_db(dataset, equations):
    regressors = build_gmp_matrix(dataset.x / dataset.scale, equations.terms)
    return lambda support: compute_residual_db(regressors[:, support], dataset.y)


def test_exchange_columns_ends_at_local_optimum(equations, compute_oracle_nmse_db):
    solver = IncrementalLeastSquares(equations, INITIAL_SUPPORT)

    solver.exchange_columns()

    nmse_db = compute_oracle_nmse_db(solver.support)
    assert 10 * np.log10(solver.nmse) == pytest.approx(nmse_db, abs=1e-4)
    for retained, column in itertools.product(itertools.combinations(solver.support, 3), range(len(equations.terms))):
        assert compute_oracle_nmse_db([*retained, column]) > nmse_db - 0.002


@pytest.mark.parametrize("size", [2, 8])
def test_resize_support_tracks_least_squares_nmse(size, equations, compute_oracle_nmse_db):
    solver = IncrementalLeastSquares(equations, INITIAL_SUPPORT)

    solver.resize_support(size)

    assert len(solver.support) == size
    assert 10 * np.log10(solver.nmse) == pytest.approx(compute_oracle_nmse_db(solver.support), abs=1e-4)


def test_resize_support_skips_dependent_columns(dataset):
    solver = IncrementalLeastSquares(build_normal_equations(dataset, [Term(), Term(), Term(order=2)]), [0])

    solver.resize_support(3)

    assert solver.support == [0, 2]


def test_removal_costs_equal_nmse_increase(equations, compute_oracle_nmse_db):
    solver = IncrementalLeastSquares(equations, INITIAL_SUPPORT)
    reduced_supports = [[column for column in INITIAL_SUPPORT if column != removed] for removed in INITIAL_SUPPORT]

    nmse_db = 10 * np.log10(solver.nmse + solver.removal_costs)

    assert nmse_db == pytest.approx([compute_oracle_nmse_db(support) for support in reduced_supports], abs=1e-4)


def test_backward_elimination_yields_every_smaller_size(equations):
    assert [len(support) for support in iterate_backward_elimination(equations, INITIAL_SUPPORT)] == [4, 3, 2, 1]
