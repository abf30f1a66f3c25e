"""Reported figures against the simulator's true values at the amplifier: `python -m benchmarks.accuracy`."""

import argparse
import math
import random
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from benchmarks.markdown_table import print_header, print_row
from tests.support.accuracy_cases import IMPAIRMENTS, Case, list_all_cases, list_covering_cases, parse_case
from tests.support.accuracy_checks import CHECKS, Outcome, check_outcome, run_case
from tests.support.emission_cases import (
    EmissionCase,
    list_all_emission_cases,
    list_covering_emission_cases,
    parse_emission_case,
)
from tests.support.emission_checks import run_emission_case

FIGURE_KEYS = {
    "Power": ("output_power_dbm",),
    "Carrier power": ("carrier_power_dbm",),
    "Efficiency, with a sensor": ("drain_efficiency_percent",),
    "ACPR": ("acpr_lower_dbc", "acpr_upper_dbc"),
    "ACPR2": ("acpr2_lower_dbc", "acpr2_upper_dbc"),
    "Gap ACLR": ("gap_aclr_dbc",),
    "CACLR": ("gap_caclr_dbc",),
    "Worst emission, overall and per gap": ("worst_emission_dbc", "gap_emission_dbc"),
    "Level at its frequency": ("worst_emission_offset_hz",),
    "Mask margin": ("sem_margin_db",),
    "Margin at its frequency": ("sem_offset_hz",),
    "NMSE": ("nmse_db",),
    "EVM or in-band error": ("evm_percent",),
}


def run_trial(case: Case | EmissionCase) -> Outcome:
    """Run a case in a temporary directory. An exception is a fault of the case, and does not end the benchmark."""
    with TemporaryDirectory() as directory, threadpool_limits(1):
        try:
            return (run_emission_case if isinstance(case, EmissionCase) else run_case)(case, Path(directory))
        except Exception:  # noqa: BLE001
            return Outcome(case=case, faults=[traceback.format_exc()], comparisons=[], codes=set(), warnings={})


def print_check_counts(outcomes: Sequence[Outcome]) -> None:
    """Print how often each check applied and failed."""
    results = [result for outcome in outcomes for result in check_outcome(outcome)]
    print_header("Requirement", "Checked", "Failed")
    for check, requirement in CHECKS.items():
        if has_passed := [result.has_passed for result in results if result.check == check]:
            print_row(requirement, len(has_passed), has_passed.count(False))


def print_extreme_errors(outcomes: Sequence[Outcome]) -> None:
    """Print the range of the reported minus the true value of each figure."""
    print_header("Figure", "Count", "Marked", "Lowest error, dB", "Case", "Highest unmarked error, dB", "Case")
    for name, keys in FIGURE_KEYS.items():
        errors = [
            (comparison.error_db, str(outcome.case), comparison.is_marked)
            for outcome in outcomes
            for comparison in outcome.comparisons
            if comparison.key in keys
        ]
        if not errors:
            continue
        unmarked_errors = [error for error in errors if not error[-1]]
        cells = []
        for extreme in (min(errors), max(unmarked_errors, default=None)):
            cells += [f"{extreme[0]:+.2f}", f"`{extreme[1]}`"] if extreme else ["", ""]
        print_row(name, len(errors), len(errors) - len(unmarked_errors), *cells)


def parse_any_case(text: str) -> Case | EmissionCase:
    """Return a case of either matrix. Their names differ in the number of fields."""
    parse = parse_emission_case if text.count(",") < len(fields(EmissionCase)) else parse_case
    return parse(text)


def list_cases(arguments: argparse.Namespace) -> list[Case | EmissionCase]:
    """Return the cases that the command line selects."""
    if arguments.case:
        cases = arguments.case
    elif arguments.emissions:
        cases = (list_all_emission_cases if arguments.full else list_covering_emission_cases)(arguments.seed)
    else:
        cases = list_all_cases() if arguments.full else list_covering_cases(arguments.seed)
    cases = [case for case in cases if case.impairment in (arguments.impairment or IMPAIRMENTS)]
    return random.Random(arguments.seed).sample(cases, math.ceil(arguments.fraction * len(cases)))


def parse_arguments() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--emissions", action="store_true", help="use the matrix of test models, carriers and masks")
    design = parser.add_mutually_exclusive_group()
    design.add_argument("--full", action="store_true", help="use the whole matrix instead of the covering design")
    design.add_argument(
        "--case",
        action="append",
        type=parse_any_case,
        help="run this case and print all its figures; repeatable. It is AMPLIFIER,IMPAIRMENT,SIGNAL,MHZ,SEED, or "
        "SIGNAL,IMPAIRMENT,BENCH,SEED in the matrix of --emissions",
    )
    parser.add_argument(
        "--impairment", action="append", choices=IMPAIRMENTS, help="run only the cases of this impairment; repeatable"
    )
    parser.add_argument("--fraction", type=float, default=1.0, help="run a random fraction of the cases")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the covering design and of --fraction")
    parser.add_argument("--jobs", type=int, help="the number of processes; by default one per core")
    arguments = parser.parse_args()
    if not 0 < arguments.fraction <= 1:
        parser.error(f"--fraction is {arguments.fraction:g}, but must be above 0 and at most 1")
    if arguments.jobs is not None and arguments.jobs < 1:
        parser.error(f"--jobs is {arguments.jobs}, but must be at least 1")
    return arguments


def main() -> int:
    """Print each failure as it occurs, then the tables. Return 1 if any check failed."""
    arguments = parse_arguments()
    cases = list_cases(arguments)
    outcomes, failed_count = [], 0
    with ProcessPoolExecutor(arguments.jobs) as executor:
        for outcome in executor.map(run_trial, cases):
            outcomes.append(outcome)
            failures = [result for result in check_outcome(outcome) if not result.has_passed]
            failed_count += bool(failures)
            lines = [f"FAILED {failure.check}: {failure.description}" for failure in failures]
            if arguments.case:
                lines += [f"{item}{' (marked)' if item.is_marked else ''}" for item in outcome.comparisons]
            if lines:
                print(f"python -m benchmarks.accuracy --case {outcome.case}", *lines, sep="\n    ", flush=True)
    print_check_counts(outcomes)
    print_extreme_errors(outcomes)
    print(f"\n{failed_count} of {len(cases)} runs failed a check.")
    return int(failed_count > 0)


if __name__ == "__main__":
    sys.exit(main())
