"""The per-sample recursions. Numba compiles each once for real and once for complex data, and caches it on disk.

Each `run_*` kernel updates its arrays in place and returns the number of samples processed. A count below the block
length means that the filter diverged. Import this module lazily, because importing Numba is slow.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import numba
import numpy as np
from numba import types
from numba.extending import overload

from labdpd.adaptive.algorithms import ErrorFunction, StepNormalization
from labdpd.adaptive.state import Array

# Lower limits near the float64 underflow threshold. They prevent 0 / 0 after a long run of zero input.
_MIN_DIVISOR = 1e-300
_MIN_PIVOT = 1e-150  # The square root of _MIN_DIVISOR.
# Heuristic. Rounding adds a non-Hermitian part to P, which grows by 1 / forgetting per sample. It is removed whenever
# it can have grown by this factor.
_MAX_ASYMMETRY_GROWTH = 10


class Block(NamedTuple):
    """The signals of one block.

    Attributes:
        inputs: The flattened regressors. Row n is `inputs[n * stride :][:K]`.
        stride: K for a regressor matrix, and 1 for a delay line, which has its oldest tap first.
        desired: The desired response, shape (N,).
        outputs: Receives the a priori outputs, shape (N,).
    """

    inputs: Array
    stride: int
    desired: Array
    outputs: Array


class LmsParameters(NamedTuple):
    """The parameters of `run_lms`. Those from `step` to `gamma` are the settings of `adapt`, or zero if unused.

    Attributes:
        error_function: An `ErrorFunction` value.
        normalization: A `StepNormalization` value.
        imaginary_unit: 1j for complex data, and 0.0 for real data, which keeps the compiled arithmetic real.
        max_output_power: The value of |z|^2 at which the filter has diverged.
    """

    error_function: int
    normalization: int
    imaginary_unit: complex
    step: float
    eps: float
    leak: float
    mix: float
    smoothing: float
    gamma: float
    max_output_power: float


def _compile_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    return cast(Callable[P, R], numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def _compile_reduction[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile with reassociation, which a sum needs for SIMD vectorization."""
    return cast(Callable[P, R], numba.njit(cache=True, fastmath={"reassoc", "contract"})(function))


def _multiply(first: complex, second: complex) -> complex:
    """Return the product. Compiled, it omits the recovery of infinities that keeps Numba's `*` from vectorizing."""
    return first * second


@overload(_multiply, strict=False)
def _select_multiply(first: complex, second: complex) -> Callable[[complex, complex], complex]:
    """Return the compiled form of `_multiply`. Numba passes the types of the arguments, not their values."""
    if not isinstance(first, types.Complex) and not isinstance(second, types.Complex):
        return lambda first, second: first * second
    if not isinstance(first, types.Complex):
        return lambda first, second: complex(first * second.real, first * second.imag)
    return lambda first, second: complex(
        first.real * second.real - first.imag * second.imag, first.real * second.imag + first.imag * second.real
    )


@_compile_reduction
def _compute_dot_product(first: Array, second: Array) -> complex:
    total: complex = first[0] * 0  # A zero of the array's type.
    for index in range(len(first)):
        total += _multiply(first[index], second[index])
    return total


@_compile_reduction
def _compute_energy(values: Array) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index].real ** 2 + values[index].imag ** 2
    return total


@_compile_kernel
def _make_hermitian(matrix: Array) -> None:
    for row in range(len(matrix)):
        for column in range(row + 1):
            matrix[row, column] = (matrix[row, column] + np.conj(matrix[column, row])) / 2
            matrix[column, row] = np.conj(matrix[row, column])


@_compile_kernel
def _evaluate_error_function(output: complex, error: complex, parameters: LmsParameters) -> complex:
    """Return the value that `ErrorFunction` defines."""
    error_function = parameters.error_function
    if error_function == ErrorFunction.LINEAR.value:
        return error
    if error_function == ErrorFunction.MIXED_NORM.value:
        return error * (parameters.mix + (1 - parameters.mix) * (error.real**2 + error.imag**2))
    gamma = parameters.gamma
    real, imag = output.real, output.imag
    if error_function == ErrorFunction.CMA_2_2.value:
        return output * (gamma - real**2 - imag**2)
    if error_function == ErrorFunction.CMA_1_2.value:
        return output * (gamma / abs(output) - 1) if output != 0 else output
    if error_function == ErrorFunction.REDUCED_CONSTELLATION.value:
        decision: complex = np.sign(real) + parameters.imaginary_unit * np.sign(imag)
        return gamma * decision - output
    return real * (gamma - real**2) + parameters.imaginary_unit * (imag * (gamma - imag**2))


@_compile_kernel
def run_lms(
    block: Block,
    errors: Array,
    weights: Array,
    partial_sums: Array,
    power_accumulators: Array,
    parameters: LmsParameters,
) -> int:
    """Run w = (1 - step leak) w + step u^H f / normalization, for any error function f of the LMS family.

    Args:
        block: The signals.
        errors: Receives the a priori errors, or the values of f for a blind rule, shape (N,).
        weights: The weights w, shape (K,).
        partial_sums: The registers of the transposed form, shape (K,). It is empty for the direct form.
        power_accumulators: The exponentially weighted sums of K |x|^2 and of 1, shape (2,). Their ratio is a mean
            without startup bias.
        parameters: The error function, the normalization and the settings.
    """
    inputs, stride, desired, outputs = block
    weight_count = len(weights)
    retention = 1 - parameters.step * parameters.leak
    is_blind = parameters.error_function >= ErrorFunction.CMA_2_2.value
    for index in range(len(desired)):
        regressor = inputs[index * stride : index * stride + weight_count]
        if len(partial_sums):
            for tap in range(weight_count - 1, 0, -1):
                partial_sums[tap] = weights[tap] * regressor[-1] + partial_sums[tap - 1]
            partial_sums[0] = weights[0] * regressor[-1]
            output = partial_sums[-1]
        else:
            output = _compute_dot_product(regressor, weights)
        # The negated comparison also detects NaN.
        if not output.real**2 + output.imag**2 < parameters.max_output_power:
            return index

        error = desired[index] - output
        feedback = _evaluate_error_function(output, error, parameters)
        outputs[index] = output
        errors[index] = feedback if is_blind else error

        step = parameters.step
        if parameters.normalization == StepNormalization.ENERGY.value:
            step /= max(parameters.eps + _compute_energy(regressor), _MIN_DIVISOR)
        elif parameters.normalization == StepNormalization.POWER.value:
            energy = weight_count * _compute_energy(regressor[-1:]) if stride == 1 else _compute_energy(regressor)
            power_accumulators[0] = parameters.smoothing * power_accumulators[0] + energy
            power_accumulators[1] = parameters.smoothing * power_accumulators[1] + 1
            step /= max(parameters.eps + power_accumulators[0] / power_accumulators[1], _MIN_DIVISOR)
        scaled_feedback = step * feedback
        for tap in range(weight_count):
            weights[tap] = _multiply(retention, weights[tap]) + _multiply(np.conj(regressor[tap]), scaled_feedback)
    return len(desired)


@_compile_kernel
def run_steepest_descent(block: Block, weights: Array, covariance: Array, cross_correlation: Array, step: float) -> int:
    """Run w += step (R_du - R_u w) once per sample, with `covariance` R_u and `cross_correlation` R_du."""
    inputs, stride, _, outputs = block
    weight_count = len(weights)
    direction = np.empty_like(weights)
    for index in range(len(outputs)):
        outputs[index] = _compute_dot_product(inputs[index * stride : index * stride + weight_count], weights)
        for tap in range(weight_count):
            direction[tap] = cross_correlation[tap] - _compute_dot_product(covariance[tap], weights)
        for tap in range(weight_count):
            weights[tap] += step * direction[tap]
    return len(outputs)


@_compile_kernel
def run_rls(block: Block, weights: Array, inverse_covariance: Array, forgetting: float) -> int:
    """Run exponentially weighted RLS on `inverse_covariance` P, shape (K, K).

        s = forgetting + u P u^H
        g = P u^H / sqrt(s)
        w += g e / sqrt(s)
        P = (P - g g^H) / forgetting

    The kernel stops if s is not positive, which means that P is no longer positive definite.
    """
    inputs, stride, desired, outputs = block
    weight_count = len(weights)
    inverse_forgetting = 1 / forgetting
    asymmetry_growth = np.inf  # The growth in earlier blocks is unknown.
    conjugate = np.empty_like(weights)  # A buffer for u^H, and then for g^H.
    gain = np.empty_like(weights)
    for index in range(len(desired)):
        regressor = inputs[index * stride : index * stride + weight_count]
        asymmetry_growth *= inverse_forgetting
        if asymmetry_growth > _MAX_ASYMMETRY_GROWTH:
            _make_hermitian(inverse_covariance)
            asymmetry_growth = 1.0

        for tap in range(weight_count):
            conjugate[tap] = np.conj(regressor[tap])
        for tap in range(weight_count):
            gain[tap] = _compute_dot_product(inverse_covariance[tap], conjugate)
        innovation_variance = forgetting + _compute_dot_product(regressor, gain).real
        if not 0 < innovation_variance < np.inf:
            return index

        outputs[index] = _compute_dot_product(regressor, weights)
        scale = 1 / np.sqrt(innovation_variance)
        scaled_error = (desired[index] - outputs[index]) * scale
        for tap in range(weight_count):
            gain[tap] *= scale
            conjugate[tap] = np.conj(gain[tap])
            weights[tap] += gain[tap] * scaled_error
        for tap in range(weight_count):
            matrix_row = inverse_covariance[tap]
            row_gain = gain[tap]
            for column in range(weight_count):
                downdated = matrix_row[column] - _multiply(row_gain, conjugate[column])
                matrix_row[column] = _multiply(inverse_forgetting, downdated)
    return len(desired)


@_compile_kernel
def run_qr_rls(block: Block, factor: Array, forgetting: float) -> int:
    """Run QR-RLS on `factor` = [R q], shape (K, K + 1), where R is upper triangular and R w = q.

    Givens rotations annihilate u in the row [u d] against sqrt(forgetting) [R q]. The remaining element, divided by the
    product of the cosines, is the a priori error, so w is never computed here.
    """
    inputs, stride, desired, outputs = block
    weight_count = len(factor)
    sqrt_forgetting = np.sqrt(forgetting)
    new_row = np.empty(weight_count + 1, factor.dtype)
    for index in range(len(desired)):
        new_row[:weight_count] = inputs[index * stride : index * stride + weight_count]
        new_row[weight_count] = desired[index]
        cosine_product = 1.0
        for tap in range(weight_count):
            pivot = max(sqrt_forgetting * factor[tap, tap].real, _MIN_PIVOT)
            radius = np.sqrt(pivot**2 + new_row[tap].real ** 2 + new_row[tap].imag ** 2)
            cosine = pivot / radius
            sine = new_row[tap] / radius
            factor_tail = factor[tap, tap + 1 :]
            row_tail = new_row[tap + 1 :]
            for column in range(len(factor_tail)):
                scaled_element = _multiply(sqrt_forgetting, factor_tail[column])
                factor_tail[column] = _multiply(cosine, scaled_element) + _multiply(np.conj(sine), row_tail[column])
                row_tail[column] = _multiply(cosine, row_tail[column]) - _multiply(sine, scaled_element)
            factor[tap, tap] = radius
            cosine_product *= cosine
        outputs[index] = desired[index] - new_row[weight_count] / max(cosine_product, _MIN_DIVISOR)
    return len(desired)
