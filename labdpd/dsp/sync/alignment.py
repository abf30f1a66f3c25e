"""Alignment of a capture to its reference in delay, frequency and complex gain."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from labdpd.core.blas import limit_blas_threads
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import BoolArray, Samples, validate_samples
from labdpd.dsp.bursts import compute_active_power, correlate_active, detect_active_mask
from labdpd.dsp.codes import DspCode
from labdpd.dsp.linear_prediction import is_continuous_at_wrap
from labdpd.dsp.power import compute_mean_power, compute_peak
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.dsp.resampling import delay_signal, shift_frequency
from labdpd.dsp.sync.coarse import CoarseAlignment, compute_correlation, compute_overlap, estimate_coarse_delay
from labdpd.dsp.sync.fine import estimate_fine_offsets
from labdpd.dsp.sync.window_selection import Indices
from labdpd.dsp.windows import create_rising_edge

# These values are heuristic. Lengths are in samples.
MIN_SAMPLES = 64
_MIN_OVERLAP = MIN_SAMPLES // 2
_MAX_CROSSFADE_LENGTH = 64
_PERIOD_TO_CROSSFADE_RATIO = 16
_EDGE_WINDOW_LENGTH = 2048  # The context that is examined or interpolated beyond each end of the overlap.
_PERIODIC_CORRELATION_RATIO = 0.7  # Relative to the correlation inside the overlap.
_MIN_CONTINUATION_LENGTH = 8
_MAX_GAP_POWER_RATIO = 0.003  # Relative to the peak power.
_MAX_EDGE_FRACTION = 0.1  # Of the samples beyond the overlap, which may hold the very edge of a burst.
_MAX_LAG_UPDATE_COUNT = 8

_ALIGNMENT_REMEDY = "Check that both arrays come from the same measurement."


@dataclass(frozen=True, eq=False, kw_only=True)
class AlignmentResult:
    """A fit of y(n) = g x(n - d) exp(j 2 pi f n), and the capture y with g, d and f removed.

    Attributes:
        samples: The aligned capture, with the shape and the scale of x. Outside `valid` it is a copy of x.
        delay_samples: The delay d; positive if y lags x. For a periodic x it is within half a period of zero.
        gain: The least-squares complex gain g. Its phase refers to the first sample of y.
        frequency_offset_cycles: The frequency offset f in cycles per sample.
        frequency_offset_hz: The frequency offset, or None if no sample rate was given.
        correlation: The correlation coefficient of x and `samples` in the on-period inside `valid`, from 0 to 1.
        valid: The indices of x that the capture covers. Fit models and compute metrics only there.
        periodic: Whether `samples` is one complete period.
    """

    samples: Samples
    delay_samples: float
    gain: complex
    frequency_offset_cycles: float
    frequency_offset_hz: float | None
    correlation: float
    valid: slice
    periodic: bool


@limit_blas_threads
def align(
    x: ArrayLike, y: ArrayLike, *, sample_rate_hz: float | None = None, periodic: bool | None = None
) -> AlignmentResult:
    """Remove the delay, the frequency offset and the complex gain of a capture.

    It estimates d, f and g in the first equation, and returns the second:

        y(n) = g x(n - d) exp(j 2 pi f n) + distortion + noise
        samples(n) = y(n + d) exp(-j 2 pi f (n + d)) / g

    Distortion, frequency response and sample clock offset are not removed. A fractional delay or a frequency offset
    that is not statistically significant is set to zero.

    Args:
        x: The reference, usually the amplifier's input, shape (N,) with N >= 64.
        y: The capture at the same sample rate and any scale, shape (M,) with M >= 64.
        sample_rate_hz: The sample rate. It is used only to report `frequency_offset_hz`.
        periodic: True if x is one period of a repeating signal, in which y starts anywhere; the first N samples of y
            are then aligned. False if both are single records that overlap. None detects it from the data.

    Returns:
        The aligned capture and the estimates. Unrelated signals usually give a low `correlation` and raise no error.

    Raises:
        InputError: If `x` or `y` is not a finite, nonzero vector of at least 64 samples, if they overlap by fewer than
            32 samples, or if their correlation is exactly zero.
    """
    reference = validate_samples(x, "The input `x`", MIN_SAMPLES)
    capture = validate_samples(y, "The output `y`", MIN_SAMPLES)
    coarse_alignment = estimate_coarse_delay(reference, capture)
    return refine_alignment(coarse_alignment, reference, capture, sample_rate_hz, periodic=periodic)


def refine_alignment(
    coarse_alignment: CoarseAlignment, x: Samples, y: Samples, sample_rate_hz: float | None, *, periodic: bool | None
) -> AlignmentResult:
    """Complete an alignment from its coarse estimate. The other arguments and the result are those of `align`.

    Raises:
        InputError: If the signals overlap by fewer than 32 samples, or their correlation is zero.
    """
    lag = coarse_alignment.lag
    if periodic is None:
        periodic = detect_periodicity(coarse_alignment, x, y)
    offsets = estimate_fine_offsets(*_pair_at_lag(x, y, lag, periodic=periodic), coarse_alignment.cycles_per_sample)
    # The correlation peak of a narrowband signal is so wide that the coarse lag may be many samples away.
    for _ in range(_MAX_LAG_UPDATE_COUNT):
        if offsets.has_converged:
            break
        lag += round(offsets.delay_samples)
        offsets = estimate_fine_offsets(*_pair_at_lag(x, y, lag, periodic=periodic), offsets.cycles_per_sample)
    if periodic is None:
        periodic = len(y) >= len(x) and _are_both_continuous_at_wrap(x, y[: len(x)], offsets.cycles_per_sample)
    delay_samples = lag + offsets.delay_samples
    return compensate_offsets(x, y, delay_samples, offsets.cycles_per_sample, sample_rate_hz, periodic=periodic)


def detect_periodicity(coarse_alignment: CoarseAlignment, x: Samples, y: Samples) -> bool | None:
    """Return whether the capture continues with another period of x beyond the ends of their overlap.

    Args:
        coarse_alignment: The lag and the frequency offset of y.
        x: The reference, shape (N,).
        y: The capture, shape (M,).

    Returns:
        None if y has too few samples on each side of the overlap to decide: 64, or 8 of a burst.
    """
    overlap = compute_overlap(len(x), len(y), coarse_alignment.lag)
    active_mask = detect_active_mask(x)
    # The next burst may be a whole period away.
    reach = _EDGE_WINDOW_LENGTH if active_mask.all() else len(x)
    sides = (
        np.arange(overlap.start - 1, max(overlap.start - reach, 0) - 1, -1),
        np.arange(overlap.stop, min(overlap.stop + reach, len(y))),
    )
    results = [_correlate_continuation(coarse_alignment, x, y, active_mask, indices) for indices in sides]
    correlations = [correlation for correlation in results if correlation is not None]
    if not correlations:
        # If y begins and ends in a gap, it holds every burst of x, and both readings give the same samples.
        ends = np.concatenate([*sides, [0, len(y) - 1]])
        active_count = np.count_nonzero(active_mask[(ends - coarse_alignment.lag) % len(x)])
        is_in_gap = active_count <= _MAX_EDGE_FRACTION * len(ends)
        return True if is_in_gap and len(y) >= len(x) and _is_silent(y[ends], y) else None
    return min(correlations) > _PERIODIC_CORRELATION_RATIO * coarse_alignment.correlation


def compensate_offsets(
    x: Samples,
    y: Samples,
    delay_samples: float,
    cycles_per_sample: float,
    sample_rate_hz: float | None,
    *,
    periodic: bool,
) -> AlignmentResult:
    """Remove a known delay and frequency offset from a capture, and then its least-squares gain.

    Args:
        x: The reference, shape (N,).
        y: The capture, shape (M,).
        delay_samples: The delay of y.
        cycles_per_sample: The frequency offset of y.
        sample_rate_hz: The sample rate, or None if it is unknown.
        periodic: Whether x is one period of a repeating signal.

    Raises:
        InputError: If the gain is zero.
    """
    if periodic:
        delay_samples -= len(x) * round(delay_samples / len(x))
    is_complete_period = periodic and len(y) >= len(x)
    if is_complete_period:
        samples = delay_signal(_extract_period(y, len(x), cycles_per_sample), -delay_samples, periodic=True)
        valid = slice(0, len(x))
    else:
        samples, valid = _align_partial_capture(y, len(x), delay_samples, cycles_per_sample, periodic=periodic)

    gain = estimate_complex_gain(x[valid], samples[valid])
    if gain == 0:
        raise InputError(
            f"Cannot align `y` to `x`: their correlation is zero at delay {delay_samples:g}. {_ALIGNMENT_REMEDY}",
            code=DspCode.ALIGNMENT_FAILED,
        )
    samples /= gain
    samples[: valid.start] = x[: valid.start]
    samples[valid.stop :] = x[valid.stop :]
    active_mask = detect_active_mask(x[valid])
    return AlignmentResult(
        samples=samples,
        delay_samples=float(delay_samples),
        gain=gain,
        frequency_offset_cycles=cycles_per_sample,
        frequency_offset_hz=None if sample_rate_hz is None else cycles_per_sample * sample_rate_hz,
        correlation=_compute_active_correlation(x[valid], samples[valid], active_mask),
        valid=valid,
        periodic=is_complete_period,
    )


def _compute_active_correlation(x: Samples, y: Samples, active_mask: BoolArray) -> float:
    rms_product = math.sqrt(compute_active_power(x, active_mask)) * math.sqrt(compute_active_power(y, active_mask))
    return min(abs(correlate_active(x, y, active_mask)) / (rms_product or 1.0), 1.0)


def _pair_at_lag(x: Samples, y: Samples, lag: int, *, periodic: bool | None) -> tuple[Samples, Samples]:
    """Return the overlapping parts of x, delayed by `lag`, and y."""
    if periodic:
        overlap = slice(0, min(len(x), len(y)))
        reference = np.roll(x, lag)[overlap]
    else:
        overlap = compute_overlap(len(x), len(y), lag)
        reference = x[overlap.start - lag : overlap.stop - lag]
    if len(reference) < _MIN_OVERLAP:
        raise InputError(
            f"Cannot align `y` to `x`: they overlap by {len(reference)} samples at delay {lag}; at least "
            f"{_MIN_OVERLAP} are required. {_ALIGNMENT_REMEDY}",
            code=DspCode.ALIGNMENT_FAILED,
        )
    return reference, y[overlap]


def _correlate_continuation(
    coarse_alignment: CoarseAlignment, x: Samples, y: Samples, active_mask: BoolArray, indices: Indices
) -> float | None:
    """Return the correlation of y with the periodic extension of x at the first active `indices`, if there are any."""
    x_indices = (indices - coarse_alignment.lag) % len(x)
    selection = np.flatnonzero(active_mask[x_indices])
    # The coarse frequency offset is too inaccurate to add distant bursts coherently.
    selection = selection[selection < selection[:1].sum() + _EDGE_WINDOW_LENGTH]
    if len(selection) < _MIN_CONTINUATION_LENGTH:
        return None
    phasor = np.exp(-2j * np.pi * coarse_alignment.cycles_per_sample * indices[selection])
    reference, measured = x[x_indices[selection]], y[indices[selection]] * phasor
    if len(selection) < MIN_SAMPLES:
        # A few samples may correlate by chance, but silence instead of them is conclusive.
        if _is_silent(measured, y) and not _is_silent(reference, x):
            return 0.0
        if active_mask.all():
            return None
    return compute_correlation(reference, measured)


def _is_silent(part: Samples, y: Samples) -> bool:
    return compute_mean_power(part) < _MAX_GAP_POWER_RATIO * compute_peak(y) ** 2


def _are_both_continuous_at_wrap(x: Samples, y: Samples, cycles_per_sample: float) -> bool:
    if not is_continuous_at_wrap(x, x):
        return False
    tail_start = max(len(y) - _EDGE_WINDOW_LENGTH, 0)
    tail = shift_frequency(y[tail_start:], -cycles_per_sample, tail_start)
    head = shift_frequency(y[:_EDGE_WINDOW_LENGTH], -cycles_per_sample)
    return is_continuous_at_wrap(tail, head)


def _extract_period(y: Samples, period_length: int, cycles_per_sample: float) -> Samples:
    """Return the first period of y. Any excess samples are crossfaded into its start, so drift leaves no step."""
    max_excess_length = min(_MAX_CROSSFADE_LENGTH, period_length // _PERIOD_TO_CROSSFADE_RATIO)
    samples = shift_frequency(y[: period_length + max_excess_length], -cycles_per_sample)
    excess = samples[period_length:]
    samples[: len(excess)] = excess + create_rising_edge(len(excess)) * (samples[: len(excess)] - excess)
    return samples[:period_length]


def _align_partial_capture(
    y: Samples, x_length: int, delay_samples: float, cycles_per_sample: float, *, periodic: bool
) -> tuple[Samples, slice]:
    """Return y on the time base of x, and the indices of x that it covers."""
    integer_delay = round(delay_samples)
    # A capture that spans the end of a period covers two separate ranges of x. The longer one is used.
    lags = [integer_delay, integer_delay - x_length, integer_delay + x_length] if periodic else [integer_delay]
    overlaps = {lag: compute_overlap(x_length, len(y), lag) for lag in lags}
    lag = max(lags, key=lambda candidate: overlaps[candidate].stop - overlaps[candidate].start)
    overlap = overlaps[lag]

    segment_start = max(overlap.start - _EDGE_WINDOW_LENGTH, 0)
    segment = y[segment_start : overlap.stop + _EDGE_WINDOW_LENGTH]
    if cycles_per_sample != 0:
        segment = shift_frequency(segment, -cycles_per_sample, segment_start)
    if delay_samples != integer_delay:
        segment = delay_signal(segment, integer_delay - delay_samples)

    valid = slice(overlap.start - lag, overlap.stop - lag)
    samples = np.zeros(x_length, np.complex128)
    samples[valid] = segment[overlap.start - segment_start : overlap.stop - segment_start]
    return samples, valid
