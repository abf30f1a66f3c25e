"""The state of an adaptive filter between blocks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from labdpd.adaptive.algorithms import Rule
from labdpd.adaptive.codes import AdaptiveCode
from labdpd.core.errors import InputError

# float64 for real data and complex128 for complex data, which is known only at run time.
type Array = NDArray[Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class State:
    """Everything that `adapt` needs to continue a filter. `adapt` never modifies it, so it can be reused.

    The arrays are in the kernels' order, in which a delay line has its oldest tap first. Read the weights from
    `Adaptation.weights`.

    Attributes:
        rule: The algorithm.
        settings: The value of each setting.
        weights: The weights, shape (K,).
        delay_line: The last K - 1 input samples, or None for a regressor matrix.
        auxiliary_arrays: For the LMS family, the partial sums of the transposed form and the two accumulators of the
            mean power. For `rls`, the matrix P. For `qr-rls`, the factor [R q]. For `steepest`, R_u and R_du.
        expected_peak: The largest plausible output magnitude so far, from which divergence is detected.
        sample_count: The number of samples processed.
    """

    rule: Rule
    settings: dict[str, float]
    weights: Array
    delay_line: Array | None
    auxiliary_arrays: tuple[Array, ...]
    expected_peak: float = 0.0
    sample_count: int = 0


def create_initial_state(
    rule: Rule,
    settings: dict[str, float],
    inputs: Array,
    desired: Array,
    *,
    taps: int | None,
    weights: ArrayLike | None,
    statistics: tuple[ArrayLike, ArrayLike] | None,
) -> State:
    """Return the state before the first sample.

    Args:
        rule: The algorithm.
        settings: The validated settings.
        inputs: The first block of regressors, shape (N, K), or of the signal, shape (N,).
        desired: The first block of the desired response, shape (N,).
        taps: The length K of the delay line, or None for a regressor matrix.
        weights: The initial weights, newest tap first, or None for the default.
        statistics: (R_u, R_du) for steepest descent, or None to estimate them from the first block.

    Raises:
        InputError: If K is below 1, or `weights` or `statistics` is invalid.
    """
    weight_count = inputs.shape[1] if taps is None else taps
    initial_weights = _create_initial_weights(rule, weights, weight_count, inputs.dtype)
    expected_peak = float(np.abs(initial_weights).sum() * np.abs(inputs).max(initial=0)) if initial_weights.any() else 0
    delay_line = None if taps is None else np.zeros(taps - 1, inputs.dtype)
    kernel_order = slice(None) if taps is None else slice(None, None, -1)
    initial_weights = initial_weights[kernel_order]

    auxiliary_arrays: tuple[Array, ...]
    if rule.family == "lms":
        partial_sums = np.zeros(weight_count if rule.transposed else 0, inputs.dtype)
        auxiliary_arrays = partial_sums, np.zeros(2)
    elif rule.family == "rls":
        auxiliary_arrays = (np.eye(weight_count, dtype=inputs.dtype) / settings["eps"],)
    elif rule.family == "qr":
        auxiliary_arrays = (math.sqrt(settings["eps"]) * np.column_stack([np.eye(weight_count), initial_weights]),)
    elif statistics is None:
        auxiliary_arrays = _estimate_statistics(inputs, desired, delay_line)
    else:
        covariance, cross_correlation = _validate_statistics(statistics, weight_count)
        auxiliary_arrays = covariance[kernel_order, kernel_order], cross_correlation[kernel_order]
    return State(
        rule=rule,
        settings=settings,
        weights=initial_weights,
        delay_line=delay_line,
        auxiliary_arrays=auxiliary_arrays,
        expected_peak=expected_peak,
    )


def _create_initial_weights(rule: Rule, weights: ArrayLike | None, weight_count: int, dtype: np.dtype) -> Array:
    if weight_count < 1:
        raise InputError(
            f"The filter has {weight_count} weights. `taps`, or the column count of `regressors`, must be at least 1.",
            code=AdaptiveCode.INVALID_FILTER_DATA,
        )
    if weights is None:
        default_weights = np.zeros(weight_count, dtype)
        if rule.blind:
            # Zero is a stationary point of the blind updates.
            default_weights[weight_count // 2] = 1
        return default_weights
    initial_weights = np.array(weights, dtype)
    if initial_weights.shape != (weight_count,) or not np.isfinite(initial_weights).all():
        raise InputError(
            f"`weights` must be {weight_count} finite numbers. Its shape is {initial_weights.shape}.",
            code=AdaptiveCode.INVALID_FILTER_DATA,
        )
    return initial_weights


def _estimate_statistics(inputs: Array, desired: Array, delay_line: Array | None) -> tuple[Array, Array]:
    """Return the sample means of u^H u and u^H d."""
    if len(inputs) == 0:
        raise InputError(
            "Steepest descent cannot estimate R_u and R_du from an empty first block. Pass samples or `statistics`.",
            code=AdaptiveCode.INVALID_FILTER_DATA,
        )
    regressors = inputs
    if delay_line is not None:
        regressors = sliding_window_view(np.append(delay_line, inputs), len(delay_line) + 1)
    return regressors.conj().T @ regressors / len(inputs), regressors.conj().T @ desired / len(inputs)


def _validate_statistics(statistics: tuple[ArrayLike, ArrayLike], weight_count: int) -> tuple[Array, Array]:
    covariance, cross_correlation = map(np.asarray, statistics)
    if covariance.shape != (weight_count, weight_count) or cross_correlation.shape != (weight_count,):
        raise InputError(
            f"`statistics` has shapes {covariance.shape} and {cross_correlation.shape}. Pass R_u of shape "
            f"({weight_count}, {weight_count}) and R_du of shape ({weight_count},).",
            code=AdaptiveCode.INVALID_FILTER_DATA,
        )
    return covariance, cross_correlation
