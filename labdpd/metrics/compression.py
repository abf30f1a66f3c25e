"""Gain compression in a power sweep."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.interpolate import PchipInterpolator

from labdpd.dsp.arrays import RealArray

_INTERPOLATION_COUNT = 64


def compute_running_compression_db(gains_db: ArrayLike) -> RealArray:
    """Return the highest gain at the same or any lower drive minus each gain, for gains in the order of drive."""
    gains = np.asarray(gains_db, np.float64)
    return np.maximum.accumulate(gains) - gains


def find_compression_point_dbm(
    input_powers_dbm: ArrayLike, output_powers_dbm: ArrayLike, compressions_db: ArrayLike, level_db: float
) -> float | None:
    """Return the output power at which the compression first reaches `level_db`, or None if it does not.

    Both curves are interpolated over the input power with shape-preserving cubics. Nothing is extrapolated.

    Args:
        input_powers_dbm: Strictly ascending, shape (K,).
        output_powers_dbm: Shape (K,).
        compressions_db: Shape (K,), starting at 0.
        level_db: The compression, above 0.
    """
    inputs, outputs, compressions = (
        np.asarray(values, np.float64) for values in (input_powers_dbm, output_powers_dbm, compressions_db)
    )
    if not (compressions >= level_db).any():
        return None
    index = int(np.argmax(compressions >= level_db))
    grid = np.linspace(inputs[index - 1], inputs[index], _INTERPOLATION_COUNT)
    input_dbm = np.interp(level_db, PchipInterpolator(inputs, compressions)(grid), grid)
    return float(PchipInterpolator(inputs, outputs)(input_dbm))
