"""Sub-sample peak location by parabolic interpolation."""

from typing import overload

import numpy as np

from labdpd.dsp.arrays import RealArray


@overload
def interpolate_peak_offset(left: float, center: float, right: float) -> float: ...
@overload
def interpolate_peak_offset(left: RealArray, center: RealArray, right: RealArray) -> RealArray: ...
def interpolate_peak_offset(
    left: float | RealArray, center: float | RealArray, right: float | RealArray
) -> float | RealArray:
    """Return the vertex of the parabola through three equally spaced samples.

        offset = (left - right) / (2 (left - 2 center + right))

    Args:
        left: The value at offset -1. All three arguments are scalars, or arrays of one shape.
        center: The value at offset 0.
        right: The value at offset +1.

    Returns:
        The offset of the vertex from `center`, in samples, with the shape of the arguments. It is in [-0.5, 0.5] if
        `center` is the largest of the three. It is 0 for collinear samples, which have no vertex.
    """
    curvature = left - 2 * center + right
    offset = (left - right) / np.where(curvature == 0, np.inf, 2 * curvature)
    return offset if np.ndim(offset) else float(offset)
