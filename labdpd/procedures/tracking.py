"""The procedure of `labdpd track`: select the terms once, then compare adaptation rules under drift."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from labdpd.bench.rf.power_servo import ServoResult
from labdpd.config.issues import ValidationIssue
from labdpd.config.schema.setup import Setup
from labdpd.config.sweep import OperatingPoint
from labdpd.core.events import TrackingStepCompleted
from labdpd.dpd.tracker import DriveResponse, Tracker
from labdpd.identification.frequency_weighting import FrequencyWeighting
from labdpd.models.model import Model
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.point_measurement import PointMeasurement, TrainingSummary, configure_point
from labdpd.procedures.procedure import ProcedureContext
from labdpd.procedures.restarts import run_with_restarts
from labdpd.procedures.training import PredistorterTrainer
from labdpd.results.records import BASELINE_SELECTION, ProcedureName, ResultRow, TrackingStep
from labdpd.results.scoring import compute_capture_metrics
from labdpd.signals.stimulus import Stimulus

FROZEN_SELECTION = "frozen"
REFIT_SELECTION = "refit"


class TrackingProcedure:
    """Measures frozen coefficients and each tracking rule at every step, and ends with a full refit."""

    name: ClassVar[ProcedureName] = "track"
    is_resumable: ClassVar[bool] = False

    def validate_setup(self, setup: Setup) -> list[ValidationIssue]:
        """Return the settings that prevent training one model at one point."""
        is_unsupported_by_key = {
            "sweep": bool(setup.sweep),
            "dpd.frozen": bool(setup.dpd.frozen),
            "dpd.learning": setup.dpd.learning == "ilc",
            "dpd.selection": not setup.dpd.row_names,
        }
        message = "tracking trains one model at one operating point. Remove this key."
        return [
            ValidationIssue(key, message, ProcedureCode.TRACKING_UNSUPPORTED)
            for key, is_unsupported in is_unsupported_by_key.items()
            if is_unsupported
        ]

    def list_selections(self, setup: Setup) -> list[str]:
        """Return the baseline, the initial model, the frozen model, each rule and the refit."""
        rules = dict.fromkeys(setup.tracking.rules)
        return [BASELINE_SELECTION, setup.dpd.row_names[0], FROZEN_SELECTION, *rules, REFIT_SELECTION]

    def measure_point(self, context: ProcedureContext, point: OperatingPoint) -> Iterator[ResultRow]:
        """Yield the rows of `list_selections`. The tracking steps run after the initial model's row."""
        start_s = context.bench.instruments.clock.get_time_s()
        measurement = configure_point(context, point)
        baseline, baseline_row = measurement.measure_baseline()
        yield baseline_row
        model, weighting, row = _train_and_measure(measurement, baseline, point.setup.dpd.row_names[0])
        yield row
        expected_nmse_db = min(iteration.nmse_db for iteration in row.history)
        comparison = _RuleComparison(measurement, baseline, model, weighting, expected_nmse_db, start_s)
        for step_index in range(point.setup.tracking.steps):
            comparison.run_step(step_index)
        yield from comparison.measure_final_rows()
        final_baseline, _ = measurement.measure_baseline()
        yield _train_and_measure(measurement, final_baseline, REFIT_SELECTION)[-1]


class _RuleComparison:
    """The frozen model and one tracker per rule, each with its own drive level."""

    def __init__(
        self,
        measurement: PointMeasurement,
        baseline: ServoResult,
        model: Model,
        weighting: FrequencyWeighting | None,
        nmse_db: float,
        start_s: float,
    ) -> None:
        self._measurement = measurement
        self._context = measurement.context
        self._settings = measurement.point.setup.tracking
        self._clock = self._context.bench.instruments.clock
        self._frozen_model = model
        self._start_s = start_s
        response = _build_response(measurement.stimuli.training, baseline)
        passband_hz = self._context.bench.passband_hz
        self._trackers = {
            rule: Tracker(rule, model, response, expected_nmse_db=nmse_db, passband_hz=passband_hz, weighting=weighting)
            for rule in self._settings.rules
        }
        self._last_results = dict.fromkeys([FROZEN_SELECTION, *self._trackers], baseline)

    def run_step(self, step_index: int) -> None:
        context = self._context
        context.cancellation.sleep(self._settings.interval_s, self._clock)
        stimulus = context.stimuli.build_tracking_stimulus(self._measurement.point.setup.signal, step_index)
        acpr_dbc = {rule: self._measure_rule(step_index, rule, stimulus).acpr_dbc for rule in self._last_results}
        context.save_checkpoint()
        context.events.emit(
            TrackingStepCompleted(step_index=step_index, step_count=self._settings.steps, acpr_dbc=acpr_dbc)
        )

    def measure_final_rows(self) -> Iterator[ResultRow]:
        measure_model = self._measurement.measure_model
        frozen_result = self._last_results[FROZEN_SELECTION]
        yield measure_model(FROZEN_SELECTION, self._frozen_model, frozen_result, TrainingSummary(mode="frozen"))
        for rule, tracker in self._trackers.items():
            update_count = sum(step.is_accepted for step in self._context.directory.steps if step.rule == rule)
            summary = TrainingSummary(mode="tracked", update_count=update_count)
            yield measure_model(rule, tracker.model, self._last_results[rule], summary)

    def _measure_rule(self, step_index: int, rule: str, stimulus: Stimulus) -> TrackingStep:
        """Score a new stimulus through the rule's model, and only then update the model from it."""
        directory, tracker = self._context.directory, self._trackers.get(rule)
        model = tracker.model if tracker else self._frozen_model
        result = run_with_restarts(self._context, partial(self._level_rule, rule, model, stimulus))
        self._last_results[rule] = result
        metrics = compute_capture_metrics(stimulus, result.capture.samples, self._measurement.observed_band)
        step = TrackingStep(
            step_index=step_index,
            rule=rule,
            elapsed_s=self._clock.get_time_s() - self._start_s,
            output_power_dbm=metrics.power_dbm,
            nmse_db=metrics.nmse_db,
            acpr_lower_dbc=metrics.acpr.lower_dbc,
            acpr_upper_dbc=metrics.acpr.upper_dbc,
            is_accepted=tracker.update(_build_response(stimulus, result)) if tracker else False,
            stimulus_file=directory.save_stimulus(stimulus),
            capture_file=self._context.capture_files[result.capture],
        )
        directory.save_step(step)
        return step

    def _level_rule(self, rule: str, model: Model, stimulus: Stimulus) -> ServoResult:
        bench = self._context.bench
        has_restarted = bench.tuning is None
        configure_point(self._context, self._measurement.point)  # also repeats an expired alignment
        if has_restarted:
            self._measurement.measure_baseline()  # finds the attenuation at which the analyzer is linear again
        return self._measurement.level_with_model(stimulus, model, self._last_results[rule])


def _train_and_measure(
    measurement: PointMeasurement, baseline: ServoResult, row_name: str
) -> tuple[Model, FrequencyWeighting | None, ResultRow]:
    trainer = PredistorterTrainer(measurement, baseline)
    result = trainer.train_predistorter(measurement.point.setup.dpd.row_names[0])
    assert result.model  # `validate_setup` excludes waveform learning
    summary = trainer.summarize_training(result, "retrained")
    return result.model, result.weighting, measurement.measure_model(row_name, result.model, baseline, summary)


def _build_response(stimulus: Stimulus, result: ServoResult) -> DriveResponse:
    return DriveResponse(
        signal=result.signal,
        reference=stimulus.reference,
        drive=result.drive,
        capture=result.capture.samples,
        active_mask=stimulus.active_mask,
    )
