"""Attribution of the error of an aligned capture to its causes."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from labdpd.core.blas import limit_blas_threads
from labdpd.core.decibels import MIN_POWER_RATIO, convert_db_to_amplitude, convert_db_to_power, convert_power_to_db
from labdpd.dsp.arrays import BoolArray, RealArray, Samples, select_segments
from labdpd.dsp.bursts import compute_active_power, detect_active_mask, iterate_active_blocks, trim_burst_edges
from labdpd.dsp.power import compute_mean_power
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.dsp.spectrum import Spectrum, estimate_psd
from labdpd.metrics.am_am import compute_am_curves
from labdpd.metrics.diagnosis.capture_model import CaptureModel
from labdpd.metrics.diagnosis.gain_steps import find_gain_steps, remove_gain_steps
from labdpd.metrics.diagnosis.gain_trajectory import BLOCK_LENGTH, MIN_BLOCK_COUNT, GainTrajectory
from labdpd.metrics.diagnosis.slow_variation import measure_slow_variation
from labdpd.metrics.diagnosis.spurs import Spur, find_spurs
from labdpd.metrics.nmse import compute_nmse_db

# These values are heuristic. The tests check them on one synthetic error per cause.
_SEGMENT_COUNT = 16  # bounds the work on a long capture
_SEGMENT_LENGTH = 1 << 13
_PSD_LENGTH = 256
_REPORTED_RANGE_DB = 20  # a cause below 1 % of the error is omitted
_FLAT_BAND_FRACTION = 0.4  # of the sample rate, on each side; anti-alias filters attenuate the noise beyond it
_NOISE_FLOOR_QUANTILE = 0.2
_MAX_NOISE_RIPPLE = 1.5  # a bin further above the floor contains distortion
_STOPBAND_POWER_RATIO = 0.5  # a bin that loses 3 dB lies outside the instruments' bandwidth
# These taps resolve a ripple whose period is at least 1/32 of the sample rate.
_LINEAR_DELAYS = tuple(sign * delay for delay in (1, 2, 3, *range(4, 33, 2)) for sign in (-1, 1))
_SAMPLES_PER_DELAY = 64  # a short capture is fitted with fewer taps
_MIN_DELAY = 8
_SPUR_HALF_WIDTH = 3  # bins of the error spectrum
_MIN_MODEL_LENGTH = 256
# Noise is measured on the two quarters of the samples with the lowest envelope, which must agree within 1 dB.
_MAX_NOISE_MISMATCH = 1.26
_MAX_QUARTER_LENGTH = 4096
_MIN_QUARTER_LENGTH = 256
_ENVELOPE_DELAYS = range(-2, 3)
_MEMORY_DELAYS = np.arange(-16, 65, 2)
_NOISE_TEST_TOLERANCE = 0.05  # relative to the moment that is tested
_NOISE_TEST_SIGNIFICANCE = 4  # standard errors of that moment


class ErrorCause(StrEnum):
    """A source of error. The values are keys of `error_shares_db` in `labdpd analyze --json`."""

    NOISE = "noise"
    SATURATION = "saturation"
    BANDWIDTH = "bandwidth"
    DRIFT = "drift"
    MODEL = "model"
    PHASE_NOISE = "phase_noise"
    SPUR = "spur"
    FREQUENCY_RESPONSE = "frequency_response"
    IQ_IMBALANCE = "iq_imbalance"
    DC_OFFSET = "dc_offset"


# The causes that are independent of the signal. They differ between captures, and no model can remove them.
RANDOM_CAUSES = frozenset({ErrorCause.NOISE, ErrorCause.PHASE_NOISE, ErrorCause.SPUR, ErrorCause.DRIFT})
# The causes that have a diagnostic. A share may be significant below the threshold of that diagnostic.
_FAULT_CAUSES = RANDOM_CAUSES - {ErrorCause.NOISE} | {ErrorCause.IQ_IMBALANCE, ErrorCause.DC_OFFSET}


_DESCRIPTIONS = {
    ErrorCause.NOISE: "noise",
    ErrorCause.SATURATION: "saturation",
    ErrorCause.BANDWIDTH: "the instruments' bandwidth",
    ErrorCause.DRIFT: "gain drift or a gain step",
    ErrorCause.PHASE_NOISE: "phase noise",
    ErrorCause.SPUR: "a spur",
    ErrorCause.FREQUENCY_RESPONSE: "the linear frequency response (gain or group delay ripple)",
    ErrorCause.IQ_IMBALANCE: "I/Q imbalance",
    ErrorCause.DC_OFFSET: "a DC offset (carrier leakage)",
    ErrorCause.MODEL: "distortion that a model could remove",
}
_REMEDIES = {
    ErrorCause.NOISE: "Average more captures, or lower the analyzer's attenuation.",
    ErrorCause.SATURATION: "Lower the output power, or reduce the crest factor.",
    ErrorCause.BANDWIDTH: "Use a higher sample rate, instruments with more bandwidth, or a narrower carrier.",
    ErrorCause.DRIFT: "Let the amplifier warm up, and switch off the receiver's AGC.",
    ErrorCause.PHASE_NOISE: "Share the local oscillator, or select the instruments' best close-in phase noise setting.",
    ErrorCause.SPUR: "Capture with the drive off, and move the analyzer's center frequency, to find its source.",
    ErrorCause.FREQUENCY_RESPONSE: "A predistorter can equalize it. If the analyzer causes it, calibrate the analyzer.",
    ErrorCause.IQ_IMBALANCE: "Run the I/Q alignment of the generator and of the analyzer.",
    ErrorCause.DC_OFFSET: "Run the I/Q alignment of the generator and of the analyzer.",
    ErrorCause.MODEL: "Apply predistortion, or allow more coefficients.",
}


@dataclass(frozen=True)
class ErrorBudget:
    """An estimate of how much each cause contributes to the NMSE.

    Attributes:
        nmse_db: The total NMSE.
        shares_db: The NMSE that each cause would produce alone, largest first. Causes 20 dB or more below the total are
            omitted.
    """

    nmse_db: float
    shares_db: dict[ErrorCause, float]

    @property
    def cause(self) -> ErrorCause:
        """The dominant cause."""
        return max(self.shares_db, key=self.shares_db.__getitem__)

    @property
    def irreducible_db(self) -> float | None:
        """The sum of the shares of `RANDOM_CAUSES`, which no model can remove, or None if there is no such share."""
        ratio = sum(convert_db_to_power(share) for cause, share in self.shares_db.items() if cause in RANDOM_CAUSES)
        return convert_power_to_db(ratio) if ratio else None

    @property
    def has_fault(self) -> bool:
        """Whether a share is a fault of the bench: phase noise, a spur, drift, I/Q imbalance or a DC offset."""
        return not _FAULT_CAUSES.isdisjoint(self.shares_db)

    @property
    def message(self) -> str:
        """A summary for display, with the remedy for the dominant cause."""
        dominant_cause = self.cause
        summary = (
            f"The NMSE of {self.nmse_db:.1f} dB is limited by {_DESCRIPTIONS[dominant_cause]}, "
            f"at {self.shares_db[dominant_cause]:.1f} dB"
        )
        others = [
            f"{cause.replace('_', ' ')} {share_db:.1f} dB"
            for cause, share_db in self.shares_db.items()
            if cause != dominant_cause
        ]
        if others:
            summary += f" (then {', '.join(others)})"
        return f"{summary}. {_REMEDIES[dominant_cause]}"


@limit_blas_threads
def compute_error_budget(
    reference: Samples,
    measured: Samples,
    *,
    sample_rate_hz: float,
    repeat: Samples | None = None,
    passband_hz: float | None = None,
) -> ErrorBudget:
    """Split the NMSE of the on-period of a capture into estimated contributions.

    - Saturation: the energy of the reference above the saturated amplitude of the AM/AM curve.
    - Frequency response, I/Q imbalance and DC offset: the error that these terms remove from a behavioral model.
    - Phase noise and drift: the slow variations of the model's gain that the envelope does not explain.
    - Spur: the tones in the model's residual that are not distortion products.
    - Noise: half the power of the difference between two captures, without the above. Without `repeat`, it is the flat
      floor of the model's residual, and it is omitted unless that residual is independent of the envelope.
    - Bandwidth: the error above the noise at frequencies that the instruments do not pass.
    - Model: the remainder.

    Args:
        reference: The ideal signal, shape (N,).
        measured: The capture, aligned to `reference`, shape (N,).
        sample_rate_hz: The sample rate.
        repeat: A second aligned capture of the same drive, shape (N,). It gives a more accurate noise estimate.
        passband_hz: The two-sided bandwidth in which predistortion has an effect, by default the sample rate.

    Returns:
        The total and the contributions.

    Raises:
        InputError: If `reference` or `measured` is not a finite, nonzero vector, or their lengths differ.
    """
    nmse_db = compute_nmse_db(reference, measured)
    mask = trim_burst_edges(detect_active_mask(reference))
    curves = compute_am_curves(reference, measured)
    gain = curves.average_gain
    ratios = {ErrorCause.SATURATION: _compute_clipping_ratio(reference, mask, curves.saturation / abs(gain))}
    if (active_count := int(np.count_nonzero(mask))) >= _MIN_MODEL_LENGTH:
        max_delay = max(active_count // _SAMPLES_PER_DELAY, _MIN_DELAY)
        delays = [delay for delay in _LINEAR_DELAYS if abs(delay) <= max_delay]
        model = CaptureModel(reference, measured / gain, linear_delays=delays)
        if repeat is not None:
            repeat = repeat[model.residual.indices] / estimate_complex_gain(reference, repeat, mask)
        ratios |= _measure_causes(model, repeat, (passband_hz or sample_rate_hz) / sample_rate_hz, nmse_db)
    ratios[ErrorCause.MODEL] = convert_db_to_power(nmse_db) - sum(max(ratio, 0) for ratio in ratios.values())
    return ErrorBudget(nmse_db, _rank_significant_causes(ratios, nmse_db))


def _measure_causes(
    model: CaptureModel, repeat: Samples | None, passband_cycles: float, nmse_db: float
) -> dict[ErrorCause, float]:
    """Return the error power, relative to the signal, of each cause except saturation and distortion.

    `repeat` holds the second capture at the indices of the model's residual.
    """
    min_level_db = nmse_db - _REPORTED_RANGE_DB
    trajectory = GainTrajectory(model)
    # The alignment of a periodic capture turns drift and phase noise into a step at the capture's former start.
    step_gain = (trajectory.log_gain - remove_gain_steps(trajectory, find_gain_steps(trajectory))).real
    variation = measure_slow_variation(trajectory, trajectory.log_gain - step_gain, convert_db_to_power(min_level_db))
    drift_ratio = 0.0
    if step_gain.any() or variation.drift_db:
        drift_nepers = math.log(convert_db_to_amplitude(variation.drift_db))
        drift_ratio = trajectory.compute_variance(step_gain + drift_nepers * trajectory.ramp)
    spurs = find_spurs(model, variation.phase_variance + drift_ratio, min_level_db)

    indices, prediction, residual = model.residual
    x, y = model.x[indices], model.y[indices]
    signal_power = compute_mean_power(x)
    error_spectrum = _estimate_spectrum(y - x)
    offset_cycles = np.abs(error_spectrum.frequency_hz)
    in_passband = offset_cycles <= passband_cycles / 2
    is_spur = _mark_spur_bins(error_spectrum, spurs)
    phase_variance = variation.phase_variance
    if repeat is None:
        residual, _ = _remove_slow_gain(trajectory, prediction, residual)
        residual_power = np.minimum(_estimate_spectrum(residual).power, error_spectrum.power)
        noise_power = _estimate_noise_floor(residual_power, in_passband & (offset_cycles < _FLAT_BAND_FRACTION))
        proven_power = min(_measure_envelope_independent_power(model, residual), float(noise_power.sum()))
        noise_ratio = proven_power / signal_power
    else:
        difference, difference_phase_variance = _remove_slow_gain(trajectory, prediction, y - repeat)
        # The difference shows phase noise even where the amplifier's own slow response hides it.
        phase_variance = phase_variance or difference_phase_variance / 2
        noise_power = _estimate_spectrum(difference).power / 2
        noise_power[is_spur] = np.minimum(noise_power[is_spur], np.median(noise_power))
        noise_ratio = float(noise_power.sum()) / signal_power

    is_attenuated = _estimate_spectrum(y).power < _STOPBAND_POWER_RATIO * _estimate_spectrum(x).power
    excess_ratios = (error_spectrum.power - noise_power) * ~is_spur / signal_power
    impairments = model.impairments
    return {
        ErrorCause.NOISE: noise_ratio,
        ErrorCause.BANDWIDTH: float(excess_ratios[~in_passband | is_attenuated].sum()),
        ErrorCause.DRIFT: drift_ratio,
        ErrorCause.PHASE_NOISE: phase_variance,
        ErrorCause.SPUR: sum(spur.power_ratio for spur in spurs),
        ErrorCause.FREQUENCY_RESPONSE: impairments.linear_memory - max(float(excess_ratios[is_attenuated].sum()), 0),
        ErrorCause.IQ_IMBALANCE: impairments.iq_image,
        ErrorCause.DC_OFFSET: impairments.dc_offset,
    }


def _estimate_spectrum(samples: Samples) -> Spectrum:
    """Return the spectrum over the frequency in cycles per sample."""
    indices = np.r_[tuple(select_segments(len(samples), _SEGMENT_COUNT, _SEGMENT_LENGTH))]
    return estimate_psd(samples[indices], 1, _PSD_LENGTH)


def _mark_spur_bins(spectrum: Spectrum, spurs: list[Spur]) -> NDArray[np.bool_]:
    distances = spectrum.frequency_hz[:, None] - [spur.offset_cycles for spur in spurs]
    return np.asarray((np.abs(distances) * len(spectrum.power) < _SPUR_HALF_WIDTH).any(axis=1))


def _remove_slow_gain(trajectory: GainTrajectory, prediction: Samples, error: Samples) -> tuple[Samples, float]:
    """Return `error` without any significant slow variation of gain or phase, and the variance of that phase."""
    block_count = len(trajectory.times)
    if block_count < MIN_BLOCK_COUNT:
        return error, 0.0
    prediction_blocks, error_blocks = (
        samples[: block_count * BLOCK_LENGTH].reshape(block_count, -1) for samples in (prediction, error)
    )
    energies = np.maximum(np.vecdot(prediction_blocks, prediction_blocks).real, MIN_POWER_RATIO)
    gains = np.vecdot(prediction_blocks, error_blocks) / energies
    gain_variance, phase_variance = map(trajectory.compute_slow_variance, (gains.real, gains.imag))
    slow_gains = gains.real * bool(gain_variance) + 1j * gains.imag * bool(phase_variance)
    remainder = error - prediction * slow_gains[np.minimum(np.arange(len(error)) // BLOCK_LENGTH, block_count - 1)]
    return remainder, max(phase_variance - gain_variance, 0.0)


def _measure_envelope_independent_power(model: CaptureModel, residual: Samples) -> float:
    """Return the power of the residual if it does not depend on the envelope, and otherwise 0.

    Distortion vanishes with the envelope, and noise does not. The model is fitted again to each of the two quarters of
    the samples with the lowest envelope, because its misfit at the peaks also biases it at low amplitudes.
    """
    indices, prediction, _ = model.residual
    envelope = np.max([np.abs(model.x[indices - delay]) for delay in _ENVELOPE_DELAYS], axis=0)
    quarters = np.array_split(np.argsort(envelope), 4)[:2]
    if len(quarters[-1]) < _MIN_QUARTER_LENGTH:
        return 0.0
    subsets = [quarter[:: -(-len(quarter) // _MAX_QUARTER_LENGTH)] for quarter in quarters]
    output = prediction + residual
    lowest_errors, next_errors = (
        np.abs(model.compute_fit_error(indices[subset], output[subset])) ** 2 for subset in subsets
    )
    power = float(lowest_errors.mean())
    if next_errors.mean() >= _MAX_NOISE_MISMATCH * power:
        return 0.0
    # Distortion with a longer memory follows the envelope at another delay, and its amplitude is not Gaussian.
    delayed_powers = np.abs(model.x.take(indices[subsets[0]] - _MEMORY_DELAYS[:, None], mode="clip")) ** 2
    is_high = delayed_powers > np.median(delayed_powers, axis=1, keepdims=True)
    excess_power = (is_high @ (lowest_errors - power) / np.maximum(is_high.sum(axis=1), 1)).max()
    tolerance = _NOISE_TEST_TOLERANCE + _NOISE_TEST_SIGNIFICANCE / math.sqrt(len(lowest_errors))
    # For complex Gaussian noise, E|e|^4 = 2 (E|e|^2)^2.
    is_gaussian = np.mean(lowest_errors**2) < 2 * power**2 * (1 + tolerance)
    return power if is_gaussian and excess_power < tolerance * power else 0.0


def _compute_clipping_ratio(reference: Samples, mask: BoolArray, saturation_amplitude: float) -> float:
    """Return the relative error energy of an ideal limiter at `saturation_amplitude`."""
    overshoots = (
        np.maximum(np.abs(block) - saturation_amplitude, 0) for (block,) in iterate_active_blocks(mask, reference)
    )
    error_power = sum(float(overshoot @ overshoot) for overshoot in overshoots) / int(np.count_nonzero(mask))
    return error_power / compute_active_power(reference, mask)


def _estimate_noise_floor(residual_power: RealArray, in_flat_band: NDArray[np.bool_]) -> RealArray:
    """Return the noise per bin: the residual spectrum, with bins that contain distortion set to the typical floor."""
    flat_band_power = residual_power[in_flat_band]
    threshold = _MAX_NOISE_RIPPLE * np.quantile(flat_band_power, _NOISE_FLOOR_QUANTILE)
    typical_power = np.median(flat_band_power[flat_band_power <= threshold])
    return np.where(residual_power < threshold, residual_power, typical_power)


def _rank_significant_causes(ratios: dict[ErrorCause, float], nmse_db: float) -> dict[ErrorCause, float]:
    shares_db = {}
    for cause in sorted(ratios, key=ratios.__getitem__, reverse=True):
        share_db = min(convert_power_to_db(ratios[cause]), nmse_db)
        if share_db > nmse_db - _REPORTED_RANGE_DB:
            shares_db[cause] = share_db
    return shares_db or {ErrorCause.MODEL: nmse_db}
