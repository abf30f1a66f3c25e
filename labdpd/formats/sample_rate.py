"""The sample rate from the fields that text, MATLAB and NumPy files store beside their samples."""

import math
from collections.abc import Sequence

from labdpd.core.errors import InputError
from labdpd.dsp.resampling import is_same_rate
from labdpd.formats.codes import FormatCode

# Field names, as `normalize_name` returns them.
RATE_NAMES = ("fs", "fshz", "samplerate", "sampleratehz", "samplingrate", "samplingfrequency")
PERIOD_NAME = "xdelta"  # Keysight 89600

_MIN_PERIOD_S = 1e-15  # shorter than that of any digitizer
_MAX_RATE_DIGITS = 7
_PERIOD_TOLERANCE = 1e-7  # covers the rounding of a period to eight significant digits


def convert_period_to_rate(period_s: float, tolerance: float = _PERIOD_TOLERANCE) -> float:
    """Return the rate in Hz with the fewest significant digits for which |rate * period_s - 1| <= tolerance.

    For example, 1.0850694e-08 s gives exactly 92.16 MHz. If no rate of up to seven digits qualifies, the result is
    1 / period_s.

    Raises:
        InputError: If `period_s` is not a positive, finite period.
    """
    if not _MIN_PERIOD_S < period_s < math.inf:
        raise InputError(
            f"the sample period of {period_s:g} s is out of range. Correct it, or export the recording again.",
            code=FormatCode.INVALID_FILE_METADATA,
        )
    for digit_count in range(1, _MAX_RATE_DIGITS + 1):
        rate_hz = float(f"{1 / period_s:.{digit_count}g}")
        if abs(rate_hz * period_s - 1) <= tolerance:
            return rate_hz
    return 1 / period_s


def get_common_rate(rates_hz: Sequence[float]) -> float | None:
    """Return the rate on which all fields agree, or None. Rates that differ may belong to different signals."""
    if rates_hz and all(is_same_rate(rate_hz, rates_hz[0]) for rate_hz in rates_hz):
        return rates_hz[0]
    return None
