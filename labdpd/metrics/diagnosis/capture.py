"""Diagnosis and alignment of an amplifier's input and output."""

import cmath
from dataclasses import dataclass

from numpy.typing import ArrayLike

from labdpd.core.blas import limit_blas_threads
from labdpd.core.diagnostics import Diagnostic, deduplicate_diagnostics
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples, iterate_blocks, validate_samples
from labdpd.dsp.resampling import resample
from labdpd.dsp.sync.alignment import AlignmentResult
from labdpd.dsp.sync.coarse import estimate_coarse_delay
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.clipping import diagnose_clipping
from labdpd.metrics.diagnosis.gain_steps import (
    GainStep,
    build_step_diagnostic,
    find_gain_steps,
    locate_gain_step,
    measure_step_remainders,
)
from labdpd.metrics.diagnosis.gain_trajectory import GainTrajectory
from labdpd.metrics.diagnosis.impairments import diagnose_impairments, fit_capture_model
from labdpd.metrics.diagnosis.matching import match_capture, remove_large_dc_offset, require_correlation
from labdpd.metrics.diagnosis.slow_variation import (
    diagnose_slow_variation,
    estimate_phase_noise_deg,
    measure_slow_variation,
)
from labdpd.metrics.diagnosis.spurs import diagnose_spurs, find_spurs
from labdpd.metrics.diagnosis.swap import diagnose_swap
from labdpd.metrics.diagnosis.timing import MIN_SEGMENT_LENGTH, align_intact_segment, diagnose_frequency_offset

_MAX_STEP_ITERATION_COUNT = 4
_MAX_STEP_REMAINDER = 3e-4  # nepers; an error below -76 dB


@dataclass(frozen=True, eq=False)
class CaptureDiagnosis:
    """The result of `diagnose_capture`.

    Attributes:
        reference: The amplifier's input, shape (N,).
        alignment: The corrected output, on the time base and at the level of `reference`.
        diagnostics: At most one warning for each `MetricsCode`. It is empty for a capture without faults.
    """

    reference: Samples
    alignment: AlignmentResult
    diagnostics: list[Diagnostic]

    @property
    def valid_pair(self) -> tuple[Samples, Samples]:
        """The input and the aligned output, restricted to the samples that were captured intact."""
        return self.reference[self.alignment.valid], self.alignment.samples[self.alignment.valid]


@limit_blas_threads
def diagnose_capture(
    x: ArrayLike,
    y: ArrayLike,
    *,
    sample_rate_hz: float | None = None,
    output_rate_hz: float | None = None,
    periodic: bool | None = None,
) -> CaptureDiagnosis:
    """Check an amplifier's input and output for faults, and align the output to the input.

    - Removed without a diagnostic: delay, complex gain, and a difference in length or stated sample rate.
    - Corrected and reported: frequency offset, IF, clock offset, gain steps, a mirrored spectrum, and a very large DC
      offset. After dropped or corrupted samples, only the longest intact segment is valid.
    - Reported only: DC offset, I/Q imbalance, clipping, low SNR, phase noise, gain drift, spurs, and swapped arguments.

    A burst signal is examined over its on-period.

    Args:
        x: The input, shape (N,) with N >= 256.
        y: The output, shape (M,) with M >= 256.
        sample_rate_hz: The sample rate of `x`. Without it, a frequency offset is reported in cycles per sample.
        output_rate_hz: The sample rate of `y`, if it differs from that of `x`.
        periodic: Whether `x` is one period of a periodic signal. By default this is detected.

    Returns:
        The aligned pair and the diagnostics.

    Raises:
        InputError: If a signal is too short, constant or not finite, if `y` does not correlate with `x`, or if it has
            no intact segment of 256 samples.
    """
    x = _validate_modulated_signal(x, "The input")
    y = _validate_modulated_signal(y, "The output")
    # Resampling smooths clipped samples, so count them first.
    diagnostics = diagnose_clipping(x, y)
    if output_rate_hz:
        if not sample_rate_hz:
            raise InputError(f"`output_rate_hz` is {output_rate_hz:g}, but `sample_rate_hz` is not set. Give both.")
        y = _validate_modulated_signal(resample(y, output_rate_hz, sample_rate_hz), "The resampled output")

    y, dc_diagnostics = remove_large_dc_offset(x, y)
    y, coarse_alignment, mirror_diagnostics = match_capture(x, y)
    y, alignment, timing_diagnostics = align_intact_segment(
        x, y, coarse_alignment, sample_rate_hz=sample_rate_hz, periodic=periodic
    )
    require_correlation(x, y, alignment.correlation)
    trajectory = GainTrajectory(fit_capture_model(x, alignment))
    step_diagnostics: list[Diagnostic] = []
    if steps := find_gain_steps(trajectory):
        alignment, trajectory, step_diagnostics = _correct_gain_steps(
            x, y, alignment, trajectory, steps, sample_rate_hz=sample_rate_hz, periodic=periodic
        )
    impairments = trajectory.model.impairments
    variation = measure_slow_variation(trajectory, trajectory.log_gain)
    phase_noise_deg = estimate_phase_noise_deg(trajectory, variation)
    diagnostics += [
        *dc_diagnostics,
        *mirror_diagnostics,
        *timing_diagnostics,
        *step_diagnostics,
        *diagnose_frequency_offset(
            alignment, trajectory.duration_samples, phase_noise_deg, trajectory.model.active_mask
        ),
        *diagnose_slow_variation(variation),
        *diagnose_spurs(find_spurs(trajectory.model, variation.error_ratio), sample_rate_hz),
        *diagnose_impairments(impairments),
        *diagnose_swap(x[alignment.valid], alignment.samples[alignment.valid]),
    ]
    return CaptureDiagnosis(x, alignment, deduplicate_diagnostics(diagnostics))


def _correct_gain_steps(
    x: Samples,
    y: Samples,
    alignment: AlignmentResult,
    trajectory: GainTrajectory,
    steps: list[GainStep],
    *,
    sample_rate_hz: float | None,
    periodic: bool | None,
) -> tuple[AlignmentResult, GainTrajectory, list[Diagnostic]]:
    """Divide the unaligned output `y` by its gain steps. Return its new alignment, trajectory and diagnostics."""
    fractional_delay = alignment.delay_samples - round(alignment.delay_samples)
    origin = _get_capture_origin(alignment)
    indices = [origin + locate_gain_step(trajectory, step, fractional_delay) for step in steps]
    log_ratios = [step.log_ratio for step in steps]
    # A step biases the delay, the frequency offset and the model, and through them its own size.
    for _ in range(_MAX_STEP_ITERATION_COUNT):
        corrected = y.copy()
        for index, log_ratio in zip(indices, log_ratios, strict=True):
            corrected[index:] *= cmath.exp(-log_ratio)
        _, alignment, diagnostics = align_intact_segment(
            x, corrected, estimate_coarse_delay(x, corrected), sample_rate_hz=sample_rate_hz, periodic=periodic
        )
        trajectory = GainTrajectory(fit_capture_model(x, alignment))
        origin = _get_capture_origin(alignment)
        remainders = measure_step_remainders(trajectory, [index - origin for index in indices])
        if max(map(abs, remainders)) < _MAX_STEP_REMAINDER:
            break
        log_ratios = [log_ratio + remainder for log_ratio, remainder in zip(log_ratios, remainders, strict=True)]
    return alignment, trajectory, [*diagnostics, build_step_diagnostic(log_ratios, indices)]


def _get_capture_origin(alignment: AlignmentResult) -> int:
    """Return the index in the unaligned output of the first sample that `fit_capture_model` uses."""
    origin = 0 if alignment.periodic else alignment.valid.start + round(alignment.delay_samples)
    # The delay of an incomplete period is within half a period of zero.
    return origin if origin >= 0 else origin + len(alignment.samples)


def _validate_modulated_signal(values: ArrayLike, name: str) -> Samples:
    samples = validate_samples(values, name, MIN_SEGMENT_LENGTH)
    if all((samples[block] == samples[0]).all() for block in iterate_blocks(len(samples))):
        raise InputError(
            f"{name} is constant: every sample is {samples[0]:.4g}. Check that RF was on, and check the cables.",
            code=MetricsCode.CONSTANT_SIGNAL,
        )
    return samples
