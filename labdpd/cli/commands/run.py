"""The `labdpd run` command."""

from functools import partial

from labdpd.cli.options import JsonOption, JunitOption, RunDirectoryOption, SetOption, SetupArgument, SimulateOption
from labdpd.cli.run_output import execute_and_exit
lazy from labdpd.api.runs import run


def execute_run(
    setup: SetupArgument,
    simulate: SimulateOption = False,
    output_directory: RunDirectoryOption = None,
    overrides: SetOption = None,
    junit_path: JunitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Linearize an amplifier on the bench.

    Applies the bias, levels the output power, measures the baseline, trains a predistorter, measures it on an
    independent stimulus, and shuts the bench down. A setup with a sweep repeats this at every operating point.

    \b
    Example:
      labdpd run classj --simulate --set "amplifier.output_power=29 dBm"
    """
    start_run = partial(run, setup, simulate=simulate, out=output_directory, overrides=overrides or ())
    execute_and_exit(start_run, as_json=as_json, junit_path=junit_path)
