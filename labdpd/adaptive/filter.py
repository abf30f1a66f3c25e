"""`adapt`: run an adaptive rule on a regressor matrix or a delay line, in one call or block by block."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.linalg import solve_triangular

from labdpd.adaptive.algorithms import StepNormalization, dispersion, find_rule
from labdpd.adaptive.divergence import build_divergence_error, check_step_size
from labdpd.adaptive.state import Array, State, create_initial_state
from labdpd.adaptive.validation import validate_settings, validate_signals, validate_state
lazy from labdpd.adaptive import kernels

# Heuristic. An LMS-family filter has diverged when its output exceeds `State.expected_peak` by this factor (60 dB).
_DIVERGENCE_RATIO = 1e3
# One symbol defines the dispersion constant, because all symbols have the same |Re s| and |Im s|.
_QPSK_SYMBOL = (1 + 1j) / math.sqrt(2)
_BPSK_SYMBOL = 1.0


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The result of `adapt`. The arrays are complex128 if any input is complex, and otherwise float64.

    Attributes:
        weights: The weights after the last sample, shape (K,). A delay line has its newest tap first.
        errors: The a priori errors d - z, shape (N,). For a blind rule, the values of its error function.
        outputs: The outputs z before each update, shape (N,).
        state: The state that continues the filter with the next block.
    """

    weights: Array
    errors: Array
    outputs: Array
    state: State


def adapt(  # noqa: PLR0913 (released signature)
    regressors: ArrayLike,
    desired: ArrayLike | None,
    rule: str,
    *,
    taps: int | None = None,
    weights: ArrayLike | None = None,
    state: State | None = None,
    constellation: ArrayLike | None = None,
    statistics: tuple[ArrayLike, ArrayLike] | None = None,
    **settings: float,
) -> Adaptation:
    """Adapt the weights w sample by sample, so that `regressors @ w` approximates `desired`.

    With the regressor row u, the output z = u w, the error e = d - z and the step size mu, each sample adds to w:

        steepest   mu (R_du - R_u w)
        lms        mu u^H e
        nlms       mu u^H e / (eps + ||u||^2)
        pnlms      mu u^H e / (eps + K p), where p is the input power, averaged with the factor `smoothing`
        leaky      mu u^H e - mu leak w
        lmf        mu u^H e |e|^2
        lmmn       mu u^H e (mix + (1 - mix) |e|^2)
        nclms      mu u^H e, where z is the output of the transposed FIR form; it requires `taps`
        cma2-2     mu u^H z (gamma - |z|^2)
        cma1-2     mu u^H (gamma z / |z| - z)
        ncma       mu u^H (gamma z / |z| - z) / (eps + ||u||^2)
        rca        mu u^H (gamma (sign Re z + j sign Im z) - z)
        mma        mu u^H (Re z (gamma - (Re z)^2) + j Im z (gamma - (Im z)^2))
        rls        P u^H e, after P = (P - P u^H u P / (forgetting + u P u^H)) / forgetting, from P = I / eps
        qr-rls     the same as rls, by Givens rotations; it remains accurate on ill-conditioned regressors

    The rules from `cma2-2` to `mma` are blind. The kernels compile on first use and are then cached on disk.

    Args:
        regressors: One row per sample, shape (N, K). With `taps`, the input of a delay line, shape (N,), so that
            u = [x(n), x(n - 1), ..., x(n - K + 1)]. Real or complex.
        desired: The desired response d, shape (N,), or None for a blind rule.
        rule: One of the names above. Case and punctuation are ignored.
        taps: The length K of the delay line, which starts filled with zeros. With `state`, its length is used.
        weights: The initial weights, shape (K,). The default is zero, or a unit center tap for a blind rule.
        state: The state after the previous block. The blocks then give the result of one long call. Its settings
            remain in effect unless they are passed again.
        constellation: The symbols from which a blind rule computes `gamma`. The default is unit-power QPSK, or BPSK
            for real data.
        statistics: R_u = E[u^H u], shape (K, K), and R_du = E[u^H d], shape (K,), for `steepest`. The default is the
            sample means of the first block.
        **settings: Those of `step` (mu), `eps`, `smoothing`, `leak`, `mix`, `gamma` and `forgetting` that occur in the
            rule's equation. `RULES[rule].defaults` has the defaults.

    Returns:
        The final weights, the output and error of each sample, and the state.

    Raises:
        Divergence: If the filter diverges, or `step` exceeds a known stability bound.
        InputError: If the rule is unknown, an array or a setting is invalid, or `state` belongs to another filter.
    """
    algorithm = find_rule(rule)
    has_delay_line = taps is not None or (state is not None and state.delay_line is not None)
    inputs, targets = validate_signals(algorithm, regressors, desired, has_delay_line=has_delay_line)
    operands = [inputs, targets, weights if state is None else state.weights]
    if statistics is not None and algorithm.family == "steepest":
        operands.extend(statistics)
    is_complex = any(operand is not None and np.iscomplexobj(operand) for operand in operands)
    dtype = np.complex128 if is_complex else np.float64
    inputs = np.ascontiguousarray(inputs, dtype)
    targets = np.ascontiguousarray(targets, dtype)

    if constellation is not None:
        settings["gamma"] = dispersion(rule, constellation)
    elif algorithm.blind and state is None and "gamma" not in settings:
        settings["gamma"] = dispersion(rule, [_QPSK_SYMBOL if is_complex else _BPSK_SYMBOL])
    settings = validate_settings(algorithm, settings)

    if state is None:
        state = create_initial_state(
            algorithm, algorithm.defaults | settings, inputs, targets, taps=taps, weights=weights, statistics=statistics
        )
    else:
        validate_state(state, algorithm, inputs, weights)
        state = replace(state, settings=state.settings | settings)
    check_step_size(state)
    return _process_block(state, inputs, targets)


def _process_block(state: State, inputs: Array, desired: Array) -> Adaptation:
    if state.delay_line is None:
        block = kernels.Block(inputs.ravel(), len(state.weights), desired, np.empty_like(desired))
    else:
        block = kernels.Block(np.append(state.delay_line, inputs), 1, desired, np.empty_like(desired))

    # The kernels work in place, on copies, so that the caller's state remains valid.
    desired_peak = float(np.abs(desired).max(initial=0))
    next_state = replace(
        state,
        weights=state.weights.astype(inputs.dtype),
        delay_line=None if state.delay_line is None else block.inputs[len(inputs) :].copy(),
        auxiliary_arrays=_copy_auxiliary_arrays(state, inputs.dtype),
        expected_peak=max(state.expected_peak, desired_peak, math.sqrt(state.settings.get("gamma", 0))),
        sample_count=state.sample_count + len(desired),
    )
    processed_count, errors = _run_kernel(next_state, block)
    if processed_count < len(desired) or not np.isfinite(next_state.weights).all():
        raise build_divergence_error(state, block.inputs, state.sample_count + processed_count)

    weights = next_state.weights if state.delay_line is None else next_state.weights[::-1]
    return Adaptation(weights.copy(), errors, block.outputs, next_state)


def _copy_auxiliary_arrays(state: State, dtype: np.dtype) -> tuple[Array, ...]:
    if state.rule.family == "lms":
        partial_sums, power_accumulators = state.auxiliary_arrays
        return partial_sums.astype(dtype), power_accumulators.copy()
    return tuple(np.array(array, dtype, order="C") for array in state.auxiliary_arrays)


def _run_kernel(state: State, block: kernels.Block) -> tuple[int, Array]:
    """Update the arrays of `state` in place, and return the number of samples processed and their errors."""
    match state.rule.family:
        case "lms":
            partial_sums, power_accumulators = state.auxiliary_arrays
            errors = np.empty_like(block.desired)
            parameters = _build_lms_parameters(state)
            return kernels.run_lms(block, errors, state.weights, partial_sums, power_accumulators, parameters), errors
        case "rls":
            (inverse_covariance,) = state.auxiliary_arrays
            processed_count = kernels.run_rls(block, state.weights, inverse_covariance, state.settings["forgetting"])
        case "qr":
            (factor,) = state.auxiliary_arrays
            processed_count = kernels.run_qr_rls(block, factor, state.settings["forgetting"])
            state.weights[:] = solve_triangular(factor[:, :-1], factor[:, -1], check_finite=False)
        case "steepest":
            covariance, cross_correlation = state.auxiliary_arrays
            step = state.settings["step"]
            processed_count = kernels.run_steepest_descent(block, state.weights, covariance, cross_correlation, step)
    # After divergence, the remaining outputs are uninitialized.
    return processed_count, block.desired[:processed_count] - block.outputs[:processed_count]


def _build_lms_parameters(state: State) -> kernels.LmsParameters:
    # An energy-normalized update is stable for any input, although one sample can cause a large transient.
    if state.rule.normalization is StepNormalization.ENERGY or state.expected_peak == 0:
        max_output_power = math.inf
    else:
        max_output_power = (_DIVERGENCE_RATIO * state.expected_peak) ** 2
    return kernels.LmsParameters(
        error_function=int(state.rule.error_function),
        normalization=int(state.rule.normalization),
        imaginary_unit=1j if np.iscomplexobj(state.weights) else 0.0,
        step=state.settings["step"],
        eps=state.settings.get("eps", 0.0),
        leak=state.settings.get("leak", 0.0),
        mix=state.settings.get("mix", 0.0),
        smoothing=state.settings.get("smoothing", 0.0),
        gamma=state.settings.get("gamma", 0.0),
        max_output_power=max_output_power,
    )
