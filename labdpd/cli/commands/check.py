"""The `labdpd check` command."""

from pathlib import Path
from typing import Annotated

import typer

from labdpd.cli.exit_codes import exit_with_status
from labdpd.cli.options import JsonOption, SetOption, SetupArgument, SimulateOption
from labdpd.cli.output import print_json, print_status
lazy from labdpd.api.checks import check_bench


def execute_check(
    setup: SetupArgument,
    simulate: SimulateOption = False,
    overrides: SetOption = None,
    log: Annotated[Path, typer.Option(metavar="FILE", help="The log file to append to.")] = Path("labdpd-check.log"),
    as_json: JsonOption = False,
) -> None:
    """Validate a setup and its instruments without enabling any output.

    RF stays off and the bias is unchanged. All problems are listed together. The log contains every SCPI command and
    reply; attach it to a bug report.

    \b
    Example:
      labdpd check my-amplifier.yaml
    """
    result = check_bench(setup, simulate=simulate, overrides=overrides or (), log=log)
    if as_json:
        print_json(result.to_dict())
    else:
        typer.echo("\n".join(result.format_lines()))
    bench_name = "simulated bench" if simulate else "bench"
    outcome = "Fix the problems above." if result.problems else f"The {bench_name} is ready."
    print_status(f"{outcome} No output was switched on. The log is {log}.")
    exit_with_status(result.status)
