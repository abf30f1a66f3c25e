"""Band-limited resampling, fractional delay and frequency shifting."""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
lazy from scipy import fft, signal

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import DEFAULT_BLOCK_LENGTH, RealArray, Samples, iterate_blocks
from labdpd.dsp.linear_prediction import extrapolate_linear_prediction
from labdpd.dsp.windows import create_rising_edge, create_tukey_window

# Relative. Instruments store the sample period to about seven digits.
RATE_TOLERANCE = 1e-6

# Block processing of aperiodic signals. These values are heuristic.
_GUARD_LENGTH = 1024  # Samples on each side of a block. The outer half is tapered.
_EXTRAPOLATION_LENGTH = 64
_EXTRAPOLATION_TAPER_EXPONENT = 0.25  # Below 1, so that the taper starts late.
_RESAMPLING_INPUT_BLOCK_LENGTH = 1 << 15
_MIN_RESAMPLING_OUTPUT_BLOCK_LENGTH = 1 << 12

# With these two values, the RMS interpolation error is about -80 dB at the Nyquist frequency, and lower below it.
_OVERSAMPLING_FACTOR = 4
_LAGRANGE_TAP_OFFSETS = range(-3, 5)


def is_same_rate(first_hz: float, second_hz: float, tolerance: float = RATE_TOLERANCE) -> bool:
    """Return whether two sample rates agree within the relative `tolerance`."""
    return math.isclose(first_hz, second_hz, rel_tol=tolerance)


def generate_phasor(cycles_per_sample: float, sample_count: int, start_index: float = 0) -> Samples:
    """Return exp(j 2 pi f n) for n = start_index, start_index + 1, ..., shape (sample_count,).

    Args:
        cycles_per_sample: The normalized frequency f.
        sample_count: The number of samples.
        start_index: The time of the first sample, in samples.
    """
    # An outer product needs only 2 sqrt(sample_count) complex exponentials.
    row_length = math.isqrt(sample_count) + 1
    indices = np.arange(row_length)
    coarse_phasor = np.exp(2j * np.pi * cycles_per_sample * (start_index + row_length * indices))
    fine_phasor = np.exp(2j * np.pi * cycles_per_sample * indices)
    return np.outer(coarse_phasor, fine_phasor).ravel()[:sample_count]


def shift_frequency(samples: Samples, cycles_per_sample: float, start_index: float = 0) -> Samples:
    """Return x(n) exp(j 2 pi f n) as a new array.

    Args:
        samples: The signal x, shape (N,).
        cycles_per_sample: The normalized frequency shift f.
        start_index: The time n of `samples[0]`. It keeps the phase continuous between blocks.
    """
    if cycles_per_sample == 0:
        return samples.copy()
    shifted = generate_phasor(cycles_per_sample, len(samples), start_index)
    shifted *= samples
    return shifted


def compute_delay_response(delay_samples: float, bin_count: int) -> Samples:
    """Return the frequency response exp(-j 2 pi f delay_samples) in FFT order, shape (bin_count,)."""
    return np.fft.ifftshift(generate_phasor(-delay_samples / bin_count, bin_count, -(bin_count // 2)))


def delay_signal(samples: Samples, delay_samples: float, *, periodic: bool = False) -> Samples:
    """Return y(n) = x(n - delay_samples), by band-limited interpolation.

    Args:
        samples: The signal x, shape (N,).
        delay_samples: The delay. It may be fractional or negative.
        periodic: Whether x is one period, so that the delay is circular. Otherwise x is extended on each side by 64
            samples of linear prediction, and then by zeros.

    Returns:
        The delayed signal, shape (N,).
    """
    integer_delay = round(delay_samples)
    fractional_delay = delay_samples - integer_delay
    if periodic:
        rolled = np.roll(np.asarray(samples, np.complex128), integer_delay)
        return _delay_period_in_place(rolled, fractional_delay) if fractional_delay else rolled

    delayed = np.empty_like(samples)
    for block in iterate_blocks(len(samples), DEFAULT_BLOCK_LENGTH - 2 * _GUARD_LENGTH):
        block_length = block.stop - block.start
        fft_length = fft.next_fast_len(block_length + 2 * _GUARD_LENGTH)
        segment = _slice_with_extrapolation(samples, block.start - integer_delay - _GUARD_LENGTH, fft_length)
        segment *= create_tukey_window(fft_length, _GUARD_LENGTH // 2)
        segment = delay_signal(segment, fractional_delay, periodic=True)
        delayed[block] = segment[_GUARD_LENGTH : _GUARD_LENGTH + block_length]
    return delayed


def resample(samples: Samples, input_rate_hz: float, output_rate_hz: float, *, periodic: bool = False) -> Samples:
    """Convert a signal to another sample rate. The first sample keeps its time.

    Args:
        samples: The signal, shape (N,).
        input_rate_hz: The sample rate of `samples`.
        output_rate_hz: The sample rate of the result.
        periodic: Whether `samples` is one period. The result is then one period too, so the rate ratio is rounded to
            give a whole number of samples. Otherwise the ratio is exact. The NMSE of a long tone is then below
            -80 dB up to 0.3 times the lower rate, and below -65 dB up to 0.45 times.

    Returns:
        `round(N * output_rate_hz / input_rate_hz)` samples and at least one, or `samples` itself at equal rates.

    Raises:
        InputError: If a rate is not positive and finite.
    """
    if not (0 < input_rate_hz < math.inf and 0 < output_rate_hz < math.inf):
        raise InputError(
            f"Cannot resample from {input_rate_hz:g} Hz to {output_rate_hz:g} Hz. Both sample rates must be positive "
            "and finite."
        )
    if input_rate_hz == output_rate_hz:
        return samples
    sample_count = max(round(len(samples) * output_rate_hz / input_rate_hz), 1)
    if periodic:
        return resample_periodic(samples, sample_count)
    return resample_by_step(samples, input_rate_hz / output_rate_hz, sample_count)


def resample_periodic(samples: Samples, sample_count: int) -> Samples:
    """Resample one period by truncating or zero-padding its DFT. It is exact below the lower Nyquist frequency.

    Args:
        samples: One period, shape (N,).
        sample_count: The length of the resampled period.

    Returns:
        One period, shape (sample_count,), or `samples` itself if the length is unchanged.
    """
    if sample_count == len(samples):
        return samples
    return np.asarray(signal.resample(samples, sample_count), np.complex128)


def resample_by_step(samples: Samples, step: float, sample_count: int) -> Samples:
    """Return y(m) = x(m step) for an aperiodic signal and any real step.

    Each block is low-pass filtered and oversampled with FFTs, and then evaluated by Lagrange interpolation.

    Args:
        samples: The signal x, shape (N,). It is extended as in `delay_signal`.
        step: The input sample rate divided by the output sample rate.
        sample_count: The number of output samples.

    Returns:
        The resampled signal, shape (sample_count,).
    """
    decimation_ratio = max(step, 1)
    guard_length = math.ceil(_GUARD_LENGTH * decimation_ratio)
    block_length = max(int(_RESAMPLING_INPUT_BLOCK_LENGTH / decimation_ratio), _MIN_RESAMPLING_OUTPUT_BLOCK_LENGTH)
    resampled = np.empty(sample_count, np.complex128)
    for block in iterate_blocks(sample_count, block_length):
        positions = np.arange(block.start, block.stop) * step
        start = int(positions[0]) - guard_length
        fft_length = fft.next_fast_len(int(positions[-1]) + guard_length - start)
        segment = _slice_with_extrapolation(samples, start, fft_length)
        segment *= create_tukey_window(fft_length, guard_length // 2)
        if step > 1:
            # The anti-aliasing filter.
            segment = resample_periodic(segment, fft.next_fast_len(int(fft_length / step), real=True))
        oversampled = resample_periodic(segment, _OVERSAMPLING_FACTOR * len(segment))
        resampled[block] = _interpolate_lagrange(oversampled, (positions - start) * (len(oversampled) / fft_length))
    return resampled


def _delay_period_in_place(samples: Samples, delay_samples: float) -> Samples:
    """Return one period with a circular delay, in the memory of `samples`."""
    spectrum = fft.fft(samples, overwrite_x=True)
    negative_count = len(spectrum) // 2
    for bins, first_index in zip(
        np.split(spectrum, [len(spectrum) - negative_count]), (0, -negative_count), strict=True
    ):
        for block in iterate_blocks(len(bins)):
            bins[block] *= generate_phasor(-delay_samples / len(spectrum), len(bins[block]), first_index + block.start)
    return np.asarray(fft.ifft(spectrum, overwrite_x=True), np.complex128)


def _slice_with_extrapolation(samples: Samples, start: int, length: int) -> Samples:
    """Return x(start), ..., x(start + length - 1). Prediction beyond the ends prevents the ringing of a step."""
    taper = create_rising_edge(_EXTRAPOLATION_LENGTH)[::-1] ** _EXTRAPOLATION_TAPER_EXPONENT
    sources = [(0, samples)]
    if start < 0:
        backward_prediction = extrapolate_linear_prediction(samples[::-1], _EXTRAPOLATION_LENGTH) * taper
        sources.append((-_EXTRAPOLATION_LENGTH, backward_prediction[::-1]))
    if start + length > len(samples):
        sources.append((len(samples), extrapolate_linear_prediction(samples, _EXTRAPOLATION_LENGTH) * taper))

    segment = np.zeros(length, np.complex128)
    for source_start, source in sources:
        lower = max(start, source_start)
        upper = min(start + length, source_start + len(source))
        if lower < upper:
            segment[lower - start : upper - start] = source[lower - source_start : upper - source_start]
    return segment


def _interpolate_lagrange(samples: Samples, positions: RealArray) -> Samples:
    """Evaluate an oversampled signal at fractional sample positions."""
    tap_count = len(_LAGRANGE_TAP_OFFSETS)
    indices = positions.astype(np.int64)
    weights = np.vander(positions - indices, tap_count) @ _compute_lagrange_polynomials()
    neighbors = sliding_window_view(samples, tap_count)[indices + _LAGRANGE_TAP_OFFSETS.start]
    return np.asarray(np.einsum("nk,nk->n", neighbors, weights))


@cache
def _compute_lagrange_polynomials() -> RealArray:
    """Return the coefficients of one basis polynomial per column, highest power first."""
    return np.asarray(np.linalg.inv(np.vander(np.array(_LAGRANGE_TAP_OFFSETS, np.float64))), np.float64)
