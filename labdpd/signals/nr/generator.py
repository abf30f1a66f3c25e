"""Generation of a periodic 5G NR test signal."""

import math
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy import fft

from labdpd.core.decibels import convert_db_to_amplitude
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_rms
from labdpd.dsp.resampling import resample_periodic
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.codes import SignalsCode
from labdpd.signals.nr.carrier import get_channel_plan
from labdpd.signals.nr.constellation import MODULATIONS, draw_qam_points
from labdpd.signals.nr.dmrs import generate_dmrs
from labdpd.signals.nr.frame import FFT_SIZE_MULTIPLE, HALF_SUBFRAME_S, Frame, IndexArray
from labdpd.signals.nr.ofdm import compute_symbol_bodies, modulate_grid

MAX_SAMPLE_COUNT = 50_000_000  # 800 MB per complex array
_MAX_DRAW_COUNT = 500  # bounds the time spent on an unreachable PAPR limit
_MIN_OVERSAMPLING = 1.25  # of the channel bandwidth, so that the FFT includes a stopband for leakage suppression
_MIN_CARRIER_FFT_SIZE = 2048  # resolves the ends of the EVM window to 1 % of the cyclic prefix


@dataclass(frozen=True, eq=False)
class NrSignal:
    """One period of one or more NR carriers, with the data that demodulation needs.

    Attributes:
        samples: Complex baseband samples at unit RMS over the downlink symbols, shape (N,).
        sample_rate_hz: The sample rate of `samples`.
        modulation: The constellation of the data, such as "64qam".
        frame: The positions of the symbols and subcarriers.
        grids: The transmitted data and pilots, shape (carrier count, symbol count, subcarrier count).
    """

    samples: Samples
    sample_rate_hz: float
    modulation: str
    frame: Frame
    grids: Samples

    @property
    def grid(self) -> Samples:
        """The resource grid of the lowest carrier, shape (symbol count, subcarrier count)."""
        return np.asarray(self.grids[0])

    @property
    def channel_plan(self) -> ChannelPlan:
        """The measurement bands for ACPR."""
        return self.frame.channel_plan


def generate(
    bandwidth_hz: float,
    subcarrier_spacing_hz: float,
    modulation: str,
    sample_rate_hz: float,
    *,
    seed: int,
    duration_s: float = HALF_SUBFRAME_S,
    max_papr_db: float = 11,
) -> NrSignal:
    """Generate a CP-OFDM carrier with random data in every resource block and DM-RS on symbols 2 and 11.

    The signal is continuous from its last sample to its first, and its ACPR is below -70 dBc. It is not a 3GPP test
    model, because it has no control channel.

    Args:
        bandwidth_hz: An FR1 channel bandwidth, from 3 to 100 MHz.
        subcarrier_spacing_hz: 15, 30 or 60 kHz.
        modulation: "qpsk", "16qam", "64qam", "256qam" or "1024qam", in any letter case.
        sample_rate_hz: Any rate of at least `bandwidth_hz`. Measuring ACPR needs about three times that.
        seed: The seed of the random data. Equal arguments give equal samples.
        duration_s: The period, a multiple of 0.5 ms.
        max_papr_db: The PAPR limit. The data of an OFDM symbol that exceeds it is drawn again, which adds no
            distortion.

    Returns:
        The signal, with round(duration_s * sample_rate_hz) samples at unit RMS.

    Raises:
        InputError: If an argument is out of range, the signal would exceed 50,000,000 samples, or `max_papr_db`
            cannot be met. Limits below about 10 dB need crest factor reduction.
    """
    modulation = modulation.lower()
    if modulation not in MODULATIONS:
        raise InputError(
            f"Unknown modulation {modulation!r}. Use one of {', '.join(MODULATIONS)}.",
            code=SignalsCode.UNKNOWN_MODULATION,
        )
    channel_plan = get_channel_plan(bandwidth_hz, subcarrier_spacing_hz)
    frame = _build_frame(channel_plan, subcarrier_spacing_hz, sample_rate_hz, duration_s)
    sample_count = round(duration_s * sample_rate_hz)
    peak_limit = convert_db_to_amplitude(max_papr_db)
    pilots = generate_dmrs(frame)
    rng = np.random.default_rng(seed)

    grid = np.empty((frame.symbol_count, frame.subcarrier_count), np.complex128)
    pending_symbols = np.arange(frame.symbol_count)
    for _ in range(_MAX_DRAW_COUNT):
        grid[pending_symbols] = draw_qam_points(rng, modulation, len(pending_symbols), frame.subcarrier_count)
        grid[frame.dmrs_symbol_indices, ::2] = pilots
        symbol_peaks = np.abs(compute_symbol_bodies(frame, grid[pending_symbols])).max(axis=1)
        pending_symbols = pending_symbols[symbol_peaks > peak_limit]
        if len(pending_symbols):
            continue
        # Leakage suppression, resampling and normalization change the peaks, so check the final samples too.
        samples = resample_periodic(modulate_grid(frame, grid), sample_count)
        samples /= compute_rms(samples)
        pending_symbols = find_symbols_above_limit(frame, samples, peak_limit)
        if not len(pending_symbols):
            return NrSignal(samples, sample_rate_hz, modulation, frame, grid[None])
    raise build_papr_error(max_papr_db)


def build_carrier_frame(
    channel_plan: ChannelPlan, subcarrier_spacing_hz: float, sample_rate_hz: float, duration_s: float
) -> Frame:
    """Return an FDD layout whose FFT covers one carrier, so that its size does not grow with `sample_rate_hz`.

    Raises:
        InputError: If `sample_rate_hz` does not cover the carriers, or `duration_s` is invalid.
    """
    frame = _build_frame(channel_plan, subcarrier_spacing_hz, sample_rate_hz, duration_s)
    min_fft_size = max(_MIN_OVERSAMPLING * channel_plan.bandwidth_hz / subcarrier_spacing_hz, _MIN_CARRIER_FFT_SIZE)
    return replace(frame, fft_size=FFT_SIZE_MULTIPLE * fft.next_fast_len(math.ceil(min_fft_size / FFT_SIZE_MULTIPLE)))


def compute_min_sample_rate_hz(channel_plan: ChannelPlan) -> float:
    """Return the width around 0 Hz that holds the channel of every carrier."""
    return 2 * max(map(abs, channel_plan.carrier_offsets_hz)) + channel_plan.bandwidth_hz


def build_papr_error(max_papr_db: float) -> InputError:
    """Return the error for a PAPR limit that drawing the data again does not reach."""
    return InputError(
        f"Repeated draws of random data did not meet the PAPR limit of {max_papr_db:g} dB. Allow 11 dB, and use crest "
        "factor reduction for a lower PAPR.",
        code=SignalsCode.PAPR_UNREACHABLE,
    )


def _build_frame(
    channel_plan: ChannelPlan, subcarrier_spacing_hz: float, sample_rate_hz: float, duration_s: float
) -> Frame:
    bandwidth_hz = channel_plan.bandwidth_hz
    width_hz = compute_min_sample_rate_hz(channel_plan)
    # The comparisons are negated so that NaN fails them.
    if not sample_rate_hz >= width_hz:
        raise InputError(
            f"The sample rate of {sample_rate_hz / 1e6:g} MHz is below the bandwidth of {width_hz / 1e6:g} MHz. "
            f"Use at least {channel_plan.span_hz / 1e6:g} MHz, which includes the adjacent channels.",
            code=SignalsCode.CARRIER_EXCEEDS_SAMPLE_RATE,
        )
    if not abs(duration_s) * sample_rate_hz <= MAX_SAMPLE_COUNT:
        raise InputError(
            f"A duration of {duration_s * 1e3:g} ms at {sample_rate_hz / 1e6:g} MHz exceeds the limit of "
            f"{MAX_SAMPLE_COUNT:,} samples. Lower the sample rate or the duration.",
            code=SignalsCode.INVALID_SIGNAL_DURATION,
        )
    half_subframe_count = round(duration_s / HALF_SUBFRAME_S)
    if half_subframe_count < 1 or not math.isclose(half_subframe_count * HALF_SUBFRAME_S, duration_s):
        raise InputError(
            f"A duration of {duration_s * 1e3:g} ms is not a whole number of half subframes, so the signal would not "
            "be periodic. Use a positive multiple of 0.5 ms.",
            code=SignalsCode.INVALID_SIGNAL_DURATION,
        )
    # Modulate at the next rate that has integer cyclic prefix lengths. The result is resampled.
    min_fft_size = max(sample_rate_hz, _MIN_OVERSAMPLING * bandwidth_hz) / subcarrier_spacing_hz
    fft_size = FFT_SIZE_MULTIPLE * math.ceil(round(min_fft_size / FFT_SIZE_MULTIPLE, 9))
    return Frame(channel_plan, subcarrier_spacing_hz, fft_size, half_subframe_count)


def find_symbols_above_limit(frame: Frame, samples: Samples, peak_limit: float) -> IndexArray:
    """Return the indices of the OFDM symbols in which `samples`, one period at any rate, exceeds the limit."""
    frame_indices = np.flatnonzero(np.abs(samples) > peak_limit) * frame.sample_count // len(samples)
    return np.unique(np.searchsorted(frame.body_starts + frame.fft_size, frame_indices, side="right"))
