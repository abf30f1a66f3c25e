"""Extrapolation of a model above its training peak, where the model itself has a constant gain."""

import math

import numpy as np

from labdpd.dsp.arrays import Samples
from labdpd.dsp.peak_limiting import clip_magnitude
from labdpd.models.model import Model


def extrapolate_model(model: Model, x: Samples, *, degree: int, periodic: bool = False) -> Samples:
    """Return a model's output, extrapolated by a polynomial where `x` exceeds the training peak.

    With c the input clipped to `model.input_scale`, d = x - c, and f_k = model(c - k d), the result is

        2 f_0 - f_1    for degree 1,    3 f_0 - 3 f_1 + f_2    for degree 2

    It is exact for linear terms, and for an input within the training range. A degree is meaningful while the excess
    is below `model.input_scale / degree`, so that c - k d does not cross zero.

    Args:
        model: The model.
        x: The input, shape (n,).
        degree: The degree of the polynomial.
        periodic: Whether `x` is one period of a loop.
    """
    clipped = clip_magnitude(x, model.input_scale)
    excess = x - clipped
    if not excess.any():
        return model(x, periodic)
    output = np.zeros_like(clipped)
    for step in range(degree + 1):
        output += (-1) ** step * math.comb(degree + 1, step + 1) * model(clipped - step * excess, periodic)
    return output
