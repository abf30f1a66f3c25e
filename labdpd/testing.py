"""Pytest fixtures that serve a simulated bench. Installing labdpd registers them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from tempfile import mkdtemp
from typing import Unpack

import pytest

import labdpd

# Pytest imports this plugin in every project of the environment, so it must load quickly.
lazy from labdpd.api.runs import RunOptions
lazy from labdpd.bench.factory import list_instruments
lazy from labdpd.bench.simulation import SimulatedBench, create_simulator
lazy from labdpd.procedures.planning import load_bench_setup
lazy from labdpd.results.run import Run

__all__ = ["SimulatedBenchFixture", "simulated_bench", "start_simulated_bench"]


class SimulatedBenchFixture:
    """A simulated bench that is served for the duration of a test.

    Attributes:
        setup: The setup file or preset.
        overrides: The test's overrides, and the simulator's addresses.
        simulator: The simulator, for fault injection and its true state.
        directory: The parent of the run directories.
    """

    # Not a dataclass, which would evaluate the annotations and thereby import the simulator.
    def __init__(
        self, *, setup: str | Path, overrides: dict[str, object], simulator: SimulatedBench, directory: Path
    ) -> None:
        self.setup = setup
        self.overrides = overrides
        self.simulator = simulator
        self.directory = directory

    @property
    def addresses(self) -> dict[str, str]:
        """The VISA address of each instrument, by role."""
        return self.simulator.addresses

    def run(
        self,
        overrides: Mapping[str, object] | None = None,
        *,
        out: str | PathLike[str] | None = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        """Call `labdpd.run` on this bench, with further `overrides`. `out` defaults to a temporary directory."""
        merged_overrides = {**self.overrides, **(overrides or {})}
        return labdpd.run(self.setup, overrides=merged_overrides, out=out or mkdtemp(dir=self.directory), **options)


@pytest.fixture
def start_simulated_bench(tmp_path: Path) -> Iterator[Callable[..., SimulatedBenchFixture]]:
    """Yield a function of a setup and its overrides that starts a bench. A safety violation fails the test."""
    simulators: list[SimulatedBench] = []

    def start_bench(
        setup: str | Path = "classj", overrides: Mapping[str, object] | None = None
    ) -> SimulatedBenchFixture:
        settings = load_bench_setup(setup, overrides or {}, requires_addresses=False).setup
        simulator = stack.enter_context(create_simulator(settings))
        simulators.append(simulator)
        addresses = {
            f"{instrument.key}.address": simulator.addresses[role]
            for role, instrument in list_instruments(settings).items()
        }
        return SimulatedBenchFixture(
            setup=setup, overrides={**(overrides or {}), **addresses}, simulator=simulator, directory=tmp_path
        )

    with ExitStack() as stack:
        yield start_bench
    if messages := [violation.message for simulator in simulators for violation in simulator.safety_violations]:
        pytest.fail(f"Safety violations on the simulated bench: {' '.join(messages)}", pytrace=False)


@pytest.fixture
def simulated_bench(start_simulated_bench: Callable[..., SimulatedBenchFixture]) -> SimulatedBenchFixture:
    """Return the bench of the `classj` preset."""
    return start_simulated_bench()
