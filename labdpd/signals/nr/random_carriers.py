"""NR carriers with random data, in FDD or TDD, whose PAPR is set by the choice of the data alone."""

import math

import numpy as np

from labdpd.core.decibels import convert_db_to_amplitude
from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_peak
from labdpd.signals.nr.constellation import draw_qam_points
from labdpd.signals.nr.dmrs import FIRST_CELL_ID, generate_dmrs
from labdpd.signals.nr.frame import Frame
from labdpd.signals.nr.generator import NrSignal, build_papr_error, find_symbols_above_limit
from labdpd.signals.nr.ofdm import modulate_carriers

# These values are heuristic.
_MAX_DRAW_COUNT = 100
_HALF_SYMBOLS_DRAW_COUNT = 10  # unless half of the symbols meet the PAPR limit by then, the rest will not in time
# One peak alone would leave the amplitudes below it with few samples.
_RAISED_PEAK_BACKOFFS_DB = (0.0, 0.4, 0.8)
_RAISED_PEAK_MARGIN_DB = 0.02  # covers the effect of leakage suppression on a raised peak
_MAX_RAISING_PASS_COUNT = 10


def generate_random_carriers(
    frame: Frame,
    modulation: str,
    sample_rate_hz: float,
    *,
    seed: int,
    max_papr_db: float = math.inf,
    min_papr_db: float = -math.inf,
) -> NrSignal:
    """Generate carriers with independent random data, and with the DM-RS of the cell ids 1, 2, and so on.

    Args:
        frame: A layout without a control region, from `build_carrier_frame`.
        modulation: The constellation of the data, such as "64qam".
        sample_rate_hz: The sample rate of the result.
        seed: The seed of the random data. Equal arguments give equal samples.
        max_papr_db: The data of an OFDM symbol in which the sum of the carriers exceeds this PAPR is drawn again.
        min_papr_db: Afterwards, data points are negated until the highest peak reaches this PAPR.

    Raises:
        InputError: If `max_papr_db` cannot be met.
    """
    rng = np.random.default_rng(seed)
    grids = np.zeros((frame.carrier_count, frame.symbol_count, frame.subcarrier_count), np.complex128)
    samples = _draw_data(frame, grids, modulation, sample_rate_hz, rng, max_papr_db=max_papr_db)
    min_peak = convert_db_to_amplitude(min_papr_db)
    for _ in range(_MAX_RAISING_PASS_COUNT):
        if compute_peak(samples) >= min_peak:
            break
        _raise_peaks(frame, grids, samples, min_papr_db + _RAISED_PEAK_MARGIN_DB, rng)
        samples = modulate_carriers(frame, grids, sample_rate_hz)
    return NrSignal(samples, sample_rate_hz, modulation, frame, grids)


def _draw_data(
    frame: Frame,
    grids: Samples,
    modulation: str,
    sample_rate_hz: float,
    rng: np.random.Generator,
    *,
    max_papr_db: float,
) -> Samples:
    """Fill `grids` with data that meets `max_papr_db`, and return its samples."""
    pilots = [generate_dmrs(frame, FIRST_CELL_ID + index) for index in range(frame.carrier_count)]
    pending_symbols = downlink_symbols = np.flatnonzero(frame.downlink_mask)
    for draw_index in range(_MAX_DRAW_COUNT):
        for grid, carrier_pilots in zip(grids, pilots, strict=True):
            grid[pending_symbols] = draw_qam_points(rng, modulation, len(pending_symbols), frame.subcarrier_count)
            grid[frame.dmrs_symbol_indices, ::2] = carrier_pilots
        samples = modulate_carriers(frame, grids, sample_rate_hz)
        exceeding_symbols = find_symbols_above_limit(frame, samples, convert_db_to_amplitude(max_papr_db))
        if not len(exceeding_symbols):
            return samples
        pending_symbols = np.intersect1d(exceeding_symbols, downlink_symbols)
        if draw_index >= _HALF_SYMBOLS_DRAW_COUNT and 2 * len(pending_symbols) > len(downlink_symbols):
            break
    raise build_papr_error(max_papr_db)


def _raise_peaks(frame: Frame, grids: Samples, samples: Samples, papr_db: float, rng: np.random.Generator) -> None:
    """Raise the highest peaks of a few symbols, by negating data points of `grids` that oppose them.

    A negated point is a constellation point of the same power, so the spectrum and the EVM do not change.
    """
    ratio = len(samples) / frame.sample_count
    # Outside the guard samples, the signal is the plain sum of its subcarriers.
    starts = np.ceil(frame.body_starts * ratio).astype(int)
    stops = ((frame.body_starts + frame.fft_size - 2 * frame.guard_length) * ratio).astype(int)
    amplitude = np.abs(samples)
    peak_indices = np.array([start + amplitude[start:stop].argmax() for start, stop in zip(starts, stops, strict=True)])
    highest_symbols = np.argsort(-amplitude[peak_indices])
    data_mask = frame.data_mask
    for symbol, backoff_db in zip(highest_symbols, _RAISED_PEAK_BACKOFFS_DB, strict=False):
        index = peak_indices[symbol]
        subcarrier_cycles = frame.subcarrier_bins * (index / ratio - frame.body_starts[symbol]) / frame.fft_size
        carrier_cycles = frame.carrier_bins[:, None] * index / len(samples)
        points = grids[:, symbol]
        terms = points * np.exp(2j * np.pi * (subcarrier_cycles + carrier_cycles))
        # Each point's share of the peak amplitude. The shares add up to that amplitude.
        shares = (terms / terms.sum()).real * amplitude[index]
        increments = np.where(data_mask[symbol], -2 * shares, 0).ravel()
        deficit = convert_db_to_amplitude(papr_db - backoff_db) - amplitude[index]
        candidates = rng.permutation(np.flatnonzero(increments > 0))
        for candidate in candidates:
            # Skipping the large increments limits the overshoot to the smallest one.
            if increments[candidate] <= deficit:
                deficit -= increments[candidate]
                increments[candidate] = math.inf
                points.flat[candidate] *= -1
        if deficit > 0:
            points.flat[candidates[increments[candidates].argmin()]] *= -1
