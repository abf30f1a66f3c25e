"""Measurement of result rows at one operating point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from labdpd.bench.calibration.response_file import save_response
from labdpd.bench.controller import MAX_ATTENUATION_TEST_COUNT
from labdpd.bench.rf.acquisition import CalibratedCapture
from labdpd.bench.rf.power_servo import Predistorter, ServoResult
from labdpd.bench.tuning import Tuning
from labdpd.config.sweep import OperatingPoint
from labdpd.core.decibels import convert_db_to_amplitude
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.dsp.bursts import compute_active_power_db
from labdpd.metrics.stitching import get_emission_band
from labdpd.models.model import Model
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.procedure import ProcedureContext
from labdpd.procedures.retuning import acquire_retuned_captures
from labdpd.procedures.signal_limits import diagnose_signal_limits
from labdpd.results.records import (
    BASELINE_SELECTION,
    LEGACY_CONVENTIONS,
    IterationRecord,
    ResultRow,
    TrainingMode,
    convert_diagnostics,
)
from labdpd.results.scoring import compute_row_metrics
from labdpd.signals.channel_plan import Band
from labdpd.signals.stimulus import Stimulus

MIN_FRAME_TO_TRAINING_RATIO = 2  # of their lengths; the two parts of a waveform file differ by less


@dataclass(frozen=True, kw_only=True)
class TrainingSummary:
    """How the predistorter of a row was obtained. Each attribute is that of `ResultRow`."""

    mode: TrainingMode | None = None
    update_count: int = 0
    history: Sequence[IterationRecord] = ()
    stop_reason: str | None = None
    beyond_saturation: bool = False
    peak_shortfall_db: float | None = None
    diagnostics: Sequence[Diagnostic] = ()


class PointMeasurement:
    """Measures rows at one operating point. Create it with `configure_point`.

    Attributes:
        context: The procedure's resources.
        point: The operating point.
        stimuli: The point's training and validation stimuli.
        limit_diagnostics: The limits that the stimulus itself violates.
        observed_band: The band that the bench passed in the baseline, or None before it.
    """

    def __init__(self, context: ProcedureContext, point: OperatingPoint) -> None:
        self.context = context
        self.point = point
        self.observed_band: Band | None = None
        self.stimuli = context.stimuli.build_pair(point.setup.signal)
        self.limit_diagnostics = (
            diagnose_signal_limits(self.stimuli.validation, point.setup.limits, point.setup.carrier_hz)
            if point.setup.dpd.row_names
            else []
        )

    def level_output_power(
        self, stimulus: Stimulus, signal_rms: float = 1.0, predistorter: Predistorter | None = None
    ) -> ServoResult:
        """Level `stimulus` to the point's output power. With a predistorter, the servo starts at `signal_rms`."""
        target_power_dbm = self.point.setup.amplifier.output_power_dbm
        return self.context.bench.level_output_power(
            stimulus.samples * signal_rms, target_power_dbm, predistorter, active_mask=stimulus.active_mask
        )

    def level_with_model(self, stimulus: Stimulus, model: Model, previous: ServoResult) -> ServoResult:
        """Level `stimulus` through `model`, starting from the signal level of `previous`."""
        return self.level_output_power(stimulus, previous.signal_rms, partial(model, periodic=True))

    def measure_baseline(self, *, retunes_analyzer: bool = True) -> tuple[ServoResult, ResultRow]:
        """Level the training stimulus without predistortion, at an attenuation at which the analyzer is linear.

        Args:
            retunes_analyzer: Whether to measure the emissions beyond one capture.

        Returns:
            The servo result of the training stimulus, and the row. That is of the whole frame if training is shorter.
        """
        training = self.stimuli.training
        servo_result = self.level_output_power(training)
        captures = self._acquire_captures(servo_result)
        for _ in range(MAX_ATTENUATION_TEST_COUNT):
            if not self.context.bench.adjust_attenuation(training.channel_plan, captures):
                break
            servo_result = self.level_output_power(training)
            captures = self._acquire_captures(servo_result)
        summary = TrainingSummary(diagnostics=self.stimuli.diagnostics)
        if self._has_short_training:
            stimulus = self.stimuli.validation
            row = self._acquire_row(BASELINE_SELECTION, stimulus, self.level_output_power(stimulus), summary)
        else:
            stimulus = training
            row = self._build_row(BASELINE_SELECTION, stimulus, servo_result, captures, summary)
        row = self._score_row(self._add_retuned_captures(row, stimulus) if retunes_analyzer else row)
        self.observed_band = row.observed_band
        return servo_result, row

    def measure_model(self, selection: str, model: Model, previous: ServoResult, summary: TrainingSummary) -> ResultRow:
        """Measure the validation stimulus through `model`, and store the model."""
        validation = self.stimuli.validation
        predistorter, signal_rms = partial(model, periodic=True), previous.signal_rms
        if self._has_short_training:
            # Each servo step costs an upload, so the short stimulus finds the level. The predistorted gain is constant.
            short = self.level_with_model(self.stimuli.training, model, previous)
            error_db = self.point.setup.amplifier.output_power_dbm - short.capture.power_dbm
            signal_rms = short.signal_rms * convert_db_to_amplitude(error_db)
        servo_result = self.level_output_power(validation, signal_rms, predistorter)
        model_file = self.context.directory.save_model(model, self.point.index, selection)
        row = self._acquire_row(selection, validation, servo_result, summary)
        del servo_result  # scoring reads the stored files, and a frame's samples would add to its peak memory
        row = self._score_row(self._add_retuned_captures(row, validation))
        return row.model_copy(update={"model_file": model_file, "coefficient_count": len(model.terms)})

    def measure_row(
        self, selection: str, stimulus: Stimulus, servo_result: ServoResult, summary: TrainingSummary
    ) -> ResultRow:
        """Acquire the repeated captures and the DC power of the drive that is playing, and score them."""
        row = self._acquire_row(selection, stimulus, servo_result, summary)
        return self._score_row(self._add_retuned_captures(row, stimulus))

    @property
    def _has_short_training(self) -> bool:
        return len(self.stimuli.validation.samples) >= MIN_FRAME_TO_TRAINING_RATIO * len(self.stimuli.training.samples)

    def _acquire_row(
        self, selection: str, stimulus: Stimulus, servo_result: ServoResult, summary: TrainingSummary
    ) -> ResultRow:
        return self._build_row(selection, stimulus, servo_result, self._acquire_captures(servo_result), summary)

    def _acquire_captures(self, servo_result: ServoResult) -> list[CalibratedCapture]:
        repeat_count = self.point.setup.measurement.repeats - 1
        return [servo_result.capture, *(self.context.bench.capture_output() for _ in range(repeat_count))]

    def _add_retuned_captures(self, row: ResultRow, stimulus: Stimulus) -> ResultRow:
        band = get_emission_band(stimulus.channel_plan, self.point.setup.measurement.span_hz, stimulus.sample_rate_hz)
        records, diagnostics = acquire_retuned_captures(self.context, band)
        diagnostic_records = convert_diagnostics([*row.diagnostics, *diagnostics])
        return row.model_copy(update={"retuned_captures": records, "diagnostics": diagnostic_records})

    def _score_row(self, row: ResultRow) -> ResultRow:
        return compute_row_metrics(row, self.context.directory, self.point.setup)

    def _build_row(
        self,
        selection: str,
        stimulus: Stimulus,
        servo_result: ServoResult,
        captures: Sequence[CalibratedCapture],
        summary: TrainingSummary,
    ) -> ResultRow:
        context, band = self.context, self.observed_band
        response = context.bench.analyzer_response
        dc_power = context.bench.bias.measure_dc_power()
        power_reference = context.bench.power_reference
        comparison = power_reference.usable_comparison
        diagnostics = [*summary.diagnostics, *power_reference.diagnose_comparison()]
        if selection != BASELINE_SELECTION:
            diagnostics += self.limit_diagnostics
        if servo_result.is_peak_limited and selection != BASELINE_SELECTION:
            message = "The drive's peaks reached amplifier.max_input_peak."
            diagnostics.append(Diagnostic(ProcedureCode.DRIVE_PEAKS_LIMITED, message))
        return ResultRow(
            point_index=self.point.index,
            selection=selection,
            sweep_values=self.point.values,
            mode=summary.mode,
            update_count=summary.update_count,
            history=list(summary.history),
            stop_reason=summary.stop_reason,
            beyond_saturation=summary.beyond_saturation,
            peak_shortfall_db=summary.peak_shortfall_db,
            diagnostics=convert_diagnostics(diagnostics),
            stimulus_file=context.directory.save_stimulus(stimulus),
            capture_files=[context.capture_files[capture] for capture in captures],
            power_reference=power_reference.source,
            sensor_power_dbm=comparison.sensor_dbm if comparison else None,
            analyzer_power_dbm=comparison.analyzer_dbm if comparison else None,
            input_power_dbm=compute_active_power_db(servo_result.drive, stimulus.active_mask),
            capture_bandwidth_hz=context.bench.capture_bandwidth_hz,
            generator_bandwidth_hz=context.bench.instruments.generator.bandwidth_hz(stimulus.sample_rate_hz),
            noise_dbm=servo_result.capture.noise_dbm,
            passband_hz=context.bench.passband_hz,
            observed_band_hz=(band.low_hz, band.high_hz) if band else None,
            analyzer_intercept_dbm=context.bench.get_analyzer_intercept_dbm(servo_result.capture),
            analyzer_response_file=save_response(response, context.directory.path) if response else None,
            analyzer_response_error_db=response.error_db if response else None,
            drain_v=dc_power.drain_v if dc_power else None,
            dc_power_w=dc_power.power_w if dc_power else None,
        )


def configure_point(context: ProcedureContext, point: OperatingPoint) -> PointMeasurement:
    """Tune the bench to `point`, and return its measurement."""
    measurement = PointMeasurement(context, point)
    # A search may try a crest factor that violates a limit. That concerns only its row, not the run.
    limit_diagnostics = [] if context.directory.manifest.procedure == "optimize" else measurement.limit_diagnostics
    for diagnostic in (*measurement.stimuli.diagnostics, *limit_diagnostics):
        if diagnostic.severity is not Severity.INFO:  # reported now, before the bias is applied
            context.events.report_diagnostic(diagnostic)
    tuning = Tuning.from_stimulus(measurement.stimuli.training, point.setup.carrier_hz)
    if context.directory.manifest.conventions == LEGACY_CONVENTIONS:  # its earlier points had no calibration
        tuning = replace(tuning, signal_band=None)
    context.bench.configure_point(point.setup, tuning)
    return measurement
