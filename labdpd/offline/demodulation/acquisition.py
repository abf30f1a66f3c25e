"""The search for an NR carrier's frame timing, frequency and cell id, from its cyclic prefix and its DM-RS."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
lazy from scipy import fft

from labdpd.dsp.arrays import Samples
from labdpd.dsp.resampling import shift_frequency
from labdpd.signals.nr.dmrs import generate_dmrs
from labdpd.signals.nr.frame import SYMBOLS_PER_SLOT, Frame, IndexArray

# Of the channel bandwidth. It covers the error of a carrier offset that was estimated from the spectrum.
MAX_RELATIVE_FREQUENCY_OFFSET = 0.025
_SEARCH_SYMBOL_COUNT = 3 * SYMBOLS_PER_SLOT  # fits in one TDD burst at every subcarrier spacing
_MAX_PILOT_COUNT = 256  # per symbol; bounds the time of the search
# Without a match, the statistic is exponential with mean 1, so a million hypotheses exceed this with probability 1e-7.
# With a match it approaches the number of pilots, which is at least 66.
_DETECTION_THRESHOLD = 30.0


@dataclass(frozen=True, kw_only=True)
class Acquisition:
    """The coarse synchronization of one carrier.

    Attributes:
        cell_id: The cell id of the DM-RS.
        is_mirrored: Whether the baseband must be conjugated. The other attributes apply after that.
        frequency_offset_hz: The carrier's frequency in the baseband.
        frame_start: The sample index at which a radio frame starts, to about half a cyclic prefix. It may be negative.
    """

    cell_id: int
    is_mirrored: bool
    frequency_offset_hz: float
    frame_start: float


def acquire_frame(frame: Frame, baseband: Samples, cell_ids: Iterable[int]) -> Acquisition | None:
    """Find a carrier in the strongest three slots of a baseband signal.

    The cyclic prefix gives the symbol timing and the frequency modulo the subcarrier spacing. The products of
    neighboring pilots give the rest, because they depend on neither the phase of a symbol nor the channel.

    Args:
        frame: The layout of one FDD radio frame.
        baseband: The carrier near 0 Hz, at `frame.sample_rate_hz`.
        cell_ids: The cell ids to try, in order.

    Returns:
        The synchronization, or None if no DM-RS was detected.
    """
    symbol_length = frame.sample_count / frame.symbol_count
    symbol_count = min(_SEARCH_SYMBOL_COUNT, int(len(baseband) / symbol_length) - 1)
    if symbol_count < 1:
        return None
    segment_length = int((symbol_count + 1) * symbol_length)
    segment_start = _find_strongest_segment(baseband, segment_length)
    segment = baseband[segment_start : segment_start + segment_length]

    prefix_length = int(frame.prefix_lengths.min())
    prefix_sums = np.cumsum(np.append(0, segment[frame.fft_size :] * segment[: -frame.fft_size].conj()))
    starts = (np.arange(int(symbol_length))[:, None] + symbol_length * np.arange(symbol_count)).astype(np.int64)
    correlation = (prefix_sums[starts + prefix_length] - prefix_sums[starts]).sum(axis=1)
    peak_index = np.abs(correlation).argmax()
    fractional_bins = float(np.angle(correlation[peak_index])) / (2 * np.pi)
    segment = shift_frequency(segment, -fractional_bins / frame.fft_size)
    spectra = fft.fft(sliding_window_view(segment, frame.fft_size)[starts[peak_index] + prefix_length // 2])
    mirrored_spectra = np.roll(spectra[:, ::-1], 1, axis=1).conj()

    for cell_id in cell_ids:
        pilots = generate_dmrs(frame, cell_id)
        for sign, candidate_spectra in ((1, spectra), (-1, mirrored_spectra)):
            if match := _search_pilots(frame, candidate_spectra, pilots):
                first_symbol, shift_bins = match
                symbols = first_symbol + np.arange(symbol_count)
                body_starts = segment_start + starts[peak_index] + prefix_length
                return Acquisition(
                    cell_id=cell_id,
                    is_mirrored=sign < 0,
                    frequency_offset_hz=(sign * fractional_bins + shift_bins) * frame.subcarrier_spacing_hz,
                    frame_start=float(np.mean(body_starts - get_body_starts(frame, symbols))),
                )
    return None


def get_body_starts(frame: Frame, symbols: IndexArray) -> IndexArray:
    """Return `frame.body_starts` for symbol indices that may lie in earlier or later periods."""
    periods, indices = np.divmod(symbols, frame.symbol_count)
    return np.asarray(periods * frame.sample_count + frame.body_starts[indices])


def _find_strongest_segment(samples: Samples, length: int) -> int:
    """Return the start of the `length` consecutive samples with the highest energy."""
    energy = np.cumsum(np.append(0, samples.real**2 + samples.imag**2))
    return int(np.argmax(energy[length:] - energy[:-length]))


def _search_pilots(frame: Frame, spectra: Samples, pilots: Samples) -> tuple[int, int] | None:
    """Return the index in the frame of the first row of `spectra` and its shift in subcarriers, if `pilots` match."""
    products = np.roll(spectra, -2, axis=1) * spectra.conj()
    first_pilot = max(pilots.shape[1] - _MAX_PILOT_COUNT, 0) // 2
    selection = np.s_[first_pilot : first_pilot + _MAX_PILOT_COUNT]
    pilots, bins = pilots[:, selection], frame.subcarrier_bins[::2][selection][:-1]
    conjugate_products = (pilots[:, :-1] * pilots[:, 1:].conj()).T
    # The hypothesis under which each row of `spectra` is each DM-RS symbol.
    first_symbols = (frame.dmrs_symbol_indices - np.arange(len(spectra))[:, None]) % frame.symbol_count
    max_shift = math.ceil(MAX_RELATIVE_FREQUENCY_OFFSET * frame.channel_plan.bandwidth_hz / frame.subcarrier_spacing_hz)
    best_statistic, best_match = _DETECTION_THRESHOLD, None
    for shift in range(-max_shift, max_shift + 1):
        received = products[:, bins + shift]
        sums, energies = np.zeros(frame.symbol_count, np.complex128), np.zeros(frame.symbol_count)
        np.add.at(sums, first_symbols, received @ conjugate_products)
        np.add.at(energies, first_symbols, np.sum(np.abs(received) ** 2, axis=1, keepdims=True))
        statistics = np.abs(sums) ** 2 / np.where(energies > 0, energies, np.inf)
        if statistics.max() > best_statistic:
            best_statistic, best_match = statistics.max(), (int(statistics.argmax()), shift)
    return best_match
