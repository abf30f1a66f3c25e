"""The limits that a bench's instruments put on a stimulus, and the default sample rate within them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.playback import STANDARD_RATES_HZ, SignalTuning, WaveformTooLongError
from labdpd.config.schema.signal import SignalSettings
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.nr.generator import MAX_SAMPLE_COUNT

# Sample rate per width of the signal. It is the ratio of 92.16 MS/s to 20 MHz, and holds most fifth-order products.
DEFAULT_OVERSAMPLING = 4.608
_ROUND_RATES_HZ = [25e6 * factor for factor in range(1, 97)]


@dataclass(frozen=True)
class PlaybackLimits:
    """The sample rates and the lengths that can be played. The defaults allow any.

    Attributes:
        get_bandwidth_hz: The generator's bandwidth at a sample rate, which is 0 if it does not support the rate.
        max_length: The largest number of samples, or None.
    """

    get_bandwidth_hz: Callable[[float], float] = float
    max_length: int | None = None

    @classmethod
    def from_instruments(cls, instruments: InstrumentSet) -> Self:
        """Return the limits of a bench's drivers, which need not be connected."""
        return cls(instruments.generator.bandwidth_hz, instruments.max_period_length)

    def can_play(self, channel_plan: ChannelPlan, sample_rate_hz: float, duration_s: float) -> bool:
        """Return whether the waveform fits in memory, and the generator passes its adjacent channels."""
        fits_memory = round(duration_s * sample_rate_hz) <= (self.max_length or MAX_SAMPLE_COUNT)
        return fits_memory and self.get_bandwidth_hz(sample_rate_hz) >= channel_plan.span_hz

    def check_length(
        self, settings: SignalSettings, channel_plan: ChannelPlan, sample_rate_hz: float, duration_s: float
    ) -> None:
        """Raise `WaveformTooLongError` if the waveform does not fit in memory, so that it is never built."""
        sample_count, max_length = (
            round(duration_s * sample_rate_hz),
            min(self.max_length or MAX_SAMPLE_COUNT, MAX_SAMPLE_COUNT),
        )
        if sample_count <= max_length:
            return
        tuning = SignalTuning(
            carrier_hz=0.0,
            sample_rate_hz=sample_rate_hz,
            span_hz=channel_plan.span_hz,
            settings=settings,
            channel_plan=channel_plan,
            duration_s=duration_s,
        )
        raise WaveformTooLongError(
            f"The waveform has {sample_count:,} samples, and the limit is {max_length:,}. Lower its sample rate, or "
            "shorten it.",
            tuning,
        )

    def select_sample_rate(self, channel_plan: ChannelPlan, duration_s: float) -> float:
        """Return the lowest 3GPP rate of at least 4.608 times the width of the carriers, if it can be played.

        Otherwise the result is the playable rate below it with the most bandwidth, or else the next above it. If no
        rate can be played, the validation of the setup explains why.
        """
        offsets_hz = channel_plan.carrier_offsets_hz
        width_hz = offsets_hz[-1] - offsets_hz[0] + channel_plan.bandwidth_hz
        min_rate_hz = float(round(DEFAULT_OVERSAMPLING * width_hz + 2 * abs(channel_plan.center_hz)))
        preferred_hz = next((rate_hz for rate_hz in STANDARD_RATES_HZ if rate_hz >= min_rate_hz), min_rate_hz)
        rates_hz = sorted([preferred_hz, *STANDARD_RATES_HZ, *_ROUND_RATES_HZ])
        playable_rates_hz = [rate_hz for rate_hz in rates_hz if self.can_play(channel_plan, rate_hz, duration_s)]
        if preferred_hz in playable_rates_hz or not playable_rates_hz:
            return preferred_hz
        lower_rates_hz = [rate_hz for rate_hz in playable_rates_hz if rate_hz < preferred_hz]
        return max(lower_rates_hz, key=self.get_bandwidth_hz, default=playable_rates_hz[0])
