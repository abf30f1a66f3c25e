from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd import load_model
from labdpd.models.search_history import SearchHistory
from labdpd.report.plots.identification import ModelTrace, compute_lower_convex_hull, plot_identification
from labdpd.results.records import IterationRecord
from tests.report.support import FIXTURE_DIRECTORY, get_labeled_lines


def plot_search(**curves):
    model = replace(load_model(FIXTURE_DIRECTORY / "model.json"), search=SearchHistory("hc", 1000, None, "", **curves))
    plots = plot_identification([ModelTrace(label="Model", color="blue", model=model)])
    return {plot.name: plot.panels[0] for plot in plots}


def test_lower_convex_hull_omits_interior_points():
    points = [(1, -10), (2, -11), (4, -30), (6, -31), (9, -36)]
    assert compute_lower_convex_hull(points) == [(1, -10), (4, -30), (9, -36)]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 50), st.integers(-60, 0)), min_size=1), st.integers(0, 10))
def test_lower_convex_hull_contains_optimum_for_any_penalty(points, penalty_db):
    def compute_min_cost(candidates):
        return min(nmse_db + penalty_db * count for count, nmse_db in candidates)

    assert compute_min_cost(compute_lower_convex_hull(points)) == compute_min_cost(points)


@pytest.mark.parametrize(
    ("curves", "expected_names"),
    [
        ({}, ["terms"]),
        ({"pursuit": ((1, -10.0),)}, ["coefficients", "tolerance", "terms"]),
        ({"learning_curve": ((100, -10.0),)}, ["terms", "learning-curve"]),
    ],
)
def test_plot_identification_returns_only_plots_with_data(curves, expected_names):
    assert list(plot_search(**curves)) == expected_names


def test_plot_identification_draws_hull_of_hill_climbing():
    axes = plot_search(optima=((1, -10.0), (2, -11.0), (4, -30.0)))["coefficients"]
    assert get_labeled_lines(axes)["Convex hull"].get_xydata().tolist() == [[1, -10], [4, -30]]


def test_plot_identification_draws_one_marker_per_term():
    marker_count = sum(len(collection.get_offsets()) for collection in plot_search()["terms"].collections)
    assert marker_count == len(load_model(FIXTURE_DIRECTORY / "model.json").terms)


def test_plot_identification_marks_selected_update_without_model():
    iterations = [
        IterationRecord(
            update=update,
            nmse_db=-40,
            acpr_lower_dbc=-70,
            acpr_upper_dbc=acpr_dbc,
            coefficient_count=0,
            peak_db=0,
            is_peak_limited=False,
            is_best=is_best,
        )
        for update, (acpr_dbc, is_best) in enumerate([(-30, True), (-55, True), (-50, False)])
    ]
    (plot,) = plot_identification([ModelTrace(label="ILC", color="blue", model=None, iterations=iterations)])
    (ring,) = [line for line in plot.panels[0].lines if line.get_markerfacecolor() == "none"]
    assert ring.get_xydata().tolist() == [[1, -55]]
