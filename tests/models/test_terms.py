import pytest

from labdpd import InputError, Term, gmp
from labdpd.core.codes import CoreCode
from labdpd.models.terms import compute_memory_span


def test_gmp_has_published_term_count():
    assert len(set(gmp(5, 7, 3, 2, 2, 4, 4, 7))) == 206


def test_gmp_lists_aligned_lagging_and_leading_terms():
    assert gmp(1, 0, 1, 1, 1, 1, 0, 2) == [
        Term(),
        Term(order=1),
        Term(order=1, lag=1),
        Term(delay=1, order=1, lag=1),
        Term(order=1, lag=-1),
        Term(order=1, lag=-2),
    ]


def test_gmp_rejects_negative_parameter():
    with pytest.raises(InputError) as raised:
        gmp(3, 2, mc=-1)

    assert raised.value.code == CoreCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (Term(), (0, 0)),
        (Term(delay=-3), (0, 3)),
        (Term(delay=1, order=2, lag=-4), (1, 3)),
        (Term(order=2, lag=2, window=10), (11, 0)),
        (Term(delay=2, partner=5), (7, 0)),
    ],
)
def test_memory_span_covers_every_factor(term, expected):
    assert compute_memory_span([term]) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"delay": 65537},
        {"window": 0},
        {"window": 65537},
        {"knot": 1.0},
        {"order": -1},
        {"order": 33},
        {"harmonic": -33},
    ],
    ids=str,
)
def test_term_is_invalid_outside_field_range(fields):
    assert not Term(**fields).is_valid


def test_term_is_valid_at_field_limits():
    assert Term(delay=-65536, order=32, window=65536, harmonic=-32).is_valid
