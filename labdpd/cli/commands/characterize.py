"""The `labdpd characterize` command."""

from functools import partial

from labdpd.cli.options import JsonOption, JunitOption, RunDirectoryOption, SetOption, SetupArgument, SimulateOption
from labdpd.cli.run_output import execute_and_exit
lazy from labdpd.api.runs import characterize


def execute_characterize(
    setup: SetupArgument,
    simulate: SimulateOption = False,
    output_directory: RunDirectoryOption = None,
    overrides: SetOption = None,
    junit_path: JunitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure compression, efficiency, intermodulation and frequency response.

    Sweeps the power of one tone and of two tones, and the frequency of a weak tone, at each point of a bias sweep. No
    sweep exceeds characterization.max_compression or a limit of the setup.

    \b
    Example:
      labdpd characterize classj --simulate
    """
    start_run = partial(characterize, setup, simulate=simulate, out=output_directory, overrides=overrides or ())
    execute_and_exit(start_run, as_json=as_json, junit_path=junit_path)
