import numpy as np
import pytest

from labdpd import Model, gmp
from labdpd.dpd.learning_rules import IlaRule, IlcRule, PlainIlaRule, Proposal, TrainingState
from labdpd.dpd.result import LoopStopReason
from labdpd.identification.options import FitOptions


@pytest.fixture
def build_rule(evaluator):
    def build(rule_class, **options):
        return rule_class(evaluator, FitOptions(**options), peak_limit=10.0)

    return build


@pytest.fixture
def baseline_state(evaluator, compress, x):
    baseline = evaluator.evaluate_capture(x, compress(x))
    return TrainingState(observations=[baseline], best_observation=baseline, best_proposal=Proposal(drive=x))


@pytest.fixture
def review_updates(build_observation, x):
    """Returns a function that reports improvements to a rule in turn, and returns its decisions."""

    def review(rule, improvements_db):
        baseline = build_observation()
        state = TrainingState(observations=[baseline], best_observation=baseline, best_proposal=Proposal(drive=x))
        decisions = []
        for improvement_db in improvements_db:
            state.observations.append(build_observation())
            if improvement_db > 0:
                state.best_observation = state.observations[-1]
            decisions.append(rule.review_update(state, improvement_db))
        return decisions

    return review


@pytest.mark.parametrize(
    ("rule_class", "improvements_db", "expected"),
    [
        (IlaRule, [10, 0.2], LoopStopReason.SMALL_MEASURED_IMPROVEMENT),
        (IlaRule, [10, -0.2], LoopStopReason.SMALL_MEASURED_IMPROVEMENT),
        (IlaRule, [20, 10, 2], LoopStopReason.SMALL_EXTRAPOLATED_IMPROVEMENT),
        (IlaRule, [20, 10, 3], None),
        (IlaRule, [20, 1], None),
        (IlaRule, [-5, 10, 2], None),
        (IlcRule, [10, 0.2, 0.2], LoopStopReason.SMALL_MEASURED_IMPROVEMENT),
        (PlainIlaRule, [10, 0, 0], None),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_review_update_detects_convergence(rule_class, improvements_db, expected, build_rule, review_updates):
    *earlier_decisions, decision = review_updates(build_rule(rule_class), improvements_db)

    assert not any(earlier_decisions)
    assert decision is expected


@pytest.mark.parametrize(
    ("rule_class", "improvements_db", "expected_step"),
    [(IlaRule, [10], 1.0), (IlaRule, [-5], 0.5), (IlcRule, [2], 0.4), (IlcRule, [2, -5], 0.2)],
)
def test_review_update_scales_next_correction(
    rule_class, improvements_db, expected_step, build_rule, review_updates, baseline_state, x
):
    rule = build_rule(rule_class, selection="ls", terms=gmp(4, 0))
    full_correction = rule.propose_update(baseline_state).drive - x

    review_updates(rule, improvements_db)

    np.testing.assert_allclose(
        rule.propose_update(baseline_state).drive - x, expected_step * full_correction, atol=1e-8
    )


def test_ila_rule_stops_if_terms_cannot_represent_correction(build_rule, baseline_state):
    baseline_state.observations.append(baseline_state.best_observation)
    linear_rule = build_rule(IlaRule, selection="ls", terms=gmp(0, 0))

    assert linear_rule.propose_update(baseline_state) is LoopStopReason.SMALL_PREDICTED_IMPROVEMENT


@pytest.mark.parametrize(
    ("rule_class", "max_coefficients", "is_accepted"),
    [(IlaRule, 3, True), (IlaRule, 2, False), (PlainIlaRule, 3, False), (IlcRule, 3, False)],
)
def test_warm_start_requires_ila_and_model_within_limit(rule_class, max_coefficients, is_accepted, build_rule):
    model = Model(tuple(gmp(2, 0)), np.ones(3, complex), input_scale=3.0, input_rms=1.0)

    proposal = build_rule(rule_class, max_coefficients=max_coefficients).propose_warm_start(model)

    assert (proposal is not None) == is_accepted


def test_plain_ila_rule_defaults_to_gmp_terms():
    assert PlainIlaRule.configure_fit_options(FitOptions()).terms == "gmp"
