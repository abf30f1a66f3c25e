"""Setup overrides that make each point of a search cheap, for tests and benchmarks."""

from tests.support.setups import FAST_RUN_OVERRIDES

FAST_SEARCH_OVERRIDES = FAST_RUN_OVERRIDES | {
    "dpd.iterations": 3,
    "dpd.max_coefficients": 16,
    "dpd.samples": 3000,
    "dpd.terms": [7, 3, 3, 2, 1, 3, 2, 1],
    "dpd.refine": False,
    "measurement.span": "0 Hz",
    "measurement.reference_every": 0,
}
