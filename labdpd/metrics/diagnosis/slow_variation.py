"""Phase noise and gain drift: the slow variations of a capture's gain that are independent of the signal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from labdpd.core.decibels import convert_amplitude_to_db, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import Samples
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture_model import CaptureModel
from labdpd.metrics.diagnosis.gain_trajectory import MIN_BLOCK_COUNT, GainTrajectory
from labdpd.metrics.diagnosis.thresholds import MIN_GAIN_DRIFT_DB, MIN_PHASE_NOISE_DEG

# These values are heuristic. The envelope regressors explain much of any slow variation by chance, so a phase variation
# is attributed to the amplifier only if they explain nearly all of it, or as far as the gain varies too.
_MAX_SINGLE_FIT_FRACTION = 0.05
_MAX_JOINT_FIT_FRACTION = 0.01
_MIN_BLOCKS_PER_REGRESSOR = 8
_MIN_GAIN_TO_PHASE_VARIANCE = 0.25
_MAX_PHASE_TO_GAIN_VARIANCE = 2
_MIN_SLOW_FRACTION = 0.5  # of the variance of the phase
# A drift must explain this many times the slow variance that remains.
_MIN_DRIFT_TO_REMAINDER_RATIO = 2
_MAX_DETRENDED_FRACTION = 0.9  # of the variance of the gain
_MIN_DRIFT_SIGNIFICANCE = 25  # in variances of one block
# Weaker phase noise explains no reportable frequency offset.
_MIN_RELEVANT_VARIANCE = math.radians(MIN_PHASE_NOISE_DEG / 3) ** 2


@dataclass(frozen=True, kw_only=True)
class SlowVariation:
    """The variations of the gain that neither noise nor the envelope explains.

    Attributes:
        phase_variance: The variance of the phase in rad^2, which equals its error power relative to the signal.
        drift_db: The linear change of the gain from the start of the on-period to its end.
        drift_variance: The error power of that change, relative to the signal.
    """

    phase_variance: float = 0.0
    drift_db: float = 0.0
    drift_variance: float = 0.0

    @property
    def error_ratio(self) -> float:
        """The error power of both variations, relative to the signal."""
        return self.phase_variance + self.drift_variance

    @property
    def phase_noise_deg(self) -> float:
        """The RMS phase."""
        return math.degrees(math.sqrt(self.phase_variance))


def measure_slow_variation(
    trajectory: GainTrajectory, log_gain: Samples, min_variance: float = _MIN_RELEVANT_VARIANCE
) -> SlowVariation:
    """Separate phase noise and gain drift from an amplifier's slow memory.

    Args:
        trajectory: The blocks of the capture.
        log_gain: Its log gain without any steps, shape (K,).
        min_variance: Smaller variations of both gain and phase are ignored, which saves the regressions.
    """
    if len(log_gain) < MIN_BLOCK_COUNT:
        return SlowVariation()
    phase_variance = trajectory.compute_slow_variance(log_gain.imag)
    gain_variance = trajectory.compute_slow_variance(log_gain.real)
    if max(phase_variance, gain_variance) < min_variance:
        return SlowVariation()
    regressors = np.vstack([trajectory.ramp, trajectory.envelope_regressors])
    coefficients, remainder = trajectory.fit_regressors(log_gain, regressors)
    _, remainder_without_ramp = trajectory.fit_regressors(log_gain, regressors[1:])

    remaining_variance = trajectory.compute_variance(remainder.real)
    remaining_slow_variance = trajectory.compute_slow_variance(remainder.real)
    ramp_reduction = trajectory.compute_variance(remainder_without_ramp.real) - remaining_variance
    has_drift = ramp_reduction > max(
        _MIN_DRIFT_TO_REMAINDER_RATIO * remaining_slow_variance,
        _MIN_DRIFT_SIGNIFICANCE * remaining_variance / max(len(log_gain) - len(regressors), 1),
    )
    drift_nepers = float(coefficients[0].real)
    # In one burst the ramp is nearly collinear with the slowest states, and their fitted terms may cancel each other.
    detrended_variance = trajectory.compute_variance(log_gain.real - drift_nepers * trajectory.ramp)
    if not has_drift or detrended_variance > _MAX_DETRENDED_FRACTION * trajectory.compute_variance(log_gain.real):
        drift_nepers = 0.0
    drift = drift_nepers * trajectory.ramp

    unexplained_variance = trajectory.compute_slow_variance(remainder.imag)
    single_fit_variance = min(
        trajectory.compute_variance(trajectory.fit_regressors(log_gain, regressors[[0, row]])[1].imag)
        for row in range(1, len(regressors))
    )
    # All regressors together would fit any short burst.
    is_long = len(log_gain) >= _MIN_BLOCKS_PER_REGRESSOR * len(regressors)
    if single_fit_variance < _MAX_SINGLE_FIT_FRACTION * phase_variance or (
        is_long and unexplained_variance < _MAX_JOINT_FIT_FRACTION * phase_variance
    ):
        phase_variance = unexplained_variance
    elif (
        amplifier_variance := trajectory.compute_slow_variance(log_gain.real - drift)
    ) > _MIN_GAIN_TO_PHASE_VARIANCE * phase_variance:
        phase_variance = max(phase_variance - _MAX_PHASE_TO_GAIN_VARIANCE * amplifier_variance, unexplained_variance)
    # An additive error, such as distortion or a spur, varies the gain as much as the phase.
    phase_variance -= remaining_slow_variance
    total_variance = trajectory.compute_variance(log_gain.imag)
    if phase_variance < _MIN_SLOW_FRACTION * total_variance:
        # Distortion also correlates adjacent blocks weakly, and that may be significant in only the phase.
        phase_variance = min(phase_variance, total_variance - remaining_variance)
    return SlowVariation(
        phase_variance=max(phase_variance, 0.0),
        drift_db=convert_amplitude_to_db(math.exp(drift_nepers)),
        drift_variance=trajectory.compute_variance(drift),
    )


def measure_repeat_variation(outputs: Sequence[Samples]) -> SlowVariation:
    """Measure phase noise as half the variance of the slow phase between successive captures of one drive.

    Args:
        outputs: The captures, aligned to the drive, each of shape (N,). A single capture gives no variation.
    """
    variances = []
    for first, second in pairwise(outputs):
        trajectory = GainTrajectory(CaptureModel(first, second))
        log_gain = trajectory.log_gain
        if len(log_gain) >= MIN_BLOCK_COUNT:
            # An additive error varies the gain as much as the phase.
            gain_variance, phase_variance = map(trajectory.compute_slow_variance, (log_gain.real, log_gain.imag))
            variances.append(max(phase_variance - gain_variance, 0.0) / 2)
    return SlowVariation(phase_variance=float(np.mean(variances)) if variances else 0.0)


def estimate_phase_noise_deg(trajectory: GainTrajectory, variation: SlowVariation) -> float:
    """Return the RMS phase noise, also for an on-period that is too short for `measure_slow_variation`.

    The estimate for such an on-period is the excess of the phase variance over the gain variance. It may include the
    amplifier's memory.
    """
    log_gain = trajectory.log_gain
    if len(log_gain) >= MIN_BLOCK_COUNT:
        return variation.phase_noise_deg
    excess_variance = trajectory.compute_variance(log_gain.imag) - trajectory.compute_variance(log_gain.real)
    return math.degrees(math.sqrt(max(excess_variance, 0.0)))


def diagnose_slow_variation(variation: SlowVariation) -> list[Diagnostic]:
    """Return the diagnostics `phase_noise` and `capture_gain_drift`, as far as they exceed their thresholds."""
    diagnostics = []
    if variation.phase_noise_deg > MIN_PHASE_NOISE_DEG:
        message = (
            f"The output has phase noise of {variation.phase_noise_deg:.2f} degrees RMS, an error of "
            f"{convert_power_to_db(variation.phase_variance):.0f} dB that no model can remove. Share the local "
            "oscillator or a 100 MHz or 1 GHz reference, or select the instruments' best close-in phase noise setting."
        )
        diagnostics.append(Diagnostic(MetricsCode.PHASE_NOISE, message))
    if abs(variation.drift_db) > MIN_GAIN_DRIFT_DB:
        message = (
            f"The output's gain drifts by {variation.drift_db:+.2f} dB within the capture, an error of "
            f"{convert_power_to_db(variation.drift_variance):.0f} dB. Let the amplifier and the receiver settle, and "
            "record again."
        )
        diagnostics.append(Diagnostic(MetricsCode.CAPTURE_GAIN_DRIFT, message))
    return diagnostics
