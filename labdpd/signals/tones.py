"""Continuous-wave (CW) and two-tone signals."""

import math
from fractions import Fraction

import numpy as np

from labdpd.core.errors import InputError
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.codes import SignalsCode
from labdpd.signals.stimulus import Stimulus

_MAX_PERIOD_LENGTH = 1_000_000  # it rounds the spacing by at most 1e-6 of the sample rate
_CW_BANDWIDTH_HZ = 1e6  # a nominal channel, since a tone has no width


def get_tone_plan(spacing_hz: float | None) -> ChannelPlan:
    """Return one channel per tone, or one at 0 Hz without a spacing. The adjacent channels hold the IM3 products."""
    if spacing_hz is None:
        return ChannelPlan(_CW_BANDWIDTH_HZ, _CW_BANDWIDTH_HZ)
    return ChannelPlan(spacing_hz, spacing_hz, carrier_offsets_hz=(-spacing_hz / 2, spacing_hz / 2))


def generate_tones(spacing_hz: float | None, sample_rate_hz: float, min_length: int) -> Stimulus:
    """Generate two equal tones at -spacing_hz / 2 and +spacing_hz / 2, or one at 0 Hz without a spacing.

    Args:
        spacing_hz: The distance between the tones, or None for CW.
        sample_rate_hz: The sample rate.
        min_length: The minimum number of samples. It is rounded up to whole cycles of the tones.

    Returns:
        One period at unit RMS.

    Raises:
        InputError: If `spacing_hz` is too wide or too narrow for `sample_rate_hz`.
    """
    samples = np.ones(min_length, np.complex128)
    if spacing_hz is not None:
        min_rate_hz, max_rate_hz = 2 * spacing_hz, _MAX_PERIOD_LENGTH * spacing_hz / 2
        if not min_rate_hz <= sample_rate_hz <= max_rate_hz:
            raise InputError(
                f"A tone spacing of {spacing_hz / 1e6:g} MHz needs a sample rate from {min_rate_hz / 1e6:g} to "
                f"{max_rate_hz / 1e6:g} MHz, not {sample_rate_hz / 1e6:g} MHz. Change `signal.sample_rate`.",
                code=SignalsCode.INVALID_TONE_SPACING,
            )
        frequency = Fraction(spacing_hz / 2 / sample_rate_hz).limit_denominator(_MAX_PERIOD_LENGTH)
        indices = np.arange(frequency.denominator * math.ceil(min_length / frequency.denominator))
        samples = (math.sqrt(2) * np.cos(2 * np.pi * float(frequency) * indices)).astype(np.complex128)
    return Stimulus(
        samples=samples,
        reference=samples,
        sample_rate_hz=sample_rate_hz,
        channel_plan=get_tone_plan(spacing_hz),
        active_mask=np.ones(len(samples), bool),
    )
