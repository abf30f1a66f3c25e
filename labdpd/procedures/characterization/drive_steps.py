"""The step sizes of a CW power sweep, which approach each limit from below."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from labdpd.bench.rf.gain_check import MAX_DRIVE_STEP_DB
from labdpd.core.decibels import convert_power_to_db
from labdpd.results.characterization.records import StopLimit

# Heuristic. The fine step applies once the gain has changed, or near saturation, so that P1dB interpolates well.
FINE_STEP_DB = 1.5
MIN_GAIN_CHANGE_DB = 0.1
FINE_STEP_BACKOFF_DB = 12.0
MIN_STEP_DB = 0.05  # a limit that allows less is reached
# The last step aims this far above the limit, about the noise of a reading, so that the sweep ends and includes it.
COMPRESSION_TOLERANCE_DB = 0.02
# The slope of the compression is assumed to rise by at most this much per dB of drive. A Rapp limiter of smoothness p
# has 0.058 p, so this covers p = 17.
MAX_COMPRESSION_CURVATURE = 1.0
# The current above the quiescent one is at most proportional to the drive power in class A to B. The margins are
# heuristic: they cover a peaking transistor that turns on, and an ammeter that disagrees with the supply's limiter.
MIN_CURRENT_SLOPE = 3.0
SLOPE_MARGIN = 1.5
MAX_CURRENT_RATIO = 0.95
CURRENT_UNCERTAINTY_RATIO = 0.01


@dataclass(frozen=True, kw_only=True)
class SweepLimits:
    """The limits of a CW sweep.

    Attributes:
        max_compression_db: The highest gain compression.
        max_drives_dbm: The highest drive that each limit allows.
        max_outputs_dbm: The highest output power that each limit allows. It includes "saturated_power".
        current_limit_a: The drain's current limit, or None with manual bias.
        quiescent_a: The drain current with RF off.
    """

    max_compression_db: float
    max_drives_dbm: dict[StopLimit, float]
    max_outputs_dbm: dict[StopLimit, float]
    current_limit_a: float | None = None
    quiescent_a: float = 0.0


class SweepSample(NamedTuple):
    """What the choice of a step uses of a reading. An output in the noise is an estimate from the setup's gain."""

    drive_dbm: float
    output_dbm: float
    compression_db: float
    drain_a: float | None = None


def choose_drive_step(samples: Sequence[SweepSample], limits: SweepLimits) -> float | StopLimit:
    """Return the next step of the drive in dB, or the limit that allows no further step.

    Args:
        samples: At least one reading, by ascending drive.
        limits: The limits.
    """
    last = samples[-1]
    if last.compression_db >= limits.max_compression_db:
        return "max_compression"
    step_db, limit = min(_iterate_step_bounds(samples[-2:], limits))
    if step_db < MIN_STEP_DB:
        return limit
    gain_change_db = (last.output_dbm - last.drive_dbm) - (samples[0].output_dbm - samples[0].drive_dbm)
    is_near_saturation = last.output_dbm > limits.max_outputs_dbm["saturated_power"] - FINE_STEP_BACKOFF_DB
    is_fine = abs(gain_change_db) > MIN_GAIN_CHANGE_DB or is_near_saturation
    compression_step_db = _compute_compression_step_db(samples[-3:], limits.max_compression_db)
    return min(step_db, compression_step_db, FINE_STEP_DB if is_fine else MAX_DRIVE_STEP_DB)


def _compute_slope(samples: Sequence[SweepSample], values: Sequence[float]) -> float:
    """Return the change of `values` per dB of drive between two samples, or 0 for one sample."""
    return (values[-1] - values[0]) / ((samples[-1].drive_dbm - samples[0].drive_dbm) or 1.0)


def _compute_compression_step_db(samples: Sequence[SweepSample], max_compression_db: float) -> float:
    """Return the step that reaches the limit if the slope rises at the highest curvature, up to 1 dB per dB."""
    remaining_db = max_compression_db + COMPRESSION_TOLERANCE_DB - samples[-1].compression_db
    earlier_slope, slope = (
        max(_compute_slope(pair, [sample.compression_db for sample in pair]), 0.0)
        for pair in (samples[:2], samples[-2:])
    )
    if slope > 1:  # the output falls
        return remaining_db / (SLOPE_MARGIN * slope)
    slope = min(slope + SLOPE_MARGIN * max(slope - earlier_slope, 0.0), 1.0)  # a secant lags behind a rising slope
    knee_width_db = (1 - slope) / MAX_COMPRESSION_CURVATURE
    knee_compression_db = knee_width_db * (1 + slope) / 2
    if remaining_db > knee_compression_db:
        return knee_width_db + remaining_db - knee_compression_db
    return (math.sqrt(slope**2 + 2 * MAX_COMPRESSION_CURVATURE * remaining_db) - slope) / MAX_COMPRESSION_CURVATURE


def _iterate_step_bounds(samples: Sequence[SweepSample], limits: SweepLimits) -> Iterator[tuple[float, StopLimit]]:
    last = samples[-1]
    for limit, max_drive_dbm in limits.max_drives_dbm.items():
        yield max_drive_dbm - last.drive_dbm, limit
    expansion = max(_compute_slope(samples, [sample.output_dbm for sample in samples]) - 1, 0.0)
    for limit, max_output_dbm in limits.max_outputs_dbm.items():
        yield (max_output_dbm - last.output_dbm) / (SLOPE_MARGIN + SLOPE_MARGIN * expansion), limit
    if limits.current_limit_a is not None:
        uncertainty_a = CURRENT_UNCERTAINTY_RATIO * limits.current_limit_a
        rises_db = [
            convert_power_to_db(max((sample.drain_a or 0.0) - limits.quiescent_a, uncertainty_a)) for sample in samples
        ]
        max_rise_db = convert_power_to_db(MAX_CURRENT_RATIO * limits.current_limit_a - limits.quiescent_a)
        slope = max(MIN_CURRENT_SLOPE, SLOPE_MARGIN * _compute_slope(samples, rises_db))
        yield (max_rise_db - rises_db[-1]) / slope, "drain_current"
