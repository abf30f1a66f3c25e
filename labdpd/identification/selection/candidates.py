"""Candidate terms: a broad initial set, and its expansion around the selected terms.

The shape of a term is that term with zero delay. The grids and limits in this module are heuristic, with no recorded
sensitivity study. Delays and lags are in samples, and assume the 4.6-fold oversampling of the shipped setups.
"""

from collections.abc import Iterator, Sequence

from labdpd.models.terms import Term

LINEAR_DELAYS = range(-16, 17)
SHAPE_DELAYS = range(-3, 5)  # the delays at which a new shape is tried
NEIGHBOR_DELAY_OFFSETS = (-2, -1, 1, 2)
INITIAL_KNOT_INTERVALS = 8

MAX_NEW_SHAPES_PER_ITERATION = 64  # the time of an iteration grows with its square
MAX_ORDER = 9
MAX_HARMONIC = 5
MAX_WINDOW = 4096
MIN_KNOT_STEP = 1 / 32
MAX_KNOT_STEP = 1 / 8

# A nonlinearity with first-order memory. Few spectral lines determine it, and it holds at other levels and bandwidths.
COMPACT_TERMS = (
    *(Term(order=order) for order in range(8)),
    *(Term(delay=delay, order=order) for order in (0, 2) for delay in (1, -1)),
    *(Term(order=2, lag=lag) for lag in (1, -1, 3)),
    Term(delay=3),
)


def create_initial_candidates() -> list[Term]:
    """Return a few terms of every family, at causal and noncausal delays. Simpler terms come first."""
    shapes = [
        *(Term(order=order) for order in range(1, 8)),
        *(Term(order=1, knot=index / INITIAL_KNOT_INTERVALS) for index in range(1, INITIAL_KNOT_INTERVALS)),
        *(Term(order=2, lag=sign * lag) for lag in (1, 2, 3, 4, 6, 8, 12, 16, 24) for sign in (1, -1)),
        *(Term(order=order, lag=lag) for order in (1, 4) for lag in (-2, -1, 1, 2)),
        *(Term(partner=sign * partner) for partner in (1, 2, 4) for sign in (1, -1)),
        *(Term(order=2, window=window) for window in (4, 16, 64, 256, 1024)),
        *(Term(harmonic=harmonic) for harmonic in (-3, -2, -1, 2, 3)),
    ]
    dc_term = Term(harmonic=0)
    linear_terms = [Term(delay=delay) for delay in LINEAR_DELAYS]
    return [dc_term, *linear_terms, *(_delay_term(shape, delay) for shape in shapes for delay in SHAPE_DELAYS)]


def expand_candidates(selected_terms: Sequence[Term], tried_shapes: set[Term]) -> list[Term]:
    """Return the selected terms, their neighboring delays, and untried shapes that differ from them in one field.

    Args:
        selected_terms: The current selection, most significant first. Earlier terms have priority for new shapes.
        tried_shapes: The shapes of earlier iterations. The new shapes are added to this set.
    """
    candidates = list(selected_terms)
    candidates += [_delay_term(term, offset) for term in selected_terms for offset in NEIGHBOR_DELAY_OFFSETS]
    max_shape_count = len(tried_shapes) + MAX_NEW_SHAPES_PER_ITERATION
    for term in selected_terms:
        for variant in map(_canonicalize_term, _iterate_variants(term)):
            shape = variant._replace(delay=0)
            if len(tried_shapes) < max_shape_count and shape not in tried_shapes and _is_within_search_limits(shape):
                tried_shapes.add(shape)
                candidates += [_delay_term(variant, offset) for offset in SHAPE_DELAYS]
    return list(dict.fromkeys(map(_canonicalize_term, candidates)))


def filter_by_memory_span(terms: Sequence[Term], *, max_tap_offset: int, max_window: int) -> list[Term]:
    """Return the terms whose taps are within `max_tap_offset` samples and whose window is at most `max_window`."""
    return [
        term
        for term in terms
        if term.window <= max_window
        and max(abs(term.delay), abs(term.delay + term.lag), abs(term.delay + term.partner)) <= max_tap_offset
    ]


def _delay_term(term: Term, offset: int) -> Term:
    return term._replace(delay=term.delay + offset)


def _iterate_variants(term: Term) -> Iterator[Term]:
    """Yield the terms that are one step away from `term` in a field other than the delay."""
    lagged_order = term.order or 2  # a lag has no effect at order 0
    coarse_lag_step = max(2, abs(term.lag) // 2)
    for sign in (1, -1):
        yield term._replace(order=term.order + sign)
        yield term._replace(lag=term.lag + sign, order=lagged_order)
        yield term._replace(lag=term.lag + sign * coarse_lag_step, order=lagged_order)
        yield term._replace(partner=term.partner + sign)
        yield term._replace(harmonic=term.harmonic + sign)
        if term.knot != 0:
            yield term._replace(knot=term.knot + sign * _compute_knot_step(term.knot))
    if term.order != 0:
        yield term._replace(window=term.window * 2)
        yield term._replace(window=term.window // 2)
        # Converts a spline to a polynomial, or the reverse.
        yield term._replace(knot=0.0 if term.knot else 0.5, order=min(term.order, 2))


def _compute_knot_step(knot: float) -> float:
    """Return half the spacing of the coarsest dyadic grid that contains `knot`, within the step limits."""
    _, denominator = knot.as_integer_ratio()
    return max(min(0.5 / denominator, MAX_KNOT_STEP), MIN_KNOT_STEP)


def _canonicalize_term(term: Term) -> Term:
    """Map terms that describe the same signal to one representation."""
    if term.order == 0:
        term = term._replace(lag=0, knot=0.0, window=1)
    if term.harmonic == 0 and term.partner == 0:
        term = term._replace(delay=term.delay + term.lag if term.order else 0, lag=0)
    return term


def _is_within_search_limits(term: Term) -> bool:
    return (
        0 <= term.order <= MAX_ORDER
        and 0 <= term.knot < 1 - MIN_KNOT_STEP
        and 1 <= term.window <= MAX_WINDOW
        and abs(term.harmonic) <= MAX_HARMONIC
    )
