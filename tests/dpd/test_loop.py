from unittest import mock

import pytest

from labdpd.dpd.learning_rules import IlcRule, Proposal
from labdpd.dpd.loop import DpdLoop
from labdpd.dpd.result import LoopStopReason


@pytest.fixture
def rule(x):
    """A rule that proposes `x` and never converges."""
    rule = mock.create_autospec(IlcRule, instance=True)
    rule.peak_limit = 10.0
    rule.propose_update.return_value = Proposal(drive=x)
    rule.review_update.return_value = None
    return rule


@pytest.fixture
def build_loop(evaluator, rule):
    """Returns a function that builds a loop whose updates yield the specified observations."""

    def build(baseline, observations):
        monitor = mock.Mock(repeatability_db=0.2, measure_update=mock.Mock(side_effect=observations))
        return DpdLoop(monitor=monitor, evaluator=evaluator, rule=rule, baseline=baseline, identity_model=None)

    return build


@pytest.mark.parametrize(("baseline_level_error_db", "expected_is_best"), [(0.0, False), (-3.0, True)])
def test_loop_accepts_worse_acpr_only_if_baseline_level_is_wrong(
    baseline_level_error_db, expected_is_best, build_loop, build_observation
):
    baseline = build_observation(nmse_db=-30, acpr_dbc=-40, level_error_db=baseline_level_error_db)
    loop = build_loop(baseline, [build_observation(nmse_db=-35, acpr_dbc=-38)])

    loop.run_updates(1)

    assert loop.history[-1].is_best == expected_is_best


def test_loop_reports_improvement_relative_to_best_cost(build_loop, build_observation, rule):
    observations = [build_observation(nmse_db, acpr_dbc=-50) for nmse_db in (-40, -35, -42)]

    stop_reason = build_loop(build_observation(nmse_db=-30), observations).run_updates(3)

    assert [call.args[1] for call in rule.review_update.call_args_list] == [10, -5, 2]
    assert stop_reason is LoopStopReason.ITERATION_LIMIT


def test_loop_stops_without_measuring_if_rule_proposes_nothing(build_loop, build_observation, rule):
    rule.propose_warm_start.return_value = None
    rule.propose_update.return_value = LoopStopReason.SMALL_PREDICTED_IMPROVEMENT
    loop = build_loop(build_observation(), [])

    assert loop.run_updates(5, mock.sentinel.model) is LoopStopReason.SMALL_PREDICTED_IMPROVEMENT
    assert len(loop.history) == 1
