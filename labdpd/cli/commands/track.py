"""The `labdpd track` command."""

from functools import partial

from labdpd.cli.options import JsonOption, JunitOption, RunDirectoryOption, SetOption, SetupArgument, SimulateOption
from labdpd.cli.run_output import execute_and_exit
lazy from labdpd.api.runs import track_drift


def execute_track(
    setup: SetupArgument,
    simulate: SimulateOption = False,
    output_directory: RunDirectoryOption = None,
    overrides: SetOption = None,
    junit_path: JunitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Adapt a predistorter while the amplifier drifts.

    Selects the terms once, then measures frozen, NLMS and RLS coefficients at each step. A full refit at the end
    serves as the reference.

    \b
    Example:
      labdpd track classj --simulate --set tracking.steps=10
    """
    start_run = partial(track_drift, setup, simulate=simulate, out=output_directory, overrides=overrides or ())
    execute_and_exit(start_run, as_json=as_json, junit_path=junit_path)
