"""`run`, `resume` and `track_drift`: the runner, composed with storage, report and progress subscribers."""

import itertools
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypedDict

from labdpd.api.output_refresh import OutputRefresher
from labdpd.bench.bias.controller import ConfirmCallback
from labdpd.config.merge import Overrides
from labdpd.core.cancellation import CancellationToken
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import InputError
from labdpd.core.events import Event, EventBus, Subscriber
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.planning import build_plan, load_bench_setup, load_plan
from labdpd.procedures.provenance import check_same_setup, create_manifest
from labdpd.procedures.registry import PROCEDURES
from labdpd.procedures.runner import RunCallbacks, Runner
from labdpd.results.event_log import append_event
from labdpd.results.records import ProcedureName
from labdpd.results.run import Run
from labdpd.results.run_directory import SETUP_NAME, RunDirectory
from labdpd.results.writers import write_results
lazy from labdpd.report.run_report import write_run_report

DEFAULT_PARENT_DIRECTORY = Path("runs")


class RunOptions(TypedDict, total=False):
    """The keyword arguments that every run shares. `run` documents them."""

    progress: Callable[[str], object] | None
    on_event: Subscriber | None
    confirm: ConfirmCallback | None
    cancellation: CancellationToken | None
    report: bool


def run(  # noqa: PLR0913
    setup: str | PathLike[str],
    *,
    simulate: bool = False,
    out: str | PathLike[str] | None = None,
    overrides: Overrides = (),
    progress: Callable[[str], object] | None = None,
    on_event: Subscriber | None = None,
    confirm: ConfirmCallback | None = None,
    cancellation: CancellationToken | None = None,
    report: bool = True,
) -> Run:
    """Linearize an amplifier at every operating point of a setup, as `labdpd run` does.

    Args:
        setup: A setup file, or the name of a preset.
        simulate: Use simulated instruments instead of the setup's addresses.
        out: The run directory, new or empty. The default is a new one under `runs/`.
        overrides: Values by dotted key, such as `{"amplifier.output_power": "29 dBm"}`.
        progress: Receives each line of progress output.
        on_event: Receives each typed event, on the calling thread.
        confirm: Receives a question, and returns whether a manual bias is applied. A simulated run does not call it.
        cancellation: Stops the run from any thread. The run then returns with the status "interrupted".
        report: Whether to write `report.html`.

    Returns:
        The run. After a bench fault its status is "fault", and `error` gives the cause and the hardware state.

    Raises:
        InputError: If the setup or `out` is invalid. No output was switched on.
        KeyboardInterrupt: On a termination signal, after the shutdown. Its attribute `run` is the stored run.
    """
    options = RunOptions(
        progress=progress, on_event=on_event, confirm=confirm, cancellation=cancellation, report=report
    )
    return _start_run("run", Path(setup), out, overrides, options, simulate=simulate)


def characterize(  # noqa: PLR0913
    setup: str | PathLike[str],
    *,
    simulate: bool = False,
    out: str | PathLike[str] | None = None,
    overrides: Overrides = (),
    progress: Callable[[str], object] | None = None,
    on_event: Subscriber | None = None,
    confirm: ConfirmCallback | None = None,
    cancellation: CancellationToken | None = None,
    report: bool = True,
) -> Run:
    """Measure compression, efficiency, intermodulation and frequency response, as `labdpd characterize` does.

    The arguments and errors are those of `run`.

    Returns:
        The run. Its `characterization` is that of the first point, and each of its `result_rows` has its own.
    """
    options = RunOptions(
        progress=progress, on_event=on_event, confirm=confirm, cancellation=cancellation, report=report
    )
    return _start_run("characterize", Path(setup), out, overrides, options, simulate=simulate)


def optimize(  # noqa: PLR0913
    setup: str | PathLike[str],
    *,
    simulate: bool = False,
    out: str | PathLike[str] | None = None,
    overrides: Overrides = (),
    progress: Callable[[str], object] | None = None,
    on_event: Subscriber | None = None,
    confirm: ConfirmCallback | None = None,
    cancellation: CancellationToken | None = None,
    report: bool = True,
) -> Run:
    """Find the best operating point within the limits, as `labdpd optimize` does.

    The setup's `optimize` section names the objective and the variables. The arguments and errors are those of `run`.

    Returns:
        The run, with the rows of every point. Once complete, it has passed exactly if it has an `optimum`.
    """
    options = RunOptions(
        progress=progress, on_event=on_event, confirm=confirm, cancellation=cancellation, report=report
    )
    return _start_run("optimize", Path(setup), out, overrides, options, simulate=simulate)


def track_drift(  # noqa: PLR0913
    setup: str | PathLike[str],
    *,
    simulate: bool = False,
    out: str | PathLike[str] | None = None,
    overrides: Overrides = (),
    progress: Callable[[str], object] | None = None,
    on_event: Subscriber | None = None,
    confirm: ConfirmCallback | None = None,
    cancellation: CancellationToken | None = None,
    report: bool = True,
) -> Run:
    """Adapt a predistorter while the amplifier drifts, as `labdpd track` does.

    The arguments and errors are those of `run`. A simulated amplifier without faults is given the fault `drift`.

    Returns:
        The run, with one entry of `steps` per step and rule.
    """
    options = RunOptions(
        progress=progress, on_event=on_event, confirm=confirm, cancellation=cancellation, report=report
    )
    path = Path(setup)
    diagnostics = []
    if simulate and not load_bench_setup(path, overrides, requires_addresses=False).setup.simulation.faults:
        if isinstance(overrides, Mapping):
            overrides = {**overrides, "simulation.faults": ["drift"]}
        else:
            overrides = [*overrides, "simulation.faults=[drift]"]
        message = "The setup names no fault, so the simulated amplifier was given `drift`."
        diagnostics.append(Diagnostic(ProcedureCode.DRIFT_SIMULATED, message, Severity.INFO))
    return _start_run("track", path, out, overrides, options, simulate=simulate, diagnostics=diagnostics)


def resume(
    folder: str | PathLike[str],
    *,
    progress: Callable[[str], object] | None = None,
    on_event: Subscriber | None = None,
    confirm: ConfirmCallback | None = None,
    cancellation: CancellationToken | None = None,
    report: bool = True,
) -> Run:
    """Measure the missing points of an interrupted run, as `labdpd resume` does.

    For a completed run it only rewrites the result files and the report.

    Args:
        folder: The run directory.
        progress: As in `run`.
        on_event: As in `run`.
        confirm: As in `run`.
        cancellation: As in `run`.
        report: As in `run`.

    Returns:
        The whole run, including the earlier points.

    Raises:
        InputError: If the directory is invalid or in use, or the setup, an input file or an instrument has changed.
        KeyboardInterrupt: As in `run`.
    """
    options = RunOptions(
        progress=progress, on_event=on_event, confirm=confirm, cancellation=cancellation, report=report
    )
    with RunDirectory.reopen(Path(folder)) as directory:
        manifest = directory.manifest
        definition = PROCEDURES[manifest.procedure]
        if not definition.procedure.is_resumable:
            message = f"{directory.path} is a tracking run, which cannot be resumed. Start a new one."
            raise InputError(message, code=ProcedureCode.NOT_RESUMABLE)
        if not (directory.path / SETUP_NAME).exists():
            directory.write_setup()
        is_complete = manifest.status in ("passed", "failed")
        # A complete run measures nothing, so it may have points that only an earlier release accepted.
        plan = (build_plan if is_complete else load_plan)(
            directory.path / SETUP_NAME,
            simulate=manifest.starts_simulator,
            conventions=manifest.conventions,
            rules=definition.plan_rules,
        )
        check_same_setup(plan.setup, directory.get_run())
        callbacks = _create_callbacks(directory, options)
        runner = Runner(plan, directory, callbacks)
        if is_complete:
            message = "Every point is already complete, so only the result files are rewritten."
            callbacks.events.report_diagnostic(Diagnostic(ProcedureCode.RUN_ALREADY_COMPLETE, message, Severity.INFO))
            return runner.finish_run()
        return runner.execute_procedure(definition.procedure, definition.create_point_source(plan))


def _start_run(
    name: ProcedureName,
    setup_path: Path,
    out: str | PathLike[str] | None,
    overrides: Overrides,
    options: RunOptions,
    *,
    simulate: bool,
    diagnostics: list[Diagnostic] | None = None,
) -> Run:
    definition = PROCEDURES[name]
    plan = load_plan(setup_path, overrides, simulate=simulate, rules=definition.plan_rules)
    point_source = definition.create_point_source(plan)
    manifest = create_manifest(plan.setup, name, point_source.point_count, simulate=simulate)
    stem = setup_path.stem if name == "run" or setup_path.stem.endswith(name) else f"{setup_path.stem}-{name}"
    with RunDirectory.create(_choose_run_path(stem) if out is None else Path(out), manifest) as directory:
        callbacks = _create_callbacks(directory, options)
        for diagnostic in diagnostics or ():
            callbacks.events.report_diagnostic(diagnostic)
        try:
            return Runner(plan, directory, callbacks).execute_procedure(definition.procedure, point_source)
        except InputError:
            if not directory.points:
                directory.discard_files()
            raise


def _choose_run_path(stem: str) -> Path:
    name = f"{stem}-{datetime.now().astimezone():%Y%m%d-%H%M%S}"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := DEFAULT_PARENT_DIRECTORY / name).exists())


def _create_callbacks(directory: RunDirectory, options: RunOptions) -> RunCallbacks:
    """Subscribe the writers first, so that the files are current when anyone else sees an event."""
    events = EventBus()
    events.subscribe(OutputRefresher(write_results, directory, events, write_at_start=True))
    if options.get("report", True):
        events.subscribe(OutputRefresher(lambda run: write_run_report([run]), directory, events, write_at_start=False))
    events.subscribe(partial(append_event, directory.path))
    if progress := options.get("progress"):
        events.subscribe(partial(_print_progress, progress))
    if on_event := options.get("on_event"):
        events.subscribe(on_event)
    cancellation = options.get("cancellation") or CancellationToken()
    return RunCallbacks(events=events, cancellation=cancellation, confirm=options.get("confirm"))


def _print_progress(progress: Callable[[str], object], event: Event) -> None:
    if line := event.format_progress():
        with suppress(BrokenPipeError):  # a reader that has gone is no reason to end a run
            progress(line)
