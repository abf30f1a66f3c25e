"""Plots of model identification: term selection, training iterations and adaptation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.ticker import MaxNLocator

from labdpd.identification.selection.criteria import compute_tolerance_db
from labdpd.models.model import Model
from labdpd.models.search_history import SearchHistory, SizeErrorPoint
from labdpd.models.terms import Term
from labdpd.report.plots.plot import Plot
from labdpd.report.plots.style import (
    BASELINE_COLOR,
    REFERENCE_COLOR,
    draw_legend,
    draw_limit,
    draw_rings,
    draw_scatter,
    split_coordinates,
)
from labdpd.results.records import IterationRecord

# Display choices.
_CRITERION_SAMPLE_COUNTS = np.geomspace(100, 1e6, 60).astype(int)
_MIN_MARKER_AREA_PT2 = 12
_MARKER_AREA_PER_ORDER_PT2 = 26
_TERM_GROUP_WIDTH_SAMPLES = 0.5  # models are offset within it, so that their common terms remain visible


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelTrace:
    """One identified model and its style.

    Attributes:
        label: The legend entry.
        color: The Matplotlib color.
        model: The model, or None for waveform learning.
        iterations: The captures of the training loop. It is empty for a fit to recordings.
    """

    label: str
    color: str
    model: Model | None
    iterations: Sequence[IterationRecord] = ()


type _TraceSearch = tuple[ModelTrace, SearchHistory]


def plot_identification(traces: Sequence[ModelTrace], acpr_limit_dbc: float | None = None) -> list[Plot]:
    """Return each identification plot for which `traces` have data."""
    searches = [(trace, trace.model.search) for trace in traces if trace.model and trace.model.search]
    plots = []
    if selections := [(trace, search) for trace, search in searches if search.pursuit or search.optima]:
        plots += [_plot_model_sizes(selections), _plot_stopping_criteria(selections)]
    if trained_traces := [trace for trace in traces if trace.iterations]:
        plots.append(_plot_iterations(trained_traces, acpr_limit_dbc))
    if any(trace.model for trace in traces):
        plots.append(_plot_terms(traces))
    if adaptations := [(trace, search) for trace, search in searches if search.learning_curve]:
        plots.append(_plot_learning_curves(adaptations))
    return plots


def compute_lower_convex_hull(points: Sequence[SizeErrorPoint]) -> list[SizeErrorPoint]:
    """Return the vertices of the lower convex hull by ascending size, with Andrew's monotone chain algorithm.

    Each vertex minimizes NMSE + p * coefficient count for some penalty p.
    """
    hull: list[SizeErrorPoint] = []
    for point in sorted(points):
        while len(hull) > 1 and not _is_counterclockwise(hull[-2], hull[-1], point):
            hull.pop()
        hull.append(point)
    return hull


def _is_counterclockwise(first: SizeErrorPoint, second: SizeErrorPoint, third: SizeErrorPoint) -> bool:
    return (second[0] - first[0]) * (third[1] - first[1]) > (second[1] - first[1]) * (third[0] - first[0])


def _plot_model_sizes(selections: Sequence[_TraceSearch]) -> Plot:
    caption = "The error of the last identification, with its frequency weighting. A star marks the end of a search."
    plot = Plot("coefficients", "NMSE versus model size", caption)
    (axes,) = plot.panels
    for trace, search in selections:
        if search.pursuit:
            axes.plot(*split_coordinates(search.pursuit), color=trace.color, label=trace.label)
        else:
            _draw_hill_climbing(axes, trace, search)
        last_point = (search.pursuit or search.optima)[-1]
        axes.plot(
            *last_point, "*", color=trace.color, markersize=13, markeredgecolor=REFERENCE_COLOR, markeredgewidth=0.6
        )
        if search.held_out and trace.model:
            selected_points = [point for point in search.held_out if point[0] == len(trace.model.terms)]
            axes.plot(*split_coordinates(search.held_out), ":", color=trace.color, label="Pruning, validation NMSE")
            axes.plot(*split_coordinates(selected_points), "D", color=trace.color, markersize=6, label="Selected size")
    axes.set(xlabel="Coefficients", ylabel="NMSE, dB", xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    draw_legend(axes)
    return plot


def _draw_hill_climbing(axes: Axes, trace: ModelTrace, search: SearchHistory) -> None:
    hull = compute_lower_convex_hull(search.optima)
    draw_scatter(axes, *split_coordinates(search.neighbors), color=BASELINE_COLOR, label="Neighbors", size_pt=4)
    axes.plot(*split_coordinates(search.optima), "o", color=trace.color, label=f"{trace.label}: optima")
    axes.plot(*split_coordinates(hull), "--", color=trace.color, linewidth=1, label="Convex hull")


def _plot_stopping_criteria(selections: Sequence[_TraceSearch]) -> Plot:
    caption = "The NMSE reduction required to add one coefficient, for a fit to M samples."
    plot = Plot("tolerance", "Stopping criterion", caption)
    (axes,) = plot.panels
    bic_db = [compute_tolerance_db("bic", count) for count in _CRITERION_SAMPLE_COUNTS]
    aic_db = [compute_tolerance_db("aic", count) for count in _CRITERION_SAMPLE_COUNTS]
    axes.loglog(_CRITERION_SAMPLE_COUNTS, bic_db, color=REFERENCE_COLOR, label="BIC")
    axes.loglog(_CRITERION_SAMPLE_COUNTS, aic_db, "--", color=BASELINE_COLOR, label="AIC")
    for trace, search in selections:
        if search.tolerance_db:
            label = f"{trace.label}: {search.tolerance_db:.3g} dB at M = {search.sample_count:,}"
            axes.plot(search.sample_count, search.tolerance_db, "o", color=trace.color, markersize=7, label=label)
    axes.set(xlabel="Sample count M", ylabel="NMSE reduction per coefficient, dB")
    axes.set_ylim(top=10 * axes.get_ylim()[1])  # one decade of space for the legend
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    draw_legend(axes, "upper right")
    return plot


def _plot_iterations(traces: Sequence[ModelTrace], acpr_limit_dbc: float | None) -> Plot:
    caption = "Measured on the training stimulus. A ring marks the selected update."
    plot = Plot("history", "Iteration history", caption)
    (axes,) = plot.panels
    for trace in traces:
        acpr_points = [(iteration.update, iteration.acpr_dbc) for iteration in trace.iterations]
        nmse_points = [(iteration.update, iteration.nmse_db) for iteration in trace.iterations]
        best_points = [(iteration.update, iteration.acpr_dbc) for iteration in trace.iterations if iteration.is_best]
        axes.plot(*split_coordinates(acpr_points), "o-", color=trace.color, label=f"{trace.label}: worse ACPR")
        axes.plot(*split_coordinates(nmse_points), "s:", color=trace.color, label=f"{trace.label}: NMSE")
        # `is_best` means the best so far, so the last such update is the selected one.
        draw_rings(axes, *split_coordinates(best_points[-1:]), trace.color)
    draw_limit(axes, acpr_limit_dbc, "ACPR limit")
    axes.set(xlabel="Update", ylabel="ACPR, dBc and NMSE, dB")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    draw_legend(axes)
    return plot


def _plot_terms(traces: Sequence[ModelTrace]) -> Plot:
    caption = "One marker per term, larger for a higher order. Negative delays look ahead. Crosses are non-GMP terms."
    plot = Plot("terms", "Selected terms", caption)
    (axes,) = plot.panels
    models = [(trace, trace.model) for trace in traces if trace.model]
    for index, (trace, model) in enumerate(models):
        x_offset = _TERM_GROUP_WIDTH_SAMPLES * ((index + 0.5) / len(models) - 0.5)
        gmp_markers = _compute_term_markers([term for term in model.terms if _is_gmp_term(term)], x_offset)
        other_markers = _compute_term_markers([term for term in model.terms if not _is_gmp_term(term)], x_offset)
        axes.scatter(*gmp_markers, facecolors="none", edgecolors=trace.color, linewidths=0.9, label=trace.label)
        axes.scatter(*other_markers, marker="x", color=trace.color, linewidths=0.9)
    axes.set(xlabel="Signal delay, samples", ylabel="Envelope delay, samples", xmargin=0.08, ymargin=0.08)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    draw_legend(axes, marker_scale=0.7)
    return plot


def _is_gmp_term(term: Term) -> bool:
    return term == Term(delay=term.delay, order=term.order, lag=term.lag)


def _compute_term_markers(terms: Sequence[Term], x_offset: float) -> tuple[list[float], list[int], list[int]]:
    """Return the signal delays, the envelope delays and the marker areas."""
    return (
        [term.delay + x_offset for term in terms],
        [term.delay + term.lag + term.partner for term in terms],
        [_MIN_MARKER_AREA_PT2 + _MARKER_AREA_PER_ORDER_PT2 * term.order for term in terms],
    )


def _plot_learning_curves(adaptations: Sequence[_TraceSearch]) -> Plot:
    caption = "The NMSE over the whole dataset, as the adaptive estimator processes it."
    plot = Plot("learning-curve", "Learning curve", caption)
    (axes,) = plot.panels
    for trace, search in adaptations:
        label = f"{trace.label}, {search.estimator.upper()}"
        axes.plot(*split_coordinates(search.learning_curve), color=trace.color, label=label)
    axes.set(xlabel="Samples processed", ylabel="NMSE, dB")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    draw_legend(axes)
    return plot
