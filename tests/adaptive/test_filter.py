import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from labdpd.adaptive import RULES, Divergence, adapt

SUPERVISED_RULES = [name for name, rule in RULES.items() if not rule.blind]
LMS_FAMILY_RULES = [name for name, rule in RULES.items() if rule.family == "lms"]
SYSTEM_TAPS = np.array([0.8, -0.4, 0.2, 0.1])


def create_qam(order):
    """Return a square constellation of unit power."""
    level_count = int(np.sqrt(order))
    levels = 2 * np.arange(level_count) - level_count + 1
    symbols = np.add.outer(levels, 1j * levels).ravel()
    return symbols / np.sqrt(np.mean(np.abs(symbols) ** 2))


def run_reference_lms(rule, regressors, desired, step, gamma, initial_weights):
    """Apply the textbook update equations directly, with the default settings. Return the weights and the outputs."""
    weights = initial_weights.astype(complex)
    weight_history = []
    outputs = []
    for n, (u, d) in enumerate(zip(regressors, desired, strict=True)):
        weight_history.append(weights)
        # In the transposed form, tap k applies the weight of k samples earlier.
        transposed_output = sum(weight_history[n - k][k] * u[k] for k in range(min(n + 1, len(u))))
        z = transposed_output if rule == "nclms" else u @ weights
        outputs.append(z)
        e = d - z
        unit_phasor = z / abs(z) if z else 0
        energy = np.vdot(u, u)
        mean_power = np.average(np.abs(regressors[: n + 1, 0]) ** 2, weights=0.99 ** np.arange(n, -1, -1))
        feedback = {
            "lms": e,
            "nclms": e,
            "leaky": e,
            "nlms": e / (1e-12 + energy),
            "pnlms": e / (1e-12 + len(u) * mean_power),
            "lmf": e * abs(e) ** 2,
            "lmmn": e * (0.5 + 0.5 * abs(e) ** 2),
            "cma2-2": z * (gamma - abs(z) ** 2),
            "cma1-2": gamma * unit_phasor - z,
            "ncma": (gamma * unit_phasor - z) / (1e-12 + energy),
            "rca": gamma * (np.sign(z.real) + 1j * np.sign(z.imag)) - z,
            "mma": z.real * (gamma - z.real**2) + 1j * z.imag * (gamma - z.imag**2),
        }[rule]
        leak = 1e-3 if rule == "leaky" else 0
        weights = (1 - step * leak) * weights + step * u.conj() * feedback
    return weights, outputs


@pytest.mark.parametrize("rule", LMS_FAMILY_RULES)
def test_adapt_matches_textbook_update(rule, draw_samples):
    x, desired = draw_samples(150), draw_samples(150)
    initial_weights = np.array([0.5, 0.2, 0.1])
    arguments = {"desired": None, "gamma": 1.2} if RULES[rule].blind else {"desired": desired}
    result = adapt(x, rule=rule, taps=3, weights=initial_weights, step=0.004, **arguments)
    weights, outputs = run_reference_lms(rule, toeplitz(x, np.zeros(3)), desired, 0.004, 1.2, initial_weights)
    np.testing.assert_allclose(result.weights, weights, atol=1e-9)
    np.testing.assert_allclose(result.outputs, outputs, atol=1e-9)
    assert result.weights.dtype == x.dtype


def test_steepest_descent_follows_closed_form_trajectory(draw_samples):
    factor = draw_samples(4, 4)
    covariance = factor.conj().T @ factor
    statistics = covariance, covariance @ SYSTEM_TAPS
    result = adapt(np.ones(20), np.ones(20), "steepest", taps=4, step=0.01, statistics=statistics)
    weight_error = np.linalg.matrix_power(np.eye(4) - 0.01 * covariance, 20) @ SYSTEM_TAPS
    np.testing.assert_allclose(result.weights, SYSTEM_TAPS - weight_error)


@pytest.mark.parametrize("rule", SUPERVISED_RULES)
def test_adapt_converges_to_wiener_solution(rule, draw_samples):
    x = lfilter([0.9, 0.4], 1, draw_samples(40_000))
    desired = lfilter(SYSTEM_TAPS, 1, x) + 0.2 * draw_samples(len(x))
    options = {}
    if "step" in RULES[rule].defaults:
        options["step"] = 0.01 if rule in ("nlms", "pnlms") else 0.002
    np.testing.assert_allclose(adapt(x, desired, rule, taps=4, **options).weights, SYSTEM_TAPS, atol=0.03)


@pytest.mark.parametrize("step", [2.0**-6, 2.0**-7, 2.0**-8])
def test_lms_misadjustment_matches_theory(step, draw_samples):
    regressors = draw_samples(200_000, 8)
    noise = 0.1 * draw_samples(200_000)
    errors = adapt(regressors, regressors @ np.ones(8) + noise, "lms", step=step).errors
    misadjustment = np.mean(np.abs(errors - noise)[20_000:] ** 2) / 0.01
    assert misadjustment == pytest.approx(step * 8 / (2 - step * 8), rel=0.1)


@pytest.mark.parametrize("rule", ["rls", "qr-rls"])
def test_rls_solves_weighted_regularized_least_squares(rule, draw_samples):
    regressors, desired, initial_weights = draw_samples(60, 5), draw_samples(60), draw_samples(5)
    projection = regressors.conj().T * 0.95 ** np.arange(59, -1, -1)
    regularization = 0.95**60 * 0.5
    expected = np.linalg.solve(
        projection @ regressors + regularization * np.eye(5), projection @ desired + regularization * initial_weights
    )
    result = adapt(regressors, desired, rule, weights=initial_weights, forgetting=0.95, eps=0.5)
    np.testing.assert_allclose(result.weights, expected, atol=1e-10)


@pytest.mark.parametrize("rule", ["steepest", "lms", "rls", "qr-rls"])
def test_adapt_returns_a_priori_errors(rule, draw_samples):
    regressors, desired = draw_samples(60, 5), draw_samples(60)
    previous = adapt(regressors[:-1], desired[:-1], rule)
    result = adapt(regressors[-1:], desired[-1:], rule, state=previous.state)
    assert result.errors[0] == pytest.approx(desired[-1] - regressors[-1] @ previous.weights)


def test_rls_remains_accurate_over_many_time_constants(draw_samples):
    regressors = draw_samples(50_000, 4)
    result = adapt(regressors, regressors @ SYSTEM_TAPS, "rls", forgetting=0.95)
    np.testing.assert_allclose(result.weights, SYSTEM_TAPS, atol=1e-9)


def test_qr_rls_remains_accurate_where_rls_fails(draw_samples):
    regressors = (draw_samples(2000, 6) * np.logspace(0, -10, 6)) @ np.linalg.qr(draw_samples(6, 6))[0]

    def compute_weight_error(rule):
        try:
            result = adapt(regressors, regressors @ np.ones(6), rule, forgetting=0.99, eps=1e-20)
        except Divergence:
            return np.inf
        return np.abs(result.weights - 1).max()

    assert compute_weight_error("qr-rls") < 1e-4
    assert compute_weight_error("rls") > 0.01


@pytest.mark.parametrize(("rule", "order"), [("cma2-2", 16), ("cma1-2", 4), ("ncma", 4), ("rca", 4), ("mma", 16)])
def test_blind_rule_removes_intersymbol_interference(rule, order):
    channel = np.array([0.25j, 1, 0.45, -0.15j])
    constellation = create_qam(order)
    received = lfilter(channel, 1, np.random.default_rng(7).choice(constellation, 60_000))
    equalizer = adapt(received, None, rule, taps=17, constellation=constellation).weights
    response_power = np.abs(np.convolve(channel, equalizer)) ** 2
    assert response_power.max() == pytest.approx(1, abs=0.1)
    assert response_power.sum() - response_power.max() < 0.01


@pytest.mark.parametrize("rule", RULES)
@settings(derandomize=True, deadline=None, max_examples=12)
@given(
    seed=st.integers(0, 2**32),
    split_indices=st.lists(st.integers(0, 4) | st.integers(0, 300), min_size=1, max_size=5),
    use_delay_line=st.booleans(),
)
def test_adapt_is_invariant_to_block_splitting(rule, sample_type, seed, split_indices, use_delay_line):
    x = np.random.default_rng(seed).uniform(-1, 1, 600).view(sample_type)[:300]
    desired = None if RULES[rule].blind else lfilter(SYSTEM_TAPS, 1, x)
    options = {"statistics": (np.eye(4), SYSTEM_TAPS)} if rule == "steepest" else {}
    if use_delay_line or RULES[rule].transposed:
        regressors = x
        options["taps"] = 4
    else:
        regressors = toeplitz(x, np.zeros(4))
    expected = adapt(regressors, desired, rule, **options)

    results = []
    for start, stop in itertools.pairwise([0, *sorted(split_indices), 300]):
        block_options = {"state": results[-1].state} if results else options
        block_desired = None if desired is None else desired[start:stop]
        results.append(adapt(regressors[start:stop], block_desired, rule, **block_options))
    np.testing.assert_allclose(results[-1].weights, expected.weights, atol=1e-9)
    np.testing.assert_allclose(np.concatenate([result.errors for result in results]), expected.errors, atol=1e-9)


@pytest.mark.parametrize("rule", ["pnlms", "nclms", "rls", "qr-rls"])
def test_adapt_does_not_modify_state(rule, draw_samples):
    x, desired = draw_samples(50), draw_samples(50)
    state = adapt(x, desired, rule, taps=3).state
    first, second = (adapt(x, desired, rule, state=state) for _ in range(2))
    np.testing.assert_array_equal(first.outputs, second.outputs)


def test_adapt_continues_from_pickled_state(draw_samples):
    x, desired = draw_samples(50), draw_samples(50)
    state = adapt(x, desired, "nlms", taps=3).state
    result = adapt(x, desired, "nlms", state=pickle.loads(pickle.dumps(state)))
    np.testing.assert_array_equal(result.weights, adapt(x, desired, "nlms", state=state).weights)


def test_adapt_keeps_settings_of_state_unless_overridden():
    state = adapt([[1.0]], [1.0], "leaky", step=0.5, leak=0.1).state
    result = adapt([[1.0]], [1.0], "leaky", state=state, step=0.25)
    assert result.weights[0] == pytest.approx((1 - 0.25 * 0.1) * 0.5 + 0.25 * 0.5)


def test_adapt_promotes_real_state_for_complex_block():
    state = adapt([[1.0]], [1.0], "lms", step=0.5).state
    assert adapt([[1.0]], [1j], "lms", state=state).weights[0] == pytest.approx(0.25 + 0.5j)
