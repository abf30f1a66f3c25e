"""Coherent averaging of captures of one periodic drive."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.acquisition import CalibratedCapture
from labdpd.core.decibels import convert_db_to_power, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import BenchFault, InputError
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import scale_to_active_power
from labdpd.dsp.phase_tracking import remove_relative_phase
from labdpd.dsp.power import compute_mean_power
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.dsp.slow_phase import remove_slow_phase
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.metrics.diagnosis.tone_alignment import align_tones
from labdpd.signals.envelope import has_constant_envelope

MIN_OUTLIER_TEST_COUNT = 3  # two captures have no majority
OUTLIER_POWER_RATIO = 4.0  # 6 dB further from the median capture than is typical
MEDIAN_CAPTURE_COUNT = 8  # bounds the cost of the sample-wise median
MIN_RELATIVE_DISTANCE = 1e-8  # -80 dBc; smaller differences are never outliers
MAX_REJECTED_FRACTION = 0.25


def average_captures(
    drive: Samples,
    acquire_capture: Callable[[], CalibratedCapture],
    capture_count: int,
    report_diagnostic: Callable[[Diagnostic], None],
    active_mask: BoolArray | None = None,
) -> CalibratedCapture:
    """Return the mean of `capture_count` captures, each aligned to `drive`. Outliers are replaced by new captures.

    Slow phase, such as the phase noise of the instruments, is removed, and makes no capture an outlier. Neither does a
    drift of the gain.

    Args:
        drive: One period of the drive, shape (N,).
        acquire_capture: Returns a new capture.
        capture_count: The number of captures in the mean.
        report_diagnostic: Receives the captures' diagnostics.
        active_mask: The on-period, to which the captures' power refers. By default the drive is continuous.

    Returns:
        N samples at the mean measured power, with the noise lowered by 10 log10(capture_count).

    Raises:
        BenchFault: If more than one capture, and more than a quarter of `capture_count`, are rejected.
    """
    mask = np.ones(len(drive), bool) if active_mask is None else active_mask
    accepted: list[CalibratedCapture] = []
    rejected_count = 0
    is_tone = has_constant_envelope(drive, mask)
    while missing_count := capture_count - len(accepted):
        aligned = [
            _align_capture(drive, acquire_capture(), report_diagnostic, is_tone=is_tone) for _ in range(missing_count)
        ]
        accepted = _reject_outliers(accepted + [capture for capture in aligned if capture], mask)
        rejected_count += capture_count - len(accepted)
        if rejected_count > max(1, MAX_REJECTED_FRACTION * capture_count):
            raise BenchFault(
                f"{rejected_count} of {len(accepted) + rejected_count} captures differ from the others or from the "
                "drive. Check for interference, a loose connector or an unlocked reference.",
                code=BenchCode.CAPTURES_INCONSISTENT,
            )
    if rejected_count:
        message = "An outlier capture was excluded from an average and repeated."
        report_diagnostic(Diagnostic(BenchCode.OUTLIER_CAPTURE_REPEATED, message))
    power_mw = float(np.mean([convert_db_to_power(capture.power_dbm) for capture in accepted]))
    total = remove_slow_phase(drive, _sum_in_phase(accepted, mask), periodic=True, active_mask=mask)
    return replace(
        accepted[0],
        samples=scale_to_active_power(total, mask, convert_power_to_db(power_mw)),
        power_dbm=convert_power_to_db(power_mw),
        noise_dbm=accepted[0].noise_dbm - convert_power_to_db(capture_count),
    )


def _align_capture(
    drive: Samples, capture: CalibratedCapture, report_diagnostic: Callable[[Diagnostic], None], *, is_tone: bool
) -> CalibratedCapture | None:
    """Return `capture` with its samples aligned and scaled to `drive`, or None if it lacks a complete period."""
    try:
        if is_tone:
            return replace(capture, samples=align_tones(drive, capture.samples))
        diagnosis = diagnose_capture(drive, capture.samples, periodic=True)
    except InputError:
        return None
    for diagnostic in diagnosis.diagnostics:
        report_diagnostic(diagnostic)
    alignment = diagnosis.alignment
    is_complete = len(alignment.samples[alignment.valid]) == len(drive)
    return replace(capture, samples=alignment.samples) if is_complete else None


def _sum_in_phase(captures: list[CalibratedCapture], mask: BoolArray) -> Samples:
    """Return the sum of the captures, each with the slow phase of their mean. Otherwise phase would become gain."""
    mean = np.asarray(sum(capture.samples for capture in captures)) / len(captures)
    return np.asarray(sum(remove_relative_phase(mean, capture.samples, mask) for capture in captures))


def _reject_outliers(captures: list[CalibratedCapture], mask: BoolArray) -> list[CalibratedCapture]:
    if len(captures) < MIN_OUTLIER_TEST_COUNT:
        return captures
    # Use an even count. With an odd count the median equals one capture's value, which biases its distance low.
    median_count = max(MIN_OUTLIER_TEST_COUNT, min(len(captures) // 2 * 2, MEDIAN_CAPTURE_COUNT))
    components = np.array([capture.samples for capture in captures[:median_count]]).view(np.float64)
    median = np.median(components, axis=0).view(np.complex128)
    distances = [_measure_distance(median, capture.samples, mask) for capture in captures]
    typical_distance = max(float(np.median(distances)), MIN_RELATIVE_DISTANCE * compute_mean_power(median))
    threshold = OUTLIER_POWER_RATIO * typical_distance
    return [capture for capture, distance in zip(captures, distances, strict=True) if distance <= threshold]


def _measure_distance(median: Samples, samples: Samples, mask: BoolArray) -> float:
    """Return the power of the difference of two captures, without their slow phase and gain."""
    corrected = remove_relative_phase(median, samples, mask)
    return compute_mean_power(corrected - estimate_complex_gain(median, corrected) * median)
