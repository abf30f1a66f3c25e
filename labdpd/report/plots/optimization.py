"""Plots of a search for the best operating point."""

from collections.abc import Callable, Sequence

lazy from matplotlib.axes import Axes
lazy from matplotlib.ticker import MaxNLocator

from labdpd.config.schema.measurement import LimitSettings
from labdpd.config.schema.optimize import Objective
from labdpd.report.plots.plot import Plot
from labdpd.report.plots.style import (
    ALERT_COLOR,
    BASELINE_COLOR,
    SERIES_COLORS,
    draw_legend,
    draw_rings,
    split_coordinates,
)
from labdpd.report.tables import get_evm_name
from labdpd.results.optimum import OBJECTIVE_FIGURES, get_objective_value
from labdpd.results.records import ResultRow

type _Getter = Callable[[ResultRow], float | None]

_OPTIMUM_COLOR = SERIES_COLORS[1]


def plot_tradeoff(rows: Sequence[ResultRow], objective: Objective, limits: LimitSettings, name: str) -> Plot:
    """Plot the efficiency of each row against its ACPR and its EVM, or its output power if no efficiency is known."""
    if objective == "output_power" and any(row.drain_efficiency_percent for row in rows):
        objective = "drain_efficiency"
    caption = "One marker per point, after predistortion. The ring marks the confirmed optimum."
    plot = Plot(name, f"{_get_title(objective)} against linearity", caption, panel_count=2, is_wide=True)
    metrics: list[tuple[str, _Getter, float | None]] = [
        ("Worse ACPR, dBc", lambda row: row.acpr_dbc, limits.acpr_dbc),
        (f"{get_evm_name(rows)}, %", lambda row: row.evm_percent, limits.evm_percent),
    ]
    for axes, (label, get_x, limit) in zip(plot.panels, metrics, strict=True):
        _draw_rows(axes, rows, get_x, objective)
        if limit is not None:
            axes.axvline(limit, color=ALERT_COLOR, linestyle="--", linewidth=1, label="Limit")
        axes.set_xlabel(label)
    draw_legend(plot.panels[0])
    return plot


def plot_progress(rows: Sequence[ResultRow], objective: Objective, name: str) -> Plot:
    """Plot the objective of each row against the number of its point."""
    plot = Plot(name, "Progress of the search", "The points in the order of measurement.", is_wide=True)
    (axes,) = plot.panels
    _draw_rows(axes, rows, lambda row: row.point_index + 1, objective)
    axes.set_xlabel("Point")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    draw_legend(axes)
    return plot


def _get_title(objective: Objective) -> str:
    name = OBJECTIVE_FIGURES[objective].name
    return name[0].upper() + name[1:]


def _draw_rows(axes: Axes, rows: Sequence[ResultRow], get_x: _Getter, objective: Objective) -> None:
    def list_points(selected: Sequence[ResultRow]) -> list[tuple[float, float | None]]:
        return [(x, get_objective_value(row, objective)) for row in selected if (x := get_x(row)) is not None]

    groups = [
        ("Within the limits", True, SERIES_COLORS[0], SERIES_COLORS[0]),
        ("Beyond a limit or saturation", False, BASELINE_COLOR, "white"),
    ]
    for label, has_passed, color, face_color in groups:
        if points := list_points([row for row in rows if row.has_passed == has_passed]):
            axes.plot(*split_coordinates(points), "o", color=color, markerfacecolor=face_color, label=label)
    optimum = list_points([row for row in rows if row.is_confirmation and row.has_passed])
    draw_rings(axes, *split_coordinates(optimum), _OPTIMUM_COLOR)
    axes.set_ylabel(f"{_get_title(objective)}, {OBJECTIVE_FIGURES[objective].unit}")
