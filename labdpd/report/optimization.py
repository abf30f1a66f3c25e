"""The table of a search for the best operating point, and its section of the report."""

from dataclasses import replace

from labdpd.config.sweep import abbreviate_key, format_value
from labdpd.core.formatting import MISSING_VALUE, format_optional
from labdpd.report.html import Section
from labdpd.report.plots.optimization import plot_progress, plot_tradeoff
from labdpd.report.tables import OUTCOME_HEADING, ReportTable, get_evm_name
from labdpd.results.optimum import get_smallest_margin, select_best_row
from labdpd.results.optimum_summary import LIMIT_NAMES, find_closest_row
from labdpd.results.records import ResultRow
from labdpd.results.run import Run


def select_reported_point(run: Run) -> Run:
    """Return `run` with only the point that the tables of rows show, if it is a search, or else unchanged."""
    if run.manifest.procedure != "optimize" or not run.points:
        return run
    return replace(run, points=[run.points[find_closest_row(run).point_index]])


def build_search_table(run: Run) -> ReportTable | None:
    """Return one row per point of a search, or None for any other run. A missed limit is not marked as a failure."""
    rows = _list_search_rows(run)
    if not (rows and run.setup.optimize):
        return None
    keys = list(run.setup.optimize.variables)
    is_pae = run.setup.optimize.objective == "pae"
    drifted_indices = {row.point_index for row in run.result_rows if row.has_drift}

    def format_cells(row: ResultRow) -> list[str]:
        margin = get_smallest_margin(row)
        return [
            str(row.point_index + 1),
            *(format_value(key, row.sweep_values[key]) for key in keys),
            format_optional(row.pae_percent if is_pae else row.drain_efficiency_percent, ".2f"),
            format_optional(row.acpr_dbc),
            format_optional(row.evm_percent, ".2f"),
            f"{LIMIT_NAMES[margin[0]]} {margin[1]:+.2f}" if margin else MISSING_VALUE,
            _format_outcome(row) + (", drift" if row.point_index in drifted_indices else ""),
        ]

    headings = [
        *("Point", *(abbreviate_key(key, keys) for key in keys), "PAE, %" if is_pae else "Efficiency, %"),
        *("ACPR, dBc", f"{get_evm_name(rows)}, %", "Smallest margin, dB", OUTCOME_HEADING),
    ]
    return ReportTable(headings=headings, rows=list(map(format_cells, rows)), label_column_count=1 + len(keys))


def build_search_section(prefix: str, run: Run, name: str) -> Section:
    """Return the plots and the table of a search. `name` starts the plots' file names. Any other run has none."""
    rows, settings = _list_search_rows(run), run.setup.optimize
    plots = []
    if settings and any(row.stimulus_file for row in rows):
        plots = [
            plot_tradeoff(rows, settings.objective, run.setup.limits, f"{name}-tradeoff"),
            plot_progress(rows, settings.objective, f"{name}-progress"),
        ]
    return Section(title=f"{prefix}Search", plots=plots, table=build_search_table(run))


def _list_search_rows(run: Run) -> list[ResultRow]:
    return [select_best_row(point.rows) for point in run.points] if run.manifest.procedure == "optimize" else []


def _format_outcome(row: ResultRow) -> str:
    if row.has_passed:
        return "confirmed" if row.is_confirmation else "within limits"
    cause = "unreachable" if row.is_unreachable else "saturated" if row.beyond_saturation else "beyond a limit"
    return f"not confirmed, {cause}" if row.is_confirmation else cause
