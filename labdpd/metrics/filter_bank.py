"""The power of a spectrum in many rectangular filters at once."""

import math

import numpy as np
from numpy.typing import ArrayLike

from labdpd.dsp.arrays import RealArray
from labdpd.dsp.spectrum import Spectrum


def compute_filter_powers(spectrum: Spectrum, center_hz: ArrayLike, width_hz: ArrayLike) -> RealArray:
    """Return `spectrum.compute_band_power` of F filters, shape (F,), in O(K + F) operations for K bins.

    The powers are differences of one cumulative sum, so a power over 150 dB below the total is rounded.
    """
    cumulative_power = np.cumulative_sum(spectrum.power, dtype=np.float64, include_initial=True)
    bin_count = len(spectrum.power)

    def interpolate_sum(frequency_hz: RealArray) -> RealArray:
        position = np.clip((frequency_hz - spectrum.frequency_hz[0]) / spectrum.bin_hz + 0.5, 0, bin_count)
        index = np.minimum(position.astype(np.intp), bin_count - 1)
        return np.asarray(cumulative_power[index] + (position - index) * spectrum.power[index])

    half_width_hz = np.divide(width_hz, 2)
    upper_sum = interpolate_sum(np.add(center_hz, half_width_hz))
    return np.asarray(np.maximum(upper_sum - interpolate_sum(np.subtract(center_hz, half_width_hz)), 0.0))


def create_frequency_grid(first_hz: float, last_hz: float, max_step_hz: float) -> RealArray:
    """Return evenly spaced frequencies that include both ends. It is empty if `last_hz` is below `first_hz`."""
    count = math.ceil((last_hz - first_hz) / max_step_hz) + 1 if last_hz >= first_hz else 0
    return np.linspace(first_hz, last_hz, count)
