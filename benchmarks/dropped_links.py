"""A dropped link at each SCPI exchange of a short simulated run: `python -m benchmarks.dropped_links`."""

import argparse
import itertools
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from benchmarks.markdown_table import print_header, print_row
from tests.support.dropped_links import ROLES, find_distinct_exchanges, list_messages, run_dropped_link_trial

FAILURE_TYPES = ("transient", "permanent")


def parse_arguments() -> argparse.Namespace:
    """Return the command line's options."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dropped_links")
    parser.add_argument("--stride", type=int, default=1, metavar="N", help="test only every Nth exchange")
    parser.add_argument("--distinct", action="store_true", help="also test the first exchange of each command")
    parser.add_argument("--failure", choices=FAILURE_TYPES, help="test only this type of link failure")
    arguments = parser.parse_args()
    if arguments.stride < 1:
        parser.error(f"--stride is {arguments.stride}, but must be at least 1.")
    return arguments


def main() -> None:
    """Print the count of each run status. A trial with an unsafe state or a wrong result raises `AssertionError`."""
    arguments = parse_arguments()
    messages, expected_acpr_dbc = list_messages()
    print_header("Instrument", "Link failure", "Exchanges", "Trials", "Passed", "Fault")
    with ProcessPoolExecutor() as executor:
        for role, failure_type in itertools.product(ROLES, [arguments.failure] if arguments.failure else FAILURE_TYPES):
            is_permanent = failure_type == "permanent"
            distinct_exchanges = find_distinct_exchanges(messages[role]) if arguments.distinct else []
            exchanges = sorted({*range(1, len(messages[role]) + 1, arguments.stride), *distinct_exchanges})
            # Delivery alternates between trials, in opposite phase for transient and permanent failures.
            delivery_flags = itertools.cycle((is_permanent, not is_permanent))
            statuses = executor.map(
                run_dropped_link_trial,
                itertools.repeat(role),
                exchanges,
                delivery_flags,
                itertools.repeat(is_permanent),
                itertools.repeat(expected_acpr_dbc),
            )
            status_counts = Counter(statuses)
            print_row(
                role,
                failure_type,
                len(messages[role]),
                len(exchanges),
                status_counts["passed"],
                status_counts["fault"],
            )


if __name__ == "__main__":
    main()
