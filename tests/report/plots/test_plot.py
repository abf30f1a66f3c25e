from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest

from labdpd.report.plots.plot import Plot
from labdpd.report.plots.style import draw_legend
from tests.report.support import list_svg_texts


def render_line(label="line"):
    plot = Plot("line", "", "")
    plot.panels[0].plot([0, 1], "o-", label=label)
    draw_legend(plot.panels[0])
    return plot.render_svg()


@pytest.mark.parametrize("label", ["$x^$", "$a$ & $b$", "<script>alert(1)</script>"])
def test_render_svg_keeps_legend_label_as_text(label):
    assert label in list_svg_texts(render_line(label))


def test_render_svg_is_deterministic_across_threads():
    with ThreadPoolExecutor(4) as executor:
        assert set(executor.map(render_line, ["line"] * 4)) == {render_line()}


def test_render_svg_preserves_matplotlib_settings():
    expected_settings = matplotlib.rcParams.copy()
    render_line()
    assert matplotlib.rcParams.copy() == expected_settings
