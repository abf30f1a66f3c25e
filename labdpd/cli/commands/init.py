"""The `labdpd init` command."""

from pathlib import Path
from typing import Annotated

import typer

from labdpd.cli.output import print_status
lazy from labdpd.config.template import create_setup, select_preset


def execute_init(
    name: Annotated[
        str, typer.Argument(metavar="[NAME]", help="The preset to copy, or a file name for a copy of classj.")
    ] = "classj",
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="The setup file to create. Default: NAME.yaml.")
    ] = None,
) -> None:
    """Create a commented setup file from a preset.

    The presets are classj, classj-paper, classj-sweep, doherty and realistic. An existing file is never overwritten.

    \b
    Example:
      labdpd init doherty --out my-amplifier.yaml
    """
    path = create_setup(name, output_path)
    typer.echo(path)
    print_status(
        f"Copied the {select_preset(name)} preset. Replace its simulated limits, losses and bias with your own.\n"
        f"Test it with `labdpd run {path} --simulate`, then add the addresses and run `labdpd check {path}`."
    )
