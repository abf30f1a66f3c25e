"""Predistorter training on the bench, and the provenance of the resulting model."""

from dataclasses import asdict, replace
from functools import partial
from typing import cast

from labdpd.bench.rf.power_servo import ServoResult
from labdpd.core.decibels import convert_amplitude_to_db, convert_db_to_amplitude
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.events import IterationCompleted
from labdpd.dpd.api import linearize
from labdpd.dpd.refit import refit_post_inverse
from labdpd.dpd.result import Iteration, Linearization, LoopStopReason
from labdpd.identification.options import FitOptions, SelectionName
from labdpd.models.model import Model
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.point_measurement import PointMeasurement, TrainingSummary
from labdpd.procedures.training_limits import build_training_limits
from labdpd.results.records import IterationRecord, TrainingMode

BENCH_UNIT = "sqrt(mW) at the amplifier's input"  # a stored value of a model's `origin`; do not reword it
WAVEFORM_LEARNING_SELECTION = "ilc"


class PredistorterTrainer:
    """Trains predistorters at the drive level of a baseline measurement.

    Args:
        measurement: The operating point, to which the bench is tuned.
        baseline: The servo result of the training stimulus without predistortion.
    """

    def __init__(self, measurement: PointMeasurement, baseline: ServoResult) -> None:
        self._measurement = measurement
        self._baseline = baseline
        self._context = measurement.context
        self._setup = measurement.point.setup
        self._last_loop: Linearization | None = None

    def train_predistorter(self, selection: str, initial_model: Model | None = None) -> Linearization:
        """Run the learning loop, and attach the operating point and the origin to its model.

        With `ila-plain`, later selections are fitted on the capture of the first one, so that they are comparable.

        Args:
            selection: The selector, or "ilc".
            initial_model: A model from another point to start from.
        """
        selector = cast("SelectionName", "domp" if selection == WAVEFORM_LEARNING_SELECTION else selection)
        if self._last_loop and self._last_loop.post_inverse_dataset:
            options = FitOptions(selection=selector, **self._setup.dpd.get_fit_arguments())
            result = refit_post_inverse(self._last_loop, options)
        else:
            start = self._rescale_for_warm_start(initial_model) if initial_model else None
            result = self._last_loop = self._run_loop(selection, selector, start)
        if result.model is None:
            return result
        return replace(result, model=self._attach_metadata(result.model, result.history, selection))

    def summarize_training(self, result: Linearization, mode: TrainingMode) -> TrainingSummary:
        """Return what a row records of `result`."""
        diagnostics = list(result.diagnostics)
        if result.beyond_saturation:
            power_dbm = self._setup.amplifier.output_power_dbm
            papr_db = self._measurement.stimuli.training.papr_db
            message = (
                f"{power_dbm:+.1f} dBm with {papr_db:.1f} dB of PAPR needs peaks of {power_dbm + papr_db:+.1f} dBm, "
                f"and the amplifier delivered {power_dbm + papr_db - result.shortfall_db:+.1f} dBm."
            )
            diagnostics.append(Diagnostic(ProcedureCode.PEAK_POWER_SHORTFALL, message))
        search = result.model.search if result.model else None
        has_own_loop = result.stop_reason is not LoopStopReason.REFITTED
        return TrainingSummary(
            mode=mode,
            update_count=result.updates,
            history=[IterationRecord.model_validate(item) for item in result.history] if has_own_loop else [],
            stop_reason=f"{result.stopped} {search.stopped}" if search else result.stopped,
            beyond_saturation=result.beyond_saturation,
            peak_shortfall_db=result.raw_shortfall_db,
            diagnostics=diagnostics,
        )

    def convert_to_bench_unit(self, model: Model) -> Model:
        """Return `model` in sqrt(mW). A model from recordings has no absolute level, so it gets the baseline's RMS."""
        if model.origin.get("unit") == BENCH_UNIT:
            return model
        rescaled = model.rescale_input(self._baseline.signal_rms / model.input_rms)
        return replace(rescaled, origin=model.origin | {"unit": BENCH_UNIT})

    def _run_loop(self, selection: str, selector: SelectionName, start: Model | None) -> Linearization:
        bench, dpd, training = self._context.bench, self._setup.dpd, self._measurement.stimuli.training
        is_averaged = self._setup.bench.averages > 1
        return linearize(
            lambda drive: bench.measure_response(drive, active_mask=training.active_mask).samples,
            self._baseline.signal,
            sample_rate_hz=training.sample_rate_hz,
            bandwidth_hz=training.channel_plan.bandwidth_hz,
            channel_plan=training.channel_plan,
            passband_hz=bench.passband_hz,
            limits=build_training_limits(self._setup, training),
            max_peak=bench.max_peak,
            periodic=True,
            active_mask=training.active_mask,
            reference=training.reference,
            selection=selector,
            learning=dpd.learning,
            iterations=dpd.iterations,
            samples=dpd.samples,
            start=start,
            first_capture=None if is_averaged else self._baseline.capture.samples,
            keep_target=dpd.joint,
            on_update=partial(self._emit_iteration, selection),
            **dpd.get_fit_arguments(),
        )

    def _emit_iteration(self, selection: str, iteration: Iteration) -> None:
        event = IterationCompleted(
            point_index=self._measurement.point.index,
            selection=selection,
            update=iteration.update,
            nmse_db=iteration.nmse_db,
            acpr_lower_dbc=iteration.acpr_lower_dbc,
            acpr_upper_dbc=iteration.acpr_upper_dbc,
            coefficient_count=iteration.coefficients,
            is_best=iteration.is_best,
        )
        self._context.events.emit(event)

    def _attach_metadata(self, model: Model, history: list[Iteration], selection: str) -> Model:
        best = next(iteration for iteration in reversed(history) if iteration.is_best)
        manifest = self._context.directory.manifest
        origin = {
            "source": "simulated" if manifest.simulated else "measured",
            "setup": self._setup.name,
            "started": manifest.started,
            "selection": selection,
            "learning": self._setup.dpd.learning,
            "unit": BENCH_UNIT,
            "nmse_db": best.nmse_db,
            "acpr_dbc": best.acpr_dbc,
        }
        return replace(model, operating_point=self._describe_operating_point(), origin=origin)

    def _describe_operating_point(self) -> dict[str, float]:
        bias_point = self._context.bench.bias.point
        return {
            "carrier_hz": self._setup.carrier_hz + self._measurement.stimuli.training.frequency_offset_hz,
            **(asdict(bias_point) if bias_point else {}),
            "output_power_dbm": self._setup.amplifier.output_power_dbm,
            "gain_db": self._baseline.capture.power_dbm - convert_amplitude_to_db(self._baseline.signal_rms),
        }

    def _rescale_for_warm_start(self, model: Model) -> Model:
        """If only the output power differs, the model remains valid once it targets the new gain."""
        present, trained = self._describe_operating_point(), model.operating_point
        if any(present[key] != trained.get(key) for key in present.keys() - {"output_power_dbm", "gain_db"}):
            return model
        gain_ratio = convert_db_to_amplitude(present["gain_db"] - trained["gain_db"])
        return model.divide_gain(1 / gain_ratio)
