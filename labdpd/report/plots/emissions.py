"""The plot of the stitched spectrum, with the emission mask and the measured channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from labdpd.core.decibels import MIN_POWER_RATIO
from labdpd.dsp.arrays import RealArray
from labdpd.metrics.emissions import list_gap_channels
from labdpd.metrics.filter_bank import compute_filter_powers, create_frequency_grid
from labdpd.metrics.masks import NARROW_FILTER_HZ, EmissionMask, compute_mask_trace
from labdpd.metrics.stitching import ObservedSpectrum
from labdpd.report.plots.plot import Plot
from labdpd.report.plots.style import ALERT_COLOR, SHADING_COLOR, draw_legend, draw_rings
from labdpd.signals.channel_plan import ChannelPlan

# Display choices. No metric depends on them.
_MIN_FILTERS_PER_CHANNEL = 50
_MAX_POINT_COUNT = 20_000
_MAX_AXIS_RANGE_DB = 100.0


@dataclass(frozen=True, eq=False, kw_only=True)
class EmissionTrace:
    """One stitched spectrum and its style.

    Attributes:
        label: The legend entry.
        color: The Matplotlib color.
        observed: The spectrum in mW, and the band in which it is valid.
        channel_plan: The carriers and the filters.
        mask: The emission mask, if one applies.
        shift_hz: The offset of the spectrum's 0 Hz from the setup's carrier.
        worst_offset_hz: The frequency of the smallest margin to the mask within the spectrum, if it was observed.
    """

    label: str
    color: str
    observed: ObservedSpectrum
    channel_plan: ChannelPlan
    mask: EmissionMask | None
    shift_hz: float
    worst_offset_hz: float | None

    def convert_to_axis(self, offset_hz: ArrayLike) -> RealArray:
        """Return frequencies of the spectrum as offsets in MHz from the setup's carrier."""
        return np.asarray(np.add(offset_hz, self.shift_hz) / 1e6)


def plot_emissions(traces: Sequence[EmissionTrace], power_unit: str = "dBm") -> Plot:
    """Plot the density of each trace in `power_unit` per MHz, with the channels and the mask of the last one."""
    last = traces[-1]
    caption = "Density of the output over the on-period. The adjacent and gap channels are shaded."
    if last.mask:
        caption += " A ring marks the smallest margin. The mask is indicative, because its table is second-hand."
    plot = Plot("emissions", "Emissions", caption, is_wide=True)
    (axes,) = plot.panels
    for trace in traces:
        _draw_spectrum(axes, trace)
    if last.mask:
        offset_hz, width_hz, _, limit_mw = compute_mask_trace(
            last.observed.spectrum, last.channel_plan, last.observed.band, last.mask
        )
        # NaN interrupts the line at each carrier.
        indices = np.searchsorted(offset_hz, last.channel_plan.carrier_offsets_hz)
        x, y = np.insert(
            [last.convert_to_axis(offset_hz), _convert_to_density_db(limit_mw, width_hz)], indices, np.nan, axis=1
        )
        axes.plot(x, y, "--", color=ALERT_COLOR, linewidth=1.2, label=last.mask.name)
    bottom_db, top_db = axes.get_ylim()
    axes.set(xlabel="Frequency offset, MHz", ylabel=f"Density, {power_unit}/MHz")
    axes.set_ylim(max(bottom_db, top_db - _MAX_AXIS_RANGE_DB), top_db)
    edges_mhz = [trace.convert_to_axis(trace.observed.band) for trace in traces]
    axes.set_xlim(np.min(edges_mhz), np.max(edges_mhz))
    _shade_channels(axes, last)
    draw_legend(axes, "upper right")
    return plot


def _draw_spectrum(axes: Axes, trace: EmissionTrace) -> None:
    """Draw the density in the filters of the mask, so that its distance from the mask is the margin."""
    spectrum, band, plan = trace.observed.spectrum, trace.observed.band, trace.channel_plan
    filter_hz = min(NARROW_FILTER_HZ, plan.bandwidth_hz / _MIN_FILTERS_PER_CHANNEL)
    step_hz = max(filter_hz, band.width_hz / _MAX_POINT_COUNT)
    offset_hz = create_frequency_grid(band.low_hz + step_hz / 2, band.high_hz - step_hz / 2, step_hz)
    if trace.worst_offset_hz is not None:
        offset_hz = np.union1d(offset_hz, [trace.worst_offset_hz])
    width_hz = np.full(len(offset_hz), step_hz)
    if trace.mask:
        outer = trace.mask.segments[-1]
        distance_hz = np.abs(np.subtract.outer(offset_hz, plan.carrier_offsets_hz)).min(axis=1) - plan.bandwidth_hz / 2
        is_outer = distance_hz >= outer.distances_hz[0] - outer.filter_hz / 2
        width_hz[is_outer] = outer.filter_hz
    is_observed = np.abs(offset_hz - band.center_hz) <= (band.width_hz - width_hz) / 2 + step_hz / 2
    offset_hz, width_hz = offset_hz[is_observed], width_hz[is_observed]
    density_db = _convert_to_density_db(compute_filter_powers(spectrum, offset_hz, width_hz), width_hz)
    axes.plot(trace.convert_to_axis(offset_hz), density_db, color=trace.color, label=trace.label, linewidth=0.9)
    is_worst = offset_hz == trace.worst_offset_hz
    draw_rings(axes, trace.convert_to_axis(offset_hz[is_worst]), density_db[is_worst], trace.color)


def _shade_channels(axes: Axes, trace: EmissionTrace) -> None:
    plan = trace.channel_plan
    gap_bands = [channel.band for index in plan.gap_bands for channel in list_gap_channels(plan, index)]
    for band in (*plan.get_adjacent_bands(1), *plan.get_adjacent_bands(2), *gap_bands):
        axes.axvspan(*trace.convert_to_axis(band), color=SHADING_COLOR, linewidth=0, zorder=0)


def _convert_to_density_db(power_mw: RealArray, width_hz: RealArray) -> RealArray:
    """Return dBm/MHz."""
    return np.asarray(10 * np.log10(np.maximum(power_mw * 1e6 / width_hz, MIN_POWER_RATIO)))
