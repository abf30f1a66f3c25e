"""Plots of an amplifier's output: spectra, AM/AM and AM/PM, constellation and CCDF."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes

from labdpd.core.decibels import MIN_POWER_RATIO
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.bursts import create_gate, detect_active_mask
from labdpd.dsp.power import compute_peak
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.dsp.spectrum import estimate_psd
from labdpd.metrics.power import compute_ccdf
from labdpd.report.plots.plot import Plot
from labdpd.report.plots.style import REFERENCE_COLOR, SHADING_COLOR, draw_legend, draw_scatter
from labdpd.signals.channel_plan import ChannelPlan

# Display choices. No metric depends on them.
_PSD_SEGMENT_LENGTH = 512
_PSD_FLOOR_QUANTILE = 0.15  # of the error spectrum; it keeps filter stopbands from setting the axis range
_PSD_FLOOR_MARGIN_DB = 8.0
_PSD_AXIS_BOTTOM_RANGE_DB = (-140.0, -48.0)
_PSD_AXIS_TOP_DB = 6.0
_MAX_LEGEND_ROW_COUNT = 4
_SCATTER_POINT_COUNT = 6000
_MIN_RELATIVE_AMPLITUDE = 0.04  # noise dominates the gain of smaller samples
_PEAK_RELATIVE_AMPLITUDE = 0.75
_GAIN_AXIS_LIMIT_DB = 8.0
_PHASE_AXIS_LIMIT_DEG = 60.0


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalTrace:
    """One output signal and its style.

    Attributes:
        label: The legend entry.
        color: The Matplotlib color.
        reference: The signal that a linear system would reproduce, shape (N,).
        output: The output, aligned to `reference`, shape (N,).
        sample_rate_hz: The sample rate of both.
        channel_plan: The channel, or None if the adjacent channels are not observed.
        shift_hz: The offset that is added to the frequency axis.
    """

    label: str
    color: str
    reference: Samples
    output: Samples
    sample_rate_hz: float
    channel_plan: ChannelPlan | None
    shift_hz: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class ConstellationTrace:
    """One set of symbols and its style.

    Attributes:
        label: The legend entry.
        color: The Matplotlib color.
        symbols: The equalized symbols, shape (symbol_count,).
        is_baseline: Whether they are without DPD. Their wide scatter is drawn behind the other traces.
    """

    label: str
    color: str
    symbols: Samples
    is_baseline: bool = False


def plot_spectra(traces: Sequence[SignalTrace]) -> Plot:
    """Plot the PSD of each output y, and of its error y - g x, with g the complex gain from the reference x."""
    channel_plans = {(trace.channel_plan, trace.shift_hz) for trace in traces}
    channel_plan, shift_hz = channel_plans.pop() if len(channel_plans) == 1 else (None, 0.0)
    caption = "PSD relative to the in-band level. The error is the output minus the gain-matched reference."
    if channel_plan:
        caption += " The adjacent channels are shaded."
    plot = Plot("spectra", "Output and error spectra", caption, panel_count=2, is_wide=True)
    output_axes, error_axes = plot.panels

    floor_db = min(_draw_spectra(output_axes, error_axes, trace) for trace in traces)
    bottom_db = np.clip(floor_db - _PSD_FLOOR_MARGIN_DB, *_PSD_AXIS_BOTTOM_RANGE_DB)
    for axes, y_label in ((output_axes, "Output PSD, dB"), (error_axes, "Error PSD, dB")):
        axes.set(xlabel="Frequency offset, MHz", ylabel=y_label, ylim=(bottom_db, _PSD_AXIS_TOP_DB), xmargin=0)
        if channel_plan:
            _shade_adjacent_channels(axes, channel_plan, shift_hz)
    draw_legend(error_axes, "upper right", column_count=2 if len(traces) > _MAX_LEGEND_ROW_COUNT else 1)
    return plot


def plot_am_curves(traces: Sequence[SignalTrace]) -> Plot:
    """Plot the magnitude and phase of y(n) / (g x(n)) against |x(n)|, with g the average complex gain."""
    caption = "Instantaneous gain and phase, relative to the average gain. Memory effects and noise cause the scatter."
    plot = Plot("am-am-pm", "AM/AM and AM/PM", caption, panel_count=2, is_wide=True)
    gain_axes, phase_axes = plot.panels

    for trace in traces:
        amplitude = np.abs(trace.reference) / compute_peak(trace.reference)
        indices = _select_scatter_indices(amplitude)
        average_gain = estimate_complex_gain(trace.reference, trace.output)
        gain = trace.output[indices] / (average_gain * trace.reference[indices])
        gain_db = 10 * np.log10(np.maximum(np.abs(gain) ** 2, MIN_POWER_RATIO))
        for axes, values in ((gain_axes, gain_db), (phase_axes, np.angle(gain, deg=True))):
            draw_scatter(axes, amplitude[indices], values, color=trace.color, label=trace.label, size_pt=2)

    for axes, y_label, axis_limit in (
        (gain_axes, "Relative gain, dB", _GAIN_AXIS_LIMIT_DB),
        (phase_axes, "Phase, degrees", _PHASE_AXIS_LIMIT_DEG),
    ):
        y_range = np.clip(axes.get_ylim(), -axis_limit, axis_limit)
        axes.set(xlabel="Normalized input amplitude", ylabel=y_label, xlim=(0, 1.02), ylim=y_range)
    draw_legend(gain_axes, "upper right", marker_scale=5)
    return plot


def plot_constellation(traces: Sequence[ConstellationTrace]) -> Plot:
    """Plot the first symbols of each trace in the I/Q plane."""
    plot = Plot("constellation", "Constellation", "Data symbols after equalization.")
    (axes,) = plot.panels
    for trace in sorted(traces, key=lambda trace: not trace.is_baseline):
        symbols = trace.symbols[:_SCATTER_POINT_COUNT]
        size_pt = 2.5 if trace.is_baseline else 4.5
        draw_scatter(axes, symbols.real, symbols.imag, color=trace.color, label=trace.label, size_pt=size_pt)
    axes.set(xlabel="I", ylabel="Q", aspect="equal", anchor="W")
    draw_legend(axes, "upper left", anchor=(1, 1), marker_scale=3)
    return plot


def plot_ccdf(traces: Sequence[SignalTrace]) -> Plot:
    """Plot the CCDF of each output, and of each distinct reference."""
    caption = "The probability that the instantaneous power exceeds a level. A linear output matches its reference."
    plot = Plot("ccdf", "CCDF", caption)
    (axes,) = plot.panels
    for trace in traces:
        axes.semilogy(
            *compute_ccdf(trace.output, active_mask=detect_active_mask(trace.reference)),
            color=trace.color,
            label=trace.label,
        )
    references: list[Samples] = []
    for trace in traces:
        if not any(np.array_equal(trace.reference, reference) for reference in references):
            references.append(trace.reference)
    for index, reference in enumerate(references):
        axes.semilogy(*compute_ccdf(reference), ":", color=REFERENCE_COLOR, label="" if index else "Reference")
    axes.set(xlabel="Power above average, dB", ylabel="Probability")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    draw_legend(axes)
    return plot


def _draw_spectra(output_axes: Axes, error_axes: Axes, trace: SignalTrace) -> float:
    """Draw both spectra of a trace, and return the floor of its error spectrum in dB."""
    linear_output = estimate_complex_gain(trace.reference, trace.output) * trace.reference
    mask = detect_active_mask(trace.reference)
    gate = 1.0 if mask.all() else create_gate(mask, periodic=False)
    linear_psd, output_psd, error_psd = (
        estimate_psd(gate * samples, trace.sample_rate_hz, _PSD_SEGMENT_LENGTH)
        for samples in (linear_output, trace.output, trace.output - linear_output)
    )
    in_band_level_db = np.average(linear_psd.density_db, weights=linear_psd.power)
    for axes, psd in ((output_axes, output_psd), (error_axes, error_psd)):
        level_db = psd.density_db - in_band_level_db
        axes.plot(
            (psd.frequency_hz + trace.shift_hz) / 1e6, level_db, color=trace.color, label=trace.label, linewidth=1.1
        )
    return float(np.quantile(error_psd.density_db, _PSD_FLOOR_QUANTILE) - in_band_level_db)


def _shade_adjacent_channels(axes: Axes, channel_plan: ChannelPlan, shift_hz: float) -> None:
    for band in channel_plan.adjacent_bands:
        axes.axvspan((band.low_hz + shift_hz) / 1e6, (band.high_hz + shift_hz) / 1e6, color=SHADING_COLOR, zorder=0)


def _select_scatter_indices(amplitude: RealArray) -> NDArray[np.intp]:
    """Decimate the samples, but keep the rare peaks, where compression shows."""
    is_selected = amplitude > _PEAK_RELATIVE_AMPLITUDE
    is_selected[:: len(amplitude) // _SCATTER_POINT_COUNT + 1] = True
    indices = np.flatnonzero(is_selected & (amplitude > _MIN_RELATIVE_AMPLITUDE))
    # Every sample of a constant-envelope signal is a peak.
    return indices[:: len(indices) // (2 * _SCATTER_POINT_COUNT) + 1]
