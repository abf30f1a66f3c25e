from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.report.html import DiagnosticGroup, Page, Section, Summary, write_page
from labdpd.report.plots.plot import Plot
from labdpd.report.tables import ReportTable
from tests.report.support import MARKUP_TEXT, ParsedPage


def render_page(directory, sections, summaries=()):
    write_page(directory / "page.html", Page(title="Title", subtitle="", summaries=summaries, sections=sections))
    return ParsedPage(directory / "page.html")


def test_write_page_escapes_all_text(tmp_path):
    text = f'">{MARKUP_TEXT}'
    table = ReportTable(headings=[text], rows=[[text]], label_column_count=1, note=text)
    group = DiagnosticGroup(heading=text, diagnostics=[Diagnostic(text, text)], notes=[text])
    section = Section(
        title=text,
        subtitle=text,
        plots=[Plot("empty", text, text)],
        table=table,
        diagnostic_groups=[group],
        preformatted_text=text,
    )
    page = render_page(tmp_path, [section], [Summary(headline=text, details=[text])])
    assert "script" not in page.tags
    assert page.attributes["alt"] == [text]
    for tag in ("strong", "br", "h2", "h3", "p", "b", "span", "th", "td", "code", "li", "pre"):
        assert text in page.texts[tag], tag


def test_write_page_shows_code_and_severity_of_diagnostics(tmp_path):
    diagnostics = [Diagnostic("first_code", "", Severity.INFO), Diagnostic("second_code", "", Severity.ERROR)]
    page = render_page(tmp_path, [Section(title="", diagnostic_groups=[DiagnosticGroup(diagnostics=diagnostics)])])
    assert (page.texts["code"], page.texts["span"]) == (["first_code", "second_code"], ["info", "error"])


def test_write_page_omits_section_without_content(tmp_path):
    page = render_page(tmp_path, [Section(title="Empty", subtitle="a"), Section(title="Setup", preformatted_text="a")])
    assert page.texts["h2"] == ["Setup"]


def test_write_page_highlights_failed_rows(tmp_path):
    table = ReportTable(headings=["a"], rows=[["1"], ["2"]], label_column_count=0, failed_row_indices=frozenset({1}))
    render_page(tmp_path, [Section(title="", table=table)])
    assert '<tr class="failed-row">\n<td>2</td>' in (tmp_path / "page.html").read_text(encoding="utf-8")
