"""The weights of a predistorter's fit error by frequency, and the filter that applies them."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

from labdpd.dsp.arrays import BoolArray, RealArray, Samples
from labdpd.signals.channel_plan import Band, ChannelPlan

# The shape of the weighting is empirical. It was tuned with the validation split of the OpenDPD arena, which the
# benchmarks also use. Offsets are in channel bandwidths.
ADJACENT_CHANNEL_WEIGHT = 15.0  # at offset 1; ACPR limits are typically 10 to 15 dB below EVM limits
ADJACENT_START_OFFSET = 0.48  # below 0.5, so that the filter's transition lies inside the channel
ADJACENT_STOP_OFFSET = 1.5
MAX_CONTIGUOUS_SPACING = 1.1  # closer carriers have no gap to weight
STOPBAND_WEIGHT = 0.03  # not zero: components that the instruments reject still use the generator's range
HALF_LENGTH_PER_OVERSAMPLING = 13
KAISER_BETA = 4.0

# The weight continues without a step beyond the adjacent channels, so that no error is cheaper there.
OUTER_WEIGHT = ADJACENT_CHANNEL_WEIGHT / ADJACENT_STOP_OFFSET**2
# The fraction of the sample rate that every supported instrument passes. The SMU200A's resampler is the narrowest.
MIN_PASSBAND_RATIO = 0.68
MIN_PASSED_FRACTION = 0.25  # heuristic: with less of a band in the passband, its weight hardly affects its power
MAX_WEIGHT = 1000.0  # heuristic: the Kaiser window's leakage is still below the weight of 1 in the next band

MAX_HALF_LENGTH = 128  # bounds the cost at high oversampling ratios
GRID_POINTS_PER_HALF_LENGTH = 32  # the density of the frequency grid on which the filter is designed


@dataclass(frozen=True, eq=False)
class FrequencyWeighting:
    """The weight of the error power at each frequency.

    Attributes:
        frequency_hz: The design grid in FFT order, shape (K,).
        weights: The weight at each frequency, shape (K,).
    """

    frequency_hz: RealArray
    weights: RealArray

    @cached_property
    def taps(self) -> Samples:
        """The zero-phase FIR filter with the power gain `weights`, by the window method. Its length is odd."""
        half_length = len(self.weights) // GRID_POINTS_PER_HALF_LENGTH
        tap_count = 2 * half_length + 1
        impulse_response = np.roll(fft.ifft(np.sqrt(self.weights)), half_length)[:tap_count]
        return np.asarray(impulse_response * np.kaiser(tap_count, KAISER_BETA), np.complex128)

    def raise_weights(self, factors: list[tuple[Band, float]]) -> Self:
        """Return the weighting in which each band has at least its factor times its mean weight, up to `MAX_WEIGHT`.

        The weights within a band become equal, which minimizes the power in that band. Those outside the passband stay
        unchanged. If no weight rises, the result is this object.
        """
        weights = self.weights.copy()
        for band, factor in factors:
            if (is_in_band := _select_band(self.frequency_hz, band) & (weights > STOPBAND_WEIGHT)).any():
                min_weight = min(factor * float(self.weights[is_in_band].mean()), MAX_WEIGHT)
                weights[is_in_band] = np.maximum(weights[is_in_band], min_weight)
        return self if np.array_equal(weights, self.weights) else replace(self, weights=weights)


def design_weighting(
    sample_rate_hz: float,
    channel_plan: ChannelPlan,
    passband: Band | None = None,
    *,
    outer_weight: float = OUTER_WEIGHT,
) -> FrequencyWeighting:
    """Return the weights that follow from the channel plan.

    At an offset of r channel bandwidths from the nearest carrier, the weight is

        0.03            outside the passband,
        1               for r <= 0.48, and between contiguous carriers,
        15 / r^2        for 0.48 < r < 1.5,
        `outer_weight`  for r >= 1.5: the second adjacent channels, wide gaps and intermodulation products.

    It is highest next to a channel, where emission masks are hardest to meet. A second adjacent channel of which
    under a quarter is in the passband has the weight 1.

    Args:
        sample_rate_hz: The sample rate of the error signal.
        channel_plan: Provides the carriers and the channel bandwidth.
        passband: The band that the instruments pass. If it is unknown, `outer_weight` applies within 68 % of the
            sample rate, and 1 beyond.
        outer_weight: The weight beyond the adjacent channels.
    """
    bandwidth_hz = channel_plan.bandwidth_hz
    half_length = min(math.ceil(HALF_LENGTH_PER_OVERSAMPLING * sample_rate_hz / bandwidth_hz), MAX_HALF_LENGTH)
    frequency_hz = fft.fftfreq(GRID_POINTS_PER_HALF_LENGTH * half_length, 1 / sample_rate_hz)
    offset = np.abs(np.subtract.outer(channel_plan.carrier_offsets_hz, frequency_hz)).min(axis=0) / bandwidth_hz
    is_adjacent = (offset > ADJACENT_START_OFFSET) & (offset < ADJACENT_STOP_OFFSET)
    for low_hz, high_hz in itertools.pairwise(channel_plan.carrier_offsets_hz):
        if high_hz - low_hz < MAX_CONTIGUOUS_SPACING * bandwidth_hz:
            is_adjacent[(frequency_hz > low_hz) & (frequency_hz < high_hz)] = False
    outer_band = _get_outer_band(channel_plan, passband or Band.from_center(0.0, MIN_PASSBAND_RATIO * sample_rate_hz))
    weights = np.where(_select_band(frequency_hz, outer_band) & (offset >= ADJACENT_STOP_OFFSET), outer_weight, 1.0)
    weights[is_adjacent] = ADJACENT_CHANNEL_WEIGHT / offset[is_adjacent] ** 2
    if passband is not None:
        weights[~_select_band(frequency_hz, passband)] = STOPBAND_WEIGHT
    return FrequencyWeighting(frequency_hz, weights)


def _get_outer_band(channel_plan: ChannelPlan, passband: Band) -> Band:
    """Return `passband` without a second adjacent channel of which it holds less than `MIN_PASSED_FRACTION`."""
    min_extent_hz = (1 + MIN_PASSED_FRACTION) * channel_plan.bandwidth_hz
    low_hz, high_hz = channel_plan.channel_band
    return Band(
        passband.low_hz if low_hz - passband.low_hz >= min_extent_hz else low_hz,
        passband.high_hz if passband.high_hz - high_hz >= min_extent_hz else high_hz,
    )


def _select_band(frequency_hz: RealArray, band: Band) -> BoolArray:
    return (frequency_hz >= band.low_hz) & (frequency_hz <= band.high_hz)
