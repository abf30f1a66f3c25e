"""Linearity against model size, on the simulator and on OpenDPD's data: `python -m benchmarks.linearity`."""

import tempfile
from collections.abc import Sequence

import numpy as np

import labdpd
from benchmarks.markdown_table import print_header, print_row
from labdpd.results.records import BASELINE_SELECTION, ResultRow
from tests.support.opendpd import (
    ARENA_GAIN,
    ARENA_SAMPLE_RATE_HZ,
    DATA_DIRECTORY,
    Arena,
    compute_test_nmse_db,
    load_captures,
)

SEEDS = range(1, 6)
# The heading, the attribute of `ResultRow` and the number format of each column.
CLASS_J_COLUMNS = (
    ("NMSE, dB", "nmse_db", ".1f"),
    ("Lower ACPR, dBc", "acpr_lower_dbc", ".1f"),
    ("Upper ACPR, dBc", "acpr_upper_dbc", ".1f"),
    ("EVM, %", "evm_percent", ".2f"),
    ("Coefficients", "coefficient_count", "d"),
    ("Updates", "update_count", "d"),
)
OPENDPD_DATASETS = ("APA_200MHz", "DPA_200MHz")
ARENA_BANDWIDTH_HZ = 200e6
ARENA_MAX_PEAK = 1.0
ARENA_MAX_LEVEL_ERROR_DB = 0.5  # rejects an ACLR that was obtained by reducing the output power


def run_simulated_preset(preset: str, seed: int) -> dict[str, ResultRow]:
    """Run a preset on the simulator, and return its rows by selection. `seed` sets both the stimuli and the noise."""
    overrides = {"simulation.seed": seed, "signal.seed": seed, "measurement.repeats": 1}
    with tempfile.TemporaryDirectory() as output_directory:
        run = labdpd.run(preset, simulate=True, out=output_directory, overrides=overrides, report=False)
    return {row.selection: row for row in run.result_rows}


def format_range(values: Sequence[float], format_spec: str) -> str:
    """Return "minimum to maximum", or one number if both format alike."""
    minimum, maximum = format(min(values), format_spec), format(max(values), format_spec)
    return minimum if minimum == maximum else f"{minimum} to {maximum}"


def benchmark_class_j() -> None:
    """Print the range of each metric over `SEEDS`, for the presets `classj` and `classj-paper`."""
    default_runs = [run_simulated_preset("classj", seed) for seed in SEEDS]
    paper_runs = [run_simulated_preset("classj-paper", seed) for seed in SEEDS]
    rows_by_method = {
        "No DPD": [run[BASELINE_SELECTION] for run in default_runs],
        "`classj-paper`, hill climbing": [run["hc"] for run in paper_runs],
        "`classj-paper`, DOMP": [run["domp"] for run in paper_runs],
        "`classj`, the default": [run["domp"] for run in default_runs],
    }
    print_header("Simulated class J", *(heading for heading, _, _ in CLASS_J_COLUMNS))
    for method, rows in rows_by_method.items():
        cells = [
            format_range([getattr(row, attribute) for row in rows], format_spec)
            for _, attribute, format_spec in CLASS_J_COLUMNS
        ]
        print_row(method, *cells)

    min_improvement_db = min(
        getattr(paper_run[selection], metric) - getattr(default_run["domp"], metric)
        for default_run, paper_run in zip(default_runs, paper_runs, strict=True)
        for selection in ("hc", "domp")
        for metric in ("nmse_db", "acpr_dbc")
    )
    min_count_difference = min(run["hc"].coefficient_count - run["domp"].coefficient_count for run in paper_runs)
    print(
        f"\nFor every seed, `classj` has at least {min_improvement_db:.1f} dB lower NMSE and ACPR than `classj-paper`."
    )
    print(f"In `classj-paper`, DOMP selects at least {min_count_difference} fewer coefficients than hill climbing.")


def benchmark_amplifier_models() -> None:
    """Print the test NMSE of a default `fit` to the training split of each measured dataset."""
    print_header("Measured dataset", "Test NMSE, dB", "Coefficients")
    for dataset in OPENDPD_DATASETS:
        model = labdpd.fit(*load_captures(dataset, "train"))
        print_row(f"`{dataset}`", f"{compute_test_nmse_db(model, dataset):.2f}", len(model.terms))


def benchmark_arena() -> None:
    """Print the test ACLR of predistorters of several sizes on the arena's amplifier model.

    Raises:
        RuntimeError: If a predistorter changes the output level by `ARENA_MAX_LEVEL_ERROR_DB` or more.
    """
    arena = Arena()
    # Time reversal with conjugation preserves the power spectrum and the amplitude distribution.
    augmented_signal = np.append(arena.x_train, arena.x_train[::-1].conj())
    cases = [
        (30, "`x_train`", arena.x_train),
        (100, "`x_train`", arena.x_train),
        (250, "`x_train`", arena.x_train),
        (250, "`x_train` and its time-reversed conjugate", augmented_signal),
    ]
    print_header("`max_coefficients`", "Training signal", "Simulated test ACLR, dBc", "Coefficients")
    for max_coefficients, signal_name, training_signal in cases:
        model = labdpd.linearize(
            arena,
            training_signal,
            sample_rate_hz=ARENA_SAMPLE_RATE_HZ,
            bandwidth_hz=ARENA_BANDWIDTH_HZ,
            gain=ARENA_GAIN,
            max_peak=ARENA_MAX_PEAK,
            max_coefficients=max_coefficients,
        ).model
        aclr_dbc, level_error_db = arena.score(model)
        if abs(level_error_db) >= ARENA_MAX_LEVEL_ERROR_DB:
            raise RuntimeError(
                f"With max_coefficients={max_coefficients}, the output level error is {level_error_db:+.2f} dB. "
                f"The ACLR is valid only within {ARENA_MAX_LEVEL_ERROR_DB} dB."
            )
        print_row(max_coefficients, signal_name, f"{aclr_dbc:.2f}", len(model.terms))


def main() -> None:
    """Run the class J benchmark, and the OpenDPD benchmarks if their data is present."""
    benchmark_class_j()
    if not (DATA_DIRECTORY / "opendpd").is_dir():
        print(f"\nSkipped OpenDPD: {DATA_DIRECTORY} has no directory `opendpd`. Set LABDPD_DATA to one that has.")
        return
    benchmark_amplifier_models()
    benchmark_arena()


if __name__ == "__main__":
    main()
