"""A model of the objective and the limits, fitted to the trials of a search.

After predistortion, a figure stays near its floor until the signal's peaks reach saturation, and then rises by about
20 dB per dB. A smooth model cannot follow that corner, so the excess over limit k is a sum of two powers:

    excess_k(x) = 10 log10(10^(floor_k(x) / 10) + 10^(gain_k / 10) softplus(overdrive(x))^exponent_k)

`overdrive` is the ratio in dB of the peak power to the saturated power, which all limits share. It and each `floor_k`
are quadratic in the variables. All parameters have Gaussian priors, and the fit is their posterior mode.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import least_squares
lazy from scipy.spatial.distance import cdist
lazy from scipy.special import expit

from labdpd.dpd.saturation import MAX_TOLERATED_SHORTFALL_DB
from labdpd.dsp.arrays import RealArray
from labdpd.procedures.optimization.problem import Problem, Trial

# The priors and the noise levels are empirical, on the simulated amplifiers. Each triple is the standard deviation in
# dB of a quadratic's constant, of its slopes and of its second-order coefficients.
OBJECTIVE_PRIOR_DB = (100.0, 0.3, 0.04)
OVERDRIVE_PRIOR_DB = (10.0, 0.15, 0.01)
FLOOR_PRIOR_DB = (30.0, 1.5, 0.3)
PRIOR_OVERDRIVE_DB = -5.0  # at the highest load so far, so that no corner is predicted without evidence
CLIPPING_GAIN_PRIOR_DB = (0.0, 15.0)  # mean and standard deviation
CLIPPING_EXPONENT_PRIOR = (2.3, 0.4)
CORNER_WIDTH_DB = 0.1
OBJECTIVE_NOISE_DB = 0.02
OVERDRIVE_NOISE_DB = 0.03  # the power servo's error
SHORTFALL_NOISE_DB = 0.03
MARGIN_NOISE_DB = 0.2
# The model is less accurate far from a limit and from the best trial, so the noise levels grow there.
MARGIN_NOISE_PER_DB = 0.05
LOCAL_RADIUS = 3.0
MIN_SIGNIFICANT_SHORTFALL_DB = 0.3  # a smaller one also results from an imperfect predistorter
# The posterior has one mode without clipping and one with it, so the fit starts from both.
INITIAL_CLIPPING_OVERDRIVE_DB = 1.0  # at the trial with the worst margins
# A corner just beyond the trials fits any scatter slightly better, and would stop the search. Unless a shortfall shows
# saturation, it must lower the cost of the fit by this factor.
MIN_CORNER_COST_RATIO = 2.0
MAX_EVALUATION_COUNT = 40
FIT_TOLERANCE = 1e-4
_NEPERS_PER_DB = np.log(10) / 10


@dataclass(frozen=True, eq=False, kw_only=True)
class Prediction:
    """The model at N points. Each `*_error_db` is a standard deviation.

    Attributes:
        objective_db: The objective, shape (N,).
        objective_error_db: Its uncertainty.
        overdrive_db: The ratio of the peak power to the saturated power, shape (N,).
        overdrive_error_db: The uncertainty of its difference from that at the center.
        saturation_excess_db: The overdrive beyond that at which a point fails, shape (N,).
        excesses_db: The negated margins, in the order of `Surrogate.limit_names`, shape (limits, N).
        floor_errors_db: The part of their uncertainty that is due to the floors.
    """

    objective_db: RealArray
    objective_error_db: RealArray
    overdrive_db: RealArray
    overdrive_error_db: RealArray
    saturation_excess_db: RealArray
    excesses_db: RealArray
    floor_errors_db: RealArray


class Surrogate:
    """The model of a problem.

    Args:
        problem: The variables.
        trials: At least one trial. Each must have an objective.
        center: The trial around which the model must be most accurate.

    Attributes:
        limit_names: The limits that any trial observed.
    """

    def __init__(self, problem: Problem, trials: Sequence[Trial], center: Trial) -> None:
        self.limit_names = list(dict.fromkeys(name for trial in trials for name in trial.margins_db))
        # Saturation is detected in training, so it never fails a frozen predistorter.
        has_shortfall = any(trial.shortfall_db is not None for trial in trials)
        self._max_overdrive_db = MAX_TOLERATED_SHORTFALL_DB if has_shortfall else np.inf
        self._problem = problem
        self._center_values = np.array(center.values)
        self._center = problem.convert_to_coordinates(center.values)
        values = np.array([trial.values for trial in trials])
        # The latest trial counts in full too, or the search could repeat a distant failure.
        coordinates = problem.convert_to_coordinates(values)
        distances = cdist(coordinates, np.array([self._center, coordinates[-1]])).min(axis=1)
        noise_factors = np.hypot(1, (distances / LOCAL_RADIUS) ** 2)
        self._fit_objective(values, np.array([trial.objective_db for trial in trials]), noise_factors)
        self._overdrive_offset_db = PRIOR_OVERDRIVE_DB - problem.compute_load_db(values).max()
        self._constraints = _ConstraintFit(
            trials,
            self.limit_names,
            expected_overdrive_db=problem.compute_load_db(values) + self._overdrive_offset_db,
            expected_floors_db=self._compute_expected_floors_db(values),
            overdrive_basis=self._build_basis(values, OVERDRIVE_PRIOR_DB),
            floor_basis=self._build_basis(values, FLOOR_PRIOR_DB),
            noise_factors=noise_factors,
        )

    def predict_figures(
        self, values: RealArray, guard_db: RealArray | float = 0.0, guard_deviations: float = 0.0
    ) -> Prediction:
        """Evaluate the model at `values` of shape (N, variables).

        The overdrive is raised by `guard_db`, and by `guard_deviations` times its uncertainty relative to the center.
        """
        fit, problem = self._constraints, self._problem
        objective_basis = self._build_basis(values, OBJECTIVE_PRIOR_DB)
        overdrive_basis = self._build_basis(values, OVERDRIVE_PRIOR_DB)
        floor_basis = self._build_basis(values, FLOOR_PRIOR_DB)
        overdrive_db = problem.compute_load_db(values) + self._overdrive_offset_db
        overdrive_db += overdrive_basis @ fit.parameters[fit.overdrive_slice]
        covariance = fit.covariance[fit.overdrive_slice, fit.overdrive_slice]
        overdrive_error_db = _propagate_error(overdrive_basis[:, 1:], covariance[1:, 1:])
        overdrive_db += guard_db + guard_deviations * overdrive_error_db
        excesses_db, floor_errors_db = np.zeros((2, len(self.limit_names), len(values)))
        expected_floors_db = self._compute_expected_floors_db(values)
        for index, limit_slice in enumerate(fit.limit_slices):
            excesses_db[index], jacobian, _ = _compute_excess(
                fit.parameters[limit_slice], expected_floors_db[index], floor_basis, overdrive_db
            )
            covariance = fit.covariance[limit_slice, limit_slice]
            floor_errors_db[index] = _propagate_error(jacobian[:, :-2], covariance[:-2, :-2])
        return Prediction(
            objective_db=problem.compute_expected_objective_db(values) + objective_basis @ self._objective_parameters,
            objective_error_db=_propagate_error(objective_basis, self._objective_covariance),
            overdrive_db=overdrive_db,
            overdrive_error_db=overdrive_error_db,
            saturation_excess_db=overdrive_db - self._max_overdrive_db,
            excesses_db=excesses_db,
            floor_errors_db=floor_errors_db,
        )

    def _compute_expected_floors_db(self, values: RealArray) -> list[RealArray]:
        """Return the prior mean of each limit's floor, which is 0 dB at the center."""
        compute_margin_db = self._problem.compute_expected_margin_db
        return [
            compute_margin_db(self._center_values, name) - compute_margin_db(values, name) for name in self.limit_names
        ]

    def _build_basis(self, values: RealArray, prior_db: tuple[float, float, float]) -> RealArray:
        """Return the terms of a quadratic, scaled so that their coefficients have a standard normal prior."""
        offsets = self._problem.convert_to_coordinates(values) - self._center
        first, second = np.triu_indices(offsets.shape[1])
        orders = (np.ones((len(offsets), 1)), offsets, offsets[:, first] * offsets[:, second])
        return np.hstack([deviation_db * terms for deviation_db, terms in zip(prior_db, orders, strict=True)])

    def _fit_objective(self, values: RealArray, objectives_db: RealArray, noise_factors: RealArray) -> None:
        weights = 1 / (OBJECTIVE_NOISE_DB * noise_factors)
        basis = self._build_basis(values, OBJECTIVE_PRIOR_DB) * weights[:, np.newaxis]
        residuals = (objectives_db - self._problem.compute_expected_objective_db(values)) * weights
        covariance = np.linalg.inv(basis.T @ basis + np.eye(basis.shape[1]))
        self._objective_parameters = covariance @ basis.T @ residuals
        self._objective_covariance = np.zeros_like(covariance) if self._problem.is_objective_exact else covariance


def fit_surrogate(problem: Problem, trials: Sequence[Trial], center: Trial) -> Surrogate:
    """Return the model of the trials that have figures and use the search's own payload."""
    measured = [trial for trial in trials if trial.objective_db is not None and not trial.is_confirmation]
    return Surrogate(problem, measured, center)


class _ConstraintFit:
    """The joint fit of the overdrive and the limits. Every parameter has a standard normal prior.

    The parameters are the overdrive's coefficients, its error in each trial, and those of `_compute_excess` per limit.
    """

    def __init__(
        self,
        trials: Sequence[Trial],
        limit_names: Sequence[str],
        *,
        expected_overdrive_db: RealArray,
        expected_floors_db: Sequence[RealArray],
        overdrive_basis: RealArray,
        floor_basis: RealArray,
        noise_factors: RealArray,
    ) -> None:
        term_count = floor_basis.shape[1]
        self._expected_overdrive_db = expected_overdrive_db
        self._overdrive_basis = np.hstack([overdrive_basis, np.diag(OVERDRIVE_NOISE_DB * noise_factors)])
        self._expected_floors_db = expected_floors_db
        self._floor_basis = floor_basis
        self.overdrive_slice = slice(term_count)
        starts = self._overdrive_basis.shape[1] + (term_count + 2) * np.arange(len(limit_names) + 1)
        self.limit_slices = [slice(start, start + term_count + 2) for start in starts[:-1]]
        self._parameter_count = int(starts[-1])

        margins_db = np.array([[trial.margins_db.get(name, np.nan) for trial in trials] for name in limit_names])
        margins_db = margins_db.reshape(len(limit_names), len(trials))
        self._excesses_db = np.nan_to_num(-margins_db)
        noise_db = (MARGIN_NOISE_DB + MARGIN_NOISE_PER_DB * np.abs(margins_db)) * noise_factors
        self._excess_weights = np.nan_to_num(1 / noise_db)
        self._min_overdrive_db, self._max_overdrive_db = np.array(list(map(_bound_overdrive_db, trials))).T

        worst_index = int(np.argmax(self._excesses_db.sum(axis=0)))
        smooth, clipped = (
            least_squares(  # type: ignore[call-overload]  # the stubs reject this Jacobian
                lambda parameters: self._compute_residuals(parameters)[0],
                self._guess_parameters(offset_db),
                jac=lambda parameters: self._compute_residuals(parameters)[1],
                method="lm",
                ftol=FIT_TOLERANCE,
                max_nfev=MAX_EVALUATION_COUNT,
            )
            for offset_db in (0.0, INITIAL_CLIPPING_OVERDRIVE_DB - expected_overdrive_db[worst_index])
        )
        has_saturated = bool(np.isfinite(self._min_overdrive_db).any())
        max_clipped_cost = smooth.cost if has_saturated else smooth.cost / MIN_CORNER_COST_RATIO
        self.parameters = (clipped if clipped.cost < max_clipped_cost else smooth).x
        _, jacobian = self._compute_residuals(self.parameters)
        self.covariance = np.linalg.inv(jacobian.T @ jacobian)

    def _guess_parameters(self, overdrive_offset_db: float) -> RealArray:
        parameters = np.zeros(self._parameter_count)
        parameters[0] = overdrive_offset_db / OVERDRIVE_PRIOR_DB[0]
        for limit_slice, excesses_db, expected_floor_db in zip(
            self.limit_slices, self._excesses_db, self._expected_floors_db, strict=True
        ):
            parameters[limit_slice.start] = (excesses_db - expected_floor_db).min() / FLOOR_PRIOR_DB[0]
        return parameters

    def _compute_residuals(self, parameters: RealArray) -> tuple[RealArray, RealArray]:
        """Return the weighted residuals of the priors, the shortfalls and the margins, and their Jacobian."""
        trial_count, overdrive_count = self._overdrive_basis.shape
        overdrive_db = self._expected_overdrive_db + self._overdrive_basis @ parameters[:overdrive_count]
        overdrive_jacobian = np.zeros((trial_count, len(parameters)))
        overdrive_jacobian[:, :overdrive_count] = self._overdrive_basis
        errors_db = overdrive_db - np.clip(overdrive_db, self._min_overdrive_db, self._max_overdrive_db)
        residuals = [parameters, errors_db / SHORTFALL_NOISE_DB]
        jacobians = [np.eye(len(parameters)), overdrive_jacobian * (errors_db != 0)[:, np.newaxis] / SHORTFALL_NOISE_DB]
        for limit_slice, expected_floor_db, observed_db, weights in zip(
            self.limit_slices, self._expected_floors_db, self._excesses_db, self._excess_weights, strict=True
        ):
            excess_db, limit_jacobian, slopes = _compute_excess(
                parameters[limit_slice], expected_floor_db, self._floor_basis, overdrive_db
            )
            jacobian = overdrive_jacobian * slopes[:, np.newaxis]
            jacobian[:, limit_slice] = limit_jacobian
            residuals.append((excess_db - observed_db) * weights)
            jacobians.append(jacobian * weights[:, np.newaxis])
        return np.concatenate(residuals), np.vstack(jacobians)


def _bound_overdrive_db(trial: Trial) -> tuple[float, float]:
    """Return the interval of the overdrive that the trial's shortfall implies."""
    if trial.shortfall_db is None:
        return -np.inf, np.inf
    if trial.is_saturated or MIN_SIGNIFICANT_SHORTFALL_DB < trial.shortfall_db <= MAX_TOLERATED_SHORTFALL_DB:
        return trial.shortfall_db, trial.shortfall_db
    return -np.inf, float(np.clip(trial.shortfall_db, MIN_SIGNIFICANT_SHORTFALL_DB, MAX_TOLERATED_SHORTFALL_DB))


def _compute_excess(
    parameters: RealArray, expected_floor_db: RealArray, floor_basis: RealArray, overdrive_db: RealArray
) -> tuple[RealArray, RealArray, RealArray]:
    """Return the excess over one limit, and its derivatives by `parameters` and by the overdrive.

    `parameters` holds the floor's coefficients, the gain and the exponent.
    """
    gain_db = CLIPPING_GAIN_PRIOR_DB[0] + CLIPPING_GAIN_PRIOR_DB[1] * parameters[-2]
    exponent = CLIPPING_EXPONENT_PRIOR[0] + CLIPPING_EXPONENT_PRIOR[1] * parameters[-1]
    # The lower limit prevents an underflow. Clipping is negligible long before it.
    ratios = np.maximum(overdrive_db / CORNER_WIDTH_DB, -200.0)
    depth_db = CORNER_WIDTH_DB * np.logaddexp(0, ratios)
    floor = _NEPERS_PER_DB * (expected_floor_db + floor_basis @ parameters[:-2])
    clipping = _NEPERS_PER_DB * gain_db + exponent * np.log(depth_db)
    clipping_share = expit(clipping - floor)
    jacobian = np.column_stack(
        [
            floor_basis * (1 - clipping_share)[:, np.newaxis],
            clipping_share * CLIPPING_GAIN_PRIOR_DB[1],
            clipping_share * CLIPPING_EXPONENT_PRIOR[1] * np.log(depth_db) / _NEPERS_PER_DB,
        ]
    )
    slopes = clipping_share * exponent * expit(ratios) / depth_db / _NEPERS_PER_DB
    return np.logaddexp(floor, clipping) / _NEPERS_PER_DB, jacobian, slopes


def _propagate_error(jacobian: RealArray, covariance: RealArray) -> RealArray:
    return np.sqrt(np.abs(np.sum((jacobian @ covariance) * jacobian, axis=1)))
