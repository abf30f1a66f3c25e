"""Identification of an amplifier model or a predistorter from a pair of recordings."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np

from labdpd.core.decibels import convert_amplitude_to_db
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import InputError
from labdpd.dpd.codes import DpdCode
from labdpd.dpd.model_inversion import invert_model
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import select_active, trim_burst_edges
from labdpd.dsp.peak_limiting import clip_magnitude
from labdpd.dsp.power import compute_peak, compute_rms
from labdpd.dsp.slow_phase import remove_slow_phase
from labdpd.dsp.sync.intrinsic_delay import restore_intrinsic_delay
from labdpd.identification.dataset import RegressionDataset, select_range_around_peak
from labdpd.identification.frequency_weighting import design_weighting
from labdpd.identification.interference import remove_spurs
from labdpd.identification.options import FitOptions, SelectionName
from labdpd.identification.pipeline import identify_model
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.nmse import compute_model_nmse_db
from labdpd.models.model import Model, Role
from labdpd.models.search_history import SearchHistory
from labdpd.offline.codes import OfflineCode
from labdpd.offline.holdout import MIN_ON_PERIOD_LENGTH, evaluate_held_out, split_recording
from labdpd.offline.paths import validate_output_path
from labdpd.offline.prediction import PREDICTION_TOLERANCE_DB, PredictedLinearity, predict_linearity
from labdpd.offline.recording_pair import RecordingPair, read_recording_pair
from labdpd.offline.surrogate import generate_surrogates

# A design choice that bounds the run time of the iterative inversion.
_MAX_INVERSION_SAMPLE_COUNT = 1 << 17
# Heuristic. They were chosen on simulated amplifiers, by the true ACPR of signals that were not recorded.
_SURROGATE_LENGTH = 1 << 14
_SURROGATE_PEAK_COUNT = 8
_JUNCTION_TAPER_LENGTH = 32
# A design choice: the largest difference of the held-out NMSE between two cuts of a pair that the delay may cause.
_MAX_INTRINSIC_DELAY_COST_DB = 0.2
# A heuristic: the peak extrapolation from which on the user is warned.
_MAX_PEAK_EXTRAPOLATION_DB = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class FitResult:
    """The result of `fit_recordings`.

    Attributes:
        model: The amplifier model or the predistorter.
        model_path: The file that the model was saved to, if any.
        recordings: The aligned samples, with the delay, the gain and the channel plan.
        held_out_target: The samples that the model should reproduce, shape (m,). For an amplifier model they are the
            recorded output. For a predistorter they are the input, to be recovered from the recorded output.
        held_out_estimate: The model's estimate of `held_out_target`, shape (m,).
        prediction: The predicted linearity with the predistorter, or None for an amplifier model.
        diagnostics: The faults in the recordings, and warnings about the model.
    """

    model: Model
    model_path: Path | None = None
    recordings: RecordingPair = field(repr=False)
    held_out_target: Samples = field(repr=False)
    held_out_estimate: Samples = field(repr=False)
    prediction: PredictedLinearity | None = None
    diagnostics: tuple[Diagnostic, ...]

    @property
    def nmse_db(self) -> float:
        """The NMSE of `held_out_estimate` against `held_out_target`, without gain correction."""
        return compute_model_nmse_db(self.held_out_target, self.held_out_estimate)

    @property
    def coefficient_count(self) -> int:
        """The number of complex coefficients."""
        return len(self.model.terms)

    @property
    def search(self) -> SearchHistory:
        """The history of the term selection."""
        assert self.model.search is not None  # `identify_model` always records it
        return self.model.search

    def to_dict(self) -> dict[str, object]:
        """Return the keys of `labdpd fit --json`."""
        result: dict[str, object] = {
            "role": self.model.role,
            "coefficients": self.coefficient_count,
            "nmse_db": self.nmse_db,
        }
        if self.prediction:
            result["amplifier_nmse_db"] = self.prediction.amplifier_nmse_db
            result["predicted_nmse_db"] = self.prediction.nmse_db
            result["predicted_acpr_dbc"] = self.prediction.acpr_dbc
        result |= {
            "held_out_samples": len(self.held_out_target),
            "stopped": self.search.stopped,
            **self.recordings.to_dict(),
            "estimator": self.search.estimator,
            "learning_curve": self.search.learning_curve,
            "model": str(self.model_path) if self.model_path else None,
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
        }
        for diagnostic in self.diagnostics:
            if diagnostic.code == OfflineCode.PEAKS_EXTRAPOLATED:
                result["advice"] = diagnostic.message
        return result


def fit_recordings(  # noqa: PLR0913
    input_path: str | PathLike[str],
    output_path: str | PathLike[str],
    *,
    role: Role = "dpd",
    model_path: str | PathLike[str] | None = None,
    sample_rate_hz: float | None = None,
    output_rate_hz: float | None = None,
    bandwidth_hz: float | None = None,
    selection: SelectionName = "domp",
    max_coefficients: int | None = None,
    estimator: str = "ls",
) -> FitResult:
    """Fit a predistorter or an amplifier model to two recordings, as `labdpd fit` does.

    About 90 % of the on-period train the model, and the remainder is held out for scoring.

    Args:
        input_path: The amplifier's input. "FILE:NAME" selects a variable or columns.
        output_path: The amplifier's output, with any delay, gain and length.
        role: "dpd" for a predistorter, which preserves the amplifier's average gain, or "pa" for an amplifier model,
            which reproduces the scale and phase of the output file.
        model_path: The JSON file to save the model to. By default the model is not saved.
        sample_rate_hz: The sample rate of files that store none. It must match a stored rate.
        output_rate_hz: Replaces `sample_rate_hz` for the output.
        bandwidth_hz: The channel bandwidth. By default it is estimated from the input's spectrum.
        selection: The term selection: "domp", "hc" for hill climbing, or "ls" for none.
        max_coefficients: The maximum number of complex coefficients.
        estimator: "ls" for least squares, or an adaptive algorithm such as "nlms" or "rls".

    Returns:
        The model, its held-out NMSE and the diagnostics.

    Raises:
        InputError: If an option is invalid, a file cannot be read, the recordings are unrelated, or `model_path` is
            not writable or is one of the recordings. Options and `model_path` are checked before any file is read.
    """
    if role not in ("dpd", "pa"):
        raise InputError(f"role is {role!r}. Specify 'dpd' or 'pa'.")
    options = FitOptions(selection=selection, max_coefficients=max_coefficients, estimator=estimator.lower())
    if model_path is not None:
        validate_output_path(Path(model_path), [Path(input_path), Path(output_path)])
    recordings = read_recording_pair(
        Path(input_path),
        Path(output_path),
        sample_rate_hz=sample_rate_hz,
        output_rate_hz=output_rate_hz,
        bandwidth_hz=bandwidth_hz,
    )
    _validate_on_period(recordings)
    recordings = _remove_spurs(_remove_slow_phase(recordings))
    result = _fit_amplifier(recordings, options) if role == "pa" else _fit_predistorter(recordings, options)
    model = _attach_metadata(result, role)
    if model_path is not None:
        model.save(model_path)
    return replace(result, model=model, model_path=None if model_path is None else Path(model_path))


def _validate_on_period(recordings: RecordingPair) -> None:
    sample_count = np.count_nonzero(trim_burst_edges(recordings.active_mask))
    if sample_count < MIN_ON_PERIOD_LENGTH:
        raise InputError(
            f"The on-period of {recordings.input_path} has {sample_count} samples without its edges, and the fit "
            f"requires {MIN_ON_PERIOD_LENGTH}. Record longer bursts, or more of them.",
            code=DpdCode.ON_PERIOD_TOO_SHORT,
        )


def _remove_slow_phase(recordings: RecordingPair) -> RecordingPair:
    """Return the recordings without the phase noise that would conceal the gain of further terms."""
    mask, recorded = recordings.active_mask, recordings.output_samples
    corrected = remove_slow_phase(recordings.input_samples, recorded, periodic=recordings.periodic, active_mask=mask)
    if corrected is recorded:
        return recordings
    phase_deg = np.degrees(np.angle(select_active(corrected * recorded.conj(), mask)).std())
    message = f"A slow phase of {phase_deg:.2g} degrees RMS was removed from the output. The NMSE values exclude it."
    diagnostic = Diagnostic(OfflineCode.SLOW_PHASE_REMOVED, message, Severity.INFO)
    return replace(recordings, output_samples=corrected, diagnostics=(*recordings.diagnostics, diagnostic))


def _remove_spurs(recordings: RecordingPair) -> RecordingPair:
    """Return the recordings without the spurs that would conceal the gain of further terms."""
    # Without a diagnosed spur, a line in the residual is more likely to be unmodeled distortion of a burst.
    if all(diagnostic.code != MetricsCode.SPUR for diagnostic in recordings.diagnostics):
        return recordings
    mask, recorded = recordings.active_mask, recordings.output_samples
    corrected = remove_spurs(recordings.input_samples, recorded, periodic=recordings.periodic, active_mask=mask)
    if corrected is recorded:
        return recordings
    level_dbc = compute_model_nmse_db(select_active(corrected, mask), select_active(recorded, mask))
    message = (
        f"Spurs of {level_dbc:.0f} dBc in total were removed from the output. The NMSE and ACPR values exclude them."
    )
    diagnostic = Diagnostic(OfflineCode.SPURS_REMOVED, message, Severity.INFO)
    return replace(recordings, output_samples=corrected, diagnostics=(*recordings.diagnostics, diagnostic))


def _fit_amplifier(recordings: RecordingPair, options: FitOptions) -> FitResult:
    x, mask = recordings.input_samples, recordings.active_mask
    y = recordings.output_samples * recordings.gain
    training, held_out = split_recording(x, mask)
    model = _identify_amplifier(x, y, training, mask, options)
    target, estimate = evaluate_held_out(model, x, y, held_out, mask)
    # The terms are selected on the aligned pair, so that they do not depend on the cut. If they can also represent the
    # intrinsic delay, the model keeps it, and then fits other pairs on the same time base.
    if not recordings.periodic and (delayed := restore_intrinsic_delay(x, y, recordings.delay_samples)) is not y:
        refit_options = FitOptions("ls", terms=model.terms, estimator=options.estimator)
        refit = _identify_amplifier(x, delayed, training, mask, refit_options)
        refit_pair = evaluate_held_out(refit, x, delayed, held_out, mask)
        cost_db = compute_model_nmse_db(*refit_pair) - compute_model_nmse_db(target, estimate)
        if cost_db <= _MAX_INTRINSIC_DELAY_COST_DB:
            model, (target, estimate) = replace(refit, search=model.search), refit_pair
    return FitResult(
        model=model,
        recordings=recordings,
        held_out_target=target,
        held_out_estimate=estimate,
        diagnostics=recordings.diagnostics,
    )


def _fit_predistorter(recordings: RecordingPair, options: FitOptions) -> FitResult:
    """Identify a unit-gain amplifier model, and train the predistorter against it."""
    x, mask = recordings.input_samples, recordings.active_mask
    input_rms = compute_rms(select_active(x, mask))
    y = recordings.output_samples * (input_rms / compute_rms(select_active(recordings.output_samples, mask)))
    training, held_out = split_recording(x, mask)

    # The inversion drives this model beyond its training range, where a compact model extrapolates best.
    amplifier = _identify_amplifier(x, y, training, mask, FitOptions().configure_for_predistorter())
    amplifier_nmse_db = compute_model_nmse_db(*evaluate_held_out(amplifier, x, y, held_out, mask))

    inversion_range = select_range_around_peak(x, training, _MAX_INVERSION_SAMPLE_COUNT, mask)
    inversion_slice = slice(inversion_range.start, inversion_range.stop)
    weighting_filter = None
    if recordings.channel_plan.span_hz <= recordings.sample_rate_hz:
        weighting_filter = design_weighting(recordings.sample_rate_hz, recordings.channel_plan).taps
    training_signal, training_mask = _append_surrogate(x[inversion_slice], mask[inversion_slice])
    predistorter = invert_model(
        amplifier,
        amplifier_nmse_db,
        training_signal,
        options.configure_for_predistorter(),
        weighting_filter,
        active_mask=training_mask,
    )

    prediction = predict_linearity(recordings, y, predistorter, amplifier, held_out)
    predistorted_peak = compute_peak(predistorter(x[inversion_slice]))
    peak_diagnostics = _diagnose_peak_extrapolation(predistorted_peak, amplifier.input_scale)
    target, estimate = evaluate_held_out(predistorter, y, x, held_out, mask)
    return FitResult(
        # `apply` scales by this RMS, so it must be that of the whole on-period and not of the inversion range.
        model=replace(predistorter, input_rms=input_rms),
        recordings=recordings,
        held_out_target=target,
        held_out_estimate=estimate,
        prediction=prediction,
        diagnostics=(*recordings.diagnostics, *peak_diagnostics, *prediction.diagnostics),
    )


def _append_surrogate(x: Samples, active_mask: BoolArray) -> tuple[Samples, BoolArray]:
    """Return `x` followed by a surrogate that reaches the peak of `x` several times, and the on-period of the result.

    A recording has only a few peaks near its maximum, and a predistorter would overfit them.
    """
    (surrogate,) = generate_surrogates(
        x, active_mask, periodic=False, length=_SURROGATE_LENGTH, seeds=[0], peak_count=_SURROGATE_PEAK_COUNT
    )
    # The clipping keeps the predistorter's `input_scale` and `max_peak` relative to the recorded peak.
    signal = np.append(x, clip_magnitude(surrogate, compute_peak(x)))
    # A step at the junction would drive the amplifier model outside the recorded band.
    offsets = np.arange(-_JUNCTION_TAPER_LENGTH, _JUNCTION_TAPER_LENGTH)
    signal[len(x) + offsets] *= np.sin(np.pi / 2 * offsets / _JUNCTION_TAPER_LENGTH) ** 2
    return signal, np.pad(active_mask, (0, len(surrogate)), constant_values=True)


def _identify_amplifier(x: Samples, y: Samples, training: range, active_mask: BoolArray, options: FitOptions) -> Model:
    training_peak = compute_peak(x[training.start : training.stop])
    dataset = RegressionDataset(x, y, (training,), training_peak)
    return identify_model(dataset.restrict_to_bursts(active_mask), options)


def _diagnose_peak_extrapolation(predistorted_peak: float, training_peak: float) -> list[Diagnostic]:
    extrapolation_db = convert_amplitude_to_db(predistorted_peak / training_peak)
    if extrapolation_db <= _MAX_PEAK_EXTRAPOLATION_DB:
        return []
    message = (
        f"The predistorted peaks are {extrapolation_db:.1f} dB above the recording's, where the amplifier model "
        "extrapolates, so the predistorter undercorrects them. `labdpd run` and `labdpd.linearize` train in closed "
        "loop and cover those peaks."
    )
    return [Diagnostic(OfflineCode.PEAKS_EXTRAPOLATED, message)]


def _attach_metadata(result: FitResult, role: Role) -> Model:
    """Return the model with the conditions that `apply` and `export` read from its file."""
    recordings = result.recordings
    return replace(
        result.model,
        role=role,
        sample_rate_hz=recordings.sample_rate_hz,
        channel_plan=recordings.channel_plan,
        operating_point={"carrier_hz": recordings.carrier_hz, "gain_db": recordings.gain_db},
        origin={
            "source": "recordings",
            "files": [recordings.input_path.name, recordings.output_path.name],
            "unit": recordings.unit,
            "nmse_db": result.nmse_db,
            "acpr_dbc": result.prediction.acpr_dbc if result.prediction else None,
            "acpr_tolerance_db": PREDICTION_TOLERANCE_DB,
        },
    )
