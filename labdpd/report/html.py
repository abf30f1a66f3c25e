"""The content model of a report, and its rendering as one self-contained HTML file."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

lazy import jinja2

from labdpd.core.atomic_write import write_text_atomic
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.version import __version__
from labdpd.report.plots.plot import Plot
from labdpd.report.tables import ReportTable
from labdpd.results.records import DiagnosticRecord, RunStatus


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The outcome of one run or analysis, at the top of the page.

    Attributes:
        headline: The outcome in one sentence.
        status: Selects the color. It is None for a result that has no limits to pass.
        details: Further lines of text.
        table: The main metrics.
    """

    headline: str
    status: RunStatus | None = None
    details: Sequence[str] = ()
    table: ReportTable | None = None


@dataclass(frozen=True, kw_only=True)
class DiagnosticGroup:
    """The diagnostics of one subject, such as the bench or a result row.

    Attributes:
        heading: The subject. It is empty if the page has only one.
        diagnostics: They are shown with their severity and code.
        notes: Explanations that have no code.
    """

    heading: str = ""
    diagnostics: Sequence[Diagnostic | DiagnosticRecord] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Section:
    """A part of the page. One without plots, table, diagnostics or preformatted text is omitted."""

    title: str
    subtitle: str = ""
    plots: Sequence[Plot] = ()
    table: ReportTable | None = None
    diagnostic_groups: Sequence[DiagnosticGroup] = ()
    preformatted_text: str = ""

    @property
    def has_content(self) -> bool:
        """Whether there is more to show than the titles."""
        return bool(self.plots or self.table or self.diagnostic_groups or self.preformatted_text)


@dataclass(frozen=True, kw_only=True)
class Page:
    """A whole report. All of its text is escaped, and `watermark` also appears on each plot."""

    title: str
    subtitle: str
    summaries: Sequence[Summary]
    sections: Sequence[Section]
    watermark: str = ""


def write_page(path: Path, page: Page) -> None:
    """Write `page` with its plots embedded, and each plot again as an SVG file.

    Args:
        path: The HTML file. The SVG files go beside it: to `plots/` for report.html, or `NAME-plots/` for NAME.html.
        page: The content.

    Raises:
        OSError: If a file cannot be written.
    """
    plot_directory = path.with_name("plots" if path.stem == "report" else f"{path.stem}-plots")
    base64_images = {}
    for section in page.sections:
        for plot in section.plots:
            svg = plot.render_svg(page.watermark)
            write_text_atomic(plot_directory / f"{plot.name}.svg", svg)
            base64_images[plot.name] = base64.b64encode(svg.encode()).decode()
    write_text_atomic(path, _load_template().render(page=page, base64_images=base64_images, version=__version__))


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("labdpd.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")
