"""Use of an index or time column to detect missing rows and to estimate the sample rate."""

import re

import numpy as np

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray
from labdpd.dsp.resampling import RATE_TOLERANCE
from labdpd.formats.codes import FormatCode
from labdpd.formats.sample_rate import convert_period_to_rate

_SECONDS_BY_PREFIX = {"": 1.0, "m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12}
_TIME_NAME_WITH_UNIT = re.compile(r"(?:t[\s_(\[/]+|time[\s_(\[/]*)(?P<prefix>[mnpuμ]?)(?:s|sec|seconds)[)\]]?")
_MIN_STEPS_PER_GAP = 200  # heuristic: more frequent irregular steps are attributed to rounding
_UNCERTAINTY_FACTOR = 4  # both end points are rounded; doubled as a margin
_MIN_PERIOD_TOLERANCE = 1e-12  # above the rounding error of float64


def validate_axis_steps(values: RealArray) -> None:
    """Raise `InputError` if an index or time decreases, or skips or repeats where the other steps are uniform."""
    steps = np.diff(values)
    if not len(steps):
        return
    median_step = np.quantile(steps, 0.5, method="lower")
    is_irregular = np.abs(steps - median_step) > median_step / 2
    # Coarsely rounded times step irregularly throughout, which is no evidence of missing rows.
    max_gap_count = max(len(steps) // _MIN_STEPS_PER_GAP, 1)
    is_uniform = median_step == 1 or (median_step > 0 and np.count_nonzero(is_irregular) <= max_gap_count)
    is_invalid = (steps < 0) | (is_irregular & is_uniform)
    if is_invalid.any():
        index = is_invalid.argmax()
        raise InputError(
            f"the index or time steps from {values[index]:.12g} to {values[index + 1]:.12g}, so rows are missing, "
            "repeated or out of order. Export the recording again, or remove that column if the rows are correct.",
            code=FormatCode.TEXT_ROWS_MISSING,
        )


def estimate_sample_rate(column_name: str, times: RealArray) -> tuple[float | None, float]:
    """Estimate the sample rate as (n - 1) / (times[-1] - times[0]).

    Args:
        column_name: The name of the column, which must include the unit, as in "Time (us)".
        times: The first n values of the column.

    Returns:
        The rate in Hz, or None without a unit or with fewer than three rows, and its relative uncertainty. The
        uncertainty is proportional to the largest deviation of `times` from a uniform grid.
    """
    unit = _TIME_NAME_WITH_UNIT.fullmatch(column_name.casefold())
    span = float(times[-1] - times[0])
    if not unit or len(times) < 3 or span <= 0:
        return None, RATE_TOLERANCE
    max_deviation = float(np.abs(times - np.linspace(times[0], times[-1], len(times))).max())
    uncertainty = _UNCERTAINTY_FACTOR * max_deviation / span
    period_s = span / (len(times) - 1) * _SECONDS_BY_PREFIX[unit["prefix"]]
    period_tolerance = min(max(uncertainty, _MIN_PERIOD_TOLERANCE), RATE_TOLERANCE)
    return convert_period_to_rate(period_s, period_tolerance), max(uncertainty, RATE_TOLERANCE)
