"""The term representation that identification, evaluation, model files and export share."""

from collections.abc import Iterable
from typing import NamedTuple

from labdpd.core.errors import InputError

# Model files and exports store this text. Do not reword it.
FORMULA = (
    "y(n) = input_scale * sum of coefficient * carrier(t) * max(e(t - lag) - knot, 0)^order, "
    "with t = n - delay, v = x / input_scale, h = v / max(|v|, 1), and e(t) the RMS of |h| over the `window` samples "
    "that end at t. carrier(t) is v(t) h(t)^(harmonic - 1) for a positive harmonic, the conjugate of that for a "
    "negative one, and 1 for 0; where partner is not 0 it is multiplied by h(t) conj(h(t - partner)). "
    "0^0 is 1. Last, |y| is limited to max_peak."
)

# Sanity limits, far above what a search selects. They bound the time and memory that a model file can demand.
MAX_TERM_OFFSET = 65536
MAX_TERM_EXPONENT = 32


class Term(NamedTuple):
    """One basis function: a complex carrier factor times a real function of the envelope.

    With v the input divided by the model's `input_scale`, h = v / max(|v|, 1), and t = n - delay:

        phi(n) = c(t) max(e(t - lag) - knot, 0)^order
        e(t)   = sqrt(mean of |h|^2 over the `window` samples that end at t)
        c(t)   = v(t) h(t)^(harmonic - 1)

    A negative `harmonic` gives the conjugate of c for its magnitude, and 0 gives c = 1. A nonzero `partner`
    multiplies c by h(t) conj(h(t - partner)). For |v| <= 1, these are typical terms:

        v(n-l) |v(n-l-m)|^k            Term(delay=l, order=k, lag=m)
        v(n) max(|v(n)| - 0.5, 0)      Term(order=1, knot=0.5)
        v(n) mean of 64 |v|^2          Term(order=2, window=64)
        v(n)^2 conj(v(n-m))            Term(partner=m)
        conj(v(n)), 1, conj(v(n))^3    Term(harmonic=-1), Term(harmonic=0), Term(harmonic=-3)

    Attributes:
        delay: The delay of the whole term in samples. A negative value looks ahead.
        order: The exponent of the envelope.
        lag: The envelope lag: its delay relative to the carrier factor, in samples.
        knot: The spline knot, as a fraction of `input_scale` from 0 to below 1.
        window: The length of the envelope's moving RMS in samples.
        harmonic: The multiple of the input phase that the carrier factor has.
        partner: The conjugate delay: that of the conjugated factor relative to the carrier factor, in samples.
    """

    delay: int = 0
    order: int = 0
    lag: int = 0
    knot: float = 0.0
    window: int = 1
    harmonic: int = 1
    partner: int = 0

    @property
    def has_carrier(self) -> bool:
        """Whether the term is proportional to the input. A term without a carrier, such as DC, is nonzero in a gap."""
        return self.harmonic != 0

    @property
    def is_valid(self) -> bool:
        """Whether every field is within its range."""
        return (
            max(abs(self.delay), abs(self.lag), abs(self.partner)) <= MAX_TERM_OFFSET
            and 1 <= self.window <= MAX_TERM_OFFSET
            and 0 <= self.knot < 1
            and 0 <= self.order <= MAX_TERM_EXPONENT
            and abs(self.harmonic) <= MAX_TERM_EXPONENT
        )


def compute_memory_span(terms: Iterable[Term]) -> tuple[int, int]:
    """Return (history length, lookahead): how many past and future input samples `terms` read."""
    delays = [0]
    for term in terms:
        envelope_delay = term.delay + term.lag
        delays += [term.delay, term.delay + term.partner, envelope_delay, envelope_delay + term.window - 1]
    return max(delays), -min(delays)


def gmp(  # noqa: PLR0913
    ka: int, la: int, kb: int = 0, lb: int = 0, mb: int = 0, kc: int = 0, lc: int = 0, mc: int = 0
) -> list[Term]:
    """Return the terms of a generalized memory polynomial (GMP). Every upper limit is inclusive.

        aligned   x(n-l) |x(n-l)|^k      k = 0..ka, l = 0..la
        lagging   x(n-l) |x(n-l-m)|^k    k = 1..kb, l = 0..lb, m = 1..mb
        leading   x(n-l) |x(n-l+m)|^k    k = 1..kc, l = 0..lc, m = 1..mc

    Args:
        ka: The maximum envelope order of the aligned branch.
        la: Its maximum delay in samples.
        kb: The maximum envelope order of the lagging branch, or 0 to omit that branch.
        lb: Its maximum delay in samples.
        mb: Its maximum envelope lag in samples.
        kc: The maximum envelope order of the leading branch, or 0 to omit that branch.
        lc: Its maximum delay in samples.
        mc: Its maximum envelope lead in samples.

    Returns:
        The (ka + 1)(la + 1) + kb (lb + 1) mb + kc (lc + 1) mc terms, branch by branch.

    Raises:
        InputError: If an argument is negative.
    """
    structure = (ka, la, kb, lb, mb, kc, lc, mc)
    if min(structure) < 0:
        raise InputError(f"The GMP structure {structure} has a negative parameter. Use 0 to omit a branch.")
    aligned_terms = [Term(delay=delay, order=order) for order in range(ka + 1) for delay in range(la + 1)]
    lagging_terms = _create_cross_terms(kb, lb, range(1, mb + 1))
    leading_terms = _create_cross_terms(kc, lc, range(-1, -mc - 1, -1))
    return aligned_terms + lagging_terms + leading_terms


def _create_cross_terms(max_order: int, max_delay: int, lags: range) -> list[Term]:
    return [
        Term(delay=delay, order=order, lag=lag)
        for order in range(1, max_order + 1)
        for delay in range(max_delay + 1)
        for lag in lags
    ]
