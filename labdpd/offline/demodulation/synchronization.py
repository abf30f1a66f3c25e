"""The fine timing, sample clock, frequency and phase of an acquired NR carrier."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
lazy from scipy import fft

from labdpd.dsp.arrays import BoolArray, RealArray, Samples
from labdpd.dsp.resampling import delay_signal, resample_by_step
from labdpd.offline.demodulation.acquisition import get_body_starts
from labdpd.signals.nr.dmrs import generate_dmrs
from labdpd.signals.nr.frame import SYMBOLS_PER_SLOT, Frame, IndexArray

# Unrelated symbols of n subcarriers exceed this squared correlation with probability exp(-n / 4), and n >= 48.
MIN_COHERENCE = 0.25
_DELAY_OVERSAMPLING = 4  # puts the coarse delay within the linear range of the phase slope
_MIN_CORRECTED_DRIFT = 0.01  # samples over the capture; a phase slope removes less without resampling


@dataclass(frozen=True)
class Timing:
    """The position of the frames in a baseband signal.

    Attributes:
        frame: The layout of one radio frame.
        frame_start: The sample index at which symbol 0 starts. Other frames have lower or higher symbol indices.
        clock_ratio: The number of samples per nominal sample of `frame`.
    """

    frame: Frame
    frame_start: float
    clock_ratio: float = 1.0

    def locate_symbols(self, symbols: IndexArray) -> RealArray:
        """Return the fractional sample index of each symbol's body."""
        return np.asarray(self.frame_start + self.clock_ratio * get_body_starts(self.frame, symbols), np.float64)

    def list_symbols(self, sample_count: int) -> IndexArray:
        """Return the symbols that lie within `sample_count` samples, with a margin for the resampler's transient."""
        frame = self.frame
        symbol_length = frame.sample_count / frame.symbol_count
        symbols = int(-self.frame_start // symbol_length) + np.arange(int(sample_count / symbol_length) + 2)
        starts, prefix_length = self.locate_symbols(symbols), frame.prefix_lengths.min()
        is_inside = (starts >= 1.5 * prefix_length) & (starts + frame.fft_size + prefix_length / 2 <= sample_count)
        return np.asarray(symbols[is_inside])

    def fit_delays(self, symbols: IndexArray, delays: RealArray) -> Timing:
        """Return the timing that adds the least-squares line through each symbol's delay in samples."""
        starts = get_body_starts(self.frame, symbols)
        slope = float(np.polyfit(starts - starts.mean(), delays, 1)[0]) if len(symbols) > 1 else 0.0
        intercept = float(delays.mean() - slope * starts.mean())
        return Timing(self.frame, self.frame_start + intercept, self.clock_ratio + slope)


def extract_grid(baseband: Samples, timing: Timing, symbols: IndexArray, advance: int | None = None) -> Samples:
    """Return the resource elements, shape (len(symbols), subcarrier count).

    Each FFT starts `advance` samples before the symbol's body, by default in the middle of the cyclic prefix.
    """
    frame, positions = timing.frame, timing.locate_symbols(symbols)
    advance = int(frame.prefix_lengths.min()) // 2 if advance is None else advance
    starts = np.clip(np.rint(positions).astype(np.int64) - advance, 0, len(baseband) - frame.fft_size)
    spectra = fft.fft(sliding_window_view(baseband, frame.fft_size)[starts], overwrite_x=True)
    return _advance_symbols(
        spectra[:, frame.subcarrier_bins], frame.subcarrier_bins / frame.fft_size, positions - starts
    )


def compute_coherences(received: Samples, ideal: Samples) -> RealArray:
    """Return the squared correlation coefficient of each row, over the elements at which `ideal` is not zero."""
    energies = np.sum(np.abs(received) ** 2, axis=1, where=ideal != 0) * np.vecdot(ideal, ideal).real
    return np.asarray(np.abs(np.vecdot(ideal, received)) ** 2 / np.where(energies > 0, energies, np.inf))


def track_pilots(baseband: Samples, timing: Timing, cell_id: int) -> Timing:
    """Refine an FDD timing with the DM-RS symbols that are present. The drift may reach a quarter of a symbol."""
    frame = timing.frame
    symbols = timing.list_symbols(len(baseband))
    symbols = symbols[np.isin(symbols % frame.symbol_count, frame.dmrs_symbol_indices)]
    if not len(symbols):
        return timing
    pilots = generate_dmrs(frame, cell_id)[np.searchsorted(frame.dmrs_symbol_indices, symbols % frame.symbol_count)]
    received = extract_grid(baseband, timing, symbols)[:, ::2]
    length = fft.next_fast_len(_DELAY_OVERSAMPLING * pilots.shape[1])
    peak_indices = np.abs(fft.ifft(received * pilots.conj(), length)).argmax(axis=1)
    delays = fft.fftfreq(length)[peak_indices] * frame.fft_size / 2
    frequencies = frame.subcarrier_bins[::2] / frame.fft_size
    received = _advance_symbols(received, frequencies, delays)
    is_present: BoolArray = compute_coherences(received, pilots) > MIN_COHERENCE
    delays += estimate_delays(received * pilots.conj(), frequencies)
    return timing.fit_delays(symbols[is_present], delays[is_present]) if is_present.any() else timing


def estimate_delays(products: Samples, frequencies: RealArray) -> RealArray:
    """Return the delay of each symbol in samples, from the weighted least-squares slope of its phase.

    Args:
        products: The received elements times the conjugate ideal ones, shape (symbol count, K). The delay must be
            below the inverse of the occupied bandwidth.
        frequencies: The frequency of each column in cycles per sample, shape (K,).
    """
    phases = np.angle(products * products.sum(axis=1, keepdims=True).conj())
    weights = np.abs(products)
    denominators = 2 * np.pi * (weights @ frequencies**2)
    return np.asarray(-((weights * phases) @ frequencies) / np.where(denominators > 0, denominators, np.inf))


def correct_timing(baseband: Samples, timing: Timing) -> tuple[Samples, Timing]:
    """Resample a baseband signal so that every symbol starts at an integer index, and return its new timing."""
    frame_start = timing.frame_start / timing.clock_ratio
    if abs(timing.clock_ratio - 1) * len(baseband) > _MIN_CORRECTED_DRIFT:
        baseband = resample_by_step(baseband, timing.clock_ratio, len(baseband))
        clock_ratio = 1.0
    else:
        frame_start, clock_ratio = timing.frame_start, timing.clock_ratio
    first_position = Timing(timing.frame, frame_start, clock_ratio).locate_symbols(timing.list_symbols(len(baseband)))[
        0
    ]
    delay = float(np.rint(first_position) - first_position)
    return delay_signal(baseband, delay), Timing(timing.frame, frame_start + delay, clock_ratio)


def estimate_frequency_offset_hz(baseband: Samples, timing: Timing, symbols: IndexArray) -> float:
    """Return an offset below half the subcarrier spacing, from the part of each cyclic prefix in the EVM window.

    The phase from one symbol to the next would give a wrong offset for a signal with phase compensation.
    """
    frame = timing.frame
    early_advance, late_advance = frame.evm_window_advances
    starts = np.rint(timing.locate_symbols(symbols)).astype(np.int64)
    indices = starts[:, None] - np.arange(late_advance, early_advance) - 1
    correlation = np.vdot(baseband.take(indices, mode="clip"), baseband.take(indices + frame.fft_size, mode="clip"))
    return float(np.angle(correlation)) / (2 * np.pi) * frame.subcarrier_spacing_hz


def fit_symbol_phases(frame: Frame, symbols: IndexArray, gains: Samples) -> tuple[RealArray, float]:
    """Fit one phase per slot, and one step per symbol that all slots share, to the complex gain of each symbol.

    The phase compensation of TS 38.211 section 5.4 is proportional to a symbol's start time, so this fits it for any
    carrier frequency. At 15 kHz each half slot has its own phase, because it starts with a longer prefix.

    Returns:
        The phase of each symbol, and the step, in radians.
    """
    group_length = min(SYMBOLS_PER_SLOT, SYMBOLS_PER_SLOT * frame.slots_per_subframe // 2)
    groups, indices = np.divmod(symbols, group_length)
    groups -= groups[0]
    is_consecutive = (np.diff(groups) == 0) & (np.diff(symbols) == 1)
    step = float(np.angle(np.vdot(gains[:-1][is_consecutive], gains[1:][is_consecutive])))
    sums = np.zeros(groups[-1] + 1, np.complex128)
    np.add.at(sums, groups, gains * np.exp(-1j * step * indices))
    return np.angle(sums)[groups] + step * indices, step


def _advance_symbols(grid: Samples, frequencies: RealArray, delays: RealArray) -> Samples:
    """Remove a delay in samples from each row. The frequencies of the columns are in cycles per sample."""
    return np.asarray(grid * np.exp(2j * np.pi * np.outer(delays, frequencies)))
