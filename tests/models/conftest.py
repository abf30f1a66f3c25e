from dataclasses import replace

import pytest
from hypothesis import strategies as st

from labdpd import Term
from tests.support.example_model import create_example_model


@pytest.fixture
def model():
    """A predistorter with a term of every family."""
    return replace(create_example_model(), origin={})


@pytest.fixture(scope="session")
def term_lists():
    """A Hypothesis strategy for non-empty lists of valid terms."""
    offsets = st.integers(-12, 12)
    terms = st.builds(
        Term,
        delay=offsets,
        order=st.integers(0, 5),
        lag=offsets,
        knot=st.just(0.0) | st.floats(0, 1, exclude_max=True),
        window=st.integers(1, 40),
        harmonic=st.integers(-3, 3),
        partner=offsets,
    )
    return st.lists(terms, min_size=1, max_size=8)
