"""The operating point that a run's report shows in detail: its plot data, and the run's diagnostics."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from labdpd.config.sweep import build_point_setup
from labdpd.core.diagnostics import Severity
from labdpd.core.formatting import format_optional
from labdpd.models.serialization import load_reference_model
from labdpd.report.html import DiagnosticGroup
from labdpd.report.plots.emissions import EmissionTrace
from labdpd.report.plots.identification import ModelTrace
from labdpd.report.plots.signal import ConstellationTrace, SignalTrace
from labdpd.report.plots.style import BASELINE_COLORS, cycle_series_colors
from labdpd.report.tables import get_method_name
from labdpd.results.records import BASELINE_SELECTION, DriftCheck, ResultRow
from labdpd.results.row_emissions import select_mask
from labdpd.results.row_spectrum import stitch_row_spectrum
from labdpd.results.run import Run
from labdpd.results.run_directory import RunDirectory
from labdpd.results.scoring import compute_capture_metrics

# The prefix of a run's labels and the run. The prefix is "1: ", "2: "... in a comparison, and otherwise empty.
type PrefixedRun = tuple[str, Run]


@dataclass(frozen=True)
class DetailTraces:
    """The plot data of the detailed rows of all runs. A row has the same color in each list.

    Attributes:
        colors: The color of each row, by the prefix of its run and then by its selection.
    """

    signals: list[SignalTrace] = field(default_factory=list)
    emissions: list[EmissionTrace] = field(default_factory=list)
    constellations: list[ConstellationTrace] = field(default_factory=list)
    models: list[ModelTrace] = field(default_factory=list)
    colors: dict[str, dict[str, str]] = field(default_factory=dict)


def select_detailed_rows(run: Run) -> list[ResultRow]:
    """Return the measured rows of the point with the highest power within the limits, or else of the last point."""
    measured_rows = [row for row in run.result_rows if row.stimulus_file]
    if not measured_rows:
        return []
    best_row, _ = run.find_best_rows()
    point_index = (best_row or measured_rows[-1]).point_index
    return [row for row in measured_rows if row.point_index == point_index]


def load_detail_traces(prefixed_runs: Sequence[PrefixedRun]) -> DetailTraces:
    """Load the first capture and the model of each detailed row.

    Raises:
        InputError: If a stimulus, capture or model file is missing or corrupt.
    """
    traces = DetailTraces()
    colors = cycle_series_colors()
    for (prefix, run), baseline_color in zip(prefixed_runs, itertools.cycle(BASELINE_COLORS)):
        traces.colors[prefix] = {}
        directory = RunDirectory(run.path, run.manifest)  # shared, so that rows with one stimulus load it once
        for row in select_detailed_rows(run):
            color = baseline_color if row.selection == BASELINE_SELECTION else next(colors)
            traces.colors[prefix][row.selection] = color
            _append_row_traces(traces, run, directory, row, prefix + get_method_name(row.selection), color)
    return traces


def list_diagnostic_groups(prefix: str, run: Run) -> list[DiagnosticGroup]:
    """Return the diagnostics of the bench, and then of each row.

    A row omits those that an earlier group shows, unless they explain why it failed. Only the detailed rows have notes.
    """
    manifest = run.manifest
    bench_notes = [*map(_describe_drift_check, manifest.drift_checks), *manifest.confirmations]
    if manifest.hardware_message:
        bench_notes.append(manifest.hardware_message)
    groups = [DiagnosticGroup(heading=f"{prefix}Bench", diagnostics=manifest.diagnostics, notes=bench_notes)]

    detailed_rows = select_detailed_rows(run)
    shown_diagnostics = set(manifest.diagnostics)
    for row in run.result_rows:
        diagnostics = [
            diagnostic
            for diagnostic in row.diagnostics
            if diagnostic.severity == Severity.ERROR or diagnostic not in shown_diagnostics
        ]
        shown_diagnostics.update(diagnostics)
        notes = [note for note in (row.dominant_error, row.stop_reason) if note] if row in detailed_rows else []
        groups.append(DiagnosticGroup(heading=prefix + _describe_row(run, row), diagnostics=diagnostics, notes=notes))
    return [group for group in groups if group.diagnostics or group.notes]


def _append_row_traces(
    traces: DetailTraces, run: Run, directory: RunDirectory, row: ResultRow, label: str, color: str
) -> None:
    assert row.stimulus_file  # `select_detailed_rows` returns only measured rows
    stimulus = directory.load_stimulus(row.stimulus_file)
    metrics = compute_capture_metrics(stimulus, directory.load_capture(row.capture_files[0]))
    traces.signals.append(
        SignalTrace(
            label=label,
            color=color,
            reference=stimulus.reference,
            output=metrics.output,
            sample_rate_hz=stimulus.sample_rate_hz,
            channel_plan=stimulus.channel_plan,
            shift_hz=row.frequency_offset_hz,
        )
    )
    traces.emissions.append(
        EmissionTrace(
            label=label,
            color=color,
            observed=stitch_row_spectrum(row, stimulus, [metrics.spectrum], directory),
            channel_plan=stimulus.channel_plan,
            mask=select_mask(build_point_setup(run.setup, row.sweep_values), stimulus),
            shift_hz=row.frequency_offset_hz,
            worst_offset_hz=None if row.sem_offset_hz is None else row.sem_offset_hz - row.frequency_offset_hz,
        )
    )
    if metrics.symbols is not None:
        is_baseline = row.selection == BASELINE_SELECTION
        traces.constellations.append(
            ConstellationTrace(label=label, color=color, symbols=metrics.symbols, is_baseline=is_baseline)
        )
    # The frozen and tracked models of a tracking run would repeat the search of its first model.
    if row.history or (row.model_file and run.manifest.procedure != "track"):
        model = load_reference_model(run.path / row.model_file) if row.model_file else None
        traces.models.append(ModelTrace(label=label, color=color, model=model, iterations=row.history))


def _describe_drift_check(check: DriftCheck) -> str:
    outcome = "Drift" if check.exceeds_threshold else "No drift"
    return (
        f"{outcome} after {check.completed_point_count} points: the gain of the first point changed by "
        f"{check.gain_change_db:+z.2f} dB, and its ACPR by {format_optional(check.acpr_change_db, '+z.2f')} dB."
    )


def _describe_row(run: Run, row: ResultRow) -> str:
    method, point_label = get_method_name(row.selection), run.get_point_label(row.point_index)
    return f"{method} at {point_label}" if point_label else method
