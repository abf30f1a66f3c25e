"""The training loop, which is the same for every learning rule."""

from collections.abc import Callable

from labdpd.core.decibels import convert_amplitude_to_db
from labdpd.dpd.evaluation import LEVEL_TOLERANCE_DB, DpdEvaluator, Observation
from labdpd.dpd.learning_rules import LearningRule, Proposal, TrainingState
from labdpd.dpd.repeatability import RepeatabilityMonitor
from labdpd.dpd.result import Iteration, LoopStopReason
from labdpd.dsp.power import compute_peak
from labdpd.models.model import Model


class DpdLoop:
    """Measures the drives that a learning rule proposes, and retains the best one.

    Args:
        monitor: Measures each drive, and the repeatability of the bench.
        evaluator: Provides the training signal.
        rule: Proposes each drive.
        baseline: The observation without predistortion. It is recorded as update 0.
        identity_model: The model that produced the baseline's drive.
        on_update: Called with each iteration, starting with the baseline.

    Attributes:
        state: The observations so far, and the best one.
        history: The metrics of each observation.
    """

    def __init__(
        self,
        *,
        monitor: RepeatabilityMonitor,
        evaluator: DpdEvaluator,
        rule: LearningRule,
        baseline: Observation,
        identity_model: Model,
        on_update: Callable[[Iteration], None] | None = None,
    ) -> None:
        self._monitor = monitor
        self._evaluator = evaluator
        self._rule = rule
        self._on_update = on_update
        self.state = TrainingState(
            observations=[baseline],
            best_observation=baseline,
            best_proposal=Proposal(drive=baseline.drive, model=rule.get_baseline_model(identity_model)),
        )
        self.history: list[Iteration] = []
        self._record_iteration(baseline, coefficient_count=0, is_peak_limited=False)

    def run_updates(self, max_updates: int, initial_model: Model | None = None) -> LoopStopReason:
        """Measure updates until the rule converges or `max_updates` is reached.

        Args:
            max_updates: The maximum number of drives to measure after the baseline.
            initial_model: A predistorter to measure first, if the rule supports it. It counts as an update.

        Returns:
            The reason why the loop ended.
        """
        if initial_model is not None and max_updates > 0:
            warm_start = self._rule.propose_warm_start(initial_model)
            if warm_start is not None:
                self._measure_proposal(warm_start)
        while self.state.update_count < max_updates:
            proposal = self._rule.propose_update(self.state)
            if isinstance(proposal, LoopStopReason):
                return proposal
            best_cost_db = self.state.best_observation.cost_db
            observation = self._measure_proposal(proposal)
            stop_reason = self._rule.review_update(self.state, best_cost_db - observation.cost_db)
            if stop_reason is not None:
                return stop_reason
        return LoopStopReason.ITERATION_LIMIT

    def _measure_proposal(self, proposal: Proposal) -> Observation:
        observation = self._monitor.measure_update(proposal.drive)
        self.state.observations.append(observation)
        if self._is_new_best(observation):
            self.state.best_observation = observation
            self.state.best_proposal = proposal
        self._record_iteration(
            observation,
            coefficient_count=len(proposal.model.terms) if proposal.model else 0,
            is_peak_limited=observation.reaches_peak_limit(self._rule.peak_limit),
        )
        return observation

    def _is_new_best(self, observation: Observation) -> bool:
        baseline = self.state.observations[0]
        # A baseline at another output level is not comparable: back-off makes any amplifier linear.
        is_baseline_comparable = abs(baseline.level_error_db) <= LEVEL_TOLERANCE_DB
        if is_baseline_comparable and not observation.improves_on(baseline, self._monitor.repeatability_db):
            return False
        has_lower_cost = observation.cost_db < self.state.best_observation.cost_db
        return has_lower_cost and self._rule.accepts_update(self.state, observation)

    def _record_iteration(self, observation: Observation, *, coefficient_count: int, is_peak_limited: bool) -> None:
        iteration = Iteration(
            update=len(self.history),
            nmse_db=observation.nmse_db,
            acpr_lower_dbc=observation.acpr.lower_dbc,
            acpr_upper_dbc=observation.acpr.upper_dbc,
            coefficients=coefficient_count,
            peak_db=convert_amplitude_to_db(compute_peak(observation.drive) / compute_peak(self._evaluator.x)),
            is_peak_limited=is_peak_limited,
            is_best=observation is self.state.best_observation,
        )
        self.history.append(iteration)
        if self._on_update is not None:
            self._on_update(iteration)
