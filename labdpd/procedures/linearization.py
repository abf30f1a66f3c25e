"""The procedure of `labdpd run`: a baseline row, then one predistorted row per selection."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from labdpd.bench.rf.power_servo import ServoResult
from labdpd.config.issues import ValidationIssue
from labdpd.config.schema.setup import Setup
from labdpd.config.sweep import OperatingPoint, find_nearest_point
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import PowerUnreachableError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_rms
from labdpd.models.joint_model import JointModel
from labdpd.models.model import Model
from labdpd.models.serialization import load_model, load_single_model
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.joint import measure_interpolated_model
from labdpd.procedures.point_measurement import PointMeasurement, TrainingSummary, configure_point
from labdpd.procedures.procedure import ProcedureContext, build_unreachable_row
from labdpd.procedures.training import WAVEFORM_LEARNING_SELECTION, PredistorterTrainer
from labdpd.results.records import BASELINE_SELECTION, ProcedureName, ResultRow


class LinearizationProcedure:
    """Trains a predistorter on one stimulus, and scores it on another."""

    name: ClassVar[ProcedureName] = "run"
    is_resumable: ClassVar[bool] = True

    def validate_setup(self, setup: Setup) -> list[ValidationIssue]:
        """Return no issues: every valid setup is supported."""
        return []

    def list_selections(self, setup: Setup) -> list[str]:
        """Return the baseline and the setup's selections."""
        return [BASELINE_SELECTION, *setup.dpd.row_names]

    def measure_point(self, context: ProcedureContext, point: OperatingPoint) -> Iterator[ResultRow]:
        """Yield the baseline row and the predistorted rows."""
        measurement = configure_point(context, point)
        baseline, baseline_row = measurement.measure_baseline()
        yield baseline_row
        trainer = PredistorterTrainer(measurement, baseline)
        for selection in point.setup.dpd.row_names:
            try:
                row = _measure_selection(measurement, trainer, baseline, selection)
            except PowerUnreachableError as error:  # another predistorter may still reach the power
                row = build_unreachable_row(point, selection, error)
            yield row


def _measure_selection(
    measurement: PointMeasurement, trainer: PredistorterTrainer, baseline: ServoResult, selection: str
) -> ResultRow:
    dpd = measurement.point.setup.dpd
    if isinstance(dpd.frozen, Path):
        stored_model = load_model(dpd.frozen)
        if isinstance(stored_model, JointModel):
            summary = TrainingSummary(mode="frozen")
            return measure_interpolated_model(measurement, baseline, stored_model, selection, summary)
        model: Model | None = trainer.convert_to_bench_unit(stored_model)
    else:
        model = _load_earlier_model(measurement.context, measurement.point, selection)
    if dpd.frozen and model:
        return measurement.measure_model(selection, model, baseline, TrainingSummary(mode="frozen"))
    has_same_rate = model is not None and model.sample_rate_hz == measurement.stimuli.training.sample_rate_hz
    is_warm_start = dpd.warm_start and dpd.learning == "ila" and has_same_rate
    result = trainer.train_predistorter(selection, model if is_warm_start else None)
    summary = trainer.summarize_training(result, "warm start" if is_warm_start else "retrained")
    if result.target_dataset:
        measurement.context.directory.save_target(result.target_dataset, measurement.point.index)
    if result.model is None:
        return _measure_learned_waveform(measurement, baseline, result.drive, summary)
    return measurement.measure_model(selection, result.model, baseline, summary)


def _measure_learned_waveform(
    measurement: PointMeasurement, baseline: ServoResult, drive: Samples, summary: TrainingSummary
) -> ResultRow:
    training = measurement.stimuli.training

    def scale_drive(signal: Samples) -> Samples:
        return drive * (compute_rms(signal) / compute_rms(baseline.signal))

    servo_result = measurement.level_output_power(training, baseline.signal_rms, scale_drive)
    message = "Waveform learning has no model, so this row is measured on the training signal."
    diagnostic = Diagnostic(ProcedureCode.SCORED_ON_TRAINING_SIGNAL, message, Severity.INFO)
    summary = replace(summary, diagnostics=[*summary.diagnostics, diagnostic])
    row = measurement.measure_row(WAVEFORM_LEARNING_SELECTION, training, servo_result, summary)
    point = measurement.point
    waveform_file = measurement.context.directory.save_waveform(
        servo_result.drive, point.index, training.sample_rate_hz, point.setup.carrier_hz + training.frequency_offset_hz
    )
    return row.model_copy(update={"waveform_file": waveform_file})


def _load_earlier_model(context: ProcedureContext, point: OperatingPoint, selection: str) -> Model | None:
    """Return the run's first model of this selection if it is frozen, else that of the nearest unsaturated point."""
    is_frozen = bool(point.setup.dpd.frozen)
    records = context.directory.points
    model_files = {
        record.index: row.model_file
        for record in records
        for row in record.rows
        if row.selection == selection and row.model_file and (is_frozen or not row.beyond_saturation)
    }
    candidates = (context.point_source.restore_point(records[index]) for index in model_files)
    source = next(candidates, None) if is_frozen else find_nearest_point(point, candidates)
    return load_single_model(context.directory.path / model_files[source.index]) if source else None
