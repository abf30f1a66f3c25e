"""Detection of target peaks that exceed the amplifier's saturated output."""

import math
from collections.abc import Sequence

from labdpd.core.decibels import convert_amplitude_to_db
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.dpd.codes import DpdCode
from labdpd.dpd.evaluation import Observation
from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_papr_db, compute_peak
from labdpd.metrics.am_am import compute_am_curves

# A smaller shortfall affects only the rarest peaks. Heuristic.
MAX_TOLERATED_SHORTFALL_DB = 0.5


def compute_raw_shortfall_db(x: Samples, observations: Sequence[Observation]) -> float:
    """Return 20 log10(max|x| / max|z|) for the target output `x`, over the outputs z of all `observations`."""
    target_peak = max(compute_peak(observation.select_valid(x)) for observation in observations)
    output_peak = max(compute_peak(observation.select_valid(observation.output)) for observation in observations)
    return convert_amplitude_to_db(target_peak / output_peak)


def compute_peak_shortfall_db(x: Samples, observations: Sequence[Observation], peak_limit: float) -> float:
    """Return the result of `compute_raw_shortfall_db`, if more drive cannot close that gap.

    Args:
        x: The target output, shape (samples,).
        observations: The measurements of a training loop.
        peak_limit: The maximum amplitude of a drive.

    Returns:
        The shortfall. It is 0 if it is within tolerance, or if no drive reached `peak_limit` and no AM/AM curve
        saturated.
    """
    shortfall_db = compute_raw_shortfall_db(x, observations)
    if shortfall_db <= MAX_TOLERATED_SHORTFALL_DB:
        return 0.0
    if _reaches_peak_limit(observations, peak_limit) or any(map(_is_saturated, observations)):
        return shortfall_db
    return 0.0


def build_saturation_diagnostic(
    x: Samples, shortfall_db: float, observations: Sequence[Observation], max_peak: float | None
) -> Diagnostic:
    """Return the diagnostic that reports a shortfall, with the back-off or the PAPR that removes it.

    Args:
        x: The target output, shape (samples,).
        shortfall_db: The result of `compute_peak_shortfall_db`.
        observations: The measurements of the training loop.
        max_peak: The caller's limit on the drive amplitude, if any.
    """
    is_drive_limited = max_peak is not None and _reaches_peak_limit(observations, max_peak)
    condition = " with the drive at its peak limit" if is_drive_limited else ""
    back_off_db = math.ceil(10 * shortfall_db) / 10
    papr_db = compute_papr_db(observations[0].select_valid(x))
    message = (
        f"The target peaks are beyond saturation: {shortfall_db:.1f} dB above the amplifier's highest output"
        f"{condition}. Back the output power off by {back_off_db:.1f} dB, or reduce the PAPR from {papr_db:.1f} dB "
        f"to {papr_db - back_off_db:.1f} dB."
    )
    return Diagnostic(DpdCode.BEYOND_SATURATION, message, Severity.ERROR)


def _reaches_peak_limit(observations: Sequence[Observation], peak_limit: float) -> bool:
    return any(observation.reaches_peak_limit(peak_limit) for observation in observations)


def _is_saturated(observation: Observation) -> bool:
    drive, output = observation.select_valid(observation.drive), observation.select_valid(observation.output)
    return compute_am_curves(drive, output).saturation < math.inf
