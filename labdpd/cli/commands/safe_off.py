"""The `labdpd safe-off` command."""

import typer

from labdpd.cli.options import SetOption, SetupArgument
lazy from labdpd.api.bench import shut_down_bench


def execute_safe_off(setup: SetupArgument, overrides: SetOption = None) -> None:
    """Shut the bench down in the safe order, from any state.

    RF off, gate to pinch-off, drain off and verified, gate off. Use it after a killed process or a power failure.

    \b
    Example:
      labdpd safe-off my-amplifier.yaml
    """
    typer.echo(shut_down_bench(setup, overrides=overrides or ()).message)
