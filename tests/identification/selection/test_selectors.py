import pytest

import labdpd
from labdpd import Term, gmp
from labdpd.identification.options import SELECTION_NAMES
from labdpd.identification.selection.selectors import SELECTORS


def test_selector_table_covers_every_selection_name():
    assert tuple(SELECTORS) == SELECTION_NAMES


@pytest.mark.parametrize(("max_coefficients", "expected_count"), [(None, 206), (25, 20), (1, 1)])
def test_least_squares_uses_largest_standard_gmp_within_limit(max_coefficients, expected_count, post_inverse_pair):
    model = labdpd.fit(*post_inverse_pair, selection="ls", max_coefficients=max_coefficients)

    assert len(model.terms) == expected_count


def test_domp_on_gmp_records_hill_climbing_and_selects_only_gmp_terms(post_inverse_pair):
    options = {"stop": 0.25, "refine": False}
    climb = labdpd.fit(*post_inverse_pair, selection="hc", **options).search

    model = labdpd.fit(*post_inverse_pair, terms="gmp", **options)

    assert (model.search.selection, model.search.optima) == ("domp", climb.optima)
    assert set(model.terms) <= set(gmp(*(parameter + 1 for parameter in climb.structure)))


def test_domp_pruning_removes_terms_that_fit_noise(generate_noise):
    x = generate_noise(2000)
    y = x - 0.02 * x * abs(x) ** 2 + 0.01 * generate_noise(2000)

    model = labdpd.fit(x, y, terms=gmp(4, 7), stop=0.0)

    assert len(model.search.pursuit) > 30
    assert set(model.terms) == {Term(), Term(order=2)}


def test_domp_without_stop_fills_max_coefficients(post_inverse_pair):
    assert len(labdpd.fit(*post_inverse_pair, stop=None, max_coefficients=9).terms) == 9


# Model files and results store this text, so these are format tests.
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"selection": "ls"}, "Least squares keeps every term."),
        (
            {"selection": "hc", "stop": 30},
            "No neighbor of GMP(0, 0, 0, 0, 0, 0, 0, 0) within the size limit lowers the NMSE by 30 dB per "
            "coefficient.",
        ),
        ({"max_coefficients": 2, "refine": False}, "DOMP stopped at 2 coefficients: that is the size limit."),
        (
            {"stop": 30, "refine": False},
            "DOMP stopped at 1 coefficients: the next lowered the NMSE by less than the 30 dB that the tolerance "
            "requires.",
        ),
    ],
    ids=["ls", "hc", "domp limit", "domp tolerance"],
)
def test_search_history_has_stored_stop_text(options, expected, post_inverse_pair):
    assert labdpd.fit(*post_inverse_pair, **options).search.stopped == expected
