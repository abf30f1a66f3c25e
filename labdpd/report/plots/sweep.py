"""Plots of each metric across the operating points of a sweep."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from matplotlib.ticker import MaxNLocator

from labdpd.config.schema.measurement import LimitSettings
from labdpd.config.sweep import Axes, abbreviate_key, collect_axes, format_point_label, format_value, get_key_unit
from labdpd.config.sweep_axes import SweepValue
from labdpd.report.plots.plot import Plot
from labdpd.report.plots.style import (
    ALERT_COLOR,
    SERIES_COLORS,
    cycle_series_colors,
    draw_legend,
    draw_limit,
    draw_rings,
)
from labdpd.report.tables import get_evm_name, get_method_name
from labdpd.results.records import BASELINE_SELECTION, ResultRow

# Of all labels of a categorical axis. More would overlap if they were horizontal.
_MAX_HORIZONTAL_CHARACTER_COUNT = 48
_MAX_MARKER_OFFSET = 0.15  # of the distance between categories; it separates the markers of different curves


class _CurveKey(NamedTuple):
    run_prefix: str
    other_values: str  # the label of the swept keys that are not on the x axis
    selection: str


@dataclass(frozen=True, kw_only=True)
class _Curve:
    rows: list[ResultRow]
    label: str
    color: str
    is_baseline: bool


@dataclass(frozen=True, kw_only=True)
class _XAxis:
    key: str
    label: str
    positions: Mapping[SweepValue, float]  # in the displayed unit, or the index of a category
    is_integer: bool = False
    category_labels: Sequence[str] = ()


@dataclass(frozen=True)
class _Metric:
    plot_name: str
    title: str
    unit: str
    get_value: Callable[[ResultRow], float | None]
    limit: float | None


def plot_sweep(prefixed_rows: Sequence[tuple[str, ResultRow]], limits: LimitSettings) -> list[Plot]:
    """Plot each measured metric against the numeric key that changes fastest in the first row's run.

    Without a numeric key, the x axis has the categories of the last key, such as files.

    Args:
        prefixed_rows: At least one row of a sweep, each with the legend prefix of its run. Rows that do not sweep
            that key are omitted.
        limits: The limits to draw.
    """
    _, first_row = prefixed_rows[0]
    numeric_keys = [key for key, value in first_row.sweep_values.items() if not isinstance(value, str)]
    x_key = (numeric_keys or list(first_row.sweep_values))[-1]
    prefixed_rows = [(prefix, row) for prefix, row in prefixed_rows if x_key in row.sweep_values]
    rows = [row for _, row in prefixed_rows]
    sweep_axes = collect_axes(row.sweep_values for row in rows)
    x_axis = _build_x_axis(sweep_axes, x_key)
    curves = _build_curves(prefixed_rows, sweep_axes, x_axis)
    metrics = [
        _Metric("sweep-acpr", "Worse ACPR", "dBc", lambda row: row.acpr_dbc, limits.acpr_dbc),
        _Metric("sweep-evm", get_evm_name(rows), "%", lambda row: row.evm_percent, limits.evm_percent),
        _Metric("sweep-nmse", "NMSE", "dB", lambda row: row.nmse_db, limits.nmse_db),
        _Metric("sweep-drain", "Drain efficiency", "%", lambda row: row.drain_efficiency_percent, None),
    ]
    return [
        _plot_metric(metric, curves, x_axis)
        for metric in metrics
        if any(metric.get_value(row) is not None for row in rows)
    ]


def _build_curves(prefixed_rows: Sequence[tuple[str, ResultRow]], sweep_axes: Axes, x_axis: _XAxis) -> list[_Curve]:
    """Group the rows into curves. A baseline has the color of its first DPD curve, and no legend entry."""
    rows_by_key: dict[_CurveKey, list[ResultRow]] = defaultdict(list)
    for prefix, row in prefixed_rows:
        other_values = {key: value for key, value in row.sweep_values.items() if key != x_axis.key}
        rows_by_key[_CurveKey(prefix, format_point_label(other_values, sweep_axes), row.selection)].append(row)

    color_source_keys = {key: _find_color_source(key, list(rows_by_key)) for key in rows_by_key}
    colors = dict(zip(dict.fromkeys(color_source_keys.values()), cycle_series_colors(), strict=False))
    has_unique_colors = len(colors) <= len(SERIES_COLORS)
    return [
        _Curve(
            rows=sorted(rows, key=lambda row: x_axis.positions[row.sweep_values[x_axis.key]]),
            label=_format_curve_label(key) if key in colors and has_unique_colors else "",
            color=colors[color_source_keys[key]],
            is_baseline=key.selection == BASELINE_SELECTION,
        )
        for key, rows in rows_by_key.items()
    ]


def _find_color_source(key: _CurveKey, all_keys: Sequence[_CurveKey]) -> _CurveKey:
    if key.selection != BASELINE_SELECTION:
        return key
    dpd_keys = (other for other in all_keys if other != key and other._replace(selection=key.selection) == key)
    return next(dpd_keys, key)


def _format_curve_label(key: _CurveKey) -> str:
    method = key.run_prefix + get_method_name(key.selection)
    return f"{method}, {key.other_values}" if key.other_values else method


def _build_x_axis(sweep_axes: Axes, key: str) -> _XAxis:
    name, values = abbreviate_key(key, sweep_axes), sweep_axes[key]
    if isinstance(values[0], str):
        labels = [format_value(key, value, sweep_axes) for value in values]
        indices = {value: index for index, value in enumerate(values)}
        return _XAxis(key=key, label=name, positions=indices, category_labels=labels)
    unit = get_key_unit(key)
    if unit is None:
        return _XAxis(key=key, label=name, positions={value: float(value) for value in values}, is_integer=True)
    max_magnitude = max(abs(float(value)) for value in values)
    scales = ((symbol, 10.0**exponent) for symbol, exponent in unit.exponents.items())
    symbol, scale = next(((symbol, scale) for symbol, scale in scales if max_magnitude >= scale), (unit.symbol, 1.0))
    return _XAxis(key=key, label=f"{name}, {symbol}", positions={value: float(value) / scale for value in values})


def _plot_metric(metric: _Metric, curves: Sequence[_Curve], x_axis: _XAxis) -> Plot:
    caption = f"Open markers {'' if x_axis.category_labels else 'and dotted lines '}are without DPD."
    if any(row.has_drift for curve in curves for row in curve.rows):
        caption += " Rings mark the points before a failed drift check."
    plot = Plot(metric.plot_name, metric.title, caption)
    (axes,) = plot.panels
    colors = list(dict.fromkeys(curve.color for curve in curves))
    offsets = np.linspace(-_MAX_MARKER_OFFSET, _MAX_MARKER_OFFSET, len(colors) + 2)[1:-1]
    for curve in curves:
        x = np.array([x_axis.positions[row.sweep_values[x_axis.key]] for row in curve.rows])
        y = np.array([metric.get_value(row) for row in curve.rows], dtype=float)  # None becomes NaN, a gap
        line_format, face_color = ("o:", "white") if curve.is_baseline else ("o-", curve.color)
        if x_axis.category_labels:  # a line would imply values between the categories
            x, line_format = x + offsets[colors.index(curve.color)], "o"
        axes.plot(x, y, line_format, color=curve.color, markerfacecolor=face_color, label=curve.label)
        has_drift = [row.has_drift for row in curve.rows]
        if any(has_drift):
            draw_rings(axes, x[has_drift], y[has_drift], ALERT_COLOR)
    draw_limit(axes, metric.limit)
    axes.set(xlabel=x_axis.label, ylabel=f"{metric.title}, {metric.unit}")
    if x_axis.is_integer:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if labels := x_axis.category_labels:
        is_rotated = len(labels) * max(map(len, labels)) > _MAX_HORIZONTAL_CHARACTER_COUNT
        axes.set_xticks(
            range(len(labels)),
            labels,
            rotation=30 * is_rotated,
            ha="right" if is_rotated else "center",
            parse_math=False,
        )
        axes.set_xlim(-0.5, len(labels) - 0.5)
    draw_legend(axes)
    return plot
