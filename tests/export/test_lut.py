from dataclasses import replace

import numpy as np

from labdpd import Term
from labdpd.export.lut import build_lookup_tables, count_lookup_tables


def test_build_lookup_tables_sums_terms_with_common_envelope(model):
    terms = (Term(), Term(order=2), Term(order=1, knot=0.5))
    (branch,) = build_lookup_tables(replace(model, terms=terms, coefficients=np.array([1, 4j, 2])), entry_count=3)
    (table,) = branch.tables
    assert branch.constant == 1
    np.testing.assert_allclose(table.gains, [0, 1j, 1 + 4j])


def test_count_lookup_tables_counts_distinct_carrier_envelope_pairs(model):
    assert count_lookup_tables(model) == 4
