"""The HTML reports of `labdpd fit` and `labdpd analyze`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from labdpd.core.diagnostics import Diagnostic
from labdpd.core.formatting import format_offset
from labdpd.offline.analyze import AnalysisResult, QamAnalysisResult
from labdpd.offline.capture_analysis import CaptureAnalysisResult
from labdpd.offline.fit import FitResult
from labdpd.offline.recording_pair import RecordingPair
from labdpd.offline.signal_figures import SignalFigures
from labdpd.offline.summary import (
    ResultSummary,
    list_capture_notes,
    summarize_analysis,
    summarize_capture_analysis,
    summarize_fit,
    summarize_qam_analysis,
)
from labdpd.report.html import DiagnosticGroup, Page, Section, Summary, write_page
from labdpd.report.plots.emissions import EmissionTrace, plot_emissions
from labdpd.report.plots.identification import ModelTrace, plot_identification
from labdpd.report.plots.signal import (
    ConstellationTrace,
    SignalTrace,
    plot_am_curves,
    plot_ccdf,
    plot_constellation,
    plot_spectra,
)
from labdpd.report.plots.style import BASELINE_COLOR, SERIES_COLORS
from labdpd.report.tables import ReportTable, get_method_name

_PRIMARY_COLOR = SERIES_COLORS[0]


def write_fit_report(path: Path, result: FitResult) -> None:
    """Write the recordings' spectra and AM curves, the term selection, and the model's held-out error to `path`."""
    recorded_trace = _create_recorded_trace(result.recordings, BASELINE_COLOR)
    held_out_trace = replace(
        recorded_trace,
        label="Model output, held out" if result.model.role == "pa" else "Recovered input, held out",
        color=_PRIMARY_COLOR,
        reference=result.held_out_target,
        output=result.held_out_estimate,
    )
    notes = [result.search.stopped]
    if result.prediction and result.prediction.acpr_dbc is not None:
        notes.append(result.recordings.channel_plan.describe_filters())
    model_trace = ModelTrace(label=get_method_name(result.search.selection), color=_PRIMARY_COLOR, model=result.model)
    sections = [
        Section(title="Spectra", plots=[plot_spectra([recorded_trace, held_out_trace])]),
        Section(title="Model identification", plots=plot_identification([model_trace])),
        _build_amplifier_section(recorded_trace),
        _build_diagnostics_section(result.diagnostics, notes),
    ]
    _write_pair_page(path, result.recordings, summarize_fit(result), sections)


def write_analysis_report(path: Path, result: AnalysisResult) -> None:
    """Write the recordings' spectra, AM curves and diagnostics to `path`."""
    recorded_trace = _create_recorded_trace(result.recordings, _PRIMARY_COLOR)
    has_fault = result.diagnostics or result.error_budget.has_fault
    notes = [] if has_fault else ["No fault was detected in the recordings."]
    filters = result.recordings.channel_plan.describe_filters()
    sections = [
        Section(title="Spectra", plots=[plot_spectra([recorded_trace])]),
        *_build_figure_sections(result.figures),
        _build_amplifier_section(recorded_trace),
        _build_diagnostics_section(result.diagnostics, [*notes, result.error_budget.message, filters]),
    ]
    _write_pair_page(path, result.recordings, summarize_analysis(result), sections)


def write_capture_report(path: Path, result: CaptureAnalysisResult) -> None:
    """Write the spectrum of one recording, its constellation if it was demodulated, and its diagnostics to `path`."""
    page = Page(
        title=result.path.name,
        subtitle="From a recording.",
        summaries=[_convert_summary(summarize_capture_analysis(result))],
        sections=[
            *_build_figure_sections(result.figures),
            _build_diagnostics_section(result.diagnostics, list_capture_notes(result)),
        ],
    )
    write_page(path, page)


def write_qam_report(path: Path, result: QamAnalysisResult) -> None:
    """Write the blind EVM and the constellation at the equalizer's output to `path`."""
    trace = ConstellationTrace(label=f"{result.order}QAM", color=_PRIMARY_COLOR, symbols=result.symbols)
    page = Page(
        title=result.path.name,
        subtitle="From a recording.",
        summaries=[_convert_summary(summarize_qam_analysis(result))],
        sections=[Section(title="Demodulation", plots=[plot_constellation([trace])])],
    )
    write_page(path, page)


def _create_recorded_trace(recordings: RecordingPair, color: str) -> SignalTrace:
    return SignalTrace(
        label="Recorded output",
        color=color,
        reference=recordings.input_samples,
        output=recordings.output_samples,
        sample_rate_hz=recordings.sample_rate_hz,
        channel_plan=recordings.channel_plan if recordings.observes_adjacent_channels else None,
    )


def _build_figure_sections(figures: SignalFigures) -> list[Section]:
    trace = EmissionTrace(
        label="Recording",
        color=_PRIMARY_COLOR,
        observed=figures.observed,
        channel_plan=figures.channel_plan,
        mask=None,
        shift_hz=0.0,
        worst_offset_hz=None,
    )
    sections = [Section(title="Emissions", plots=[plot_emissions([trace], figures.scale.unit)])]
    constellations = [
        ConstellationTrace(label=format_offset(carrier.offset_hz), color=color, symbols=carrier.demodulation.symbols)
        for carrier, color in zip(figures.carriers, cycle(SERIES_COLORS), strict=False)
        if carrier.demodulation
    ]
    if constellations:
        sections.append(Section(title="Demodulation", plots=[plot_constellation(constellations)]))
    return sections


def _build_amplifier_section(trace: SignalTrace) -> Section:
    return Section(title="Amplifier response", plots=[plot_am_curves([trace]), plot_ccdf([trace])])


def _build_diagnostics_section(diagnostics: Sequence[Diagnostic], notes: Sequence[str]) -> Section:
    return Section(title="Diagnostics", diagnostic_groups=[DiagnosticGroup(diagnostics=diagnostics, notes=notes)])


def _write_pair_page(
    path: Path, recordings: RecordingPair, summary: ResultSummary, sections: Sequence[Section]
) -> None:
    page = Page(
        title=f"{recordings.input_path.name} and {recordings.output_path.name}",
        subtitle="From recordings.",
        summaries=[_convert_summary(summary)],
        sections=sections,
    )
    write_page(path, page)


def _convert_summary(summary: ResultSummary) -> Summary:
    table = ReportTable(headings=["Metric", "Value"], rows=summary.metrics, label_column_count=2)
    return Summary(headline=summary.headline, table=table)
