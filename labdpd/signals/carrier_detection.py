"""Estimation of a channel plan from the spectrum of an undistorted signal."""

import math
from dataclasses import replace

import numpy as np

from labdpd.core.decibels import convert_db_to_power
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.bursts import detect_active_mask, list_active_ranges
from labdpd.dsp.spectrum import Spectrum, compute_band_spectrum
from labdpd.signals.channel_plan import DEFAULT_SPECTRUM_UTILIZATION, Band, ChannelPlan
from labdpd.signals.codes import SignalsCode

# The usual definition of occupied bandwidth. A flat spectrum has this fraction of its power in this fraction of its
# width.
OCCUPIED_POWER_FRACTION = 0.99
# The remaining values are heuristic.
CHANNEL_EDGE_TOLERANCE = 0.01  # of the bandwidth; the error of the band edges of a short record
CENTERED_TOLERANCE = 0.02  # of the occupied width; a smaller estimated offset is 0 Hz
CARRIER_THRESHOLD_DB = -15.0  # relative to the highest density; it lies above the leakage between carriers
DENSITY_BINS_PER_CHANNEL = 100
MIN_CARRIER_POWER_DB = -30.0  # relative to the whole signal; a weaker channel holds only leakage
MAX_UNDECLARED_POWER_FRACTION = 0.02  # outside every channel; the leakage of an unfiltered OFDM signal is below it


def estimate_channel_plan(samples: Samples, sample_rate_hz: float, bandwidth_hz: float | None = None) -> ChannelPlan:
    """Find the carriers of an undistorted signal, from the spectrum of its on-period.

    A signal that fits the channel around 0 Hz is one carrier there, however little of the channel it fills. Otherwise
    each group of occupied bands that fits one channel is a carrier, centered on that group. A signal that cannot be
    divided so is one carrier that overlaps its adjacent channels; `diagnose_channel_plan` reports it.

    Args:
        samples: The signal, shape (N,).
        sample_rate_hz: The sample rate.
        bandwidth_hz: The channel bandwidth. By default the whole signal is one carrier that occupies 90 % of it.

    Returns:
        The plan. `occupied_hz` is the width, around a carrier's center, that holds 99 % of its power, over 0.99.

    Raises:
        InputError: If `bandwidth_hz` is negative or not finite.
    """
    spectrum = _compute_spectrum(samples, sample_rate_hz)
    whole_band = _find_occupied_band(spectrum)
    if not bandwidth_hz:
        center_hz = _round_center(whole_band, whole_band.width_hz)
        occupied_hz = _compute_occupied_hz(whole_band, center_hz)
        return ChannelPlan(occupied_hz / DEFAULT_SPECTRUM_UTILIZATION, occupied_hz, carrier_offsets_hz=(center_hz,))
    ChannelPlan(bandwidth_hz, bandwidth_hz)  # validates the bandwidth
    tolerant_width_hz = (1 + CHANNEL_EDGE_TOLERANCE) * bandwidth_hz
    if Band.from_center(0.0, tolerant_width_hz).contains_band(whole_band):
        return ChannelPlan(bandwidth_hz, min(_compute_occupied_hz(whole_band, 0.0), bandwidth_hz))
    bands = [whole_band]
    if whole_band.width_hz > tolerant_width_hz:
        bands = _find_carrier_bands(spectrum, bandwidth_hz) or bands
    centers_hz = [_round_center(band, bandwidth_hz) for band in bands]
    occupied_hz = max(map(_compute_occupied_hz, bands, centers_hz, strict=True))
    return ChannelPlan(bandwidth_hz, min(occupied_hz, bandwidth_hz), carrier_offsets_hz=tuple(centers_hz))


def measure_channel_plan(
    samples: Samples, sample_rate_hz: float, bandwidth_hz: float, carrier_offsets_hz: tuple[float, ...]
) -> ChannelPlan:
    """Return the plan of an undistorted signal whose carriers are known, with the occupied width of the widest.

    Args:
        samples: The signal, shape (N,).
        sample_rate_hz: The sample rate.
        bandwidth_hz: The channel bandwidth of each carrier.
        carrier_offsets_hz: The center of each carrier, ascending.

    Raises:
        InputError: If a channel is empty, or the signal has power outside the channels.
    """
    spectrum = _compute_spectrum(samples, sample_rate_hz)
    masks = [np.abs(spectrum.frequency_hz - offset_hz) <= bandwidth_hz / 2 for offset_hz in carrier_offsets_hz]
    fractions = spectrum.power / spectrum.power.sum()
    problems = [
        f"no carrier at {offset_hz / 1e6:+g} MHz"
        for offset_hz, mask in zip(carrier_offsets_hz, masks, strict=True)
        if fractions[mask].sum() < convert_db_to_power(MIN_CARRIER_POWER_DB)
    ]
    if (outside_fraction := fractions[~np.any(masks, axis=0)].sum()) > MAX_UNDECLARED_POWER_FRACTION:
        problems.append(f"{100 * outside_fraction:.0f} % of its power outside the channels")
    if problems:
        estimate = estimate_channel_plan(samples, sample_rate_hz, bandwidth_hz)
        raise InputError(
            f"The waveform has {' and '.join(problems)}. At {sample_rate_hz / 1e6:g} MS/s, its spectrum suggests "
            f"carriers at {_format_offsets(estimate)} MHz. Correct carrier_offsets, bandwidth or sample_rate.",
            code=SignalsCode.CARRIER_OFFSETS_MISMATCH,
        )
    bands = [_find_occupied_band(replace(spectrum, power=spectrum.power * mask)) for mask in masks]
    occupied_hz = max(map(_compute_occupied_hz, bands, carrier_offsets_hz, strict=True))
    return ChannelPlan(bandwidth_hz, min(occupied_hz, bandwidth_hz), carrier_offsets_hz=carrier_offsets_hz)


def shift_carriers(channel_plan: ChannelPlan, shift_hz: float) -> ChannelPlan:
    """Return `channel_plan` with `shift_hz` added to each carrier offset."""
    offsets_hz = tuple(offset_hz + shift_hz for offset_hz in channel_plan.carrier_offsets_hz)
    return replace(channel_plan, carrier_offsets_hz=offsets_hz)


def diagnose_channel_plan(samples: Samples, sample_rate_hz: float, channel_plan: ChannelPlan) -> list[Diagnostic]:
    """Return a diagnostic if a signal overlaps its adjacent channels, and one if it is not one carrier at 0 Hz."""
    diagnostics = []
    whole_band = _find_occupied_band(_compute_spectrum(samples, sample_rate_hz))
    offsets_hz, bandwidth_hz = channel_plan.carrier_offsets_hz, channel_plan.bandwidth_hz
    channels = Band.from_center(
        channel_plan.center_hz, offsets_hz[-1] - offsets_hz[0] + (1 + 2 * CHANNEL_EDGE_TOLERANCE) * bandwidth_hz
    )
    if not channels.contains_band(whole_band):
        message = (
            f"The signal occupies {whole_band.width_hz / OCCUPIED_POWER_FRACTION / 1e6:.3g} MHz, which exceeds the "
            f"channel bandwidth of {bandwidth_hz / 1e6:g} MHz. It overlaps its adjacent channels, so the ACPR includes "
            "signal power. Correct the bandwidth or the sample rate."
        )
        diagnostics.append(Diagnostic(SignalsCode.BANDWIDTH_TOO_NARROW, message))
    offsets = _format_offsets(channel_plan)
    if len(offsets_hz) > 1:
        message = (
            f"The signal has {len(offsets_hz)} carriers, at {offsets} MHz. The ACPR is that outside the lowest and the "
            "highest."
        )
        diagnostics.append(Diagnostic(SignalsCode.MULTIPLE_CARRIERS, message, Severity.INFO))
    elif offsets_hz[0]:
        message = f"The carrier is offset by {offsets} MHz. The ACPR filters are centered on it."
        diagnostics.append(Diagnostic(SignalsCode.CARRIER_OFFSET, message, Severity.INFO))
    return diagnostics


def _format_offsets(channel_plan: ChannelPlan) -> str:
    return ", ".join(f"{offset_hz / 1e6:+g}" for offset_hz in channel_plan.carrier_offsets_hz)


def _compute_spectrum(samples: Samples, sample_rate_hz: float) -> Spectrum:
    return compute_band_spectrum(samples, sample_rate_hz, active_mask=detect_active_mask(samples))


def _find_occupied_band(spectrum: Spectrum) -> Band:
    return Band(*spectrum.compute_band_edges_hz(OCCUPIED_POWER_FRACTION))


def _compute_occupied_hz(band: Band, center_hz: float) -> float:
    return 2 * max(center_hz - band.low_hz, band.high_hz - center_hz) / OCCUPIED_POWER_FRACTION


def _round_center(band: Band, bandwidth_hz: float) -> float:
    """Round the center to the accuracy of its estimate: the power of ten below 1 % of the bandwidth."""
    if abs(band.center_hz) <= CENTERED_TOLERANCE * band.width_hz:
        return 0.0
    return round(band.center_hz, 2 - math.floor(math.log10(bandwidth_hz)))


def _find_carrier_bands(spectrum: Spectrum, bandwidth_hz: float) -> list[Band]:
    """Return the occupied band of each carrier, or nothing if the signal does not divide into separate channels."""
    window_length = max(round(bandwidth_hz / DENSITY_BINS_PER_CHANNEL / spectrum.bin_hz), 1)
    density = np.convolve(spectrum.power, np.ones(window_length), "same")
    groups: list[range] = []
    for bins in list_active_ranges(density > density.max() * convert_db_to_power(CARRIER_THRESHOLD_DB)):
        if groups and (bins.stop - groups[-1].start - window_length) * spectrum.bin_hz <= bandwidth_hz:
            groups[-1] = range(groups[-1].start, bins.stop)
        else:
            groups.append(bins)
    bands = []
    for bins in groups:
        power = np.zeros_like(spectrum.power)
        power[bins.start : bins.stop] = spectrum.power[bins.start : bins.stop]
        bands.append(_find_occupied_band(replace(spectrum, power=power)))
    spacings_hz = np.diff([band.center_hz for band in bands])
    fits_channels = all(band.width_hz <= (1 + CHANNEL_EDGE_TOLERANCE) * bandwidth_hz for band in bands)
    # Contiguous carriers may be spaced slightly closer than their bandwidth, but never closer than they are wide.
    is_separate = bool((spacings_hz >= DEFAULT_SPECTRUM_UTILIZATION * bandwidth_hz).all())
    return bands if len(bands) > 1 and fits_channels and is_separate else []
