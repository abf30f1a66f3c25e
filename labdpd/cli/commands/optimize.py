"""The `labdpd optimize` command."""

from functools import partial

from labdpd.cli.options import JsonOption, JunitOption, RunDirectoryOption, SetOption, SetupArgument, SimulateOption
from labdpd.cli.run_output import execute_and_exit
lazy from labdpd.api.runs import optimize


def execute_optimize(
    setup: SetupArgument,
    simulate: SimulateOption = False,
    output_directory: RunDirectoryOption = None,
    overrides: SetOption = None,
    junit_path: JunitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the best operating point within the limits.

    Varies the keys of optimize.variables to maximize efficiency or output power after predistortion, and confirms
    the best point with another payload. The exit status is 0 if a point within the limits is confirmed.

    \b
    Example:
      labdpd optimize classj-optimize --simulate
    """
    start_run = partial(optimize, setup, simulate=simulate, out=output_directory, overrides=overrides or ())
    execute_and_exit(start_run, as_json=as_json, junit_path=junit_path)
