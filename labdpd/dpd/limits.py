"""The limits that training aims for, as the error power that each of them allows in a band."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from labdpd.core.decibels import convert_db_to_power, convert_power_to_db
from labdpd.core.errors import InputError
from labdpd.dsp.spectrum import Spectrum
from labdpd.identification.frequency_weighting import MIN_PASSED_FRACTION
from labdpd.metrics.acpr import compute_carrier_powers
from labdpd.metrics.filter_bank import create_frequency_grid
from labdpd.metrics.masks import EmissionMask, compute_mask_trace
from labdpd.signals.channel_plan import Band, ChannelPlan

# These constants are heuristic. They were validated only on the simulator.
LIMIT_MARGIN_DB = 1.5  # a signal that training never saw has about this much more error
# The part of a band outside the passband is neither observed nor corrected, so it gets the rest of the allowed error.
PARTIAL_BAND_ERROR_SHARE = 0.1
MASK_BANDS_PER_CHANNEL = 4  # the weighting filter resolves about a tenth of a channel
# A larger excess costs no more, so that other bands are not given up for a limit that is out of reach.
MAX_COUNTED_EXCESS_DB = 6.0
MIN_WEIGHT_STEP_DB = 6.0
MAX_WEIGHT_STEP_DB = 15.0
WEIGHT_STEP_PER_EXCESS = 2.0  # in dB per dB: the error in a band falls at most half as fast as its weight rises


@dataclass(frozen=True, kw_only=True)
class TrainingLimits:
    """The limits that `linearize` tries to meet. None means no limit.

    Attributes:
        acpr_dbc: The maximum ACPR of the first adjacent channels, and of any position in a gap between carriers.
        acpr2_dbc: The maximum ACPR of the second adjacent channels.
        evm_percent: The maximum in-band error of each carrier.
        nmse_db: The maximum NMSE.
        mask: An emission mask from `labdpd.metrics.build_emission_mask`.
        output_power_dbm: The amplifier's output power over the on-period. A mask requires it.

    Raises:
        InputError: If a limit is not finite or has the wrong sign, or `mask` is given without `output_power_dbm`.
    """

    acpr_dbc: float | None = None
    acpr2_dbc: float | None = None
    evm_percent: float | None = None
    nmse_db: float | None = None
    mask: EmissionMask | None = None
    output_power_dbm: float | None = None

    def __post_init__(self) -> None:
        for name in ("acpr_dbc", "acpr2_dbc", "nmse_db"):
            if (limit_db := getattr(self, name)) is not None and not -math.inf < limit_db < 0:
                raise InputError(f"`{name}` is {limit_db}. Use a negative, finite number, or omit it.")
        if self.evm_percent is not None and not 0 < self.evm_percent < math.inf:
            raise InputError(f"`evm_percent` is {self.evm_percent}. Use a positive, finite number, or omit it.")
        if self.mask is None:
            return
        if not isinstance(self.mask, EmissionMask):
            raise InputError(f"`mask` is {self.mask!r}. Use the result of `labdpd.metrics.build_emission_mask`.")
        if self.output_power_dbm is None or not math.isfinite(self.output_power_dbm):
            raise InputError(
                f"`output_power_dbm` is {self.output_power_dbm}, and `mask` has absolute levels. Give the amplifier's "
                "output power."
            )


class BandLimit(NamedTuple):
    """The error that one limit allows in one band.

    Attributes:
        name: The limit. Only the worst of the bands with one name enters the cost.
        band: The band.
        max_power: The maximum power of the error in `band`, in the unit of the training signal's power.
    """

    name: str
    band: Band
    max_power: float


class LimitExcess(NamedTuple):
    """A band whose error is above its limit, or less than `LIMIT_MARGIN_DB` below it.

    Attributes:
        limit: The limit.
        excess_db: The error relative to the limit, plus the margin. It is positive.
    """

    limit: BandLimit
    excess_db: float

    @property
    def weight_factor(self) -> float:
        """The factor by which to raise the weight of the band."""
        step_db = MIN_WEIGHT_STEP_DB + WEIGHT_STEP_PER_EXCESS * self.excess_db
        return convert_db_to_power(min(step_db, MAX_WEIGHT_STEP_DB))


def list_band_limits(
    limits: TrainingLimits, channel_plan: ChannelPlan, passband: Band, signal: Spectrum, signal_error: Spectrum
) -> list[BandLimit]:
    """Return the error that `limits` leave to the amplifier in each band.

    The signal's own leakage and the error of its crest factor reduction are subtracted. A band in which they alone
    exceed the limit is omitted, because no predistorter can meet it. So is a band that is mostly outside `passband`.

    Args:
        limits: The limits.
        channel_plan: The carriers and the filters.
        passband: The band that the instruments pass.
        signal: The spectrum of the training signal.
        signal_error: The spectrum of its difference from the reference signal.
    """
    emission_limits = [
        *_iterate_leakage_limits(limits, channel_plan, signal),
        *_iterate_mask_limits(limits, channel_plan, passband, signal),
    ]
    band_limits = [
        *(_restrict_to_passband(_subtract_power(limit, signal), passband) for limit in emission_limits),
        *(_subtract_power(limit, signal_error) for limit in _iterate_accuracy_limits(limits, channel_plan, signal)),
    ]
    return [limit for limit in band_limits if limit is not None and limit.max_power > 0]


def find_limit_excesses(band_limits: Sequence[BandLimit], error: Spectrum) -> tuple[LimitExcess, ...]:
    """Return the bands in which the spectrum `error` does not meet the limit with `LIMIT_MARGIN_DB`."""
    excesses = (
        LimitExcess(limit, convert_power_to_db(_compute_power(error, limit.band) / limit.max_power) + LIMIT_MARGIN_DB)
        for limit in band_limits
    )
    return tuple(excess for excess in excesses if excess.excess_db > 0)


def compute_total_excess_db(excesses: Sequence[LimitExcess]) -> float:
    """Return the sum, over the names of the limits, of the excess of the worst band up to `MAX_COUNTED_EXCESS_DB`."""
    worst_db_by_name: dict[str, float] = {}
    for limit, excess_db in excesses:
        worst_db_by_name[limit.name] = max(worst_db_by_name.get(limit.name, 0.0), excess_db)
    return sum(min(excess_db, MAX_COUNTED_EXCESS_DB) for excess_db in worst_db_by_name.values())


def _compute_power(spectrum: Spectrum, band: Band) -> float:
    return spectrum.compute_band_power(band.center_hz, band.width_hz)


def _subtract_power(limit: BandLimit, spectrum: Spectrum) -> BandLimit:
    return limit._replace(max_power=limit.max_power - _compute_power(spectrum, limit.band))


def _restrict_to_passband(limit: BandLimit, passband: Band) -> BandLimit | None:
    if passband.contains_band(limit.band):
        return limit
    passed_band = limit.band.intersect_band(passband)
    if passed_band.width_hz < MIN_PASSED_FRACTION * limit.band.width_hz:
        return None
    return BandLimit(limit.name, passed_band, PARTIAL_BAND_ERROR_SHARE * limit.max_power)


def _iterate_leakage_limits(limits: TrainingLimits, channel_plan: ChannelPlan, signal: Spectrum) -> Iterator[BandLimit]:
    carrier_powers = compute_carrier_powers(signal, channel_plan)
    for name, order, limit_dbc in (("acpr", 1, limits.acpr_dbc), ("acpr2", 2, limits.acpr2_dbc)):
        if limit_dbc is not None:
            for band, index in zip(channel_plan.get_adjacent_bands(order), (0, -1), strict=True):
                yield BandLimit(name, band, convert_db_to_power(limit_dbc) * carrier_powers[index])
    if limits.acpr_dbc is None:
        return
    for index, gap in channel_plan.gap_bands.items():
        filter_hz = min(channel_plan.adjacent_hz, gap.width_hz)
        for shift_hz in create_frequency_grid(0.0, gap.width_hz - filter_hz, filter_hz / 2):
            band = Band.from_center(gap.low_hz + filter_hz / 2 + float(shift_hz), filter_hz)
            nearest_index = index + (band.center_hz > gap.center_hz)
            yield BandLimit("acpr", band, convert_db_to_power(limits.acpr_dbc) * carrier_powers[nearest_index])


def _iterate_mask_limits(
    limits: TrainingLimits, channel_plan: ChannelPlan, passband: Band, signal: Spectrum
) -> Iterator[BandLimit]:
    """Yield the mask in bands that are wider than its filters, whose power scatters too much in a short signal."""
    if limits.mask is None or limits.output_power_dbm is None:
        return
    power_to_mw = convert_db_to_power(limits.output_power_dbm) / float(signal.power.sum())
    output = Spectrum(signal.frequency_hz, power_to_mw * signal.power)
    trace = compute_mask_trace(output, channel_plan, passband, limits.mask)
    low_hz, high_hz = channel_plan.channel_band
    regions = [Band(passband.low_hz, low_hz), *channel_plan.gap_bands.values(), Band(high_hz, passband.high_hz)]
    for region in regions:
        edges_hz = create_frequency_grid(*region, channel_plan.bandwidth_hz / MASK_BANDS_PER_CHANNEL)
        for band in map(Band._make, pairwise(edges_hz.tolist())):
            if (is_in_band := (trace.offset_hz >= band.low_hz) & (trace.offset_hz <= band.high_hz)).any():
                min_density = np.min(trace.limit_mw[is_in_band] / trace.width_hz[is_in_band])
                yield BandLimit("mask", band, float(min_density) * band.width_hz / power_to_mw)


def _iterate_accuracy_limits(
    limits: TrainingLimits, channel_plan: ChannelPlan, signal: Spectrum
) -> Iterator[BandLimit]:
    if limits.evm_percent is not None:
        for band in channel_plan.carrier_bands:
            yield BandLimit("evm", band, (limits.evm_percent / 100) ** 2 * _compute_power(signal, band))
    if limits.nmse_db is not None:
        captured_band = Band(float(signal.frequency_hz[0]), float(signal.frequency_hz[-1]))
        yield BandLimit("nmse", captured_band, convert_db_to_power(limits.nmse_db) * float(signal.power.sum()))
