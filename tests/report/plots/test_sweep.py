import numpy as np
import pytest

from labdpd.config.schema.measurement import LimitSettings
from labdpd.report.plots.sweep import plot_sweep
from labdpd.results.records import ResultRow
from tests.report.support import get_labeled_lines

POWER_KEY = "amplifier.output_power"
CURRENT_KEY = "amplifier.drain.quiescent_current"


def create_row(sweep_values, selection="domp", nmse_db=-40.0, **attributes):
    return ResultRow(point_index=0, selection=selection, sweep_values=sweep_values, nmse_db=nmse_db, **attributes)


def plot_nmse(rows, **limits):
    (plot,) = plot_sweep([("", row) for row in rows], LimitSettings.model_validate(limits))
    assert plot.name == "sweep-nmse"
    return plot.panels[0]


def test_plot_sweep_sorts_points_and_leaves_gap_for_missing_metric():
    rows = [create_row({POWER_KEY: power}, nmse_db=nmse_db) for power, nmse_db in [(31, -40), (27, -50), (29, None)]]
    np.testing.assert_array_equal(plot_nmse(rows).lines[0].get_xydata(), [[27, -50], [29, np.nan], [31, -40]])


@pytest.mark.parametrize(
    ("key", "value", "expected_label", "expected_x"),
    [
        (CURRENT_KEY, 0.05, "quiescent_current, mA", 50),
        ("carrier", 850e6, "carrier, MHz", 850),
        (POWER_KEY, 0, "output_power, dBm", 0),
        ("dpd.iterations", 3, "iterations", 3),
    ],
)
def test_plot_sweep_scales_axis_to_unit_prefix(key, value, expected_label, expected_x):
    axes = plot_nmse([create_row({key: value})])
    assert (axes.get_xlabel(), axes.lines[0].get_xdata()[0]) == (expected_label, pytest.approx(expected_x))


def test_plot_sweep_gives_baseline_the_color_of_its_dpd_curve():
    rows = [
        create_row({CURRENT_KEY: current_a, POWER_KEY: 30}, selection)
        for current_a in (0.03, 0.05)
        for selection in ("none", "domp")
    ]
    colors = [line.get_color() for line in plot_nmse(rows).lines]
    assert colors[0] == colors[1] != colors[2] == colors[3]


def test_plot_sweep_labels_baseline_without_dpd_curve():
    assert list(get_labeled_lines(plot_nmse([create_row({POWER_KEY: 30}, "none")]))) == ["No DPD"]


def test_plot_sweep_omits_legend_when_colors_repeat():
    rows = [create_row({CURRENT_KEY: 0.01 * number, POWER_KEY: 30}) for number in range(1, 10)]
    assert plot_nmse(rows).get_legend() is None


def test_plot_sweep_omits_rows_that_sweep_another_key():
    assert len(plot_nmse([create_row({POWER_KEY: 30}), create_row({CURRENT_KEY: 0.05})]).lines) == 1


def test_plot_sweep_marks_rows_with_drift():
    axes = plot_nmse([create_row({POWER_KEY: 27}), create_row({POWER_KEY: 29}, has_drift=True)])
    assert axes.lines[-1].get_xydata().tolist() == [[29, -40]]


def test_plot_sweep_draws_limit():
    axes = plot_nmse([create_row({POWER_KEY: 30})], nmse="-45 dB")
    assert get_labeled_lines(axes)["Limit"].get_ydata() == [-45, -45]


def test_plot_sweep_draws_categories_in_sweep_order_without_lines():
    axes = plot_nmse([create_row({"signal.file": f"/x/{name}"}) for name in ("b.wv", "$a^$.wv")])
    assert [label.get_text() for label in axes.get_xticklabels()] == ["b.wv", "$a^$.wv"]
    assert (list(axes.lines[0].get_xdata()), axes.lines[0].get_linestyle()) == ([0, 1], "None")
    axes.figure.draw_without_rendering()  # it fails if a name is parsed as mathtext


def test_plot_sweep_draws_one_curve_per_category_against_numeric_key():
    rows = [create_row({POWER_KEY: power, "signal.duplex": mode}) for power in (29, 31) for mode in ("fdd", "tdd")]
    axes = plot_nmse(rows)
    assert [(line.get_label(), list(line.get_xdata())) for line in axes.lines] == [
        ("DOMP, duplex fdd", [29, 31]),
        ("DOMP, duplex tdd", [29, 31]),
    ]
