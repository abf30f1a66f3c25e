"""Conversion of a model's terms to lookup tables (LUTs) that are indexed by the envelope.

In the notation of `labdpd.models.terms.FORMULA`, terms with the same carrier form one branch:

    y(n) = input_scale * sum over branches of carrier(n) * (constant + sum over tables of LUT(e(n - table delay)))
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labdpd.dsp.arrays import Samples
from labdpd.models.model import Model
from labdpd.models.terms import Term


@dataclass(frozen=True, eq=False, kw_only=True)
class LookupTable:
    """The sum of the terms of one branch that share an envelope.

    Attributes:
        delay: The delay of the envelope in samples.
        window: The number of samples over which the envelope is the RMS.
        gains: The complex gain at equally spaced envelopes from 0 to the training peak, shape (entry_count,).
    """

    delay: int
    window: int
    gains: Samples


@dataclass(frozen=True, eq=False, kw_only=True)
class Branch:
    """The terms that share a carrier, and therefore one complex multiplication.

    Attributes:
        delay: The carrier's delay in samples.
        harmonic: The carrier's power. It is negative for the conjugate.
        partner: The carrier's conjugate delay in samples, or 0 for none.
        constant: The gain that does not depend on the envelope.
        tables: The gains that do.
    """

    delay: int
    harmonic: int
    partner: int
    constant: complex
    tables: tuple[LookupTable, ...]


def build_lookup_tables(model: Model, entry_count: int) -> list[Branch]:
    """Return the model's branches, sorted by carrier, with tables of `entry_count` entries."""
    terms_by_carrier: dict[tuple[int, int, int], list[tuple[Term, complex]]] = defaultdict(list)
    for term, coefficient in zip(model.terms, model.coefficients, strict=True):
        terms_by_carrier[term.delay, term.harmonic, term.partner].append((term, coefficient))
    return [
        Branch(
            delay=delay,
            harmonic=harmonic,
            partner=partner,
            constant=sum((coefficient for term, coefficient in weighted_terms if term.order == 0), 0j),
            tables=_tabulate_terms(weighted_terms, entry_count),
        )
        for (delay, harmonic, partner), weighted_terms in sorted(terms_by_carrier.items())
    ]


def count_lookup_tables(model: Model) -> int:
    """Return the number of tables in all branches of the model."""
    return sum(len(branch.tables) for branch in build_lookup_tables(model, entry_count=2))


def _tabulate_terms(weighted_terms: Sequence[tuple[Term, complex]], entry_count: int) -> tuple[LookupTable, ...]:
    envelope = np.linspace(0, 1, entry_count)
    gains_by_envelope: dict[tuple[int, int], Samples] = defaultdict(lambda: np.zeros(entry_count, np.complex128))
    for term, coefficient in weighted_terms:
        if term.order > 0:
            basis_function = np.maximum(envelope - term.knot, 0) ** term.order
            gains_by_envelope[term.delay + term.lag, term.window] += coefficient * basis_function
    return tuple(
        LookupTable(delay=delay, window=window, gains=gains)
        for (delay, window), gains in sorted(gains_by_envelope.items())
    )
