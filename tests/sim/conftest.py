import contextlib

import pytest

from labdpd_sim.config import BenchConfig
from tests.sim.support import BenchHarness


@pytest.fixture
def start_scpi_bench():
    """Return a function that starts a bench from the fields of `BenchConfig`."""
    with contextlib.ExitStack() as stack:
        yield lambda **fields: BenchHarness(stack, BenchConfig(**fields))


@pytest.fixture
def bench(start_scpi_bench):
    """The default bench in its preset state."""
    return start_scpi_bench()


@pytest.fixture
def start_linear_bench(start_scpi_bench):
    """Return a function that starts a biased, tuned bench whose gain from generator to analyzer is exactly 11 dB."""
    return lambda **fields: start_scpi_bench(amplifier={"function": lambda x: x}, **fields).apply_bias().tune_analyzer()


@pytest.fixture
def start_supply(start_scpi_bench):
    """Return a function that connects to a supply model with no load."""
    return lambda model: start_scpi_bench(supplies={"supply": model}, gate=None, drain=None).supply
