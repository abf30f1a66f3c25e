"""Estimation and tracking of the coefficients of fixed terms with an adaptive filter, in place of least squares."""

import math
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from labdpd.adaptive.algorithms import RULES, StepNormalization, find_rule
from labdpd.adaptive.filter import adapt
from labdpd.adaptive.state import State
from labdpd.core.decibels import convert_power_to_db
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_energy
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.normal_equations import DIAGONAL_LOADING, NormalEquations

LEAST_SQUARES = "ls"
ESTIMATORS = (LEAST_SQUARES, *(name for name, rule in RULES.items() if not (rule.blind or rule.transposed)))

# These constants are heuristic, with no recorded sensitivity study.
WHITENING_LOADING = 1e3 * DIAGONAL_LOADING  # bounds the whitener's gain on nearly dependent columns
TIME_CONSTANTS_PER_PASS = 4  # the target adaptation rate of the gradient rules
SETTLING_TIME_CONSTANTS = 12  # the initial error decays to exp(-12)
MAX_PASSES = 32
STEEPEST_DESCENT_PASSES = 4
TRACKING_MEMORY_FRACTION = 0.5  # the memory of RLS, as a fraction of one dataset
NLMS_STEP = 1.0
POWER_NORMALIZED_STEP = 0.5

MAX_LEARNING_CURVE_POINTS = 400  # bounds the size of a model file


class _FilterSettings(TypedDict, total=False):
    step: float
    eps: float
    forgetting: float
    statistics: tuple[Samples, Samples]


class _Schedule(NamedTuple):
    settings: _FilterSettings
    pass_count: int


def validate_estimator(name: str) -> None:
    """Raise `InputError` unless `name` is one of `ESTIMATORS`, in any spelling that `labdpd.adaptive` accepts."""
    error = InputError(f"`estimator` is {name!r}. Use one of {', '.join(ESTIMATORS)}.")
    try:
        canonical_name = name if name == LEAST_SQUARES else find_rule(name).name
    except InputError:
        raise error from None
    if canonical_name not in ESTIMATORS:
        raise error


class AdaptiveEstimator:
    """An adaptive filter on whitened regressors.

    Polynomial terms are too correlated for LMS to converge. With the Cholesky factorization G = R^H R, the filter
    therefore adapts w = R h on the regressors X R^-1, whose covariance is the identity.

    Args:
        rule: The name of a rule in `ESTIMATORS` other than "ls".
        dataset: The data from which the signal level and the step size are derived.
        equations: The normal equations of the terms on `dataset`.
        initial_coefficients: The model coefficients to track from, shape (terms,). With them, RLS forgets with a
            memory of half a dataset. By default the filter starts at zero, and RLS does not forget.

    Attributes:
        pass_count: The number of passes over `dataset` that the rule needs to converge from zero.
    """

    def __init__(
        self,
        rule: str,
        dataset: RegressionDataset,
        equations: NormalEquations,
        initial_coefficients: Samples | None = None,
    ) -> None:
        self._rule = find_rule(rule)
        self._equations = equations
        identity = np.eye(len(equations.terms))
        factor = cholesky(equations.gram + WHITENING_LOADING * identity, check_finite=False)
        inverse_factor = solve_triangular(factor, identity, check_finite=False)
        self._weights_to_coefficients = equations.coefficient_scales[:, None] * inverse_factor
        target_energy = sum(compute_energy(targets) for (targets,) in dataset.iterate_weighted_signals([]))
        self._signal_gain = 1 / math.sqrt(target_energy / dataset.sample_count)
        if initial_coefficients is None:
            self._weights = np.zeros(len(equations.terms), np.complex128)
        else:
            self._weights = factor @ (initial_coefficients / equations.coefficient_scales)
        self._state: State | None = None
        self._settings, self.pass_count = self._design_schedule(dataset, is_tracking=initial_coefficients is not None)

    @property
    def coefficients(self) -> Samples:
        """The current model coefficients, shape (terms,)."""
        return np.asarray(self._weights_to_coefficients @ self._weights, np.complex128)

    def run_pass(self, dataset: RegressionDataset) -> None:
        """Adapt once over `dataset`."""
        for _ in self.iterate_pass(dataset):
            pass

    def iterate_pass(self, dataset: RegressionDataset) -> Iterator[int]:
        """Adapt once over `dataset`, and after each block yield the total number of samples processed."""
        for regressors, targets in self._iterate_whitened_blocks(dataset):
            initial_weights = self._weights if self._state is None else None
            result = adapt(
                regressors, targets, self._rule.name, weights=initial_weights, state=self._state, **self._settings
            )
            self._weights = result.weights
            self._state = result.state
            yield result.state.sample_count

    def _iterate_whitened_blocks(self, dataset: RegressionDataset) -> Iterator[tuple[Samples, Samples]]:
        """Yield regressors of shape (block, terms) and targets of shape (block,), all with unit mean power."""
        for signals in dataset.iterate_weighted_signals(self._equations.terms):
            signals *= self._signal_gain
            yield signals[:-1].T @ self._weights_to_coefficients, signals[-1]

    def _design_schedule(self, dataset: RegressionDataset, *, is_tracking: bool) -> _Schedule:
        if "forgetting" in self._rule.defaults:
            if not is_tracking:
                return _Schedule({}, pass_count=1)
            memory_length = TRACKING_MEMORY_FRACTION * dataset.sample_count
            return _Schedule({"forgetting": 1 - 1 / memory_length, "eps": memory_length}, pass_count=1)
        target_step = TIME_CONSTANTS_PER_PASS / dataset.sample_count
        if self._rule.family == "steepest":
            step = _round_down_to_power_of_two(target_step)
            return _Schedule({"step": step, "statistics": self._compute_statistics()}, STEEPEST_DESCENT_PASSES)
        return self._design_lms_schedule(dataset, target_step)

    def _design_lms_schedule(self, dataset: RegressionDataset, target_step: float) -> _Schedule:
        # The regressor vector at a signal peak has thousands of times the mean energy. No step may overshoot on it.
        peak_energy = max(
            float(np.max(np.sum(np.abs(regressors) ** 2, axis=1)))
            for regressors, _ in self._iterate_whitened_blocks(dataset)
        )
        # With eps this large, a normalized rule acts as LMS on ordinary samples and normalizes only the peaks.
        settings: _FilterSettings
        if self._rule.normalization is StepNormalization.ENERGY:
            settings = {"step": NLMS_STEP, "eps": 1 / target_step}
        elif self._rule.normalization is StepNormalization.POWER:
            settings = {"step": POWER_NORMALIZED_STEP, "eps": max(1 / target_step, peak_energy)}
        else:
            settings = {"step": _round_down_to_power_of_two(min(target_step, 1 / peak_energy))}
        effective_step = settings["step"] / settings.get("eps", 1.0)
        pass_count = math.ceil(SETTLING_TIME_CONSTANTS / (effective_step * dataset.sample_count))
        return _Schedule(settings, min(pass_count, MAX_PASSES))

    def _compute_statistics(self) -> tuple[Samples, Samples]:
        """Return the covariance and the cross-correlation of the whitened regressors."""
        whitener = self._weights_to_coefficients / self._equations.coefficient_scales[:, None]
        return np.eye(len(whitener), dtype=np.complex128), whitener.conj().T @ self._equations.cross_correlation


def estimate_adaptively(
    rule: str, dataset: RegressionDataset, equations: NormalEquations
) -> tuple[Samples, tuple[tuple[int, float], ...]]:
    """Run an adaptive rule from zero until it has converged.

    Args:
        rule: The name of a rule in `ESTIMATORS` other than "ls".
        dataset: The training data.
        equations: The normal equations of the terms on `dataset`.

    Returns:
        The model coefficients, and the learning curve: pairs of the samples processed and the NMSE in dB on the
        whole dataset.
    """
    estimator = AdaptiveEstimator(rule, dataset, equations)
    learning_curve = [(0, 0.0)]
    for _ in range(estimator.pass_count):
        for processed_count in estimator.iterate_pass(dataset):
            nmse_db = convert_power_to_db(equations.evaluate_nmse(estimator.coefficients))
            learning_curve.append((processed_count, nmse_db))
    stride = len(learning_curve) // MAX_LEARNING_CURVE_POINTS + 1
    return estimator.coefficients, tuple(learning_curve[::stride])


def _round_down_to_power_of_two(step: float) -> float:
    """In hardware, a step of 2^-m is a shift."""
    return float(2.0 ** math.floor(math.log2(step)))
