from dataclasses import replace

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("nmse_db", "acpr_dbc", "expected"),
    [(-31, -40.3, True), (-31, -40.1, False), (-29, -50, False), (-37, -39.9, True), (-37, -39.7, False)],
)
def test_improves_on_requires_nmse_and_acpr_margin(nmse_db, acpr_dbc, expected, build_observation):
    baseline = build_observation(nmse_db=-30, acpr_dbc=-40)

    assert build_observation(nmse_db, acpr_dbc).improves_on(baseline, repeatability_db=0.2) == expected


def test_improves_on_ignores_acpr_below_floor(build_observation):
    assert build_observation(nmse_db=-31, acpr_dbc=-75).improves_on(build_observation(nmse_db=-30, acpr_dbc=-90), 0.2)


def test_evaluator_removes_delay_phase_and_gain(evaluator, x):
    observation = evaluator.evaluate_capture(x, 5j * np.roll(x, 17))

    assert evaluator.target_gain == pytest.approx(5)
    np.testing.assert_allclose(observation.output, x, atol=1e-3)


def test_cost_equals_noise_level_at_target_gain(evaluator, x, generate_noise):
    observation = evaluator.evaluate_capture(x, x + 0.01 * generate_noise(len(x)))

    assert observation.cost_db == pytest.approx(-40, abs=0.1)


def test_cost_penalizes_level_error_beyond_tolerance(evaluator, x):
    observation = replace(evaluator, target_gain=1.0).evaluate_capture(x, x * 10 ** (-1.25 / 20))

    assert observation.level_error_db == pytest.approx(-1.25)
    assert observation.cost_db == pytest.approx(20 * np.log10(10 ** (1 / 20) - 1), abs=1e-3)


def test_evaluator_excludes_edges_of_aperiodic_capture(evaluator, x):
    observation = replace(evaluator, periodic=False).evaluate_capture(x, x)

    assert observation.valid_range.start >= 64
    assert observation.valid_range.stop <= len(x) - 64
