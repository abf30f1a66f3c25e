"""The terminal interface that `run`, `resume` and `track` share."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import typer
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from labdpd.bench.safety.signal_handlers import SignalHandler
from labdpd.cli.exit_codes import exit_with_status
from labdpd.cli.output import print_json, print_status
from labdpd.core.errors import InputError
from labdpd.core.output_paths import validate_output_file
lazy from labdpd.procedures.registry import PROCEDURES
lazy from labdpd.procedures.runner import RunInterrupt
lazy from labdpd.report.characterization import build_figure_table, build_two_tone_table
lazy from labdpd.report.optimization import build_search_table, select_reported_point
lazy from labdpd.report.tables import (
    OUTCOME_HEADING,
    ReportTable,
    build_carrier_table,
    build_emission_table,
    build_linearity_table,
    build_worst_case_table,
)
lazy from labdpd.results.characterization.summary import list_stop_messages
lazy from labdpd.results.run import Run
lazy from labdpd.results.summary import (
    build_result_document,
    format_optimum_summary,
    format_status_message,
    list_row_messages,
)
lazy from labdpd.results.writers import write_junit

UNLIMITED_WIDTH = 1000  # Rich would otherwise truncate numbers to fit the terminal


def execute_and_exit(start_run: Callable[..., Run], *, as_json: bool, junit_path: Path | None) -> NoReturn:
    """Execute a run with progress on standard error, print its result, and exit with its status.

    Args:
        start_run: A function that accepts the keywords of `RunOptions`.
        as_json: Print one JSON object instead of the table.
        junit_path: The JUnit XML file, which is checked before the run starts.
    """
    if junit_path:
        _validate_junit_path(junit_path)
    signal_handler = SignalHandler()  # covers the validation, before the runner installs its own handler
    with signal_handler.install_handlers():
        try:
            run = start_run(progress=print_status, confirm=_ask_confirmation)
        except RunInterrupt as interrupt:
            run = interrupt.run
        finally:
            signal_handler.defer_signals()
    _print_outcome(run)
    status: str = run.status
    if junit_path:
        try:
            write_junit(run, junit_path)
        except OSError as error:  # the run has taken place, so its result is still printed
            print_status(f"Error: Cannot write {junit_path}: {error.strerror}. The results are in {run.path}.")
            status = "fault"
    try:
        if as_json:
            print_json(build_result_document(run) | {"path": str(run.path)})
        elif run.result_rows:
            _print_results(run)
    except OSError as error:
        print_status(f"Error: Cannot write to standard output: {error.strerror}. The results are in {run.path}.")
        status = "fault"
    exit_with_status(status)


def _validate_junit_path(path: Path) -> None:
    validate_output_file(path)
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        raise InputError(f"--junit {path} could overwrite a setup or a result. Specify a name that ends in .xml.")


def _ask_confirmation(question: str) -> bool:
    print_status(f"{question} Type yes to continue.")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _print_outcome(run: Run) -> None:
    if not run.error:
        print_status(run.manifest.hardware_message)
        return
    print_status(run.error if run.status == "interrupted" else f"Error: {run.error}")
    if run.points and PROCEDURES[run.manifest.procedure].procedure.is_resumable:
        print_status(f"The completed points are stored. Continue with `labdpd resume {run.path}`.")


def _print_table(content: ReportTable) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(content.headings):
        is_text_column = index < content.label_column_count or heading == OUTCOME_HEADING
        table.add_column(heading.replace(", ", "\n"), justify="left" if is_text_column else "right")
    for index, cells in enumerate(content.rows):
        table.add_row(*map(Text, cells), style="red" if index in content.failed_row_indices else None)
    typer.echo()
    Console(width=UNLIMITED_WIDTH).print(table)


def _print_results(run: Run) -> None:
    typer.echo(f"\n{run.name} ({'SIMULATED' if run.simulated else 'measured'})")
    reported = select_reported_point(run)
    builders: tuple[Callable[[Run], ReportTable | None], ...] = (
        (build_figure_table, build_two_tone_table)
        if run.characterization
        else (build_linearity_table, build_emission_table, build_carrier_table, build_worst_case_table)
    )
    tables = list(filter(None, [build_search_table(run), *(build_table(reported) for build_table in builders)]))
    for table in tables:
        _print_table(table)
    lines = [
        *(table.note for table in tables),
        *list_stop_messages(run),
        *list_row_messages(reported),
        format_status_message(run),
        format_optimum_summary(run),
        f"Report: {run.path / 'report.html'}",
    ]
    typer.echo("\n" + "\n".join(filter(None, lines)))
