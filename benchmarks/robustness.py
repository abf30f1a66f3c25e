"""Training on each simulated amplifier, from back-off into saturation: `python -m benchmarks.robustness`."""

import itertools
import statistics
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

from benchmarks.markdown_table import print_header, print_row
from tests.support.amplifiers import linearize_simulated_amplifier

SEEDS = range(20)
AMPLIFIER_NAMES = ("classj", "doherty", "strong-memory", "nearly-linear")  # those for 850 MHz and these powers
OUTPUT_POWERS_DBM = (19, 27, 31, 35, 39)


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    """One trained predistorter, evaluated on a validation signal.

    Attributes:
        acpr_dbc: The worse ACPR with predistortion.
        nmse_improvement_db: The NMSE without predistortion minus the NMSE with it.
        acpr_improvement_db: The same difference for the worse ACPR.
        max_relative_peak: The highest drive peak during training, divided by the peak limit.
        is_saturated: Whether training reported that the target peaks exceed the saturated output.
    """

    acpr_dbc: float
    nmse_improvement_db: float
    acpr_improvement_db: float
    max_relative_peak: float
    is_saturated: bool


def run_trial(amplifier_name: str, output_power_dbm: float, seed: int) -> TrialResult:
    """Train and evaluate a predistorter. `seed` sets both the signals and the noise."""
    result, max_relative_peak, baseline, predistorted = linearize_simulated_amplifier(
        amplifier_name, seed, output_power_dbm
    )
    baseline_nmse_db, baseline_acpr_dbc = baseline
    nmse_db, acpr_dbc = predistorted
    return TrialResult(
        acpr_dbc=acpr_dbc,
        nmse_improvement_db=baseline_nmse_db - nmse_db,
        acpr_improvement_db=baseline_acpr_dbc - acpr_dbc,
        max_relative_peak=max_relative_peak,
        is_saturated=result.beyond_saturation,
    )


def main() -> None:
    """Print statistics over `SEEDS` for each amplifier and output power."""
    print_header(
        "Simulated amplifier",
        "Output power, dBm",
        "Median ACPR, dBc",
        "Minimum NMSE improvement, dB",
        "Minimum ACPR improvement, dB",
        "Maximum peak / peak limit",
        "Reported as saturated",
    )
    with ProcessPoolExecutor() as executor:
        for amplifier_name, output_power_dbm in itertools.product(AMPLIFIER_NAMES, OUTPUT_POWERS_DBM):
            trials = list(executor.map(partial(run_trial, amplifier_name, output_power_dbm), SEEDS))
            print_row(
                f"`{amplifier_name}`",
                output_power_dbm,
                f"{statistics.median(trial.acpr_dbc for trial in trials):.1f}",
                f"{min(trial.nmse_improvement_db for trial in trials):.2f}",
                f"{min(trial.acpr_improvement_db for trial in trials):.2f}",
                f"{max(trial.max_relative_peak for trial in trials):.4f}",
                f"{sum(trial.is_saturated for trial in trials)} of {len(trials)}",
            )


if __name__ == "__main__":
    main()
