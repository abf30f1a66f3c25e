import numpy as np
import pytest

from labdpd import Term
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.gram import compute_gram_matrix
from labdpd.identification.selection.candidates import create_initial_candidates
from labdpd.models.basis import build_regressor_matrix

TERM_SETS = {
    "shared delays": create_initial_candidates()[:300],
    "distinct shapes": [Term(delay=order, order=order) for order in range(5)],
}


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("is_filtered", [False, True])
@pytest.mark.parametrize("terms", TERM_SETS.values(), ids=TERM_SETS)
def test_gram_matrix_equals_explicit_product(periodic, is_filtered, terms, generate_noise):
    x, y = generate_noise(9000, 0.3) / 4, generate_noise(9000)
    taps = generate_noise(9) if is_filtered else None
    sample_ranges = (range(40, 4500), range(5000, 8900))
    matrix = np.column_stack([build_regressor_matrix(x, terms, periodic=periodic), y])
    if is_filtered:
        matrix = np.apply_along_axis(np.convolve, 0, matrix, taps, "same")
    matrix = matrix[np.r_[sample_ranges]]
    dataset = RegressionDataset(
        x=x, y=y, sample_ranges=sample_ranges, scale=1.0, periodic=periodic, weighting_taps=taps
    )

    np.testing.assert_allclose(compute_gram_matrix(dataset, terms), matrix.conj().T @ matrix, atol=1e-8)
