"""The carriers of a recording, from the user's options or from its spectrum."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
lazy from scipy import fft, ndimage

from labdpd.core.codes import CoreCode
from labdpd.core.decibels import convert_db_to_power
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.offline.codes import OfflineCode
from labdpd.signals.carrier_detection import (
    CARRIER_THRESHOLD_DB,
    DENSITY_BINS_PER_CHANNEL,
    estimate_channel_plan,
    measure_channel_plan,
)
from labdpd.signals.channel_plan import DEFAULT_SPECTRUM_UTILIZATION, ChannelPlan

# These values are heuristic.
_EXCERPT_COUNT = 4
_EXCERPT_LENGTH = 1 << 16
_MIN_SMOOTHING_LENGTH = 5  # bins; the mean of fewer can fall below the threshold within a carrier
_MIN_LISTED_CARRIER_DB = -25.0  # relative to the mean density; a listed channel below it holds only distortion


def validate_carrier_options(
    bandwidth_hz: float | None, carrier_offsets_hz: Sequence[float] | None, sample_rate_hz: float
) -> None:
    """Raise `InputError` unless the channels are separate and the sample rate covers them."""
    if bandwidth_hz is None:
        if carrier_offsets_hz is not None:
            raise InputError("--carrier-offsets requires --bandwidth.", code=CoreCode.USAGE_ERROR)
        return
    if not bandwidth_hz > 0:
        raise InputError(f"bandwidth_hz is {bandwidth_hz}. Specify a positive frequency.")
    if bandwidth_hz > sample_rate_hz:
        raise InputError(
            f"The bandwidth of {bandwidth_hz / 1e6:g} MHz exceeds the sample rate of {sample_rate_hz / 1e6:g} MHz. "
            "Check --bandwidth and --sample-rate.",
            code=OfflineCode.BANDWIDTH_ABOVE_SAMPLE_RATE,
        )
    if carrier_offsets_hz is None:
        return
    offsets_hz = sorted(carrier_offsets_hz)
    min_width_hz = DEFAULT_SPECTRUM_UTILIZATION * bandwidth_hz
    if not offsets_hz or any(upper_hz - lower_hz < min_width_hz for lower_hz, upper_hz in pairwise(offsets_hz)):
        raise InputError(
            f"carrier_offsets_hz is {offsets_hz}. List one or more carriers that are {bandwidth_hz / 1e6:g} MHz or "
            "more apart, or correct --bandwidth."
        )
    if not all(2 * abs(offset_hz) + min_width_hz <= sample_rate_hz for offset_hz in offsets_hz):
        raise InputError(
            f"A carrier lies outside the sample rate of {sample_rate_hz / 1e6:g} MHz. Check --carrier-offsets, which "
            "are relative to the center of the recording, and --sample-rate.",
            code=OfflineCode.BANDWIDTH_ABOVE_SAMPLE_RATE,
        )


def find_channel_plan(
    samples: Samples, sample_rate_hz: float, bandwidth_hz: float | None, carrier_offsets_hz: Sequence[float] | None
) -> ChannelPlan:
    """Return the plan of an undistorted signal, with the listed carriers or else the detected ones.

    Raises:
        InputError: If the listed carriers do not match the spectrum.
    """
    if bandwidth_hz is None or carrier_offsets_hz is None:
        return estimate_channel_plan(samples, sample_rate_hz, bandwidth_hz)
    return measure_channel_plan(samples, sample_rate_hz, bandwidth_hz, tuple(sorted(carrier_offsets_hz)))


def isolate_carriers(
    on_period: Samples, sample_rate_hz: float, bandwidth_hz: float, carrier_offsets_hz: Sequence[float] | None
) -> Samples:
    """Return excerpts of a capture without the distortion and the noise around its carriers, for `find_channel_plan`.

    Frequencies more than 15 dB below the power-weighted mean density are removed, except in a listed channel.
    """
    if len(on_period) > _EXCERPT_COUNT * _EXCERPT_LENGTH:
        on_period = np.concatenate([part[:_EXCERPT_LENGTH] for part in np.array_split(on_period, _EXCERPT_COUNT)])
    spectrum = fft.fft(on_period)
    smoothing_length = round(bandwidth_hz / DENSITY_BINS_PER_CHANNEL / sample_rate_hz * len(spectrum))
    density = ndimage.uniform_filter1d(np.abs(spectrum) ** 2, max(smoothing_length, _MIN_SMOOTHING_LENGTH), mode="wrap")
    mean_density = np.average(density, weights=density)
    is_carrier = density > mean_density * convert_db_to_power(CARRIER_THRESHOLD_DB)
    frequency_hz = fft.fftfreq(len(spectrum), 1 / sample_rate_hz)
    for offset_hz in carrier_offsets_hz or ():
        is_channel = np.abs(frequency_hz - offset_hz) < DEFAULT_SPECTRUM_UTILIZATION * bandwidth_hz / 2
        is_carrier |= is_channel & (density > mean_density * convert_db_to_power(_MIN_LISTED_CARRIER_DB))
    return np.asarray(fft.ifft(spectrum * is_carrier))
