import numpy as np
import pytest

from labdpd.adaptive import Divergence, adapt
from labdpd.adaptive.codes import AdaptiveCode


@pytest.mark.parametrize(
    ("rule", "step", "expected_code", "expected_max_step"),
    [
        ("lms", 0.9, AdaptiveCode.FILTER_DIVERGED, pytest.approx(2 / 8, rel=0.05)),
        ("pnlms", 1.99, AdaptiveCode.FILTER_DIVERGED, 2),
        ("lmf", 0.5, AdaptiveCode.FILTER_DIVERGED, None),
        ("nlms", 2.5, AdaptiveCode.UNSTABLE_STEP_SIZE, 2),
    ],
)
def test_divergence_reports_step_and_bound(rule, step, expected_code, expected_max_step, draw_samples):
    with pytest.raises(Divergence, match=str(step)) as raised:
        adapt(draw_samples(3000, 8), draw_samples(3000), rule, step=step)
    assert (raised.value.code, raised.value.max_step) == (expected_code, expected_max_step)


def test_steepest_descent_rejects_step_at_eigenvalue_bound():
    with pytest.raises(Divergence) as raised:
        adapt(np.eye(2), np.ones(2), "steepest", step=0.5, statistics=(np.diag([1.0, 4.0]), np.ones(2)))
    assert (raised.value.code, raised.value.max_step) == (AdaptiveCode.UNSTABLE_STEP_SIZE, 0.5)


def test_rls_reports_precision_loss_for_long_zero_input():
    with pytest.raises(Divergence) as raised:
        adapt(np.zeros((2000, 2)), np.ones(2000), "rls", forgetting=0.5)
    assert raised.value.code == AdaptiveCode.RLS_PRECISION_LOST


def test_qr_rls_recovers_after_long_zero_input(draw_samples):
    regressors = np.vstack([np.zeros((5000, 2)), draw_samples(20, 2)])
    np.testing.assert_allclose(adapt(regressors, regressors @ [1, 2], "qr-rls", forgetting=0.5).weights, [1, 2])


def test_state_remains_usable_after_divergence(draw_samples):
    regressors, desired = draw_samples(500, 8), draw_samples(500)
    state = adapt(regressors, desired, "lms").state
    expected = adapt(regressors, desired, "lms", state=state).weights
    with pytest.raises(Divergence):
        adapt(regressors, desired, "lms", state=state, step=0.9)
    np.testing.assert_array_equal(adapt(regressors, desired, "lms", state=state).weights, expected)
