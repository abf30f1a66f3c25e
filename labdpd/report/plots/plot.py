"""A titled figure and its rendering as SVG."""

import io
import threading

lazy import matplotlib
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from labdpd.report.plots.style import ALERT_COLOR, FONT_FAMILIES, apply_axes_style

# Fixed margins, because a layout engine would draw each figure twice.
_COLUMN_WIDTH_IN = 5.6
_HEIGHT_IN = 3.6
_LEFT_MARGIN_IN = 0.85
_RIGHT_MARGIN_IN = 0.15
_BOTTOM_MARGIN_IN = 0.49
_TOP_MARGIN_IN = 0.29
_PANEL_GAP_IN = 0.75
_RASTER_DPI = 160  # of scatter plots, which would be megabytes as vectors

# The SVG backend reads these settings only from the process-wide rcParams, so renderings must not overlap.
_SVG_LOCK = threading.Lock()
_OMITTED_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))


class Plot:
    """A figure with its title and caption.

    Args:
        name: The stem of the SVG file. Released names must not change.
        title: The heading on the page.
        caption: The explanation below the heading.
        panel_count: The number of axes, side by side.
        is_wide: Whether the figure spans both columns of the page.

    Attributes:
        panels: The axes, from left to right.
    """

    def __init__(self, name: str, title: str, caption: str, *, panel_count: int = 1, is_wide: bool = False) -> None:
        self.name = name
        self.title = title
        self.caption = caption
        self.is_wide = is_wide

        width_in = _COLUMN_WIDTH_IN * (2 if is_wide else 1)
        total_margin_in = _LEFT_MARGIN_IN + _RIGHT_MARGIN_IN + _PANEL_GAP_IN * (panel_count - 1)
        panel_width_in = (width_in - total_margin_in) / panel_count
        self._figure = Figure((width_in, _HEIGHT_IN))
        self._figure.subplots_adjust(
            left=_LEFT_MARGIN_IN / width_in,
            right=1 - _RIGHT_MARGIN_IN / width_in,
            bottom=_BOTTOM_MARGIN_IN / _HEIGHT_IN,
            top=1 - _TOP_MARGIN_IN / _HEIGHT_IN,
            wspace=_PANEL_GAP_IN / panel_width_in,
        )
        self._watermark = self._figure.text(
            0.995, 0.99, "", color=ALERT_COLOR, size=8, weight="bold", ha="right", va="top"
        )
        self.panels: list[Axes] = list(self._figure.subplots(1, panel_count, squeeze=False)[0])
        for axes in self.panels:
            apply_axes_style(axes)

    def render_svg(self, watermark: str = "") -> str:
        """Return the figure as SVG, with `watermark` in its corner. Equal figures give equal text."""
        self._watermark.set_text(watermark)
        buffer = io.StringIO()
        # Text stays searchable, and a fixed salt replaces the random element IDs.
        with (
            _SVG_LOCK,
            matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "labdpd", "font.sans-serif": FONT_FAMILIES}),
        ):
            self._figure.savefig(buffer, format="svg", dpi=_RASTER_DPI, metadata=_OMITTED_METADATA)
        return buffer.getvalue()
