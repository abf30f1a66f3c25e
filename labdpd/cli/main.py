"""The `labdpd` command: its subcommands, global options and entry point."""

import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from labdpd.bench.safety.signal_handlers import SignalHandler
from labdpd.cli.commands.analyze import execute_analyze
from labdpd.cli.commands.apply import execute_apply
from labdpd.cli.commands.characterize import execute_characterize
from labdpd.cli.commands.check import execute_check
from labdpd.cli.commands.export import execute_export
from labdpd.cli.commands.fit import execute_fit
from labdpd.cli.commands.generate import execute_generate
from labdpd.cli.commands.init import execute_init
from labdpd.cli.commands.optimize import execute_optimize
from labdpd.cli.commands.report import execute_report
from labdpd.cli.commands.resume import execute_resume
from labdpd.cli.commands.run import execute_run
from labdpd.cli.commands.safe_off import execute_safe_off
from labdpd.cli.commands.sim import execute_sim
from labdpd.cli.commands.track import execute_track
from labdpd.cli.error_handling import CommandGroup, handle_cli_errors
from labdpd.cli.streams import protect_standard_streams
lazy from labdpd.core.version import __version__

# In the order of `labdpd --help`. A function's docstring is its help text, where "\b" keeps a paragraph unwrapped.
COMMANDS: dict[str, Callable[..., None]] = {
    "run": execute_run,
    "characterize": execute_characterize,
    "optimize": execute_optimize,
    "resume": execute_resume,
    "report": execute_report,
    "init": execute_init,
    "check": execute_check,
    "safe-off": execute_safe_off,
    "sim": execute_sim,
    "generate": execute_generate,
    "fit": execute_fit,
    "analyze": execute_analyze,
    "apply": execute_apply,
    "export": execute_export,
    "track": execute_track,
}

app = typer.Typer(
    cls=CommandGroup,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command_name, command in COMMANDS.items():
    app.command(command_name)(handle_cli_errors(command))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"labdpd {__version__}")
        raise typer.Exit


@app.callback()
def declare_global_options(
    show_version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Linearize RF power amplifiers with sparse digital predistortion.

    \b
    Example:
      labdpd run classj --simulate

    \b
    Exit status:
      0    completed within the limits
      1    completed, but a limit was violated or a target power was unreachable
      2    invalid input; no output was enabled
      3    bench fault
      70   internal error
      130  interrupted
    """


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected stream on Windows uses a legacy code page, which cannot encode most of Unicode.
        sys.stdout.reconfigure(errors="backslashreplace")
    protect_standard_streams()
    SignalHandler.is_deferral_final = True
    # labdpd uses one BLAS thread (see `labdpd.core.blas`), and NumPy loads faster without a thread pool.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app(prog_name="labdpd")
