"""The HTML report of one run, or a comparison of several."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

lazy import yaml

from labdpd.config.schema.measurement import LimitSettings
from labdpd.config.sweep import build_point_setup
from labdpd.report.characterization import build_characterization_sections, build_figure_table
from labdpd.report.html import Page, Section, Summary, write_page
from labdpd.report.optimization import build_search_section, select_reported_point
from labdpd.report.plots.emissions import plot_emissions
from labdpd.report.plots.identification import plot_identification
from labdpd.report.plots.signal import plot_am_curves, plot_ccdf, plot_constellation, plot_spectra
from labdpd.report.plots.sweep import plot_sweep
from labdpd.report.plots.tracking import plot_tracking
from labdpd.report.run_details import (
    DetailTraces,
    PrefixedRun,
    list_diagnostic_groups,
    load_detail_traces,
    select_detailed_rows,
)
from labdpd.report.tables import (
    build_carrier_table,
    build_emission_table,
    build_instrument_table,
    build_linearity_table,
    build_power_table,
    build_worst_case_table,
)
from labdpd.results.characterization.summary import list_stop_messages
from labdpd.results.run import Run
from labdpd.results.summary import describe_worst_emission, format_optimum_summary, format_status_message


def write_run_report(runs: Sequence[Run], path: Path | None = None) -> Path:
    """Write the report of `runs`, with the metrics that their rows hold.

    Args:
        runs: At least one run. Several are numbered from 1, and plotted with the limits of the first.
        path: The HTML file. The default is `report.html` in the directory of the first run.

    Returns:
        The path of the HTML file.

    Raises:
        InputError: If a stimulus, capture or model file is missing or corrupt.
        OSError: If the report cannot be written.
    """
    first_run = runs[0]
    if len(runs) == 1:
        prefixed_runs = [("", first_run)]
        title, subtitle = first_run.name, _describe_measurement(first_run)
    else:
        prefixed_runs = [(f"{number}: ", run) for number, run in enumerate(runs, start=1)]
        title, subtitle = f"{len(runs)} runs compared", "The plots show the limits of run 1."
    page = Page(
        title=title,
        subtitle=subtitle,
        watermark=_select_watermark(runs),
        summaries=[_build_summary(prefix, run) for prefix, run in prefixed_runs],
        sections=_build_sections(prefixed_runs, first_run.setup.limits),
    )
    path = path or first_run.path / "report.html"
    write_page(path, page)
    return path


def _select_watermark(runs: Sequence[Run]) -> str:
    if all(run.simulated for run in runs):
        return "SIMULATED"
    return "PARTLY SIMULATED" if any(run.simulated for run in runs) else ""


def _describe_measurement(run: Run) -> str:
    start_time = datetime.fromisoformat(run.manifest.started)
    return (
        f"{'Simulated' if run.simulated else 'Measured'} on {start_time:%Y-%m-%d at %H:%M}. "
        f"{_describe_signals(run)}, at {run.manifest.setup['carrier']}."
    )


def _describe_signals(run: Run) -> str:
    """Return the description of the signal, or the number of signals if the measured points differ in it."""
    signal_values = {
        frozendict({key: value for key, value in row.sweep_values.items() if key.startswith("signal.")})
        for row in run.result_rows
    }
    descriptions = {build_point_setup(run.setup, values).signal.description for values in signal_values}
    if len(descriptions) > 1:
        return f"{len(signal_values)} signals"
    return descriptions.pop() if descriptions else run.setup.signal.description


def _build_summary(prefix: str, run: Run) -> Summary:
    details = []
    if prefix:
        details.append(f"{run.name} ({run.path}). {_describe_measurement(run)}")
    if run.error:
        details.append(f"{run.error} [{run.error_code}]" if run.error_code else run.error)
    if optimum := format_optimum_summary(run):
        details.append(optimum)
    if run.has_limits:
        limits = ", ".join(
            f"{name if name == 'preset' else name.upper()} {value}"
            for name, value in run.manifest.setup["limits"].items()
        )
        details.append(f"Limits: {limits}.")
    if emission := describe_worst_emission(run):
        details.append(emission)
    build_table = build_figure_table if run.characterization else build_linearity_table
    return Summary(
        headline=prefix + format_status_message(run),
        status=run.status,
        details=[*details, *list_stop_messages(run)],
        table=build_table(select_reported_point(run)) if run.result_rows else None,
    )


def _build_sections(prefixed_runs: Sequence[PrefixedRun], limits: LimitSettings) -> list[Section]:
    search_sections = [
        build_search_section(prefix, run, f"search{number}" if prefix else "search")
        for number, (prefix, run) in enumerate(prefixed_runs, start=1)
    ]
    prefixed_runs = [(prefix, select_reported_point(run)) for prefix, run in prefixed_runs]
    traces = load_detail_traces(prefixed_runs)
    power_sections = [
        Section(title=f"{prefix}Power, efficiency and repeatability", table=build_power_table(run))
        for prefix, run in prefixed_runs
        if run.result_rows and not run.characterization
    ]
    table_builders = {
        "Worst case": build_worst_case_table,
        "Emissions": build_emission_table,
        "Carriers": build_carrier_table,
    }
    table_sections = [
        Section(title=prefix + title, table=build_table(run))
        for prefix, run in prefixed_runs
        if not run.characterization
        for title, build_table in table_builders.items()
    ]
    diagnostic_groups = [group for prefix, run in prefixed_runs for group in list_diagnostic_groups(prefix, run)]
    return [
        *search_sections,
        *build_characterization_sections(prefixed_runs),
        *table_sections,
        _build_tracking_section(prefixed_runs, traces, limits),
        _build_sweep_section([item for item in prefixed_runs if not item[1].characterization], limits),
        *_build_detail_sections(prefixed_runs, traces, limits),
        *power_sections,
        Section(title="Diagnostics", diagnostic_groups=diagnostic_groups),
        *(_build_bench_section(prefix, run) for prefix, run in prefixed_runs),
    ]


def _build_tracking_section(
    prefixed_runs: Sequence[PrefixedRun], traces: DetailTraces, limits: LimitSettings
) -> Section:
    plots = [
        plot_tracking(
            run.steps,
            limits.acpr_dbc,
            name=f"tracking{number}" if prefix else "tracking",
            title=f"{prefix}ACPR versus time",
            colors=traces.colors[prefix],
        )
        for number, (prefix, run) in enumerate(prefixed_runs, start=1)
        if run.steps
    ]
    return Section(title="Tracking", plots=plots)


def _build_sweep_section(prefixed_runs: Sequence[PrefixedRun], limits: LimitSettings) -> Section:
    swept_rows = [
        (prefix, row)
        for prefix, run in prefixed_runs
        if run.manifest.procedure != "optimize"
        for row in run.result_rows
        if row.sweep_values
    ]
    return Section(title="Sweep", plots=plot_sweep(swept_rows, limits) if swept_rows else [])


def _build_detail_sections(
    prefixed_runs: Sequence[PrefixedRun], traces: DetailTraces, limits: LimitSettings
) -> list[Section]:
    if not traces.signals:
        return []
    amplifier_plots = [plot_am_curves(traces.signals)]
    if traces.constellations:
        amplifier_plots.append(plot_constellation(traces.constellations))
    amplifier_plots.append(plot_ccdf(traces.signals))
    subtitle = _describe_detailed_points(prefixed_runs)
    return [
        Section(
            title="Spectra", subtitle=subtitle, plots=[plot_spectra(traces.signals), plot_emissions(traces.emissions)]
        ),
        Section(
            title="Model identification", subtitle=subtitle, plots=plot_identification(traces.models, limits.acpr_dbc)
        ),
        Section(title="Amplifier response", subtitle=subtitle, plots=amplifier_plots),
    ]


def _describe_detailed_points(prefixed_runs: Sequence[PrefixedRun]) -> str:
    """Name the detailed point of each sweep."""
    labels = []
    for prefix, run in prefixed_runs:
        rows = select_detailed_rows(run)
        if rows and rows[0].sweep_values:
            labels.append(prefix + run.get_point_label(rows[0].point_index))
    return f"Operating point: {'; '.join(labels)}." if labels else ""


def _build_bench_section(prefix: str, run: Run) -> Section:
    manifest = run.manifest
    return Section(
        title=f"{prefix}Bench and setup",
        table=build_instrument_table(manifest) if manifest.instruments else None,
        preformatted_text=yaml.safe_dump(manifest.setup, sort_keys=False, allow_unicode=True),
    )
