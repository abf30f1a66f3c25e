"""A long simulated sweep with random link faults, against the simulator's truth: `python -m benchmarks.overnight`.

It reads the resident memory from /proc, so it requires Linux with glibc.
"""

import argparse
import ctypes
import gc
import mmap
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.stats import theilslopes

import labdpd
from benchmarks.markdown_table import print_header, print_row
from labdpd.bench import simulation
from labdpd.config.schema.setup import Setup
from labdpd.core.events import CaptureAcquired, Event, PointCompleted
from labdpd.results.records import BASELINE_SELECTION, ResultRow
from labdpd.results.run import Run
from tests.support.accuracy_checks import (
    MAX_ACPR_UNDERESTIMATE_DB,
    MAX_ERROR_UNDERESTIMATE_DB,
    MAX_POWER_ERROR_DB,
    MAX_UNMARKED_OVERESTIMATE_DB,
)
from tests.support.true_values import SUBCARRIER_COUNTS, SUBCARRIER_SPACING_HZ, KnownSignal, compute_true_figures

BANDWIDTH_HZ = 20e6  # of `realistic`
SAMPLE_RATE_HZ = 92.16e6
# `realistic` is linearizable up to +31.5 dBm at first, and loses 0.001 dB per capture: about 3 dB over 200 points.
POWER_RANGE_DBM = (23.0, 27.5)
REFERENCE_POWERS_DBM = (23.0, 25.0, 27.0, 29.0, 30.0, 31.0)  # without faults; they cover the drives of the sweep
# A late reply costs one timeout in wall time.
TIMEOUT_OVERRIDES = {f"bench.{role}.timeout": "2 s" for role in ("generator", "analyzer", "supply")}
TRUTH_CAPACITY = 64  # exceeds the capture count of one point
MAX_LINEARITY_LOSS_DB = 3.0  # twice the distortion power of the reference
MAX_MEMORY_GROWTH_MB = 40.0  # over 200 points, a leak of one capture per point is five times that
MIN_POINT_COUNT = 6
ACPR_KEYS = ("acpr_lower_dbc", "acpr_upper_dbc")

type Figures = dict[str, float]


@dataclass
class Sweep:
    """The observations of one run.

    Attributes:
        rows: Each row that has captures, with its true figures.
        memory_mb: The resident memory after each point.
        violation_count: The number of the simulator's safety violations.
    """

    rows: list[tuple[ResultRow, Figures]] = field(default_factory=list)
    memory_mb: list[float] = field(default_factory=list)
    violation_count: int = 0

    @property
    def predistorted_rows(self) -> list[tuple[ResultRow, Figures]]:
        """The entries of `rows` that have a predistorter."""
        return [(row, truth) for row, truth in self.rows if row.selection != BASELINE_SELECTION]


def parse_arguments() -> argparse.Namespace:
    """Return the command line's options."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overnight")
    parser.add_argument("--points", type=int, default=200, metavar="N", help="the number of output powers")
    parser.add_argument("--interval", type=float, default=500, metavar="N", help="the mean exchanges between faults")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the faults")
    arguments = parser.parse_args()
    if arguments.points < MIN_POINT_COUNT:
        parser.error(f"--points is {arguments.points}, but must be at least {MIN_POINT_COUNT}.")
    return arguments


def run_sweep(powers_dbm: Iterable[float], overrides: dict[str, object]) -> tuple[Run, Sweep]:
    """Run `realistic`, and print the true figures of each point to standard error. The files are deleted."""
    sweep = Sweep()
    capture_indices: dict[str, int] = {}
    simulators: list[simulation.SimulatedBench] = []
    create_simulator = simulation.create_simulator

    def create_recording_simulator(setup: Setup, *, allow_virtual_time: bool) -> simulation.SimulatedBench:
        simulators.append(create_simulator(setup, allow_virtual_time=allow_virtual_time, truth_capacity=TRUTH_CAPACITY))
        return simulators[0]

    def compute_truth(row: ResultRow) -> Figures:
        with np.load(Path(directory, str(row.stimulus_file))) as arrays:
            samples = arrays["samples"]
        signal = KnownSignal(
            samples=samples,
            active_mask=np.ones(len(samples), bool),
            sample_rate_hz=SAMPLE_RATE_HZ,
            bandwidth_hz=BANDWIDTH_HZ,
            occupied_hz=SUBCARRIER_COUNTS[BANDWIDTH_HZ] * SUBCARRIER_SPACING_HZ,
            is_nr=True,
        )
        middle_file = row.capture_files[len(row.capture_files) // 2]  # the drift makes it the mean of the captures
        truth = simulators[0].compute_capture_truth(capture_indices[middle_file])
        assert truth
        return dict(compute_true_figures(signal, truth.output_samples))

    def record_event(event: Event) -> None:
        if isinstance(event, CaptureAcquired):
            capture_indices[event.file] = simulators[0].captures - 1
        elif isinstance(event, PointCompleted):
            for row in labdpd.load_run(directory).result_rows:
                if row.point_index == event.point_index and row.capture_files:
                    sweep.rows.append((row, compute_truth(row)))
            sweep.memory_mb.append(measure_memory_mb())
            row, truth = sweep.rows[-1]
            figures = ", ".join(f"{key} {value:.2f}" for key, value in truth.items())
            print(f"{row.point_index}: {figures}, {sweep.memory_mb[-1]:.0f} MB", file=sys.stderr)

    powers = {"sweep.amplifier.output_power": [f"{power_dbm:.3f} dBm" for power_dbm in powers_dbm]}
    with (
        tempfile.TemporaryDirectory() as directory,
        # Only `simulate=True` runs in virtual time, and it does not return its simulator.
        mock.patch.object(simulation, "create_simulator", create_recording_simulator),
    ):
        run = labdpd.run(
            "realistic", simulate=True, out=directory, overrides=overrides | powers, on_event=record_event, report=False
        )
    sweep.violation_count = len(simulators[0].safety_violations)
    return run, sweep


def measure_memory_mb() -> float:
    """Return the resident memory of this process, after a garbage collection."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # otherwise freed blocks stay resident
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE / 1e6


def compute_memory_growth_mb(memory_mb: list[float]) -> float:
    """Return the robust linear growth over the last two thirds of the points. The first points fill caches."""
    steady_mb = memory_mb[len(memory_mb) // 3 :]
    return float(theilslopes(steady_mb).slope) * len(steady_mb) if len(steady_mb) > 1 else np.nan


def compute_errors_db(rows: Iterable[tuple[ResultRow, Figures]], keys: Iterable[str]) -> np.ndarray:
    """Return the reported minus the true figures. A figure that was not reported gives NaN."""
    return np.array([np.array(getattr(row, key), float) - truth[key] for row, truth in rows for key in keys])


def compute_losses_db(sweep: Sweep, reference: Sweep, keys: Iterable[str]) -> np.ndarray:
    """Return by how much the worst true figure of `keys` exceeds the reference's at the same drive, for each point."""
    drives_dbm, reference_drives_dbm = (
        np.array([row.input_power_dbm for row, _ in source.predistorted_rows], float) for source in (sweep, reference)
    )
    figures_db, reference_db = (
        np.array([max(truth[key] for key in keys) for _, truth in source.predistorted_rows])
        for source in (sweep, reference)
    )
    return np.asarray(figures_db - np.interp(drives_dbm, reference_drives_dbm, reference_db))


def list_checks(sweep: Sweep, reference: Sweep, powers_dbm: np.ndarray) -> list[tuple[str, np.ndarray, float]]:
    """Return the name, the values and the upper limit of each numerical check."""
    rows = sweep.rows
    target_errors_db = np.array([truth["output_power_dbm"] - powers_dbm[row.point_index] for row, truth in rows])
    unmarked_rows = [(row, truth) for row, truth in rows if "acpr" not in row.near_floor]
    return [
        ("Missing rows", np.array(2 * len(powers_dbm) - len(rows)), 0),
        ("Safety violations", np.array(sweep.violation_count), 0),
        ("Memory growth, MB", np.array(compute_memory_growth_mb(sweep.memory_mb)), MAX_MEMORY_GROWTH_MB),
        ("True power from the target, dB", np.abs(target_errors_db), MAX_POWER_ERROR_DB),
        ("Power from the truth, dB", np.abs(compute_errors_db(rows, ["output_power_dbm"])), MAX_POWER_ERROR_DB),
        ("ACPR better than the truth, dB", -compute_errors_db(rows, ACPR_KEYS), MAX_ACPR_UNDERESTIMATE_DB),
        (
            "ACPR worse than the truth and not in `near_floor`, dB",
            compute_errors_db(unmarked_rows, ACPR_KEYS),
            MAX_UNMARKED_OVERESTIMATE_DB,
        ),
        ("NMSE better than the truth, dB", -compute_errors_db(rows, ["nmse_db"]), MAX_ERROR_UNDERESTIMATE_DB),
        (
            "True ACPR worse than without faults, dB",
            compute_losses_db(sweep, reference, ACPR_KEYS),
            MAX_LINEARITY_LOSS_DB,
        ),
        (
            "True NMSE worse than without faults, dB",
            compute_losses_db(sweep, reference, ["nmse_db"]),
            MAX_LINEARITY_LOSS_DB,
        ),
    ]


def main() -> None:
    """Print each check, and exit with status 1 if one fails."""
    arguments = parse_arguments()
    powers_dbm = np.linspace(*POWER_RANGE_DBM, arguments.points)
    fault = {"random_link_faults": {"size": arguments.interval, "seed": arguments.seed}}
    _, reference = run_sweep(REFERENCE_POWERS_DBM, {})
    run, sweep = run_sweep(powers_dbm, {"simulation.faults": [fault], **TIMEOUT_OVERRIDES})

    state, cost = run.manifest.hardware_state, run.manifest.usage_counts
    is_off = bool(state and state.is_safe)
    results = [
        ("Status", run.error or run.status, "passed", run.status == "passed"),
        ("Bench off", str(is_off), "True", is_off),
    ]
    for name, values, limit in list_checks(sweep, reference, powers_dbm):
        worst = values.astype(float).max(initial=-np.inf)
        results.append((name, f"{worst:.3g}", f"{limit:g}", bool(worst <= limit)))
    print_header("Check", "Worst value", "Limit", "Passed")
    for *cells, has_passed in results:
        print_row(*cells, "yes" if has_passed else "no")
    print(
        f"\n{arguments.points} points, {cost['commands']} exchanges, {cost['link_recoveries']} link recoveries, "
        f"{cost['point_repeats']} point repeats, {time.process_time():.0f} s of CPU time."
    )
    sys.exit(0 if all(has_passed for *_, has_passed in results) else 1)


if __name__ == "__main__":
    main()
