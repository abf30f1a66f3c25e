"""Periodic CP-OFDM modulation with low adjacent-channel leakage."""

import math

import numpy as np
lazy from scipy import fft

from labdpd.dsp.arrays import BoolArray, RealArray, Samples
from labdpd.dsp.bursts import list_active_ranges, select_active
from labdpd.dsp.power import compute_rms
from labdpd.dsp.windows import create_rising_edge
from labdpd.signals.nr.frame import Frame

_TRANSIENT_PERIOD_S = 10e-6  # the limit of a base station's on-off transition, recalled from TS 38.104 section 6.4.2
# These values are heuristic.
_LEAKAGE_RIDGE = 1e-6  # keeps the guard samples from growing to cancel negligible leakage
_CHANNEL_LEAKAGE_RIDGE = 1e-3  # the same for a stopband at the channel edge, which would add peaks to a narrow carrier
_TRANSITION_FRACTION = 0.2  # of the gap between the occupied band and the stopband


def compute_symbol_bodies(frame: Frame, grid: Samples) -> Samples:
    """Transform rows of a resource grid to the time domain.

    Args:
        frame: The layout of the carrier.
        grid: Constellation points at unit mean power, shape (row count, subcarrier count).

    Returns:
        The symbols without cyclic prefixes, at unit expected power, shape (row count, FFT size).
    """
    spectra = np.zeros((len(grid), frame.fft_size), np.complex128)
    spectra[:, frame.subcarrier_bins] = grid / math.sqrt(frame.subcarrier_count)
    return np.asarray(fft.ifft(spectra, norm="forward", overwrite_x=True))


def modulate_grid(frame: Frame, grid: Samples) -> Samples:
    """Modulate a whole resource grid.

    Args:
        frame: The layout of the carrier.
        grid: Constellation points at unit mean power, shape (symbol count, subcarrier count).

    Returns:
        One period at `frame.sample_rate_hz`, shape (frame.sample_count,).
    """
    adjacent_edge_hz = frame.channel_plan.bandwidth_hz - frame.channel_plan.adjacent_hz / 2
    return np.asarray(fft.ifft(_compute_carrier_spectrum(frame, grid, adjacent_edge_hz, _LEAKAGE_RIDGE)))


def modulate_carriers(frame: Frame, grids: Samples, sample_rate_hz: float) -> Samples:
    """Modulate one resource grid per carrier, confine each to its own channel, and add them.

    Args:
        frame: The layout of the carriers.
        grids: Constellation points, shape (carrier count, symbol count, subcarrier count).
        sample_rate_hz: The sample rate of the result, which must cover every channel.

    Returns:
        One period at unit RMS over the downlink symbols, shape (round(frame.duration_s * sample_rate_hz),).
    """
    spectrum = np.zeros(round(frame.duration_s * sample_rate_hz), np.complex128)
    bins = frame.channel_bins
    for grid, carrier_bin in zip(grids, frame.carrier_bins, strict=True):
        carrier_spectrum = _compute_carrier_spectrum(frame, grid, frame.channel_edge_hz, _CHANNEL_LEAKAGE_RIDGE)
        spectrum[carrier_bin + bins] += carrier_spectrum[bins]
    samples: Samples = fft.ifft(spectrum, overwrite_x=True)
    active_mask = frame.compute_active_mask(len(samples))
    _mute_gaps(samples, active_mask, sample_rate_hz)
    samples /= compute_rms(select_active(samples, active_mask))
    return samples


def _mute_gaps(samples: Samples, active_mask: BoolArray, sample_rate_hz: float) -> None:
    """Fade the filter transients next to each TDD burst to zero within 10 us, in place. The bursts do not change."""
    half_length = int(_TRANSIENT_PERIOD_S * sample_rate_hz / 2)
    # The first half of the period holds the ramp of the outermost symbol, which the spectrum depends on.
    falling_edge = np.concatenate([np.ones(half_length), create_rising_edge(half_length)[::-1]])
    for gap in list_active_ranges(~active_mask):
        gap_samples = samples[gap.start : gap.stop]
        gap_samples[: len(falling_edge)] *= falling_edge
        gap_samples[len(falling_edge) : -len(falling_edge)] = 0
        gap_samples[-len(falling_edge) :] *= falling_edge[::-1]


def _overlap_add_symbols(frame: Frame, bodies: Samples) -> Samples:
    """Add the cyclic prefixes and cross-fade consecutive symbols, including the last into the first."""
    guard_length = frame.guard_length
    sample_count = frame.sample_count
    rising_edge = create_rising_edge(2 * guard_length)
    samples = np.zeros(sample_count, np.complex128)
    for body, body_start, prefix_length in zip(bodies, frame.body_starts, frame.prefix_lengths, strict=True):
        offsets = np.arange(-prefix_length - guard_length, frame.fft_size + guard_length)
        symbol = body.take(offsets, mode="wrap")
        symbol[: 2 * guard_length] *= rising_edge
        symbol[-2 * guard_length :] *= rising_edge[::-1]
        samples[(body_start + offsets) % sample_count] += symbol
    return samples


def _compute_carrier_spectrum(frame: Frame, grid: Samples, stopband_edge_hz: float, ridge: float) -> Samples:
    """Return the DFT of one period, with no power beyond `stopband_edge_hz` and almost no change in the EVM window.

    A filter alone would cause intersymbol interference. No receiver reads the guard samples, so regularized least
    squares first sets them to minimize the stopband power. The filter then removes only the small remainder.
    """
    samples = _overlap_add_symbols(frame, compute_symbol_bodies(frame, grid))
    stopband = _design_stopband_mask(frame, stopband_edge_hz)
    offsets = np.arange(-frame.guard_length, frame.guard_length)
    guard_indices = (frame.body_starts - frame.prefix_lengths)[:, None] + offsets
    autocorrelation = fft.ifft(stopband**2).real
    gram = autocorrelation[offsets[:, None] - offsets] + ridge * np.eye(len(offsets))
    leakage = fft.ifft(fft.fft(samples) * stopband**2)
    samples[guard_indices] -= np.linalg.solve(gram, leakage[guard_indices].T).T
    return np.asarray(fft.fft(samples) * (1 - stopband))


def _design_stopband_mask(frame: Frame, edge_hz: float) -> RealArray:
    """Return a mask in FFT order that is 0 in the occupied band and 1 from `edge_hz`."""
    transition_hz = _TRANSITION_FRACTION * (edge_hz - frame.channel_plan.occupied_hz / 2)
    offset_hz = np.abs(fft.fftfreq(frame.sample_count, 1 / frame.sample_rate_hz))
    ramp = np.clip((offset_hz - edge_hz) / transition_hz + 1, 0, 1)
    return np.asarray(np.sin(np.pi / 2 * ramp) ** 2)
