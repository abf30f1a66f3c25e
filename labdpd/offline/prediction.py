"""Prediction of the linearity that an amplifier reaches with a predistorter that was fitted to one recording.

The forward model that the predistorter was trained against cannot score it, because the predistorter cancels that
model's errors too. The dominant one is its linear extrapolation above the recorded peak, where a real amplifier
compresses further. The prediction therefore extrapolates a second model quadratically, and adds the held-out error of
the first.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
lazy from scipy import fft

from labdpd.core.blas import limit_blas_threads
from labdpd.core.decibels import convert_amplitude_to_db, convert_db_to_power
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import trim_burst_edges
from labdpd.dsp.power import compute_mean_power, compute_peak, compute_ratio_db
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.dsp.spectrum import compute_band_spectrum
from labdpd.identification.dataset import RegressionDataset, get_max_tap_offset, select_range_around_peak
from labdpd.identification.normal_equations import build_normal_equations
from labdpd.metrics.acpr import compute_adjacent_powers, compute_outer_carrier_powers
from labdpd.metrics.codes import MetricsCode
from labdpd.models.extrapolation import extrapolate_model
from labdpd.models.model import Model
from labdpd.models.terms import gmp
from labdpd.offline.codes import OfflineCode
from labdpd.offline.holdout import evaluate_held_out
from labdpd.offline.recording_pair import RecordingPair
from labdpd.offline.surrogate import generate_surrogates
from labdpd.signals.channel_plan import Band

PREDICTION_TOLERANCE_DB = 3.0  # the accuracy that a reported prediction must have
# Design choices that bound the run time.
_MAX_SAMPLE_COUNT = 1 << 17
_SURROGATE_SAMPLE_BUDGET = 1 << 16
_MIN_SURROGATE_COUNT = 2
_MAX_SURROGATE_COUNT = 6
_MIN_SURROGATE_LENGTH = 4096
_FIRST_SURROGATE_SEED = 100  # above the seeds of the surrogates that the predistorter is trained on
# The remaining values are heuristic. They were chosen on simulated amplifiers, against their noise-free output.
# The size rule drops terms that matter only at the peaks, so the second model adds a memoryless polynomial.
_POLYNOMIAL_ORDER = 5
_RIDGE = 1e-9
# The held-out error is noise, which the amplifier does not produce, or unmodeled distortion, which it does.
_HELD_OUT_ERROR_WEIGHT = 0.5
_MAX_HELD_OUT_ERROR_DB = -2.0  # relative to the error that the second model predicts
# The predistorted peak relative to the recorded one. Above it, the quadratic extrapolation reads across zero.
_MAX_EXTRAPOLATION_DB = 3.5
_MAX_EXTRAPOLATION_SPREAD_DB = 4.0  # between the results of quadratic and cubic extrapolation
_MAX_SIGNAL_DEVIATION_DB = 2.5  # between the prediction and any signal's result
# The recording has no drive beyond the adjacent channels, so the gain there is unknown.
_MAX_OUTER_FRACTION = 0.4
# With these faults, the recorded output may not be the amplifier's response. One recording cannot tell whether an
# I/Q imbalance or a DC offset is the receiver's, which a predistorter would add to the transmitted signal.
_INVALIDATING_CODES = frozenset(
    {
        MetricsCode.SWAPPED_INPUT_OUTPUT,
        MetricsCode.CLIPPED_CAPTURE,
        MetricsCode.IQ_IMBALANCE,
        MetricsCode.DC_OFFSET,
    }
)


@dataclass(frozen=True, kw_only=True)
class PredictedLinearity:
    """The linearity of the amplifier with predistortion, for a signal with the recording's spectrum, level and peaks.

    A value is None if the recording does not determine it within 3 dB.

    Attributes:
        amplifier_nmse_db: The held-out NMSE of the amplifier model on which the prediction rests.
        nmse_db: The NMSE of the output against the signal.
        acpr_dbc: The worse ACPR of the output.
        diagnostics: The reason for each value that is None.
    """

    amplifier_nmse_db: float
    nmse_db: float | None = None
    acpr_dbc: float | None = None
    diagnostics: tuple[Diagnostic, ...] = ()


class _ErrorLevels(NamedTuple):
    """The power of an error relative to the signal, in total and in the worse adjacent channel.

    `outer_fraction` is the fraction of its power that lies beyond the adjacent channels.
    """

    nmse_db: float
    acpr_dbc: float
    outer_fraction: float = 0.0


@limit_blas_threads
def predict_linearity(
    recordings: RecordingPair, y: Samples, predistorter: Model, amplifier: Model, held_out: slice
) -> PredictedLinearity:
    """Predict the NMSE and the ACPR with a predistorter, or give the reason why the recording cannot.

    With C the error of the extrapolated second model for the predistorted signal, and R the held-out error of
    `amplifier`, both in the band of the metric:

        prediction = 10 log10(C + R / 2)

    C is the mean over the recorded input and 2 to 6 surrogates that no training has seen. They have the recording's
    spectrum, amplitude distribution and length.

    Args:
        recordings: The recorded input, with its on-period, channel plan and observed band.
        y: The aligned output at unit gain, with the shape of the input.
        predistorter: The model to score.
        amplifier: The forward model that `predistorter` was trained against.
        held_out: The samples that `amplifier` was not trained on.
    """
    held_out_levels = _measure_held_out_error(recordings, y, amplifier, held_out)
    prediction = PredictedLinearity(amplifier_nmse_db=held_out_levels.nmse_db)
    if reason := _find_recording_limit(recordings):
        return replace(prediction, diagnostics=(_create_diagnostic("NMSE and ACPR are", reason),))

    x, mask = recordings.input_samples, recordings.active_mask
    indices = select_range_around_peak(x, range(len(x)), _MAX_SAMPLE_COUNT, mask)
    periodic = recordings.periodic and len(indices) == len(x)
    segment = slice(indices.start, indices.stop)
    x, y, mask = x[segment], y[segment], mask[segment]
    second_model = _fit_second_model(amplifier, x, y, mask)

    signals = [(x, mask, periodic)]
    signals += [(item, np.ones(len(item), bool), True) for item in _generate_test_signals(x, mask, periodic=periodic)]
    quadratic_levels, cubic_levels = [], []
    for signal, signal_mask, is_periodic in signals:
        drive = predistorter(signal, is_periodic)
        if reason := _find_peak_limit(drive[_create_valid_mask(signal_mask, periodic=is_periodic)], second_model):
            return replace(prediction, diagnostics=(_create_diagnostic("NMSE and ACPR are", reason),))
        outputs = tuple(extrapolate_model(second_model, drive, degree=k, periodic=is_periodic) for k in (2, 3))
        quadratic, cubic = _measure_errors(recordings, signal, outputs, signal_mask, periodic=is_periodic)
        quadratic_levels.append(quadratic)
        cubic_levels.append(cubic)

    values_db: list[float | None] = []
    names_by_reason: dict[str, list[str]] = {}
    for index, name in enumerate(("NMSE", "ACPR")):
        quadratic_db = [levels[index] for levels in quadratic_levels]
        reason = _find_model_limit(quadratic_db, held_out_levels[index])
        reason = reason or _find_extrapolation_limit(quadratic_levels, cubic_levels)
        if name == "NMSE":
            reason = reason or _find_band_limit(quadratic_levels)
        if reason:
            names_by_reason.setdefault(reason, []).append(name)
        values_db.append(
            None if reason else _add_held_out_error(_compute_mean_db(quadratic_db), held_out_levels[index])
        )
    diagnostics = tuple(
        _create_diagnostic(" and ".join(names) + (" are" if len(names) > 1 else " is"), reason)
        for reason, names in names_by_reason.items()
    )
    return replace(prediction, nmse_db=values_db[0], acpr_dbc=values_db[1], diagnostics=diagnostics)


def _generate_test_signals(x: Samples, active_mask: BoolArray, *, periodic: bool) -> list[Samples]:
    """Return surrogates as long as the on-period, so that their highest peak has the same weight as in `x`."""
    length = fft.next_fast_len(max(int(active_mask.sum()), _MIN_SURROGATE_LENGTH))
    count = min(max(_SURROGATE_SAMPLE_BUDGET // length, _MIN_SURROGATE_COUNT), _MAX_SURROGATE_COUNT)
    seeds = range(_FIRST_SURROGATE_SEED, _FIRST_SURROGATE_SEED + count)
    return generate_surrogates(x, active_mask, periodic=periodic, length=length, seeds=seeds)


def _create_valid_mask(active_mask: BoolArray, *, periodic: bool) -> BoolArray:
    """Return the on-period without the transients at the burst edges and at the ends of an aperiodic record."""
    is_valid = trim_burst_edges(active_mask).copy()
    if not periodic:
        margin = get_max_tap_offset(int(active_mask.sum()))
        is_valid[:margin] = is_valid[len(is_valid) - margin :] = False
    return is_valid


def _fit_second_model(amplifier: Model, x: Samples, y: Samples, active_mask: BoolArray) -> Model:
    """Add a polynomial that is fitted to the residual. A joint fit would have arbitrary out-of-band gain."""
    margin = get_max_tap_offset(int(active_mask.sum()))
    dataset = RegressionDataset(x, y - amplifier(x), (range(margin, len(x) - margin),), amplifier.input_scale)
    terms = gmp(_POLYNOMIAL_ORDER, 0)
    equations = build_normal_equations(dataset.restrict_to_bursts(active_mask), terms).add_ridge(_RIDGE)
    coefficients = np.append(amplifier.coefficients, equations.solve_coefficients())
    return replace(amplifier, terms=(*amplifier.terms, *terms), coefficients=coefficients)


def _measure_held_out_error(recordings: RecordingPair, y: Samples, amplifier: Model, held_out: slice) -> _ErrorLevels:
    target, estimate = evaluate_held_out(amplifier, recordings.input_samples, y, held_out, recordings.active_mask)
    error = estimate - target
    plan, sample_rate_hz = recordings.channel_plan, recordings.sample_rate_hz
    adjacent_power = max(compute_adjacent_powers(compute_band_spectrum(error, sample_rate_hz), plan))
    carrier_power = min(compute_outer_carrier_powers(compute_band_spectrum(target, sample_rate_hz), plan))
    return _ErrorLevels(
        nmse_db=compute_ratio_db(compute_mean_power(error), compute_mean_power(target)),
        acpr_dbc=compute_ratio_db(adjacent_power, carrier_power) if carrier_power else 0.0,
    )


def _measure_errors(
    recordings: RecordingPair, signal: Samples, outputs: tuple[Samples, ...], active_mask: BoolArray, *, periodic: bool
) -> list[_ErrorLevels]:
    """Return the NMSE and the ACPR of each output for `signal`."""
    plan, sample_rate_hz = recordings.channel_plan, recordings.sample_rate_hz
    is_valid = _create_valid_mask(active_mask, periodic=periodic)
    spectrum = compute_band_spectrum(signal, sample_rate_hz, periodic=periodic, active_mask=active_mask)
    signal_powers = compute_adjacent_powers(spectrum, plan)
    carrier_powers = compute_outer_carrier_powers(spectrum, plan)
    valid_signal = signal[is_valid]
    inner_band = Band(plan.adjacent_bands[0].low_hz, plan.adjacent_bands[1].high_hz)
    levels = []
    for output in outputs:
        error = output[is_valid] / estimate_complex_gain(valid_signal, output[is_valid]) - valid_signal
        # The error gets no window, which would attenuate a dominant peak near an end.
        error_spectrum = compute_band_spectrum(error, sample_rate_hz, periodic=True)
        error_powers = compute_adjacent_powers(error_spectrum, plan)
        inner_power = error_spectrum.compute_band_power(inner_band.center_hz, inner_band.width_hz)
        acpr_dbc = max(map(compute_ratio_db, np.add(error_powers, signal_powers), carrier_powers, strict=True))
        nmse_db = compute_ratio_db(compute_mean_power(error), compute_mean_power(valid_signal))
        levels.append(_ErrorLevels(nmse_db, acpr_dbc, 1 - inner_power / (compute_mean_power(error) or 1)))
    return levels


def _find_recording_limit(recordings: RecordingPair) -> str | None:
    if not recordings.observes_adjacent_channels:
        return (
            "the recording does not contain both adjacent channels, so the distortion in them is unknown. Record a "
            f"bandwidth of at least {recordings.channel_plan.span_hz / 1e6:.4g} MHz"
        )
    if codes := [diagnostic.code for diagnostic in recordings.diagnostics if diagnostic.code in _INVALIDATING_CODES]:
        return f"the recording has the fault `{codes[0]}`. Correct it and record again"
    return None


def _find_peak_limit(drive: Samples, amplifier: Model) -> str | None:
    extrapolation_db = convert_amplitude_to_db(compute_peak(drive) / amplifier.input_scale)
    if extrapolation_db <= _MAX_EXTRAPOLATION_DB:
        return None
    return (
        f"the predistorted peaks are {extrapolation_db:.1f} dB above the recorded ones, and the amplifier model "
        f"extrapolates by at most {_MAX_EXTRAPOLATION_DB:g} dB. Reduce the level or the PAPR, or train in closed loop"
    )


def _find_model_limit(quadratic_db: list[float], held_out_db: float) -> str | None:
    """Return why a metric is undetermined, from its values for each signal and its held-out error."""
    predicted_db = _compute_mean_db(quadratic_db)
    if held_out_db > predicted_db + _MAX_HELD_OUT_ERROR_DB:
        return (
            "the remaining distortion is near or below the amplifier model's held-out error, which consists of noise "
            "and unmodeled behavior. Record with a higher SNR, or measure the result"
        )
    mean_db = _add_held_out_error(predicted_db, held_out_db)
    deviation_db = max(abs(_add_held_out_error(level_db, held_out_db) - mean_db) for level_db in quadratic_db)
    if deviation_db > _MAX_SIGNAL_DEVIATION_DB:
        return (
            f"the results for signals with equal statistics deviate from their mean by up to {deviation_db:.1f} dB. "
            "Record more samples, or fit fewer coefficients"
        )
    return None


def _find_extrapolation_limit(quadratic_levels: list[_ErrorLevels], cubic_levels: list[_ErrorLevels]) -> str | None:
    """Return a reason if either metric depends on the extrapolation, because the same peaks limit both."""
    for index in range(2):
        quadratic_db, cubic_db = ([item[index] for item in items] for items in (quadratic_levels, cubic_levels))
        if abs(_compute_mean_db(quadratic_db) - _compute_mean_db(cubic_db)) > _MAX_EXTRAPOLATION_SPREAD_DB:
            return (
                "the result depends on the amplifier's response above the recorded peak. Train in closed loop, or "
                "measure the result"
            )
    return None


def _find_band_limit(levels: list[_ErrorLevels]) -> str | None:
    if max(item.outer_fraction for item in levels) <= _MAX_OUTER_FRACTION:
        return None
    return (
        f"over {_MAX_OUTER_FRACTION:.0%} of the error is beyond the adjacent channels, where the recording does not "
        "show the amplifier's gain. Measure the result"
    )


def _compute_mean_db(values_db: list[float]) -> float:
    return compute_ratio_db(sum(map(convert_db_to_power, values_db)), len(values_db))


def _add_held_out_error(level_db: float, held_out_db: float) -> float:
    return compute_ratio_db(
        convert_db_to_power(level_db) + _HELD_OUT_ERROR_WEIGHT * convert_db_to_power(held_out_db), 1
    )


def _create_diagnostic(subject: str, reason: str) -> Diagnostic:
    message = f"The predicted {subject} withheld: {reason}."
    return Diagnostic(OfflineCode.PREDICTION_WITHHELD, message, Severity.INFO)
