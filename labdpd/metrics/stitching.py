"""One spectrum from captures at several center frequencies."""

import math
from dataclasses import dataclass

import numpy as np
lazy from scipy import fft

from labdpd.dsp.arrays import BoolArray, RealArray, Samples
from labdpd.dsp.bursts import create_gate
from labdpd.dsp.spectrum import Spectrum, compute_periodogram
from labdpd.dsp.windows import create_tukey_window
from labdpd.signals.channel_plan import Band, ChannelPlan

# A product of this order spans as many times the width of the signal. For one carrier, that is the second adjacent
# channels.
EMISSION_ORDER = 5
# Heuristic: in the simulator, a product beyond this order is below the noise of an analyzer.
MAX_EMISSION_ORDER = 11
# The last segment of 3GPP's masks begins with a 1 MHz filter that ends this far from the channel edge.
MIN_EMISSION_MARGIN_HZ = 11e6
# Of one capture's bandwidth. Neighboring captures share this much, which absorbs the rounding of their offsets.
MIN_OVERLAP_FRACTION = 0.1
EDGE_MARGIN_FRACTION = 0.005
MAX_BIN_HZ = 2e3  # 2 % of the narrowest filter of a mask
MIN_BIN_COUNT = 8192  # per sample rate, so that a narrow carrier does not smear into its adjacent channels
MAX_OVERLAP_DISTANCE_DB = 3.0  # heuristic: above the scatter of two spectra of the same signal
_COMPARISON_BIN_COUNT = 32
_MIN_POWER = 1e-300


@dataclass(frozen=True, eq=False)
class ObservedSpectrum:
    """A spectrum that is valid within `band` only.

    Attributes:
        spectrum: The power in each bin.
        band: The frequencies that were measured.
    """

    spectrum: Spectrum
    band: Band


def get_emission_band(channel_plan: ChannelPlan, span_hz: float | None = None, sample_rate_hz: float = 0.0) -> Band:
    """Return the band in which emissions are measured: `span_hz` wide, or else up to the fifth-order products.

    A predistorter at `sample_rate_hz` leaves its worst emission just outside the band that it can correct. So the
    default also extends one signal width beyond half that rate, up to the products of `MAX_EMISSION_ORDER`.
    """
    if span_hz is None:
        offsets_hz = channel_plan.carrier_offsets_hz
        signal_width_hz = offsets_hz[-1] - offsets_hz[0] + channel_plan.bandwidth_hz
        filter_excess_hz = max(channel_plan.adjacent_hz - channel_plan.bandwidth_hz, 0.0)
        span_hz = max(
            EMISSION_ORDER * signal_width_hz + filter_excess_hz,
            signal_width_hz + 2 * MIN_EMISSION_MARGIN_HZ,
            min(sample_rate_hz + 2 * signal_width_hz, MAX_EMISSION_ORDER * signal_width_hz),
        )
    return Band.from_center(channel_plan.center_hz, span_hz)


def plan_retuning_offsets(band: Band, capture_bandwidth_hz: float) -> tuple[list[float], list[float]]:
    """Return the fewest center frequencies that extend a capture at 0 Hz to `band`, below and above it, outwards."""

    def plan_side(edge_hz: float) -> list[float]:
        if edge_hz <= capture_bandwidth_hz / 2:
            return []
        last_offset_hz = edge_hz - (0.5 - EDGE_MARGIN_FRACTION) * capture_bandwidth_hz
        step_count = math.ceil(last_offset_hz / ((1 - MIN_OVERLAP_FRACTION) * capture_bandwidth_hz))
        return [last_offset_hz * step / step_count for step in range(1, step_count + 1)]

    return [-offset_hz for offset_hz in plan_side(-band.low_hz)], plan_side(band.high_hz)


def compute_unaligned_spectrum(capture: Samples, sample_rate_hz: float, active_mask: BoolArray) -> Spectrum:
    """Return the on-period spectrum of a capture that starts anywhere in the period.

    A retuned capture may hold no carrier to align with, so the bursts are located by its power.

    Args:
        capture: More than one period.
        sample_rate_hz: The sample rate.
        active_mask: The on-period of the waveform, shape (N,), where N is the period.
    """
    period_length = len(active_mask)
    if active_mask.all():
        # The window tolerates a frequency offset, with which the capture is not periodic. Its squared edges add to 1
        # where they overlap a period apart, so every sample of the period has the same weight.
        edge_length = min(len(capture) - period_length, period_length)
        window = np.sqrt(create_tukey_window(period_length + edge_length, edge_length))
    else:
        window = _locate_gate(capture, active_mask)
    return compute_periodogram(capture[: len(window)], sample_rate_hz, window, fft.next_fast_len(len(window)))


def select_bin_hz(sample_rate_hz: float) -> float:
    """Return the bin width of a stitched spectrum. It bounds the size of a long frame's spectrum."""
    return min(MAX_BIN_HZ, sample_rate_hz / MIN_BIN_COUNT)


def rebin_spectrum(spectrum: Spectrum, band: Band, bin_hz: float) -> Spectrum:
    """Return `spectrum` in bins at the multiples of `bin_hz` that cover `band`. The power in any band is preserved."""
    frequency_hz = bin_hz * np.arange(round(band.low_hz / bin_hz), round(band.high_hz / bin_hz) + 1, dtype=np.float64)
    edges_hz = np.append(frequency_hz, frequency_hz[-1] + bin_hz) - bin_hz / 2
    return Spectrum(frequency_hz, _integrate_intervals(spectrum, edges_hz))


def extend_spectrum(
    observed: ObservedSpectrum, retuned: Spectrum, offset_hz: float, capture_bandwidth_hz: float
) -> ObservedSpectrum:
    """Return `observed`, extended on one side by a retuned capture. One that leaves a hole is ignored.

    Where both cover a frequency, `observed` is kept. Their overlap shows whether the analyzer mirrors its spectrum.

    Args:
        observed: The spectrum so far.
        retuned: The spectrum of the retuned capture, relative to its own center, in the same unit.
        offset_hz: That center, relative to 0 Hz of `observed`.
        capture_bandwidth_hz: The flat bandwidth of the retuned capture.
    """
    known, added = observed.band, Band.from_center(offset_hz, capture_bandwidth_hz)
    overlap = Band(max(known.low_hz, added.low_hz), min(known.high_hz, added.high_hz))
    if overlap.width_hz <= 0:
        return observed
    candidates = (
        Spectrum(offset_hz + retuned.frequency_hz, retuned.power),
        Spectrum(offset_hz - retuned.frequency_hz[::-1], retuned.power[::-1]),
    )
    upright_db, mirrored_db = (_compute_distance_db(observed.spectrum, spectrum, overlap) for spectrum in candidates)
    is_mirrored = mirrored_db < upright_db / 2 and upright_db > MAX_OVERLAP_DISTANCE_DB
    band = Band(min(known.low_hz, added.low_hz), max(known.high_hz, added.high_hz))
    bin_hz = observed.spectrum.bin_hz
    stitched = rebin_spectrum(candidates[is_mirrored], band, bin_hz)
    # A bin on an edge of the known band lies partly outside it.
    is_known = np.abs(stitched.frequency_hz - known.center_hz) <= (known.width_hz - bin_hz) / 2
    is_known |= np.abs(stitched.frequency_hz - offset_hz) > (capture_bandwidth_hz + bin_hz) / 2
    stitched.power[is_known] = rebin_spectrum(observed.spectrum, band, bin_hz).power[is_known]
    return ObservedSpectrum(stitched, band)


def _locate_gate(capture: Samples, active_mask: BoolArray) -> RealArray:
    """Return the gate of the on-period, shape (N,), at the delay at which it collects the most power."""
    period_length = len(active_mask)
    power_spectrum = fft.rfft(np.abs(capture[:period_length]).astype(np.float32) ** 2)
    correlation = fft.irfft(power_spectrum * fft.rfft(active_mask.astype(np.float32)).conj(), period_length)
    return create_gate(np.roll(active_mask, int(np.argmax(correlation))), periodic=False)


def _compute_distance_db(first: Spectrum, second: Spectrum, band: Band) -> float:
    """Return the mean absolute difference of two coarse spectra in dB, within `band`."""
    edges_hz = np.linspace(band.low_hz, band.high_hz, _COMPARISON_BIN_COUNT + 1)
    first_power, second_power = (_integrate_intervals(spectrum, edges_hz) + _MIN_POWER for spectrum in (first, second))
    return float(np.mean(np.abs(10 * (np.log10(first_power) - np.log10(second_power)))))


def _integrate_intervals(spectrum: Spectrum, edges_hz: RealArray) -> RealArray:
    """Return the power between each pair of ascending edges."""
    cumulative_power = spectrum.power.cumsum(dtype=np.float64)  # up to the upper edge of each bin
    return np.diff(np.interp(edges_hz - spectrum.bin_hz / 2, spectrum.frequency_hz, cumulative_power, left=0))
