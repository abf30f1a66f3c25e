"""Capture-by-capture adaptation of a predistorter's coefficients, with its terms fixed."""

from collections import deque
from dataclasses import dataclass, replace
from statistics import median

from labdpd.core.errors import InputError
from labdpd.dpd.codes import DpdCode
from labdpd.dpd.drive_update import DriveUpdater
from labdpd.dpd.evaluation import DpdEvaluator, Observation
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.identification.adaptive_estimator import ESTIMATORS, LEAST_SQUARES, AdaptiveEstimator
from labdpd.identification.dataset import RegressionDataset
from labdpd.identification.frequency_weighting import FrequencyWeighting, design_weighting
from labdpd.identification.normal_equations import NormalEquations, build_normal_equations, compute_ridge_parameter
from labdpd.metrics.validation import resolve_active_mask
from labdpd.models.model import Model
from labdpd.signals.channel_plan import Band

# Steepest descent uses fixed statistics, so it cannot follow a change.
TRACKING_RULES = tuple(name for name in ESTIMATORS if name != "steepest")

# A capture is an outlier if its NMSE exceeds the median of the recent ones by this much. Both values are heuristic,
# and were validated only on the simulator.
OUTLIER_THRESHOLD_DB = 6.0
NMSE_HISTORY_LENGTH = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class DriveResponse:
    """One period of a signal, and the amplifier's response to it.

    Attributes:
        signal: The predistorter's input, shape (samples,).
        reference: `signal` before crest factor reduction, at any level.
        drive: The amplifier's input.
        capture: The amplifier's output, not aligned.
        active_mask: The on-period of a burst signal, shape (samples,). By default it is detected in `signal`.
    """

    signal: Samples
    reference: Samples
    drive: Samples
    capture: Samples
    active_mask: BoolArray | None = None


class Tracker:
    """Adapts a predistorter to a drifting amplifier.

    Each update moves the coefficients toward the target drive u + P(x) - P(z) of `IlaRule`.

    Args:
        rule: One of `TRACKING_RULES`. "ls" refits on each capture; the others keep their state between captures.
        model: The initial predistorter, as `linearize` returns it.
        baseline: A response without predistortion.
        expected_nmse_db: The NMSE that `model` reached in training. It initializes the outlier test.
        passband_hz: The two-sided bandwidth of the instruments, or None if they pass the full sample rate.
        weighting: `Linearization.weighting`, so that updates keep to the limits of training. By default, the weights
            follow the channel plan.

    Attributes:
        model: The current predistorter.

    Raises:
        InputError: If `model` has no sample rate, channel plan or peak limit.
    """

    def __init__(
        self,
        rule: str,
        model: Model,
        baseline: DriveResponse,
        *,
        expected_nmse_db: float,
        passband_hz: float | None,
        weighting: FrequencyWeighting | None = None,
    ) -> None:
        if model.sample_rate_hz is None or model.channel_plan is None or model.max_peak is None:
            raise InputError(
                f"`model` has sample_rate_hz={model.sample_rate_hz}, channel_plan={model.channel_plan} and "
                f"max_peak={model.max_peak}; tracking requires all three. Pass a model that `linearize` returned.",
                code=DpdCode.MODEL_NOT_TRACKABLE,
            )
        self.model = model
        self._rule = rule
        self._sample_rate_hz = model.sample_rate_hz
        self._channel_plan = model.channel_plan
        self._peak_limit = model.max_peak
        self._passband = None if passband_hz is None else Band.from_center(0.0, passband_hz)
        self._weighting = weighting or design_weighting(model.sample_rate_hz, model.channel_plan, self._passband)
        self._baseline = self._evaluate_response(baseline)
        self._recent_nmse_db = deque([expected_nmse_db] * NMSE_HISTORY_LENGTH, maxlen=NMSE_HISTORY_LENGTH)
        self._estimator: AdaptiveEstimator | None = None

    def update(self, response: DriveResponse) -> bool:
        """Adapt `model` to one response, unless its capture is an outlier.

        Outliers also enter the NMSE history, so a lasting change is accepted once it has moved the median.

        Args:
            response: The amplifier's response to the current `model`.

        Returns:
            Whether the capture was accepted.

        Raises:
            InputError: If the capture cannot be aligned to the signal.
        """
        observation = self._evaluate_response(response)
        median_nmse_db = median(self._recent_nmse_db)
        self._recent_nmse_db.append(observation.nmse_db)
        if observation.nmse_db > median_nmse_db + OUTLIER_THRESHOLD_DB:
            return False
        dataset = self._build_dataset(response.signal, observation)
        self.model = replace(self.model, coefficients=self._estimate_coefficients(dataset, median_nmse_db))
        return True

    def _evaluate_response(self, response: DriveResponse) -> Observation:
        mask = resolve_active_mask(response.signal, response.active_mask)
        # A new evaluator takes its target gain from this capture, so a drift of the average gain is not corrected.
        evaluator = DpdEvaluator(
            x=response.signal,
            reference=response.reference,
            sample_rate_hz=self._sample_rate_hz,
            channel_plan=self._channel_plan,
            weighting=self._weighting,
            periodic=True,
            active_mask=None if mask.all() else mask,
        )
        return evaluator.evaluate_capture(response.drive, response.capture)

    def _build_dataset(self, x: Samples, observation: Observation) -> RegressionDataset:
        drive_updater = DriveUpdater(
            x=x,
            periodic=True,
            sample_rate_hz=self._sample_rate_hz,
            passband=self._passband,
            peak_limit=self._peak_limit,
        )
        target_drive = drive_updater.compute_target_drive([self._baseline, observation], observation, step=1.0)
        return RegressionDataset(
            x=x,
            y=target_drive,
            sample_ranges=(observation.valid_range,),
            scale=self.model.input_scale,
            periodic=True,
            weighting_taps=self._weighting.taps,
        ).restrict_to_bursts(observation.active_mask)

    def _estimate_coefficients(self, dataset: RegressionDataset, nmse_db: float) -> Samples:
        if self._rule == LEAST_SQUARES:
            return self._build_equations(dataset, nmse_db).solve_coefficients()
        if self._estimator is None:
            equations = self._build_equations(dataset, nmse_db)
            self._estimator = AdaptiveEstimator(self._rule, dataset, equations, self.model.coefficients)
        self._estimator.run_pass(dataset)
        return self._estimator.coefficients

    def _build_equations(self, dataset: RegressionDataset, nmse_db: float) -> NormalEquations:
        return build_normal_equations(dataset, self.model.terms).add_ridge(compute_ridge_parameter(nmse_db))
