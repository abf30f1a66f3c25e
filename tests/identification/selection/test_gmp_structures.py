import itertools

import numpy as np
import pytest

from labdpd import gmp
from labdpd.identification.selection.gmp_structures import count_terms, enumerate_neighborhood

STRUCTURES = [(0,) * 8, (2, 0, 1, 3, 1, 0, 0, 0)]


@pytest.mark.parametrize("structure", STRUCTURES)
def test_neighborhood_contains_each_term_set_once(structure):
    all_steps = itertools.product(*(range(max(value - 1, 0), value + 2) for value in structure))
    expected = {frozenset(gmp(*neighbor)) for neighbor in all_steps}

    term_sets = [frozenset(gmp(*neighbor)) for neighbor in enumerate_neighborhood(np.array(structure)).tolist()]

    assert len(term_sets) == len(expected)
    assert set(term_sets) == expected


@pytest.mark.parametrize("structure", STRUCTURES)
def test_count_terms_equals_gmp_length(structure):
    neighborhood = enumerate_neighborhood(np.array(structure))

    assert count_terms(neighborhood).tolist() == [len(gmp(*neighbor)) for neighbor in neighborhood.tolist()]
