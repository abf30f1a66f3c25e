"""The plot of a tracking run."""

from collections.abc import Mapping, Sequence

from labdpd.procedures.tracking import FROZEN_SELECTION
from labdpd.report.plots.plot import Plot
from labdpd.report.plots.style import (
    ALERT_COLOR,
    cycle_series_colors,
    draw_legend,
    draw_limit,
    split_coordinates,
)
from labdpd.report.tables import get_method_name
from labdpd.results.records import TrackingStep


def plot_tracking(
    steps: Sequence[TrackingStep], acpr_limit_dbc: float | None, *, name: str, title: str, colors: Mapping[str, str]
) -> Plot:
    """Plot the worse ACPR of each tracking rule against time.

    Args:
        steps: The steps of one run, in order.
        acpr_limit_dbc: The limit to draw, if any.
        name: The stem of the SVG file.
        title: The heading on the page.
        colors: The color of each rule in the page's other plots. An interrupted run has none.
    """
    caption = "Each capture is measured before its rule adapts to it. A cross marks a capture that the rule rejected."
    plot = Plot(name, title, caption, is_wide=True)
    (axes,) = plot.panels
    default_colors = cycle_series_colors()
    for rule in dict.fromkeys(step.rule for step in steps):
        points = [(step.elapsed_s, step.acpr_dbc) for step in steps if step.rule == rule]
        color = colors.get(rule) or next(default_colors)
        axes.plot(*split_coordinates(points), "o-", color=color, label=get_method_name(rule))
    rejected_points = [
        (step.elapsed_s, step.acpr_dbc) for step in steps if not step.is_accepted and step.rule != FROZEN_SELECTION
    ]
    axes.plot(*split_coordinates(rejected_points), "x", color=ALERT_COLOR, markersize=9)
    draw_limit(axes, acpr_limit_dbc)
    axes.set(xlabel="Time, s", ylabel="Worse ACPR, dBc")
    draw_legend(axes)
    return plot
