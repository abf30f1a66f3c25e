import pytest

import labdpd
from tests.support.amplifiers import generate_class_j_pair


@pytest.fixture(scope="session")
def published_terms():
    """A GMP with the 206 terms of the hill-climbing result of Becerra et al. (2020)."""
    return labdpd.gmp(5, 7, 3, 2, 2, 4, 4, 7)


@pytest.fixture(scope="session")
def post_inverse_pair():
    """The output and the input of the simulated class J amplifier, in that order: 1500 samples."""
    drive, output = generate_class_j_pair(1500)
    return output, drive
