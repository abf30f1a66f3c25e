from labdpd import Term
from labdpd.identification.selection.candidates import (
    MAX_NEW_SHAPES_PER_ITERATION,
    create_initial_candidates,
    expand_candidates,
    filter_by_memory_span,
)


def test_expand_candidates_refines_knot_grid():
    candidates = expand_candidates([Term(order=1, knot=3 / 8)], set())

    assert {term.knot for term in candidates} == {0, 5 / 16, 3 / 8, 7 / 16}


def test_expand_candidates_returns_distinct_valid_terms():
    candidates = expand_candidates([Term(harmonic=0), Term(order=1), Term(order=2, window=4)], set())

    assert len(set(candidates)) == len(candidates)
    assert all(term.is_valid for term in candidates)


def test_expand_candidates_adds_only_delays_once_shapes_are_tried():
    tried_shapes = set()
    expand_candidates([Term(order=2)], tried_shapes)

    assert expand_candidates([Term(order=2)], tried_shapes) == [Term(delay, order=2) for delay in (0, -2, -1, 1, 2)]


def test_expand_candidates_limits_new_shapes():
    tried_shapes = {Term()}

    expand_candidates(create_initial_candidates(), tried_shapes)

    assert len(tried_shapes) == 1 + MAX_NEW_SHAPES_PER_ITERATION


def test_filter_by_memory_span_checks_every_tap_and_window():
    accepted = [Term(delay=-4), Term(delay=4, order=2, lag=-8), Term(order=2, window=16)]
    rejected = [Term(delay=5), Term(delay=3, order=2, lag=2), Term(partner=-5), Term(order=2, window=17)]

    assert filter_by_memory_span(accepted + rejected, max_tap_offset=4, max_window=16) == accepted
