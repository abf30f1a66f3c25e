"""The colors and decorations that all plots share. They are set on each artist, not in Matplotlib's rcParams."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes
lazy from matplotlib.typing import LegendLocType

BASELINE_COLORS = ("#8a9099", "#c4ab8c", "#4d535b", "#a9c4b5")  # one muted color per compared run
BASELINE_COLOR = BASELINE_COLORS[0]
ALERT_COLOR = "#c0392b"
REFERENCE_COLOR = "#22272e"
SHADING_COLOR = "#f1f4f7"
SERIES_COLORS = ("#0b6fb8", "#e08214", "#1b9e77", "#8e5bb5", "#c2457a", "#7a6a1f", "#3aa7c4", "#555555")
FONT_FAMILIES = ("DejaVu Sans", "Segoe UI", "Helvetica", "Arial")

_SPINE_COLOR = "#b8bec6"
_GRID_COLOR = "#e8ebee"
_FONT_SIZE_PT = 9.5
_LEGEND_FONT_SIZE_PT = 8.5


def cycle_series_colors() -> Iterator[str]:
    """Return an endless iterator over `SERIES_COLORS`."""
    return itertools.cycle(SERIES_COLORS)


def apply_axes_style(axes: Axes) -> None:
    """Set the grid, the spines, the font sizes and the default line style of empty axes."""
    axes.grid(visible=True, color=_GRID_COLOR)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["bottom", "left"]].set_edgecolor(_SPINE_COLOR)
    axes.tick_params(labelsize=_FONT_SIZE_PT)
    axes.ticklabel_format(useOffset=False)
    axes.xaxis.label.set_fontsize(_FONT_SIZE_PT)
    axes.yaxis.label.set_fontsize(_FONT_SIZE_PT)
    axes.set_prop_cycle(linewidth=[1.4], markersize=[4])


def draw_legend(
    axes: Axes,
    location: LegendLocType = "best",
    *,
    anchor: tuple[float, float] | None = None,
    column_count: int = 1,
    marker_scale: float = 1.0,
) -> None:
    """Draw a legend if any artist has a label. Labels are literal text, never mathtext."""
    if not axes.get_legend_handles_labels()[0]:
        return
    legend = axes.legend(
        loc=location,
        bbox_to_anchor=anchor,
        ncols=column_count,
        markerscale=marker_scale,
        fontsize=_LEGEND_FONT_SIZE_PT,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def draw_limit(axes: Axes, limit: float | None, label: str = "Limit") -> None:
    """Draw a horizontal line at `limit`, unless it is None."""
    if limit is not None:
        axes.axhline(limit, color=ALERT_COLOR, linestyle="--", linewidth=1, label=label)


def draw_rings(axes: Axes, x: ArrayLike, y: ArrayLike, color: str) -> None:
    """Highlight points with open circles."""
    axes.plot(x, y, "o", markersize=11, markerfacecolor="none", markeredgecolor=color)


def draw_scatter(axes: Axes, x: ArrayLike, y: ArrayLike, *, color: str, label: str, size_pt: float) -> None:
    """Draw thousands of translucent points as an embedded bitmap."""
    axes.plot(x, y, ".", color=color, label=label, markersize=size_pt, markeredgewidth=0, alpha=0.6, rasterized=True)


def split_coordinates(points: Sequence[tuple[float, float | None]]) -> tuple[ArrayLike, ArrayLike]:
    """Return the x and the y values of `points`, which may be empty. None becomes NaN, which is not drawn."""
    x, y = np.array(points, dtype=float).reshape(-1, 2).T
    return x, y
