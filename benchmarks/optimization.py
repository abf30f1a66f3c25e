"""`labdpd optimize` against a dense search, on the simulator: `python -m benchmarks.optimization`.

The dense searches take about ten minutes of CPU time. `--cache DIR` keeps them; empty it after a change to training.
"""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import labdpd
from benchmarks.dense_search import GRID, POWER_KEY, run_search, search_grid, search_power
from benchmarks.markdown_table import print_header, print_row
from labdpd.config.sweep import format_value
from labdpd.results.records import ResultRow
from tests.support.search_setups import FAST_SEARCH_OVERRIDES

PRESETS = ("classj", "doherty", "realistic")
SEEDS = (5, 6)  # of the bench's noise; the dense searches use the presets' seed 1
POWER_START_DBM = 31.0
POWER_STRIDE = 20


def run_optimization(preset: str, objective: str, keys: Sequence[str], overrides: Mapping[str, object]) -> labdpd.Run:
    """Optimize `keys` within the bounds of the dense search."""
    variables = {key: {"min": format_value(key, GRID[key][0]), "max": format_value(key, GRID[key][1])} for key in keys}
    overrides = {**overrides, "optimize": {"objective": objective, "variables": variables}}
    with tempfile.TemporaryDirectory() as output_directory:
        return labdpd.optimize(preset, simulate=True, out=output_directory, overrides=overrides, report=False)


def compare_searches(objective: str, presets: Sequence[str], seeds: Sequence[int], cache_directory: Path) -> None:
    """Print each optimum beside the best passing point of the dense search."""
    is_power = objective == "output_power"
    unit = "dBm" if is_power else "%"
    print_header(
        *("Preset", "Seed", f"Dense search, {unit}", f"Optimum, {unit}", "Difference", "Points"),
        *("Captures", "Captures of the dense search", "Active constraints"),
    )

    def get_value(row: ResultRow) -> float:
        return float(row.sweep_values[POWER_KEY]) if is_power else row.drain_efficiency_percent or 0.0

    for preset in presets:
        search = search_power({}, POWER_START_DBM, POWER_STRIDE) if is_power else search_grid()
        cache_path = cache_directory / f"{preset}-{'power' if is_power else 'grid'}.json"
        rows, dense_capture_count = run_search(preset, FAST_SEARCH_OVERRIDES, search, cache_path)
        dense_value = max(get_value(row) for row in rows if row.has_passed)
        for seed in seeds:
            overrides = FAST_SEARCH_OVERRIDES | {"simulation.seed": seed}
            run = run_optimization(preset, objective, [POWER_KEY] if is_power else list(GRID), overrides)
            optimum = run.optimum
            print_row(
                *(preset, seed, f"{dense_value:.2f}"),
                f"{get_value(optimum):.2f}" if optimum else "none",
                f"{get_value(optimum) - dense_value:+.2f}" if optimum else "-",
                *(len(run.points), run.manifest.usage_counts["captures"], dense_capture_count),
                ", ".join(optimum.active_constraints) if optimum else "-",
            )


def main() -> None:
    """Print one table for the highest power, and one for the best efficiency with four variables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="the directory that stores the dense searches")
    parser.add_argument("--objectives", nargs="+", default=("output_power", "drain_efficiency"))
    parser.add_argument("--presets", nargs="+", default=PRESETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for objective in arguments.objectives:
            cache_directory = arguments.cache or Path(temporary_directory)
            compare_searches(objective, arguments.presets, arguments.seeds, cache_directory)


if __name__ == "__main__":
    main()
