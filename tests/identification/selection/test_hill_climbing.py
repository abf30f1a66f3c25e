import numpy as np
import pytest

import labdpd
from labdpd import gmp
from labdpd.identification.selection.gmp_structures import enumerate_neighborhood
from tests.support.oracles import build_gmp_matrix, compute_residual_db


def run_exhaustive_hill_climbing(x, y, tolerance_db):
    """Fit every neighbor of every step. Return the final structure, and the size and NMSE along the path."""
    structure = (0,) * 8
    path = []
    while True:
        neighbors = [tuple(neighbor) for neighbor in enumerate_neighborhood(np.array(structure)).tolist()]
        all_terms = gmp(*np.max(neighbors, axis=0))
        column_by_term = {term: column for column, term in enumerate(all_terms)}
        # A fit on the triangular factor has the same residual as the fit on the samples.
        factor = np.linalg.qr(np.column_stack([build_gmp_matrix(x / abs(x).max(), all_terms), y]), "r")
        nmse_db = {
            neighbor: compute_residual_db(factor[:, [column_by_term[term] for term in gmp(*neighbor)]], factor[:, -1])
            for neighbor in neighbors
        }
        path.append((len(gmp(*structure)), nmse_db[structure]))
        best_neighbor = min(neighbors, key=lambda neighbor: nmse_db[neighbor] + tolerance_db * len(gmp(*neighbor)))
        if best_neighbor == structure:
            return structure, path
        structure = best_neighbor


def test_hill_climbing_matches_exhaustive_search(post_inverse_pair):
    x, y = (samples[600:900] for samples in post_inverse_pair)
    expected_structure, expected_path = run_exhaustive_hill_climbing(x, y, tolerance_db=0.25)

    search = labdpd.fit(x, y, selection="hc", stop=0.25, refine=False, periodic=True).search

    assert search.structure == expected_structure
    np.testing.assert_allclose(search.optima, expected_path, atol=1e-3)


@pytest.mark.parametrize("stop", ["bic", None])
def test_hill_climbing_respects_max_coefficients(stop, post_inverse_pair):
    model = labdpd.fit(*post_inverse_pair, selection="hc", stop=stop, max_coefficients=12)

    assert 1 < len(model.terms) <= 12
