"""A joint model against retraining, at points that its training never saw: `python -m benchmarks.joint [SEED]`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.markdown_table import print_header, print_row
from labdpd.results.records import JOINT_MODEL_FILE
from tests.support.true_runs import run_with_true_acpr

PRESETS = ("classj", "doherty")
TRAINED_SWEEP = {"carrier": ["800 MHz", "900 MHz"], "amplifier.output_power": ["21 dBm", "26 dBm", "31 dBm"]}
# The centers of the grid's cells are farthest from it. The other points are near its hardest edge.
UNSEEN_SWEEP = {"carrier": ["810 MHz", "850 MHz"], "amplifier.output_power": ["23.5 dBm", "28.5 dBm", "30.5 dBm"]}
MAX_LOSS_DB = 2.0


def benchmark_preset(preset: str, seed: int, directory: Path) -> float:
    """Print one row for each unseen point, and return the highest loss of true ACPR against retraining, in dB."""
    common = {"simulation.seed": seed, "signal.seed": seed, "measurement.repeats": 1, "measurement.reference_every": 0}
    run_with_true_acpr(preset, directory / "trained", common | {"dpd.joint": True, "sweep": TRAINED_SWEEP})
    joint_path = directory / "trained" / JOINT_MODEL_FILE
    joint = run_with_true_acpr(
        preset, directory / "joint", common | {"dpd.frozen": str(joint_path), "sweep": UNSEEN_SWEEP}
    )
    retrained = run_with_true_acpr(
        preset, directory / "retrained", common | {"dpd.warm_start": False, "sweep": UNSEEN_SWEEP}
    )
    losses_db = []
    for joint_result, retrained_result in zip(joint, retrained, strict=True):
        losses_db.append(joint_result.acpr_dbc - retrained_result.acpr_dbc)
        print_row(
            f"`{preset}`",
            joint_result.label,
            f"{joint_result.acpr_dbc:.1f}",
            f"{retrained_result.acpr_dbc:.1f}",
            f"{losses_db[-1]:+.1f}",
            joint_result.row.coefficient_count,
            retrained_result.row.coefficient_count,
        )
    return float(max(losses_db))


def main() -> None:
    """Print the table, and exit with status 1 if a loss exceeds `MAX_LOSS_DB`."""
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    print_header("Preset", "Unseen point", "Joint, dBc", "Retrained, dBc", "Loss, dB", "Joint terms", "Retrained terms")
    with tempfile.TemporaryDirectory() as directory:
        loss_db = max(benchmark_preset(preset, seed, Path(directory) / preset) for preset in PRESETS)
    print(f"\nThe highest loss of true ACPR is {loss_db:+.1f} dB, and the limit is {MAX_LOSS_DB:g} dB.")
    sys.exit(loss_db > MAX_LOSS_DB)


if __name__ == "__main__":
    main()
