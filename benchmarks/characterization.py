"""`labdpd characterize` against the simulator's true values: `python -m benchmarks.characterization`."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markdown_table import print_header, print_row
from labdpd_sim.physics.amplifiers import AMPLIFIERS
from labdpd_sim.physics.violations import drain_violations
from tests.support.true_characterization import (
    TOLERANCES_DB,
    compute_errors_db,
    find_worst_errors_db,
    run_characterization,
)

# The setup and the overrides of each case.
CASES: dict[str, tuple[str, dict[str, object]]] = {
    name: ("classj", {"simulation.amplifier": name, "carrier": f"{amplifier.band_center_hz} Hz"})
    for name, amplifier in AMPLIFIERS.items()
} | {"realistic": ("realistic", {})}
REQUIRED_KEYS = ("gain", "frequency_response", "p1db", "im3")


def run_case(name: str, seed_count: int, *, is_cold: bool) -> bool:
    """Print the worst errors of a case over its seeds, and return whether the requirements hold without damage."""
    setup, overrides = CASES[name]
    errors_db: dict[str, list[float]] = {key: [] for key in TOLERANCES_DB}
    compressions_db, product_count = [], 0
    for seed in range(1, seed_count + 1):
        with TemporaryDirectory() as directory:
            run, states = run_characterization(setup, Path(directory), overrides | {"simulation.seed": seed})
        if run.characterization is None:
            print_row(name, f"seed {seed}: {run.error}")
            return False
        for key, values in compute_errors_db(run, None if is_cold else states).items():
            errors_db[key] += values
        compressions_db.append(run.characterization.power_sweep[-1].compression_db or 0.0)
        product_count += 2 * len(run.characterization.two_tone)
    worst_db, violation_count = find_worst_errors_db(errors_db), len(drain_violations())
    cells = [f"{worst_db[key]:+.3f}" if key in worst_db else "-" for key in TOLERANCES_DB]
    print_row(
        name, *cells, f"{len(errors_db['im3'])} of {product_count}", f"{max(compressions_db):.3f}", violation_count
    )
    return not violation_count and all(
        key in worst_db and abs(worst_db[key]) <= TOLERANCES_DB[key] for key in REQUIRED_KEYS
    )


def main() -> int:
    """Print one row per case. Return 1 if any misses a requirement."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="run only this case; repeatable")
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds per case")
    parser.add_argument("--cold", action="store_true", help="compare with an amplifier that neither heats nor drifts")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error(f"--seeds is {arguments.seeds}, but must be at least 1")
    print("The worst error in dB, reported minus true.")
    print_header(
        *("Case", "Gain", "Gain over frequency", "P1dB", "P3dB", "IM3", "IM5"),
        *("Unmarked IM3", "Last compression, dB", "Violations"),
    )
    results = [run_case(name, arguments.seeds, is_cold=arguments.cold) for name in arguments.case or CASES]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
