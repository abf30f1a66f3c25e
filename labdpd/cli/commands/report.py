"""The `labdpd report` command."""

from pathlib import Path
from typing import Annotated

import typer

lazy from labdpd.api.reports import write_report


def execute_report(
    run_directories: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="One run directory, or several to compare.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The HTML file. Default: report.html or comparison.html in the first DIR."),
    ] = None,
) -> None:
    """Rebuild a report from the stored captures, or compare runs.

    Recomputes every metric. No instruments are required.

    \b
    Example:
      labdpd report runs/monday runs/tuesday --out week.html
    """
    typer.echo(write_report(*run_directories, out=out))
