"""Demodulation and EVM of an NR signal, with the DM-RS equalizer of 3GPP TS 38.104 annex B."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
lazy from scipy import fft

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import BoolArray, RealArray, Samples, validate_samples
from labdpd.dsp.codes import DspCode
from labdpd.dsp.power import compute_energy
from labdpd.dsp.resampling import resample_periodic
from labdpd.signals.nr.frame import Frame, IndexArray
from labdpd.signals.nr.generator import NrSignal

_MOVING_AVERAGE_LENGTH = 19  # pilots, from annex B


@dataclass(frozen=True, eq=False)
class Demodulation:
    """The demodulation of one carrier.

    Attributes:
        evm_percent: The RMS error vector magnitude of the data.
        symbols: The equalized data points, as a vector. The ideal constellation has unit mean power.
    """

    evm_percent: float
    symbols: Samples


def demodulate(signal: NrSignal, aligned_samples: ArrayLike) -> Demodulation:
    """Return the result of `demodulate_carriers` for the carrier with the highest EVM."""
    return _select_worst(demodulate_carriers(signal, aligned_samples))


def demodulate_carriers(signal: NrSignal, aligned_samples: ArrayLike) -> list[Demodulation]:
    """Demodulate each carrier at both ends of the EVM window, and keep the result with the higher EVM.

    With Z the equalized and I the ideal PDSCH data points of the downlink symbols:

        EVM = 100 % sqrt(sum |Z - I|^2 / sum |I|^2)

    The equalizer is estimated from the DM-RS alone. It removes any gain and a smooth frequency response.

    Args:
        signal: The transmitted signal.
        aligned_samples: One period, aligned in time and frequency to `signal.samples` and of the same shape.

    Returns:
        The EVM and the equalized data points of each carrier, by ascending frequency.

    Raises:
        InputError: If `aligned_samples` is not a finite, nonzero vector with the length of the signal.
    """
    samples = validate_samples(aligned_samples, "The capture")
    if len(samples) != len(signal.samples):
        raise InputError(
            f"The capture has {len(samples):,} samples, but one period of the signal has {len(signal.samples):,}. "
            "Align the capture with `labdpd.align` first.",
            code=DspCode.LENGTH_MISMATCH,
        )
    frame = signal.frame
    return [
        _select_worst(_demodulate_with_advance(frame, grid, baseband, advance) for advance in frame.evm_window_advances)
        for grid, baseband in zip(signal.grids, _extract_carriers(frame, samples), strict=True)
    ]


def equalize_grid(grid: Samples, ideal_grid: Samples, dmrs_rows: IndexArray, is_data: BoolArray) -> Demodulation:
    """Equalize received resource elements in place with their DM-RS, and compute the EVM of the data.

    Args:
        grid: The received elements, shape (symbol count, subcarrier count).
        ideal_grid: The transmitted elements, of the same shape.
        dmrs_rows: The rows whose even subcarriers carry the DM-RS.
        is_data: Which elements count in the EVM, of the same shape.
    """
    pilot_index = np.s_[dmrs_rows, ::2]
    grid /= _estimate_frequency_response(grid[pilot_index] / ideal_grid[pilot_index])
    equalized, ideal = grid[is_data], ideal_grid[is_data]
    evm = float(np.sqrt(compute_energy(equalized - ideal) / compute_energy(ideal)))
    return Demodulation(100 * evm, equalized)


def _select_worst(results: Iterable[Demodulation]) -> Demodulation:
    return max(results, key=lambda result: result.evm_percent)


def _extract_carriers(frame: Frame, samples: Samples) -> Iterator[Samples]:
    """Yield each carrier at 0 Hz and at `frame.sample_rate_hz`."""
    if frame.channel_plan.carrier_offsets_hz == (0.0,):
        yield resample_periodic(samples, frame.sample_count)
        return
    # Without a channel filter, a neighboring carrier would leak into the FFT and add about 1 % of EVM.
    spectrum, bins = fft.fft(samples), frame.channel_bins
    for carrier_bin in frame.carrier_bins:
        carrier_spectrum = np.zeros(frame.sample_count, np.complex128)
        carrier_spectrum[bins] = spectrum[carrier_bin + bins]
        yield fft.ifft(carrier_spectrum, overwrite_x=True)


def _demodulate_with_advance(frame: Frame, ideal_grid: Samples, samples: Samples, advance: int) -> Demodulation:
    """Demodulate with each FFT starting `advance` samples before the symbol body."""
    bins = frame.subcarrier_bins
    fft_inputs = sliding_window_view(samples, frame.fft_size)[frame.body_starts - advance]
    grid = fft.fft(fft_inputs, overwrite_x=True)[:, bins] * np.exp(2j * np.pi * bins * advance / frame.fft_size)
    return equalize_grid(grid, ideal_grid, frame.dmrs_symbol_indices, frame.data_mask)


def _estimate_frequency_response(pilot_ratios: Samples) -> Samples:
    """Return the response on every subcarrier from received over ideal pilots, shape (DM-RS symbols, pilots)."""
    amplitude = np.abs(pilot_ratios).mean(axis=0)
    phase = np.unwrap(np.unwrap(np.angle(pilot_ratios), axis=0).mean(axis=0))
    amplitude = _interpolate_odd_subcarriers(_compute_moving_average(amplitude))
    phase = _interpolate_odd_subcarriers(_compute_moving_average(phase))
    return np.asarray(amplitude * np.exp(1j * phase))


def _compute_moving_average(values: RealArray) -> RealArray:
    """Return a centered moving average whose window shrinks symmetrically at the edges."""
    indices = np.arange(len(values))
    half_widths = np.minimum(np.minimum(indices, indices[::-1]), _MOVING_AVERAGE_LENGTH // 2)
    cumulative_sums = np.concatenate([[0], np.cumsum(values)])
    window_sums = cumulative_sums[indices + half_widths + 1] - cumulative_sums[indices - half_widths]
    return np.asarray(window_sums / (2 * half_widths + 1))


def _interpolate_odd_subcarriers(values: RealArray) -> RealArray:
    """Interpolate linearly between pilots. The last subcarrier lies beyond them and repeats the last value."""
    return np.interp(np.arange(2 * len(values)) / 2, np.arange(len(values)), values)
