"""Periodic complex envelopes as Fourier series, for which filtering, delay and resampling are exact."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
lazy from scipy.signal import zoom_fft

from labdpd_sim.physics.arrays import Envelope, Float32Array, Float64Array, iterate_blocks

# A period this close to a whole number of samples is sampled with an inverse FFT.
_PERIOD_TOLERANCE_SAMPLES = 1e-6
# A chirp z-transform needs about 25 times the memory of its signal, so a longer one is evaluated in segments.
_MAX_CHIRP_LENGTH = 1 << 19
_SEGMENT_LENGTH = 1 << 16
_GUARD_LENGTH = 1 << 11  # Samples at each end of a segment. The outer half is tapered.


def compute_phasor(phase_rad: ArrayLike) -> Envelope:
    """Return exp(j phase_rad) in single precision, several times faster than a complex exponential."""
    phase = np.asarray(phase_rad, np.float32)
    phasor = np.empty(phase.shape, np.complex64)
    phasor.real = np.cos(phase)
    phasor.imag = np.sin(phase)
    return phasor


def compute_phasor_from_cycles(cycles: Float64Array) -> Envelope:
    """Return exp(j 2 pi cycles). Whole cycles are removed in double precision, so large arguments stay accurate."""
    return compute_phasor(2 * np.pi * (cycles - np.rint(cycles)))


def rotate_in_place(samples: Envelope, start_cycles: float, cycles_per_sample: float) -> None:
    """Multiply `samples`, shape (N,), by exp(j 2 pi (start_cycles + cycles_per_sample n))."""
    for block in iterate_blocks(len(samples)):
        samples[block] *= compute_phasor_from_cycles(
            start_cycles + cycles_per_sample * np.arange(block.start, block.stop, dtype=np.float64)
        )


def filter_real_in_place(
    values: Float32Array, period_s: float, compute_response: Callable[[Float32Array], ArrayLike]
) -> None:
    """Replace one period of a real signal by its steady-state response."""
    spectrum = fft.rfft(values)
    for block in iterate_blocks(len(spectrum)):
        frequencies_hz = (np.arange(block.start, block.stop) / period_s).astype(np.float32)
        spectrum[block] *= np.asarray(compute_response(frequencies_hz))
    values[:] = fft.irfft(spectrum, len(values), overwrite_x=True)


@dataclass(frozen=True, eq=False)
class PeriodicSignal:
    """The envelope x(t) = sum_k X[k] exp(j 2 pi k t / T).

    Attributes:
        spectrum: The Fourier coefficients X[k] in sqrt(mW) and in FFT order, shape (N,).
        period_s: The period T.
    """

    spectrum: Envelope
    period_s: float

    @classmethod
    def from_samples(cls, samples: ArrayLike, period_s: float, *, overwrite: bool = False) -> Self:
        """Return the signal of which `samples`, shape (N,), is one period. `overwrite` reuses their memory."""
        spectrum = fft.fft(np.asarray(samples, np.complex64), norm="forward", overwrite_x=overwrite)
        return cls(np.asarray(spectrum, np.complex64), period_s)

    @property
    def sample_rate_hz(self) -> float:
        """The rate N / T that gives one sample per coefficient."""
        return len(self.spectrum) / self.period_s

    @property
    def frequencies_hz(self) -> Float64Array:
        """The offset of each coefficient from the carrier, shape (N,)."""
        return np.fft.fftfreq(len(self.spectrum), 1 / self.sample_rate_hz).astype(np.float64, copy=False)

    @property
    def power_mw(self) -> float:
        """The mean power, sum_k |X[k]|^2."""
        return sum(float(np.sum(np.abs(self.spectrum[block]) ** 2)) for block in iterate_blocks(len(self.spectrum)))

    def to_samples(self, *, overwrite: bool = False) -> Envelope:
        """Return one period at `sample_rate_hz`, shape (N,). `overwrite` reuses the memory of `spectrum`."""
        return np.asarray(fft.ifft(self.spectrum, norm="forward", overwrite_x=overwrite), np.complex64)

    def apply_gain(self, gain: ArrayLike) -> PeriodicSignal:
        """Return the signal times a complex gain: a scalar, or one value for each of `frequencies_hz`."""
        return PeriodicSignal(self.spectrum * np.asarray(gain, np.complex64), self.period_s)

    def apply_response(
        self, compute_response: Callable[[Float64Array], ArrayLike], *, overwrite: bool = False
    ) -> PeriodicSignal:
        """Return the signal times a function of `frequencies_hz`. `overwrite` reuses the memory of `spectrum`."""
        bin_count = len(self.spectrum)
        spectrum = self.spectrum if overwrite else np.empty_like(self.spectrum)
        for block in iterate_blocks(bin_count):
            indices = np.arange(block.start, block.stop, dtype=np.float64)
            indices[max((bin_count + 1) // 2 - block.start, 0) :] -= bin_count
            response = np.asarray(compute_response(indices / self.period_s), np.complex64)
            np.multiply(self.spectrum[block], response, out=spectrum[block])
        return PeriodicSignal(spectrum, self.period_s)

    def resample_period(self, sample_count: int, bin_shift: int = 0) -> PeriodicSignal:
        """Return the signal with `sample_count` samples per period, without the components beyond that bandwidth.

        `bin_shift` first raises every frequency by that multiple of 1 / T.
        """
        bin_count = len(self.spectrum)
        spectrum = np.zeros(sample_count, np.complex64)
        start = max(-(sample_count // 2), bin_shift - bin_count // 2)
        stop = min((sample_count + 1) // 2, bin_shift + (bin_count + 1) // 2)
        # Between these indices, neither array wraps around.
        edges = sorted({start, stop, *(index for index in (0, bin_shift) if start < index < stop)})
        for lower, upper in pairwise(edges if start < stop else []):
            spectrum[lower:][: upper - lower] = self.spectrum[lower - bin_shift :][: upper - lower]
        return PeriodicSignal(spectrum, self.period_s)

    def evaluate_samples(self, sample_rate_hz: float, sample_count: int, start_s: float) -> Envelope:
        """Return x(start_s + n / sample_rate_hz) for n = 0 .. sample_count - 1, at any rate and without filtering."""
        if not self.spectrum.any():
            return np.zeros(sample_count, np.complex64)
        shifted = self.apply_response(lambda frequencies_hz: compute_phasor_from_cycles(frequencies_hz * start_s))
        samples_per_period = sample_rate_hz * self.period_s
        if abs(samples_per_period - len(self.spectrum)) < _PERIOD_TOLERANCE_SAMPLES:
            period = shifted.to_samples(overwrite=True)
            return np.pad(period[:sample_count], (0, max(sample_count - len(period), 0)), "wrap")
        if len(self.spectrum) > _MAX_CHIRP_LENGTH:
            step = len(self.spectrum) / samples_per_period
            return _interpolate_segments(shifted.to_samples(overwrite=True), step, sample_count)
        # A chirp z-transform evaluates the series. `zoom_fft` computes the chirp from its phase, whereas `czt` raises
        # a complex ratio to a power, which loses 40 dB of accuracy over a million samples.
        centered = np.fft.fftshift(shifted.spectrum)
        samples = zoom_fft(centered, [0, -sample_count], sample_count, fs=samples_per_period)
        first_index = -(len(centered) // 2)
        sample_indices = np.arange(sample_count, dtype=np.float64)
        samples *= compute_phasor_from_cycles(first_index / samples_per_period * sample_indices)
        return np.asarray(samples, np.complex64)


def _interpolate_segments(period: Envelope, step: float, sample_count: int) -> Envelope:
    """Return x(n step) from one period of x(n), which must have no power at the Nyquist frequency."""
    taper = np.hanning(_GUARD_LENGTH + 1)[: _GUARD_LENGTH // 2]
    window = np.concatenate([taper, np.ones(_SEGMENT_LENGTH - _GUARD_LENGTH), taper[::-1]])
    block_length = max(int((_SEGMENT_LENGTH - 2 * _GUARD_LENGTH) / step), 1)
    samples = np.empty(sample_count, np.complex64)
    for start in range(0, sample_count, block_length):
        first_index = int(start * step) - _GUARD_LENGTH
        values = period.take(first_index + np.arange(_SEGMENT_LENGTH), mode="wrap") * window
        block = samples[start : start + block_length]
        # The unit of time is one sample of `period`.
        segment = PeriodicSignal.from_samples(values, _SEGMENT_LENGTH)
        block[:] = segment.evaluate_samples(1 / step, len(block), start * step - first_index)
    return samples
