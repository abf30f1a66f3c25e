"""Runs through the real drivers with an expiring analyzer alignment, leveling pulses and earlier settings."""

import contextlib

import pytest

from labdpd.bench.codes import BenchCode
from labdpd_instruments.codes import InstrumentCode
from tests.sim.support import ScpiClient
from tests.support.runs import BASELINE_ONLY, POWER_SWEEP_KEY, list_codes
from tests.support.simulator_config import override_bench_config


@pytest.fixture
def start_bench(start_fast_bench, monkeypatch):
    """Return a function like `start_fast_bench`, whose keyword arguments are further fields of `BenchConfig`."""

    def start(overrides, **fields):
        override_bench_config(monkeypatch, **fields)
        return start_fast_bench(overrides)

    return start


def test_expired_alignment_is_repeated_between_points(start_bench):
    overrides = BASELINE_ONLY | {POWER_SWEEP_KEY: ["27 dBm", "29 dBm"]}
    run = start_bench(overrides, analyzer_behavior={"alignment_interval": 3}).run()
    assert run.error is None
    # The simulated alignment fails if RF is on.
    assert list_codes(run.diagnostics) == [BenchCode.ANALYZER_ALIGNED]


def test_run_with_user_correction_and_leveling_pulses_keeps_peak_limit(start_bench):
    bench = start_bench({"amplifier.max_input_peak": "-11 dBm"}, generator_behavior={"alc_auto_holds": True})
    with contextlib.closing(ScpiClient(bench.simulator.addresses["generator"])) as generator:
        generator.execute("CORR:STAT ON")
        assert bench.run().error is None
        assert generator.query("CORR:STAT?;:POW:LIM?") == "1;30"
    assert -11.5 < bench.simulator.highest_input_peak_dbm <= -10.999


def test_generator_warning_becomes_diagnostic(start_bench):
    run = start_bench(BASELINE_ONLY | {"bench.input_loss": "28 dB"}).run()
    assert InstrumentCode.GENERATOR_PEAK_ABOVE_RANGE in list_codes(run.diagnostics)
