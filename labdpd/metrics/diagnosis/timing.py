"""Time base faults: frequency offset, sample clock offset, and dropped or corrupted samples."""

from dataclasses import replace

import numpy as np

from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import list_active_ranges
from labdpd.dsp.resampling import resample_by_step
from labdpd.dsp.sync.alignment import AlignmentResult, detect_periodicity, refine_alignment
from labdpd.dsp.sync.coarse import CoarseAlignment, estimate_coarse_delay
from labdpd.dsp.sync.delay_tracking import Discontinuity, find_longest_continuous_segment, track_delay
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.error_bursts import find_error_bursts
from labdpd.metrics.diagnosis.thresholds import (
    MIN_INTERMEDIATE_FREQUENCY_CYCLES,
    MIN_INTERMEDIATE_FREQUENCY_HZ,
    MIN_ROTATION_DEG,
)

MIN_SEGMENT_LENGTH = 256
# The linear trend of a random walk over a record is typically 4 times its RMS about that trend, and rarely 15 times.
_MAX_ROTATION_TO_PHASE_NOISE_RATIO = 15
# A line fits the phases of two bursts, or of both ends of a wrapped one, whatever their cause. Phase noise of 1 degree
# RMS then reads as a rotation with a standard deviation of 2.4 degrees. This is about four times as much.
_MIN_BURST_ROTATION_DEG = 10.0
_MAX_AMBIGUOUS_BURST_COUNT = 2
_REFERENCE_REMEDY = "Lock the generator and the analyzer to one 10 MHz reference."


def align_intact_segment(
    x: Samples, y: Samples, coarse_alignment: CoarseAlignment, *, sample_rate_hz: float | None, periodic: bool | None
) -> tuple[Samples, AlignmentResult, list[Diagnostic]]:
    """Remove a sample clock offset from the output, and align its longest segment without a discontinuity.

    Args:
        x: The input, shape (N,).
        y: The output, shape (M,).
        coarse_alignment: Their alignment to the nearest sample.
        sample_rate_hz: The nominal sample rate of both, if known.
        periodic: Whether `x` is one period of a periodic signal, or None to detect it.

    Returns:
        The output without its clock offset, its alignment, and the diagnostics `clock_offset` and either
        `dropped_samples` or `corrupted_segment`, as far as they apply.

    Raises:
        InputError: If no intact segment has `MIN_SEGMENT_LENGTH` samples.
    """
    diagnostics = []
    is_periodicity_given = periodic is not None
    if periodic is None:
        periodic = detect_periodicity(coarse_alignment, x, y)
    timing = track_delay(coarse_alignment, x, y, periodic=bool(periodic))
    if timing.clock_offset:
        diagnostics.append(_build_clock_diagnostic(timing.clock_offset))
        # Extrapolate the few samples by which a period may fall short. An incomplete period would be split in two.
        min_length = min(len(x), len(y)) if periodic else 0
        y = resample_by_step(y, 1 / (1 - timing.clock_offset), max(int(len(y) * (1 - timing.clock_offset)), min_length))
        coarse_alignment = estimate_coarse_delay(x, y)
        timing = track_delay(coarse_alignment, x, y, periodic=bool(periodic))

    def align_segment(segment: slice, discontinuities: list[Discontinuity]) -> AlignmentResult:
        _require_min_length(segment, discontinuities)
        segment_alignment = estimate_coarse_delay(x, y[segment]) if discontinuities else coarse_alignment
        return _refer_to_capture_start(
            refine_alignment(segment_alignment, x, y[segment], sample_rate_hz, periodic=periodic), segment
        )

    discontinuities = timing.discontinuities
    alignment = align_segment(timing.continuous_segment, discontinuities)
    # Delay tracking samples the capture in windows, so a short fault between two windows needs a second search.
    bursts, searched_segment = _locate_error_bursts(
        x, len(y), alignment, timing.continuous_segment, periodic=alignment.periodic or bool(periodic)
    )
    if bursts and alignment.periodic and not is_periodicity_given:
        # A few samples beyond the overlap may resemble another period by chance. The error is then at the wrap.
        _, single_alignment, single_diagnostics = align_intact_segment(
            x, y, coarse_alignment, sample_rate_hz=sample_rate_hz, periodic=False
        )
        if not single_diagnostics and abs(coarse_alignment.lag) < MIN_SEGMENT_LENGTH:
            return y, single_alignment, diagnostics
    if bursts:
        discontinuities = discontinuities or bursts
        alignment = align_segment(find_longest_continuous_segment(bursts, searched_segment), discontinuities)
    if discontinuities:
        diagnostics.append(_build_discontinuity_diagnostic(discontinuities, alignment.valid))
    return y, alignment, diagnostics


def diagnose_frequency_offset(
    alignment: AlignmentResult, duration_samples: float, phase_noise_deg: float, active_mask: BoolArray
) -> list[Diagnostic]:
    """Return a `frequency_offset` or `intermediate_frequency` diagnostic if the alignment removed a significant offset.

    Args:
        alignment: The alignment of the capture.
        duration_samples: The effective length of its on-period.
        phase_noise_deg: The RMS phase noise of the aligned capture. A rotation that it explains is not reported.
        active_mask: The on-period. In one or two bursts, a small rotation cannot be distinguished from phase noise.
    """
    offset_cycles, offset_hz = alignment.frequency_offset_cycles, alignment.frequency_offset_hz
    rotation_deg = 360 * abs(offset_cycles) * duration_samples
    is_ambiguous = not active_mask.all() and len(list_active_ranges(active_mask)) <= _MAX_AMBIGUOUS_BURST_COUNT
    min_rotation_deg = _MIN_BURST_ROTATION_DEG if is_ambiguous else MIN_ROTATION_DEG
    if rotation_deg <= max(min_rotation_deg, _MAX_ROTATION_TO_PHASE_NOISE_RATIO * phase_noise_deg):
        return []
    if offset_hz is None:
        offset_text = f"{offset_cycles:.3g} cycles per sample"
        is_intermediate_frequency = abs(offset_cycles) > MIN_INTERMEDIATE_FREQUENCY_CYCLES
    else:
        is_intermediate_frequency = abs(offset_hz) > MIN_INTERMEDIATE_FREQUENCY_HZ
        offset_text = f"{offset_hz / 1e6:.6g} MHz" if is_intermediate_frequency else f"{offset_hz:,.1f} Hz"
    if is_intermediate_frequency:
        message = (
            f"The output is offset by {offset_text}, which is too large for a reference error: it was recorded at an "
            "intermediate frequency (IF), or the center frequencies differ. The offset was removed. Check that the "
            "recorded band still contains both adjacent channels."
        )
        return [Diagnostic(MetricsCode.INTERMEDIATE_FREQUENCY, message)]
    message = f"The output has a frequency offset of {offset_text}. It was removed. {_REFERENCE_REMEDY}"
    return [Diagnostic(MetricsCode.FREQUENCY_OFFSET, message)]


def _refer_to_capture_start(alignment: AlignmentResult, segment: slice) -> AlignmentResult:
    """Convert the delay and the phase of a segment's alignment to those of the whole capture."""
    rotation = np.exp(-2j * np.pi * alignment.frequency_offset_cycles * segment.start)
    return replace(
        alignment, delay_samples=alignment.delay_samples + segment.start, gain=complex(alignment.gain * rotation)
    )


def _locate_error_bursts(
    x: Samples, capture_length: int, alignment: AlignmentResult, aligned_segment: slice, *, periodic: bool
) -> tuple[list[Discontinuity], slice]:
    """Return the error bursts of an alignment and the segment that was searched, both in capture indices."""
    valid = alignment.valid
    origin = valid.start + round(alignment.delay_samples)
    bursts = find_error_bursts(x[valid], alignment.samples[valid])
    spans = [(origin + burst.start, burst.stop - burst.start) for burst in bursts]
    if periodic:
        # Map each burst into the captured period. One that crosses its end also appears at its start.
        period_start = aligned_segment.start
        spans = [(period_start + (start - period_start) % len(x), length) for start, length in spans]
        spans += [(start - len(x), length) for start, length in spans if start + length > period_start + len(x)]
        searched_segment = aligned_segment
    else:
        searched_segment = slice(origin, origin + valid.stop - valid.start)
    discontinuities = [
        Discontinuity(max(start, 0), min(start + length, capture_length), 0) for start, length in sorted(spans)
    ]
    return discontinuities, searched_segment


def _require_min_length(segment: slice, discontinuities: list[Discontinuity]) -> None:
    if segment.stop - segment.start < MIN_SEGMENT_LENGTH:
        raise InputError(
            f"{_describe_discontinuities(discontinuities)} No intact segment has the required {MIN_SEGMENT_LENGTH} "
            "samples. Record it again.",
            code=MetricsCode.FRAGMENTED_CAPTURE,
        )


def _build_clock_diagnostic(clock_offset: float) -> Diagnostic:
    direction = "fast" if clock_offset > 0 else "slow"
    return Diagnostic(
        MetricsCode.CLOCK_OFFSET,
        f"The output's sample clock runs {abs(clock_offset) * 1e6:.3g} ppm {direction}. The clock offset was removed "
        f"by resampling. {_REFERENCE_REMEDY}",
    )


def _build_discontinuity_diagnostic(discontinuities: list[Discontinuity], valid: slice) -> Diagnostic:
    has_delay_step = any(discontinuity.dropped_sample_count for discontinuity in discontinuities)
    return Diagnostic(
        MetricsCode.DROPPED_SAMPLES if has_delay_step else MetricsCode.CORRUPTED_SEGMENT,
        f"{_describe_discontinuities(discontinuities)} Only the longest intact segment, of "
        f"{valid.stop - valid.start:,} samples, is used. Record it again, and check the connection and the recorder "
        "for overruns.",
    )


def _describe_discontinuities(discontinuities: list[Discontinuity]) -> str:
    """Describe the first discontinuity that changes the delay, or else the first one."""
    first = next(
        (discontinuity for discontinuity in discontinuities if discontinuity.dropped_sample_count), discontinuities[0]
    )
    location = f"between indices {first.start:,} and {first.stop:,}"
    if len(discontinuities) > 1:
        location += f", one of {len(discontinuities)} discontinuities"
    if not first.dropped_sample_count:
        return f"The output does not follow the input {location}, as if samples were dropped or blanked."
    noun = "sample" if abs(first.dropped_sample_count) == 1 else "samples"
    if first.dropped_sample_count > 0:
        return f"The output has dropped {first.dropped_sample_count:,} {noun} {location}."
    return f"The output has {-first.dropped_sample_count:,} extra {noun} {location}."
