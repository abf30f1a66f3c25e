import numpy as np
import pytest

from labdpd.adaptive import least_squares
from labdpd.adaptive.codes import AdaptiveCode
from labdpd.core.errors import InputError


@pytest.mark.parametrize("dimension_count", [0, 1, 2], ids=["scalar", "diagonal", "matrix"])
def test_least_squares_solves_normal_equations(dimension_count, draw_samples):
    def draw_weight(size):
        """Return an argument and the matrix that it denotes."""
        factor = draw_samples(size, size)
        matrix = factor.conj().T @ factor
        diagonal = matrix.diagonal().real
        return [(0.5, 0.5 * np.eye(size)), (diagonal, np.diag(diagonal)), (matrix, matrix)][dimension_count]

    regressors, desired = draw_samples(20, 4), draw_samples(20)
    weighting, weighting_matrix = draw_weight(20)
    regularization, regularization_matrix = draw_weight(4)
    projection = regressors.conj().T @ weighting_matrix
    expected = np.linalg.solve(regularization_matrix + projection @ regressors, projection @ desired)
    actual = least_squares(regressors, desired, weighting=weighting, regularization=regularization)
    np.testing.assert_allclose(actual, expected)


def test_least_squares_returns_minimum_norm_for_dependent_columns():
    np.testing.assert_allclose(least_squares([[1, 1], [2, 2]], [2, 4]), [1, 1])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("regressors", np.ones(3)),
        ("regressors", np.full((3, 2), np.inf)),
        ("desired", np.ones(4)),
        ("desired", [1, np.nan, 1]),
        ("weighting", np.ones(2)),
        ("weighting", [1, -1, 1]),
        ("weighting", np.nan),
        ("regularization", -1.0),
        ("regularization", [[1, 2], [2, 1]]),
    ],
)
def test_least_squares_rejects_invalid_argument(name, value):
    arguments = {"regressors": np.eye(3, 2), "desired": np.ones(3), name: value}
    with pytest.raises(InputError, match=f"`{name}`") as raised:
        least_squares(**arguments)
    assert raised.value.code == AdaptiveCode.INVALID_FILTER_DATA
