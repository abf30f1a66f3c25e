"""The plots of a characterization."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes

from labdpd.report.plots.plot import Plot
from labdpd.report.plots.style import cycle_series_colors, draw_legend, draw_rings, split_coordinates
from labdpd.results.characterization.records import Characterization, ToneReading, TwoToneReading

_ORDERS = ("im3", "im5")
_SIDE_STYLES = {"lower": "v--", "upper": "^-"}
_PRODUCT_CAPTION = "Dashed lines are the lower products. An open marker is near the noise or the analyzer's distortion."
_MIN_GAIN_SPAN_DB = 1.0  # so that a flat response does not magnify its noise


@dataclass(frozen=True)
class CharacterizationTrace:
    """The characterization of one point, with its legend entry and color."""

    label: str
    color: str
    record: Characterization


def plot_power_sweep(traces: Sequence[CharacterizationTrace]) -> list[Plot]:
    """Plot the gain, the output power and, unless the bias is manual, the efficiencies of the CW sweeps."""
    caption = "Rings mark P1dB and P3dB, counted from the highest gain at any lower drive."
    gain_plot = Plot("cw-gain", "Gain and output power", caption, panel_count=2, is_wide=True)
    caption = "Both refer to the drain supply alone, without any preamplifier's."
    efficiency_plot = Plot("cw-efficiency", "Efficiency", caption, panel_count=2, is_wide=True)
    curves = (
        (gain_plot.panels[0], "output_power_dbm", "gain_db", "Output power, dBm", "Gain, dB"),
        (gain_plot.panels[1], "input_power_dbm", "output_power_dbm", "Input power, dBm", "Output power, dBm"),
        (
            efficiency_plot.panels[0],
            "output_power_dbm",
            "drain_efficiency_percent",
            "Output power, dBm",
            "Drain efficiency, %",
        ),
        (efficiency_plot.panels[1], "output_power_dbm", "pae_percent", "Output power, dBm", "PAE, %"),
    )
    for axes, x_key, y_key, x_label, y_label in curves:
        for trace in traces:
            points = [(getattr(reading, x_key), getattr(reading, y_key)) for reading in trace.record.power_sweep]
            axes.plot(*split_coordinates(points), "o-", markersize=3, color=trace.color, label=trace.label)
        axes.set(xlabel=x_label, ylabel=y_label)
    for trace in traces:
        record = trace.record
        marked_dbm = [power_dbm for power_dbm in (record.p1db_dbm, record.p3db_dbm) if power_dbm is not None]
        if marked_dbm:
            curve = split_coordinates([(item.output_power_dbm or 0.0, item.gain_db) for item in record.power_sweep])
            draw_rings(gain_plot.panels[0], marked_dbm, np.interp(marked_dbm, *np.array(curve)), trace.color)
    draw_legend(gain_plot.panels[1], "upper left")
    draw_legend(efficiency_plot.panels[0], "upper left")
    has_efficiency = any(trace.record.peak_pae_percent is not None for trace in traces)
    return [gain_plot, efficiency_plot] if has_efficiency else [gain_plot]


def plot_frequency_response(traces: Sequence[CharacterizationTrace]) -> Plot:
    """Plot the small-signal gain against frequency."""
    caption = "The declared losses are removed. An open marker is near the noise."
    plot = Plot("frequency-response", "Small-signal gain versus frequency", caption, is_wide=True)
    (axes,) = plot.panels
    for trace in traces:
        readings = trace.record.frequency_response
        frequencies_mhz = [reading.frequency_hz / 1e6 for reading in readings]
        _draw_readings(axes, frequencies_mhz, readings, "gain_db", "o-", color=trace.color, label=trace.label)
    low_db, high_db = axes.get_ylim()
    padding_db = max(_MIN_GAIN_SPAN_DB - (high_db - low_db), 0.0) / 2
    axes.set(xlabel="Frequency, MHz", ylabel="Gain, dB", ylim=(low_db - padding_db, high_db + padding_db))
    draw_legend(axes)
    return plot


def plot_products_versus_power(trace: CharacterizationTrace, name: str) -> Plot:
    """Plot IM3 and IM5 of one point against the output power, with one color per spacing."""
    title = ", ".join(filter(None, ["Intermodulation versus power", trace.label]))
    plot = Plot(name, title, _PRODUCT_CAPTION, panel_count=2, is_wide=True)
    for axes, order in zip(plot.panels, _ORDERS, strict=True):
        groups = trace.record.two_tone_by_spacing.items()
        for (spacing_hz, readings), color in zip(groups, cycle_series_colors(), strict=False):
            powers_dbm = [reading.output_power_dbm for reading in readings]
            _draw_products(axes, powers_dbm, readings, order, color=color, label=f"{spacing_hz / 1e6:g} MHz")
        axes.set(xlabel="Output power of both tones, dBm", ylabel=f"{order.upper()}, dBc")
    draw_legend(plot.panels[0])
    return plot


def plot_products_versus_spacing(traces: Sequence[CharacterizationTrace]) -> Plot:
    """Plot IM3 and IM5 against the spacing, at the highest drive that each point measured at all its spacings."""
    caption = (
        "At the highest drive common to all spacings. A change with the spacing, or a difference between the sides, "
        f"shows memory. {_PRODUCT_CAPTION}"
    )
    plot = Plot("two-tone-spacing", "Intermodulation versus tone spacing", caption, panel_count=2, is_wide=True)
    for axes, order in zip(plot.panels, _ORDERS, strict=True):
        for trace in traces:
            readings = trace.record.strongest_common_readings
            spacings_mhz = [reading.spacing_hz / 1e6 for reading in readings]
            label = ", ".join(filter(None, [trace.label, f"{readings[0].input_power_dbm:+.1f} dBm in"]))
            _draw_products(axes, spacings_mhz, readings, order, color=trace.color, label=label)
        axes.set(xscale="log", xlabel="Tone spacing, MHz", ylabel=f"{order.upper()}, dBc")
        axes.xaxis.set_major_formatter("{x:g}")
    draw_legend(plot.panels[0])
    return plot


def _draw_products(
    axes: Axes, x: Sequence[float | None], readings: Sequence[TwoToneReading], order: str, *, color: str, label: str
) -> None:
    for side, style in _SIDE_STYLES.items():
        _draw_readings(axes, x, readings, f"{order}_{side}_dbc", style, color=color, label=label * (side == "upper"))


def _draw_readings(
    axes: Axes,
    x: Sequence[float | None],
    readings: Sequence[ToneReading],
    key: str,
    style: str,
    *,
    color: str,
    label: str,
) -> None:
    """Draw the figure `key` of each reading, with an open marker where it is near the floor."""
    points = np.array([(value, getattr(item, key)) for value, item in zip(x, readings, strict=True)], float)
    points = points.reshape(-1, 2)
    axes.plot(*points.T, style, color=color, label=label, markersize=5)
    is_near_floor = np.array([key in reading.near_floor for reading in readings], bool)
    axes.plot(*points[is_near_floor].T, style[0], color=color, markersize=5, markerfacecolor="white")
