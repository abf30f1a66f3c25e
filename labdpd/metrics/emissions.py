"""The emissions of a spectrum outside its carriers: in the adjacent channels, in the gaps, and anywhere else."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from labdpd.core.decibels import convert_power_to_db
from labdpd.dsp.power import compute_ratio_db
from labdpd.dsp.spectrum import Spectrum
from labdpd.metrics.acpr import Acpr, compute_carrier_powers, compute_spectrum_acpr
from labdpd.metrics.filter_bank import compute_filter_powers, create_frequency_grid
from labdpd.metrics.masks import EmissionMask, MaskMargin, compute_mask_margin
from labdpd.signals.channel_plan import FREQUENCY_TOLERANCE_HZ, Band, ChannelPlan, get_default_adjacent_hz
from labdpd.signals.resource_blocks import get_max_occupied_hz

type GapChannelKind = Literal["aclr", "caclr"]

# 3GPP TS 38.104, 6.6.3.2: the neighbor in a gap is a 5 MHz channel for carriers up to 20 MHz, else a 20 MHz channel.
NARROW_NEIGHBOR_HZ = 5e6
WIDE_NEIGHBOR_HZ = 20e6
# Heuristic: at this step, the search misses at most 0.01 dB of a product that is as wide as the filter.
SEARCH_STEPS_PER_FILTER = 256


class GapChannel(NamedTuple):
    """A measurement filter in a gap.

    Attributes:
        kind: "aclr" if the reference is the nearer carrier, or "caclr" if it is the sum of both.
        band: The filter.
        carrier_indices: The carriers whose summed power is the reference.
    """

    kind: GapChannelKind
    band: Band
    carrier_indices: tuple[int, ...]


@dataclass(frozen=True)
class Emission:
    """The power in one filter outside the carriers.

    Attributes:
        band: The filter.
        power_dbm: The power, for a spectrum in mW.
        level_dbc: The power relative to the reference carrier. More negative is better.
    """

    band: Band
    power_dbm: float
    level_dbc: float


@dataclass(frozen=True)
class Gap:
    """The emissions between two carriers that are not contiguous.

    Attributes:
        band: The gap, between the edges of the two channels.
        aclr: The channels whose reference is the nearer carrier.
        caclr: The channels whose reference is the sum of both carriers.
        worst_emission: The result of `find_worst_emission` within the gap.
    """

    band: Band
    aclr: tuple[Emission, ...]
    caclr: tuple[Emission, ...]
    worst_emission: Emission | None


@dataclass(frozen=True, kw_only=True)
class Emissions:
    """Every figure of one spectrum.

    Attributes:
        carrier_powers_dbm: The power of each carrier, for a spectrum in mW.
        acpr: The ACPR of the first adjacent channels.
        acpr2: The ACPR of the second adjacent channels.
        gaps: The gaps, ascending.
        worst_emission: The result of `find_worst_emission`.
        mask_margin: The result of `compute_mask_margin`, or None without a mask.
    """

    carrier_powers_dbm: tuple[float, ...]
    acpr: Acpr
    acpr2: Acpr
    gaps: tuple[Gap, ...]
    worst_emission: Emission | None
    mask_margin: MaskMargin | None


def compute_emissions(
    spectrum: Spectrum, channel_plan: ChannelPlan, observed_band: Band, mask: EmissionMask | None = None
) -> Emissions:
    """Compute every figure of a spectrum. One whose filter is not entirely within `observed_band` is None.

    Args:
        spectrum: The spectrum of the on-period, from `compute_band_spectrum`. Absolute powers and masks need it in mW.
        channel_plan: The carriers and the filters.
        observed_band: The band in which `spectrum` is valid. It must contain the carriers.
        mask: The result of `build_emission_mask`.

    Raises:
        InputError: If a reference carrier has no power.
    """
    return Emissions(
        carrier_powers_dbm=tuple(map(convert_power_to_db, compute_carrier_powers(spectrum, channel_plan))),
        acpr=compute_spectrum_acpr(spectrum, channel_plan, observed_band),
        acpr2=compute_spectrum_acpr(spectrum, channel_plan, observed_band, order=2),
        gaps=measure_gaps(spectrum, channel_plan, observed_band),
        worst_emission=find_worst_emission(spectrum, channel_plan, observed_band),
        mask_margin=compute_mask_margin(spectrum, channel_plan, observed_band, mask) if mask else None,
    )


def list_gap_channels(channel_plan: ChannelPlan, carrier_index: int) -> list[GapChannel]:
    """Return the filters of the gap above the carrier `carrier_index`, after 3GPP TS 38.104, 6.6.3.2.

    With W the gap's width and N the neighbor's bandwidth, each edge has up to two channels:

        centered 0.5 N from the edge: CACLR for N <= W < 3 N, and ACLR for W >= 3 N
        centered 1.5 N from the edge: CACLR for 2 N < W < 4 N, and ACLR for W >= 4 N

    N is 5 or 20 MHz for an NR channel bandwidth. For any other, the neighbor is a channel of the plan itself.
    """
    gap = channel_plan.gap_bands[carrier_index]
    neighbor_hz, filter_hz = channel_plan.bandwidth_hz, channel_plan.adjacent_hz
    if neighbor_hz >= NARROW_NEIGHBOR_HZ and get_max_occupied_hz(neighbor_hz):
        neighbor_hz = NARROW_NEIGHBOR_HZ if neighbor_hz <= WIDE_NEIGHBOR_HZ else WIDE_NEIGHBOR_HZ
        filter_hz = get_default_adjacent_hz(neighbor_hz)
    # Rounding keeps a gap of exactly 3 N from falling on either side of the rule.
    relative_width = round(gap.width_hz / neighbor_hz, 6)
    both_indices = (carrier_index, carrier_index + 1)
    channels = set()
    for order, is_defined in ((1, relative_width >= 1), (2, relative_width > 2)):
        distance_hz = (order - 0.5) * neighbor_hz
        for index, center_hz in zip(both_indices, (gap.low_hz + distance_hz, gap.high_hz - distance_hz), strict=True):
            band = Band.from_center(center_hz, filter_hz)
            if relative_width >= order + 2:
                channels.add(GapChannel("aclr", band, (index,)))
            elif is_defined:
                channels.add(GapChannel("caclr", band, both_indices))
    return sorted(channels, key=lambda channel: (channel.band, channel.carrier_indices))


def measure_gaps(spectrum: Spectrum, channel_plan: ChannelPlan, observed_band: Band) -> tuple[Gap, ...]:
    """Measure the ACLR, the CACLR and the worst emission of each gap. See `list_gap_channels` for the filters.

    The arguments are those of `compute_emissions`. A gap that is not within `observed_band` has no figures.
    """
    carrier_powers = compute_carrier_powers(spectrum, channel_plan)
    gaps = []
    for carrier_index, gap_band in channel_plan.gap_bands.items():
        if not observed_band.contains_band(gap_band):
            gaps.append(Gap(gap_band, (), (), None))
            continue
        emissions: dict[GapChannelKind, list[Emission]] = {"aclr": [], "caclr": []}
        for kind, band, indices in list_gap_channels(channel_plan, carrier_index):
            power = spectrum.compute_band_power(band.center_hz, band.width_hz)
            emissions[kind].append(_create_emission(band, power, sum(carrier_powers[index] for index in indices)))
        worst_emission = _search_regions(spectrum, channel_plan, [_get_gap_region(channel_plan, gap_band)])
        gaps.append(Gap(gap_band, tuple(emissions["aclr"]), tuple(emissions["caclr"]), worst_emission))
    return tuple(gaps)


def find_worst_emission(spectrum: Spectrum, channel_plan: ChannelPlan, observed_band: Band) -> Emission | None:
    """Find the highest level in the adjacent channel's filter, at any position outside the carriers' channels.

    The reference is the nearest carrier. The positions include the adjacent channels, so the level is never below an
    observed ACPR. In a gap that is too narrow for the filter, the filter is narrowed to fit. The arguments are those
    of `compute_emissions`.

    Returns:
        The emission, or None if `observed_band` contains neither a gap nor an adjacent channel.
    """
    lower_band, upper_band = channel_plan.adjacent_bands
    gap_bands = filter(observed_band.contains_band, channel_plan.gap_bands.values())
    regions = [_get_gap_region(channel_plan, band) for band in gap_bands]
    if observed_band.contains_band(lower_band):
        regions.append(Band(min(observed_band.low_hz, lower_band.low_hz), lower_band.high_hz))
    if observed_band.contains_band(upper_band):
        regions.append(Band(upper_band.low_hz, max(observed_band.high_hz, upper_band.high_hz)))
    return _search_regions(spectrum, channel_plan, regions) if regions else None


def _get_gap_region(channel_plan: ChannelPlan, gap_band: Band) -> Band:
    """Return a gap without the guard bands that separate an adjacent filter from the channel's edge."""
    guard_fraction = max(1 - channel_plan.adjacent_hz / channel_plan.bandwidth_hz, 0.0)
    guard_hz = guard_fraction * min(channel_plan.bandwidth_hz, gap_band.width_hz)
    return Band.from_center(gap_band.center_hz, max(gap_band.width_hz - guard_hz, FREQUENCY_TOLERANCE_HZ))


def _search_regions(spectrum: Spectrum, channel_plan: ChannelPlan, regions: list[Band]) -> Emission:
    """Return the worst position of the adjacent channel's filter within any of `regions`."""
    filters = []
    for region in regions:
        filter_hz = min(channel_plan.adjacent_hz, region.width_hz)
        shifts_hz = create_frequency_grid(0.0, region.width_hz - filter_hz, filter_hz / SEARCH_STEPS_PER_FILTER)
        filters.append([region.low_hz + filter_hz / 2 + shifts_hz, np.full(len(shifts_hz), filter_hz)])
    center_hz, width_hz = np.concatenate(filters, axis=1)
    powers = compute_filter_powers(spectrum, center_hz, width_hz)
    nearest_indices = np.abs(np.subtract.outer(center_hz, channel_plan.carrier_offsets_hz)).argmin(axis=1)
    reference_powers = np.take(compute_carrier_powers(spectrum, channel_plan), nearest_indices)
    with np.errstate(divide="ignore", invalid="ignore"):  # `_create_emission` rejects a carrier without power
        index = np.argmax(powers / reference_powers)
    band = Band.from_center(float(center_hz[index]), float(width_hz[index]))
    return _create_emission(band, float(powers[index]), float(reference_powers[index]))


def _create_emission(band: Band, power: float, reference_power: float) -> Emission:
    return Emission(band, convert_power_to_db(power), compute_ratio_db(power, reference_power))
