"""The `labdpd resume` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from labdpd.cli.options import JsonOption, JunitOption
from labdpd.cli.run_output import execute_and_exit
lazy from labdpd.api.runs import resume


def execute_resume(
    run_directory: Annotated[Path, typer.Argument(metavar="DIR", help="The directory of the interrupted run.")],
    junit_path: JunitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Resume an interrupted run.

    Verifies the instruments' identities, and measures only the missing operating points. If an address has changed,
    first edit it in the run directory's setup.yaml.

    \b
    Example:
      labdpd resume runs/overnight
    """
    execute_and_exit(partial(resume, run_directory), as_json=as_json, junit_path=junit_path)
