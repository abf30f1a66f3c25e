"""Spectrum emission masks of NR wide area base stations and of IEEE 802.11ax. The tables are second-hand."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from labdpd.core.decibels import convert_db_to_power, convert_power_to_db
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray
from labdpd.dsp.spectrum import Spectrum
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.filter_bank import compute_filter_powers, create_frequency_grid
from labdpd.signals.channel_plan import FREQUENCY_TOLERANCE_HZ, Band, ChannelPlan
from labdpd.signals.resource_blocks import get_max_occupied_hz

type MaskName = Literal["nr-wide-area-a", "nr-wide-area-b", "wifi-ax"]

STEPS_PER_FILTER = 10  # heuristic: a filter's position is then within 5 % of its width of any frequency
NARROW_FILTER_HZ = 100e3
WIDE_FILTER_HZ = 1e6

# 3GPP TS 38.104, 6.6.4.2: category A, and category B option 1.
NR_MIN_BANDWIDTH_HZ = 5e6
NR_LOW_BAND_MAX_HZ = 1e9
NR_MAX_CARRIER_HZ = 6e9  # the bands above it have other tables
# The limit beyond 10 MHz from the edge: in 100 kHz below 1 GHz, and in 1 MHz above it.
NR_OUTER_LIMITS_DBM = {"nr-wide-area-a": (-13.0, -13.0), "nr-wide-area-b": (-16.0, -15.0)}

# IEEE 802.11ax: the offsets in MHz from the channel's center at which the mask has each of the levels.
WIFI_LEVELS_DBR = (0.0, -20.0, -28.0, -40.0)
WIFI_CORNERS_MHZ = {
    20e6: (9.75, 10.5, 20, 30),
    40e6: (19.5, 20.5, 40, 60),
    80e6: (39.5, 40.5, 80, 120),
    160e6: (79.5, 80.5, 160, 240),
}
WIFI_LOW_BAND_MAX_HZ = 3e9  # between the 2.4 GHz and the 5 GHz band
WIFI_LOW_BAND_FLOORS_DBM_PER_MHZ = {20e6: -53.0, 40e6: -56.0}
WIFI_FLOOR_DBM_PER_MHZ = -59.0


@dataclass(frozen=True)
class MaskSegment:
    """A part of a mask with one filter width. It ends where the next one starts, and the last one has no end.

    Attributes:
        distances_hz: The distances from the channel's edge to the filter's center at which the limit is given,
            ascending. The segment starts at the first.
        limits_db: The limit at each distance. It is interpolated linearly in dB, and constant after the last.
        filter_hz: The width of the measurement filter.
    """

    distances_hz: tuple[float, ...]
    limits_db: tuple[float, ...]
    filter_hz: float


@dataclass(frozen=True)
class EmissionMask:
    """A limit on the power in a filter, as a function of its distance from the channel's edge.

    Attributes:
        name: The standard.
        segments: The segments, from the channel outward.
        is_relative: Whether the limits are in dB relative to the strongest filter within the carriers, or in dBm.
        floor_dbm_per_mhz: The density below which the limit never falls.
    """

    name: MaskName
    segments: tuple[MaskSegment, ...]
    is_relative: bool = False
    floor_dbm_per_mhz: float = -math.inf

    def get_required_band(self, channel_plan: ChannelPlan) -> Band:
        """Return the band that a margin needs: on each side, up to the first filter of the constant outer limit."""
        extent_hz = self.segments[-1].distances_hz[-1] + self.segments[-1].filter_hz / 2
        return Band(channel_plan.channel_band.low_hz - extent_hz, channel_plan.channel_band.high_hz + extent_hz)


class MaskTrace(NamedTuple):
    """The F filters of a mask, in ascending order. Each array has shape (F,).

    Attributes:
        offset_hz: The center of each filter.
        width_hz: The width of each filter.
        power_mw: The power in each filter.
        limit_mw: The highest power that the mask allows in each filter.
    """

    offset_hz: RealArray
    width_hz: RealArray
    power_mw: RealArray
    limit_mw: RealArray


@dataclass(frozen=True)
class MaskMargin:
    """The filter that is closest to a mask, or furthest above it.

    Attributes:
        margin_db: The limit minus the power. It is negative if the mask is violated.
        band: The filter.
        limit_dbm: The limit in that filter.
    """

    margin_db: float
    band: Band
    limit_dbm: float


def build_emission_mask(name: MaskName, bandwidth_hz: float, carrier_hz: float) -> EmissionMask:
    """Return a standard's mask.

    Args:
        name: "nr-wide-area-a", "nr-wide-area-b" or "wifi-ax".
        bandwidth_hz: The channel bandwidth of one carrier.
        carrier_hz: The RF frequency, which selects the band's table.

    Raises:
        InputError: If `name` is unknown, or the standard has no mask for `bandwidth_hz` or `carrier_hz`.
    """
    if name == "wifi-ax":
        return _build_wifi_mask(bandwidth_hz, carrier_hz)
    if name not in NR_OUTER_LIMITS_DBM:
        raise InputError(f"There is no mask {name!r}. Choose one of: {', '.join(NR_OUTER_LIMITS_DBM)}, wifi-ax.")
    if bandwidth_hz < NR_MIN_BANDWIDTH_HZ or not get_max_occupied_hz(bandwidth_hz):
        message = f"{name} applies to the NR channel bandwidths from 5 to 100 MHz, not to {bandwidth_hz / 1e6:g} MHz."
        raise InputError(message, code=MetricsCode.MASK_NOT_APPLICABLE)
    if carrier_hz > NR_MAX_CARRIER_HZ:
        message = f"{name} applies to carriers up to {NR_MAX_CARRIER_HZ / 1e9:g} GHz, not to {carrier_hz / 1e9:g} GHz."
        raise InputError(message, code=MetricsCode.MASK_NOT_APPLICABLE)
    low_band_dbm, high_band_dbm = NR_OUTER_LIMITS_DBM[name]
    inner = MaskSegment((0.05e6, 5.05e6), (-7.0, -14.0), NARROW_FILTER_HZ)
    if carrier_hz < NR_LOW_BAND_MAX_HZ:
        return EmissionMask(name, (inner, MaskSegment((10.05e6,), (low_band_dbm,), NARROW_FILTER_HZ)))
    return EmissionMask(name, (inner, MaskSegment((10.5e6,), (high_band_dbm,), WIDE_FILTER_HZ)))


def compute_mask_margin(
    spectrum: Spectrum, channel_plan: ChannelPlan, observed_band: Band, mask: EmissionMask
) -> MaskMargin | None:
    """Compute the smallest margin to `mask` in the gaps and outside the carriers, over the whole observed band.

    Args:
        spectrum: The spectrum of the on-period, in mW at the amplifier's output.
        channel_plan: The carriers.
        observed_band: The band in which `spectrum` is valid.
        mask: The result of `build_emission_mask`.

    Returns:
        The margin and its filter, or None unless `observed_band` contains `mask.get_required_band(channel_plan)`.
    """
    if not observed_band.contains_band(mask.get_required_band(channel_plan)):
        return None
    trace = compute_mask_trace(spectrum, channel_plan, observed_band, mask)
    worst_index = np.argmax(trace.power_mw / trace.limit_mw)
    offset_hz, width_hz, power_mw, limit_mw = (float(values[worst_index]) for values in trace)
    limit_dbm = convert_power_to_db(limit_mw)
    return MaskMargin(limit_dbm - convert_power_to_db(power_mw), Band.from_center(offset_hz, width_hz), limit_dbm)


def compute_mask_trace(
    spectrum: Spectrum, channel_plan: ChannelPlan, observed_band: Band, mask: EmissionMask
) -> MaskTrace:
    """Compute the power and the limit in every filter of `mask` that lies within `observed_band`.

    In a gap, the nearer edge selects the filter, and the limits of both edges add as power densities. The arguments
    are those of `compute_mask_margin`.
    """
    low_hz, high_hz = channel_plan.channel_band
    # Each side is a channel edge, the direction away from it, and the width of the gap that it borders.
    sides = [(low_hz, -1, math.inf), (high_hz, 1, math.inf)]
    for gap in channel_plan.gap_bands.values():
        sides += [(gap.low_hz, 1, gap.width_hz), (gap.high_hz, -1, gap.width_hz)]
    reference_db = _find_reference_dbm(spectrum, channel_plan, mask) if mask.is_relative else 0.0
    filters = []
    for edge_hz, direction, gap_hz in sides:
        observed_hz = observed_band.high_hz - edge_hz if direction > 0 else edge_hz - observed_band.low_hz
        distance_hz, width_hz = _list_filters(mask, observed_hz, gap_hz)
        density = _compute_limit_density(mask, distance_hz, reference_db)
        if gap_hz < math.inf:
            density += _compute_limit_density(mask, gap_hz - distance_hz, reference_db)
        filters.append([edge_hz + direction * distance_hz, width_hz, density * width_hz])
    columns = np.concatenate(filters, axis=1)
    offset_hz, width_hz, limit_mw = columns[:, np.argsort(columns[0])]
    return MaskTrace(offset_hz, width_hz, compute_filter_powers(spectrum, offset_hz, width_hz), limit_mw)


def _build_wifi_mask(bandwidth_hz: float, carrier_hz: float) -> EmissionMask:
    if bandwidth_hz not in WIFI_CORNERS_MHZ:
        message = f"wifi-ax applies to channel bandwidths of 20, 40, 80 and 160 MHz, not {bandwidth_hz / 1e6:g} MHz."
        raise InputError(message, code=MetricsCode.MASK_NOT_APPLICABLE)
    distances_hz = tuple(1e6 * corner_mhz - bandwidth_hz / 2 for corner_mhz in WIFI_CORNERS_MHZ[bandwidth_hz])
    floors = WIFI_LOW_BAND_FLOORS_DBM_PER_MHZ if carrier_hz < WIFI_LOW_BAND_MAX_HZ else {}
    return EmissionMask(
        "wifi-ax",
        (MaskSegment(distances_hz, WIFI_LEVELS_DBR, NARROW_FILTER_HZ),),
        is_relative=True,
        floor_dbm_per_mhz=floors.get(bandwidth_hz, WIFI_FLOOR_DBM_PER_MHZ),
    )


def _find_reference_dbm(spectrum: Spectrum, channel_plan: ChannelPlan, mask: EmissionMask) -> float:
    """Return the highest power in the mask's filter, between the points at which the mask starts on each carrier."""
    segment = mask.segments[0]
    extent_hz = channel_plan.bandwidth_hz / 2 + segment.distances_hz[0]
    grid_hz = create_frequency_grid(-extent_hz, extent_hz, segment.filter_hz / STEPS_PER_FILTER)
    center_hz = np.add.outer(channel_plan.carrier_offsets_hz, grid_hz).ravel()
    return convert_power_to_db(float(compute_filter_powers(spectrum, center_hz, segment.filter_hz).max()))


def _list_filters(mask: EmissionMask, observed_hz: float, gap_hz: float) -> tuple[RealArray, RealArray]:
    """Return the distance from one edge and the width of each filter, up to `observed_hz` or the gap's center."""
    distances_hz, widths_hz = [], []
    ends_hz = [segment.distances_hz[0] - segment.filter_hz / 2 for segment in mask.segments[1:]]
    for segment, end_hz in zip(mask.segments, [*ends_hz, math.inf], strict=True):
        last_hz = min(min(end_hz, observed_hz + FREQUENCY_TOLERANCE_HZ) - segment.filter_hz / 2, gap_hz / 2)
        grid_hz = create_frequency_grid(segment.distances_hz[0], last_hz, segment.filter_hz / STEPS_PER_FILTER)
        distances_hz.append(grid_hz)
        widths_hz.append(np.full(len(grid_hz), segment.filter_hz))
    return np.concatenate(distances_hz), np.concatenate(widths_hz)


def _compute_limit_density(mask: EmissionMask, distance_hz: RealArray, reference_db: float) -> RealArray:
    """Return the limit in mW/Hz at each distance from an edge."""
    density = np.zeros(len(distance_hz))
    for segment in mask.segments:
        is_covered = distance_hz >= segment.distances_hz[0] - segment.filter_hz / 2
        limit_dbm = reference_db + np.interp(distance_hz[is_covered], segment.distances_hz, segment.limits_db)
        density[is_covered] = 10 ** (limit_dbm / 10) / segment.filter_hz
    return np.asarray(np.maximum(density, convert_db_to_power(mask.floor_dbm_per_mhz) / 1e6))
