"""The learning rules. A rule proposes each drive, controls its step size, and decides when training has converged.

In the formulas, x is the training signal, u a drive, z the output for u divided by the target gain, P a small
post-inverse of the amplifier, and mu the step size.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, override

from labdpd.core.decibels import convert_power_to_db
from labdpd.dpd.drive_update import DriveUpdater
from labdpd.dpd.evaluation import DpdEvaluator, Observation
from labdpd.dpd.limits import MAX_COUNTED_EXCESS_DB, compute_total_excess_db
from labdpd.dpd.result import LoopStopReason
from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_peak
from labdpd.identification.dataset import RegressionDataset, select_range_around_peak
from labdpd.identification.frequency_weighting import OUTER_WEIGHT, FrequencyWeighting
from labdpd.identification.options import FitOptions
from labdpd.identification.pipeline import identify_model
from labdpd.identification.selection.candidates import COMPACT_TERMS
from labdpd.models.model import Model

type LearningRuleName = Literal["ila", "ila-plain", "ilc"]

# These constants are heuristic. They were validated only on the simulator.
# The values of `LoopStopReason` quote the first two.
MIN_PREDICTED_IMPROVEMENT_DB = 0.7  # justifies the upload and the capture of another update
MIN_MEASURED_IMPROVEMENT_DB = 0.3  # a smaller change of the cost counts as convergence
# The remainder of removed interference is an error that no update removes, so the same gain appears smaller.
INTERFERENCE_IMPROVEMENT_RATIO = 0.25
MIN_UPDATES_FOR_EXTRAPOLATION = 3
ILC_NOISE_FLOOR_IMPROVEMENT_DB = 3.0  # a smaller improvement indicates that ILC is near the noise floor
ILC_NOISE_FLOOR_STEP = 0.4  # raises the noise by 2 / (2 - mu) = 1 dB, where a full step raises it by 3 dB
# With less of an adjacent channel observed, a free search cancels the observed error at the cost of the unobserved.
MIN_OBSERVED_ADJACENT_FRACTION = 0.75
MIN_SEARCH_SAMPLES = 16384
SEARCH_SAMPLES_PER_COEFFICIENT = 256
MIN_UPDATES_FOR_REWEIGHTING = 2  # before that, an excess over a limit is mostly the error of the post-inverse
UNMET_LIMIT_SIZE_PENALTY_DB = 0.2  # per doubling of the coefficient count; a limit has priority over the model size


@dataclass(frozen=True, eq=False, kw_only=True)
class Proposal:
    """A drive to measure.

    Attributes:
        drive: The amplifier's input, with the shape of x.
        model: The predistorter that maps x to `drive`, if there is one.
        post_inverse_dataset: The dataset on which `model` was fitted, if it is a post-inverse.
        weighting: The weights with which `model` was fitted, if it was fitted by `IlaRule`.
    """

    drive: Samples
    model: Model | None = None
    post_inverse_dataset: RegressionDataset | None = None
    weighting: FrequencyWeighting | None = None


@dataclass(eq=False, kw_only=True)
class TrainingState:
    """The measurements of a training loop.

    Attributes:
        observations: Every observation in order, starting with the baseline.
        best_observation: The accepted observation with the lowest cost.
        best_proposal: The proposal that produced `best_observation`.
    """

    observations: list[Observation]
    best_observation: Observation
    best_proposal: Proposal

    @property
    def update_count(self) -> int:
        """The number of observations after the baseline."""
        return len(self.observations) - 1


class LearningRule(ABC):
    """The algorithm of one training loop. An instance holds the state of that loop, and cannot be reused.

    Args:
        evaluator: The training signal and the cost function.
        fit_options: How to identify each predistorter, as returned by `configure_fit_options`.
        peak_limit: The maximum amplitude of a drive.
        max_fit_samples: The number of samples around the highest peak to fit on, or None for all.

    Attributes:
        removes_interference: Whether the rule learns from captures without their slow phase and spurs.
        uses_limits: Whether the limits enter the cost.
        outer_weight: The weight of the error beyond the adjacent channels.
    """

    removes_interference: ClassVar[bool] = True
    uses_limits: ClassVar[bool] = True
    outer_weight: ClassVar[float] = OUTER_WEIGHT

    def __init__(
        self,
        evaluator: DpdEvaluator,
        fit_options: FitOptions,
        *,
        peak_limit: float,
        max_fit_samples: int | None = None,
    ) -> None:
        self.peak_limit = peak_limit
        self._evaluator = evaluator
        self._fit_options = fit_options
        self._max_fit_samples = max_fit_samples
        self._drive_updater = DriveUpdater(
            x=evaluator.x,
            periodic=evaluator.periodic,
            sample_rate_hz=evaluator.sample_rate_hz,
            passband=evaluator.passband,
            peak_limit=peak_limit,
        )
        self._weighting = evaluator.weighting
        self._step = 1.0
        self._previous_improvement_db = 0.0

    @classmethod
    def configure_fit_options(cls, options: FitOptions) -> FitOptions:
        """Return the caller's `options` with this rule's defaults filled in."""
        return options.configure_for_predistorter()

    def get_baseline_model(self, identity_model: Model) -> Model | None:
        """Return the model to deliver if no update improves on the baseline."""
        return self._attach_metadata(identity_model)

    def propose_warm_start(self, model: Model) -> Proposal | None:
        """Return the drive of an existing predistorter, or None if the rule cannot start from it."""
        return None

    @abstractmethod
    def propose_update(self, state: TrainingState) -> Proposal | LoopStopReason:
        """Return the next drive, or the reason why no further drive is worth measuring."""

    def accepts_update(self, state: TrainingState, observation: Observation) -> bool:
        """Return whether the response to the latest proposal may replace the best iteration, if its cost is lower."""
        return True

    def review_update(self, state: TrainingState, improvement_db: float) -> LoopStopReason | None:
        """Adapt the step size to the latest update, and test for convergence.

        The step is halved after a rejected update. At the full step, improvements are assumed to decay
        geometrically, so that after d1 and d2 the next one is d2^2 / d1.

        Args:
            state: The measurements, including the latest update.
            improvement_db: The lowest cost before that update minus its cost.

        Returns:
            The reason to stop, or None to continue.
        """
        previous_improvement_db = self._previous_improvement_db
        self._previous_improvement_db = improvement_db
        if abs(improvement_db) < MIN_MEASURED_IMPROVEMENT_DB:
            return LoopStopReason.SMALL_MEASURED_IMPROVEMENT
        if state.best_observation is not state.observations[-1]:
            self._step /= 2
            return None
        can_extrapolate = self._step == 1 and state.update_count >= MIN_UPDATES_FOR_EXTRAPOLATION
        if can_extrapolate and improvement_db**2 < MIN_PREDICTED_IMPROVEMENT_DB * previous_improvement_db:
            return LoopStopReason.SMALL_EXTRAPOLATED_IMPROVEMENT
        return None

    def build_target_dataset(self, state: TrainingState) -> RegressionDataset:
        """Return the regression from x to the best iteration's drive, corrected by one full step."""
        base = state.best_observation
        target_drive = self._drive_updater.compute_target_drive(state.observations, base, step=1.0)
        weighting_taps = self._weighting.taps if self._fit_options.refine else None
        return self._build_dataset(self._evaluator.x, target_drive, base.valid_range, weighting_taps)

    def _build_dataset(
        self, x: Samples, y: Samples, valid_range: range, weighting_taps: Samples | None
    ) -> RegressionDataset:
        active_mask = self._evaluator.active_mask
        sample_range = select_range_around_peak(x, valid_range, self._max_fit_samples, active_mask)
        scale = compute_peak(x[sample_range.start : sample_range.stop])
        return RegressionDataset(
            x=x,
            y=y,
            sample_ranges=(sample_range,),
            scale=scale,
            periodic=self._evaluator.periodic,
            weighting_taps=weighting_taps,
        ).restrict_to_bursts(active_mask)

    def _build_proposal(self, model: Model) -> Proposal:
        predistorter = self._attach_metadata(model)
        return Proposal(drive=predistorter(self._evaluator.x, periodic=self._evaluator.periodic), model=predistorter)

    def _attach_metadata(self, model: Model) -> Model:
        """Return `model` as a peak-limited predistorter for the training signal."""
        return replace(
            model,
            max_peak=self.peak_limit,
            role="dpd",
            sample_rate_hz=self._evaluator.sample_rate_hz,
            channel_plan=self._evaluator.channel_plan,
        )


class IlaRule(LearningRule):
    """Indirect learning with a noise-free regression input.

    Each update fits the predistorter D by

        t = u + mu (P(x) - P(z)),    D = argmin |w * (t - D(x))|^2,

    where u and z belong to the best iteration and w is the weighting filter. Capture noise enters only the target t,
    so it does not bias the coefficients.

    If the best iteration does not meet a limit, the weights of w rise in the bands of that limit, and the model may
    grow. If that brings the limit no closer, the update is rejected and the previous weights become final.
    """

    _is_weighting_final = False
    _has_converged = False  # with the present weights
    _fit_count = 0  # unlike the update count, it excludes a warm start, which has not learned from this point

    @override
    def propose_warm_start(self, model: Model) -> Proposal | None:
        max_coefficients = self._fit_options.max_coefficients
        if max_coefficients is not None and len(model.terms) > max_coefficients:
            return None
        if self._evaluator.active_mask is not None and not all(term.has_carrier for term in model.terms):
            return None
        return self._build_proposal(model)

    @override
    def propose_update(self, state: TrainingState) -> Proposal | LoopStopReason:
        # Far from a limit, the updates first converge with the present weights.
        is_near_limits = all(item.excess_db < MAX_COUNTED_EXCESS_DB for item in state.best_observation.limit_excesses)
        next_weighting = self._compute_next_weighting(state)
        is_due = self._has_converged or (is_near_limits and self._fit_count >= MIN_UPDATES_FOR_REWEIGHTING)
        if next_weighting is None or not is_due:
            proposal, is_promising = self._fit_proposal(state)
            if is_promising:
                return proposal
            if next_weighting is None:
                return LoopStopReason.SMALL_PREDICTED_IMPROVEMENT
        self._weighting = next_weighting
        return self._fit_proposal(state)[0]

    @override
    def accepts_update(self, state: TrainingState, observation: Observation) -> bool:
        """Return False if raised weights did not bring `observation` closer to the limits than the best iteration."""
        if self._weighting is self._get_best_weighting(state):
            return True
        best_excess_db = compute_total_excess_db(state.best_observation.limit_excesses)
        excess_db = compute_total_excess_db(observation.limit_excesses)
        return excess_db == 0 or excess_db <= best_excess_db - MIN_MEASURED_IMPROVEMENT_DB

    @override
    def review_update(self, state: TrainingState, improvement_db: float) -> LoopStopReason | None:
        if not self.accepts_update(state, state.observations[-1]):
            self._weighting = self._get_best_weighting(state)
            self._is_weighting_final = True
            return None
        stop_reason = super().review_update(state, improvement_db)
        self._has_converged = stop_reason is not None
        return stop_reason if self._compute_next_weighting(state) is None else None

    def _get_best_weighting(self, state: TrainingState) -> FrequencyWeighting:
        return state.best_proposal.weighting or self._evaluator.weighting

    def _compute_next_weighting(self, state: TrainingState) -> FrequencyWeighting | None:
        """Return higher weights for the limits that the best iteration misses, or None if no weight is to rise."""
        has_update = state.best_observation is not state.observations[0]
        is_confirmed = has_update and self._weighting is self._get_best_weighting(state)
        if self._is_weighting_final or not (is_confirmed and self._fit_options.refine):
            return None
        excesses = state.best_observation.limit_excesses
        weighting = self._weighting.raise_weights([(excess.limit.band, excess.weight_factor) for excess in excesses])
        return None if weighting is self._weighting else weighting

    def _fit_proposal(self, state: TrainingState) -> tuple[Proposal, bool]:
        """Return the next proposal, and whether its predicted improvement justifies a capture."""
        self._fit_count += 1
        base = state.best_observation
        target_drive = self._drive_updater.compute_target_drive(state.observations, base, self._step)
        proposal = replace(self._build_proposal(self._fit_predistorter(target_drive, state)), weighting=self._weighting)

        current_error, predicted_error = (
            self._evaluator.compute_weighted_error(target_drive - drive, base.valid_range, self._weighting)
            for drive in (base.drive, proposal.drive)
        )
        predicted_improvement_db = convert_power_to_db(current_error) - convert_power_to_db(predicted_error)
        min_improvement_db = MIN_PREDICTED_IMPROVEMENT_DB * self._step
        if base.has_interference:
            min_improvement_db *= INTERFERENCE_IMPROVEMENT_RATIO
        return proposal, state.update_count == 0 or predicted_improvement_db >= min_improvement_db

    def _fit_predistorter(self, target_drive: Samples, state: TrainingState) -> Model:
        options = self._fit_options
        if options.selection == "domp" and options.terms is None and self._is_passband_narrow():
            options = replace(options, terms=COMPACT_TERMS)
        if self._weighting is not self._evaluator.weighting:
            options = replace(options, size_penalty_db=min(options.size_penalty_db, UNMET_LIMIT_SIZE_PENALTY_DB))
        weighting_taps = self._weighting.taps if options.refine else None
        valid_range = state.best_observation.valid_range
        dataset = self._build_dataset(self._evaluator.x, target_drive, valid_range, weighting_taps)
        best_model = state.best_proposal.model
        max_search_samples = max(MIN_SEARCH_SAMPLES, SEARCH_SAMPLES_PER_COEFFICIENT * (options.max_coefficients or 0))
        return identify_model(dataset, options, best_model.terms if best_model else (), max_search_samples)

    def _is_passband_narrow(self) -> bool:
        passband = self._evaluator.passband
        if passband is None:
            return False
        lower_band, upper_band = self._evaluator.channel_plan.adjacent_bands
        observed_hz = min(lower_band.high_hz - passband.low_hz, passband.high_hz - upper_band.low_hz)
        return observed_hz < MIN_OBSERVED_ADJACENT_FRACTION * lower_band.width_hz


class PlainIlaRule(LearningRule):
    """The indirect learning architecture of Becerra et al. (2020).

    Each update fits a post-inverse to the latest measurement, D = argmin |u - D(z)|^2, and uses it as the
    predistorter. There is no step size and no convergence test.
    """

    # The choice of the best update stays that of the published results.
    removes_interference = False
    uses_limits = False
    outer_weight = 1.0

    @override
    @classmethod
    def configure_fit_options(cls, options: FitOptions) -> FitOptions:
        if options.terms is None:
            # A post-inverse with noncausal taps fits the capture noise.
            options = replace(options, terms="gmp")
        return super().configure_fit_options(options)

    @override
    def propose_update(self, state: TrainingState) -> Proposal:
        latest = state.observations[-1]
        # No frequency weighting: in the adjacent channels, the regression input z is mostly noise.
        dataset = self._build_dataset(latest.output, latest.drive, latest.valid_range, weighting_taps=None)
        proposal = self._build_proposal(identify_model(dataset, self._fit_options))
        return replace(proposal, post_inverse_dataset=dataset)

    @override
    def review_update(self, state: TrainingState, improvement_db: float) -> None:
        return None


class IlcRule(LearningRule):
    """Iterative learning control: u <- u + mu (P(x) - P(z)), from the best iteration.

    The drive is not constrained to a model, so the result shows the linearity that any predistorter could reach.
    """

    @override
    def get_baseline_model(self, identity_model: Model) -> None:
        return None

    @override
    def propose_update(self, state: TrainingState) -> Proposal:
        drive = self._drive_updater.compute_ilc_drive(state.observations, state.best_observation, self._step)
        return Proposal(drive=drive)

    @override
    def review_update(self, state: TrainingState, improvement_db: float) -> LoopStopReason | None:
        if self._step == 1 and improvement_db < ILC_NOISE_FLOOR_IMPROVEMENT_DB:
            self._step = ILC_NOISE_FLOOR_STEP
            return None
        return super().review_update(state, improvement_db)


LEARNING_RULES: dict[LearningRuleName, type[LearningRule]] = {
    "ila": IlaRule,
    "ila-plain": PlainIlaRule,
    "ilc": IlcRule,
}
