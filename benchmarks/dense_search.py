"""The reference of `benchmarks.optimization`: a grid search that finds the highest passing power of each cell."""

import itertools
import json
import math
import tempfile
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path

from labdpd.config.schema.setup import Setup
from labdpd.config.sweep import OperatingPoint, build_point_setup
from labdpd.procedures.linearization import LinearizationProcedure
from labdpd.procedures.planning import load_plan
from labdpd.procedures.provenance import create_manifest
from labdpd.procedures.runner import RunCallbacks, Runner
from labdpd.results.codes import ResultCode
from labdpd.results.records import PointRecord, ResultRow
from labdpd.results.run_directory import RunDirectory

POWER_KEY = "amplifier.output_power"
VOLTAGE_KEY = "amplifier.drain.voltage"
CURRENT_KEY = "amplifier.drain.quiescent_current"
CREST_FACTOR_KEY = "signal.crest_factor"
# The minimum, the maximum and the step of each key, in its base unit.
GRID = {
    POWER_KEY: (27.0, 38.0, 0.05),
    VOLTAGE_KEY: (20.0, 28.0, 1.0),
    CURRENT_KEY: (0.02, 0.1, 0.01),
    CREST_FACTOR_KEY: (5.0, 9.0, 0.1),
}
COARSE_STRIDES = (4, 4, 10)  # in steps of the voltage, the current and the crest factor
REFINEMENT_STRIDES = ((2, 2, 5), (1, 1, 2), (1, 1, 1))
INITIAL_POWER_STRIDE = 8
SIGNAL_LIMIT_CODES = {ResultCode.SIGNAL_EXCEEDS_EVM_LIMIT, ResultCode.SIGNAL_EXCEEDS_NMSE_LIMIT}

type Cell = tuple[int, ...]
# Yields the values of each point to measure, and receives its predistorted row.
type Search[Result] = Generator[dict[str, float], ResultRow, Result]


def count_steps(key: str) -> int:
    """Return the number of steps from the minimum to the maximum of `key`."""
    minimum, maximum, step = GRID[key]
    return round((maximum - minimum) / step)


def search_power(
    fixed_values: Mapping[str, float], start_dbm: float, stride: int = INITIAL_POWER_STRIDE
) -> Search[ResultRow | None]:
    """Return the passing row with the highest power on the grid, by exponential search and bisection."""
    minimum_dbm, _, step_db = GRID[POWER_KEY]
    last_index = count_steps(POWER_KEY)
    passing_index, failing_index, best_row = -1, last_index + 1, None
    index = round((start_dbm - minimum_dbm) / step_db)
    while failing_index - passing_index > 1:
        index = min(max(index, passing_index + 1), failing_index - 1)
        row = yield {POWER_KEY: round(minimum_dbm + index * step_db, 6), **fixed_values}
        if any(diagnostic.code in SIGNAL_LIMIT_CODES for diagnostic in row.diagnostics) and not row.has_passed:
            break
        if row.has_passed:
            passing_index, best_row = index, row
        else:
            failing_index = index
        if passing_index >= 0 and failing_index <= last_index:
            index = (passing_index + failing_index) // 2
        else:
            index += stride if row.has_passed else -stride
            stride *= 2
    return best_row


def search_grid() -> Search[None]:
    """Search every cell of a coarse grid, and then the neighbors of the best cell down to the steps of `GRID`."""
    keys = (VOLTAGE_KEY, CURRENT_KEY, CREST_FACTOR_KEY)
    efficiencies: dict[Cell, float] = {}
    normalized_peak_dbm = 14.0  # the peak power at 1 V in the last cell, which gives the next cell's first power

    def search_cell(cell: Cell) -> Search[None]:
        nonlocal normalized_peak_dbm
        if cell in efficiencies or any(
            not 0 <= index <= count_steps(key) for key, index in zip(keys, cell, strict=True)
        ):
            return
        values = {key: round(GRID[key][0] + index * GRID[key][2], 6) for key, index in zip(keys, cell, strict=True)}
        offset_db = 20 * math.log10(values[VOLTAGE_KEY]) - values[CREST_FACTOR_KEY]
        row = yield from search_power(values, normalized_peak_dbm + offset_db)
        efficiencies[cell] = (row.drain_efficiency_percent or 0.0) if row else 0.0
        if row:
            normalized_peak_dbm = float(row.sweep_values[POWER_KEY]) - offset_db

    axes = [range(count_steps(key), -1, -stride) for key, stride in zip(keys, COARSE_STRIDES, strict=True)]
    for cell in itertools.product(*axes):
        yield from search_cell(cell)
    for strides in REFINEMENT_STRIDES:
        center = None
        while center != (center := max(efficiencies, key=efficiencies.__getitem__)):
            for axis, sign in itertools.product(range(len(keys)), (-1, 1)):
                yield from search_cell((*center[:axis], center[axis] + sign * strides[axis], *center[axis + 1 :]))


class _SearchSource:
    """Adapts a `Search` to `PointSource`."""

    point_count = 10_000

    def __init__(self, setup: Setup, search: Search[object]) -> None:
        self._setup = setup
        self._search = search

    def propose_point(self, completed: Sequence[PointRecord]) -> OperatingPoint | None:
        try:
            values = self._search.send(completed[-1].rows[-1]) if completed else next(self._search)
        except StopIteration:
            return None
        return self._build_point(len(completed), values)

    def restore_point(self, record: PointRecord) -> OperatingPoint:
        return self._build_point(
            record.index, {key: float(value) for key, value in record.rows[0].sweep_values.items()}
        )

    def _build_point(self, index: int, values: dict[str, float]) -> OperatingPoint:
        coordinates = tuple(round(1000 * value / (GRID[key][1] - GRID[key][0])) for key, value in values.items())
        return OperatingPoint(index, build_point_setup(self._setup, values), {**values}, coordinates)


def run_search(
    preset: str, overrides: Mapping[str, object], search: Search[object], cache_path: Path
) -> tuple[list[ResultRow], int]:
    """Return the predistorted rows and the capture count of `search`, from `cache_path` if that exists."""
    if not cache_path.exists():
        plan = load_plan(preset, overrides, simulate=True)
        manifest = create_manifest(plan.setup, "run", _SearchSource.point_count, simulate=True)
        with tempfile.TemporaryDirectory() as path, RunDirectory.create(Path(path), manifest) as directory:
            runner = Runner(plan, directory, RunCallbacks())
            run = runner.execute_procedure(LinearizationProcedure(), _SearchSource(plan.setup, search))
        if run.error:
            raise RuntimeError(run.error)
        rows = [row.model_dump(mode="json") for row in run.evaluated_rows]
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        cache_path.write_text(json.dumps({"rows": rows, "captures": run.manifest.usage_counts["captures"]}))
    document = json.loads(cache_path.read_text())
    return [ResultRow.model_validate(row) for row in document["rows"]], document["captures"]
