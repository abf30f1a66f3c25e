"""Setup overrides that tests and benchmarks share."""

FAST_RUN_OVERRIDES = {
    "signal.bandwidth": "5 MHz",
    "signal.sample_rate": "23.04 MHz",
    "dpd.iterations": 2,
    "dpd.max_coefficients": 12,
    "measurement.repeats": 1,
}
