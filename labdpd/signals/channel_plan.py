"""The frequency bands of a signal's carriers and of their adjacent channels."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from labdpd.core.errors import InputError
from labdpd.signals.codes import SignalsCode
from labdpd.signals.resource_blocks import get_max_occupied_hz

# Occupied bandwidth over channel bandwidth, for a signal of unknown standard. It is 18 / 20 for a 20 MHz LTE carrier.
DEFAULT_SPECTRUM_UTILIZATION = 0.9
FREQUENCY_TOLERANCE_HZ = 1.0  # above the rounding error of any band edge


class Band(NamedTuple):
    """A frequency interval, relative to the center of the recording."""

    low_hz: float
    high_hz: float

    @classmethod
    def from_center(cls, center_hz: float, width_hz: float) -> Band:
        """Return the band of width `width_hz` around `center_hz`."""
        return cls(center_hz - width_hz / 2, center_hz + width_hz / 2)

    @property
    def center_hz(self) -> float:
        """The center frequency."""
        return (self.low_hz + self.high_hz) / 2

    @property
    def width_hz(self) -> float:
        """The width."""
        return self.high_hz - self.low_hz

    def intersect_band(self, other: Band) -> Band:
        """Return the part of this band that lies within `other`. If they are disjoint, its width is 0."""
        low_hz = max(self.low_hz, other.low_hz)
        return Band(low_hz, max(min(self.high_hz, other.high_hz), low_hz))

    def contains_band(self, other: Band) -> bool:
        """Return whether `other` lies within this band, to 1 Hz."""
        return max(self.low_hz - other.low_hz, other.high_hz - self.high_hz) <= FREQUENCY_TOLERANCE_HZ


@dataclass(frozen=True)
class ChannelPlan:
    """One or more carriers of equal bandwidth, and the adjacent channel outside the lowest and the highest.

    Attributes:
        bandwidth_hz: The channel bandwidth, which is also the offset from a carrier to its adjacent channel.
        occupied_hz: The width over which a carrier's power is integrated. For a 20 MHz NR carrier at 30 kHz subcarrier
            spacing it is 18.36 MHz.
        adjacent_hz: The width over which an adjacent channel's power is integrated. It follows the channel, not the
            signal. The default, 0, selects 3GPP's filter for an NR bandwidth (19.08 MHz for 20 MHz), else 90 % of the
            bandwidth, and never less than `occupied_hz`.
        carrier_offsets_hz: The center of each carrier, ascending.

    Raises:
        InputError: If a width is not positive and finite, or the offsets are not finite and ascending.
    """

    bandwidth_hz: float
    occupied_hz: float
    adjacent_hz: float = 0.0
    carrier_offsets_hz: tuple[float, ...] = (0.0,)

    def __post_init__(self) -> None:
        for name in ("bandwidth_hz", "occupied_hz", "adjacent_hz"):
            if name == "adjacent_hz" and self.adjacent_hz == 0:
                object.__setattr__(self, name, max(get_default_adjacent_hz(self.bandwidth_hz), self.occupied_hz))
            if not 0 < getattr(self, name) < math.inf:
                message = f"`{name}` is {getattr(self, name):g}. Give a positive frequency in Hz."
                raise InputError(message, code=SignalsCode.INVALID_CHANNEL_PLAN)
        offsets_hz = tuple(map(float, self.carrier_offsets_hz))
        if not (offsets_hz and all(map(math.isfinite, offsets_hz)) and list(offsets_hz) == sorted(set(offsets_hz))):
            message = f"`carrier_offsets_hz` is {offsets_hz}. Give one or more ascending frequencies in Hz."
            raise InputError(message, code=SignalsCode.INVALID_CHANNEL_PLAN)
        object.__setattr__(self, "carrier_offsets_hz", offsets_hz)

    @property
    def center_hz(self) -> float:
        """The midpoint between the lowest and the highest carrier."""
        return (self.carrier_offsets_hz[0] + self.carrier_offsets_hz[-1]) / 2

    @property
    def carrier_bands(self) -> tuple[Band, ...]:
        """The measurement filter of each carrier."""
        return tuple(Band.from_center(offset_hz, self.occupied_hz) for offset_hz in self.carrier_offsets_hz)

    @property
    def adjacent_bands(self) -> tuple[Band, Band]:
        """The measurement filters of the lower and the upper adjacent channel."""
        return self.get_adjacent_bands(1)

    @property
    def channel_band(self) -> Band:
        """The band from the lower edge of the lowest channel to the upper edge of the highest."""
        offsets_hz = self.carrier_offsets_hz
        return Band(offsets_hz[0] - self.bandwidth_hz / 2, offsets_hz[-1] + self.bandwidth_hz / 2)

    @property
    def gap_bands(self) -> dict[int, Band]:
        """The band between the edges of each two channels that are not contiguous, by the lower carrier's index."""
        bands = (
            Band(lower_hz + self.bandwidth_hz / 2, upper_hz - self.bandwidth_hz / 2)
            for lower_hz, upper_hz in pairwise(self.carrier_offsets_hz)
        )
        return {index: band for index, band in enumerate(bands) if band.width_hz > FREQUENCY_TOLERANCE_HZ}

    @property
    def span_hz(self) -> float:
        """The width around 0 Hz that holds every filter. It is the minimum sample rate for both ACPR values."""
        lower_band, upper_band = self.adjacent_bands
        return 2 * max(-lower_band.low_hz, upper_band.high_hz)

    def get_adjacent_bands(self, order: int) -> tuple[Band, Band]:
        """Return the filters `order` channel bandwidths below the lowest carrier and above the highest."""
        return (
            Band.from_center(self.carrier_offsets_hz[0] - order * self.bandwidth_hz, self.adjacent_hz),
            Band.from_center(self.carrier_offsets_hz[-1] + order * self.bandwidth_hz, self.adjacent_hz),
        )

    def describe_filters(self, shift_hz: float = 0.0) -> str:
        """Return the measurement filters as one sentence, with `shift_hz` added to each center frequency."""
        carriers = ", ".join(f"{(offset_hz + shift_hz) / 1e6:z.4g}" for offset_hz in self.carrier_offsets_hz)
        lower_mhz, upper_mhz = ((band.center_hz + shift_hz) / 1e6 for band in self.adjacent_bands)
        return (
            f"ACPR filters: {self.occupied_hz / 1e6:.4g} MHz wide at {carriers} MHz, and {self.adjacent_hz / 1e6:.4g} "
            f"MHz wide at {lower_mhz:+.4g} and {upper_mhz:+.4g} MHz."
        )

    def to_dict(self) -> dict[str, object]:
        """Return the JSON object of the key `channel_plan` in results."""
        return {
            "bandwidth_hz": self.bandwidth_hz,
            "occupied_hz": self.occupied_hz,
            "adjacent_hz": self.adjacent_hz,
            "carrier_offsets_hz": list(self.carrier_offsets_hz),
        }


def get_default_adjacent_hz(bandwidth_hz: float) -> float:
    """Return 3GPP's adjacent-channel filter for an NR bandwidth (TS 38.104 table 6.6.3.2-1), else 90 % of it."""
    return get_max_occupied_hz(bandwidth_hz) or DEFAULT_SPECTRUM_UTILIZATION * bandwidth_hz
