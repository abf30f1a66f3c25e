"""The frequency settings of the generator and the analyzer."""

from dataclasses import dataclass, replace
from typing import Self

from labdpd.signals.channel_plan import Band
from labdpd.signals.stimulus import Stimulus

# Of the channel. The calibration's capture count is inversely proportional to the width of its probe.
MIN_SIGNAL_BAND_FRACTION = 0.5


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The frequency settings of one measurement.

    Attributes:
        carrier_hz: The center frequency of both instruments.
        sample_rate_hz: The generator's sample rate. Captures are resampled to it.
        span_hz: The RF bandwidth that both instruments must pass.
        signal_band: The band from the lowest to the highest carrier, which the analyzer's calibration fills with its
            probe. With None, the bench does not calibrate the analyzer.
    """

    carrier_hz: float
    sample_rate_hz: float
    span_hz: float
    signal_band: Band | None = None

    @classmethod
    def from_stimulus(cls, stimulus: Stimulus, carrier_hz: float) -> Self:
        """Return the tuning that covers the channel of `stimulus` and its adjacent channels, for a setup's carrier."""
        plan = stimulus.channel_plan
        occupied_hz = max(plan.occupied_hz, MIN_SIGNAL_BAND_FRACTION * plan.bandwidth_hz)
        carrier_bands = replace(plan, occupied_hz=occupied_hz).carrier_bands
        return cls(
            carrier_hz=carrier_hz + stimulus.frequency_offset_hz,
            sample_rate_hz=stimulus.sample_rate_hz,
            span_hz=plan.span_hz,
            signal_band=Band(carrier_bands[0].low_hz, carrier_bands[-1].high_hz),
        )
