"""Surrogate signals: other signals with the spectrum and the amplitude distribution of a recording."""

from collections.abc import Iterable

import numpy as np
lazy from scipy import fft

from labdpd.dsp.arrays import BoolArray, RealArray, Samples
from labdpd.dsp.spectrum import compute_band_spectrum

# Both values are heuristic.
_ITERATION_COUNT = 20
_FIRST_FEEDBACK_ITERATION = 4


def generate_surrogates(
    samples: Samples, active_mask: BoolArray, *, periodic: bool, length: int, seeds: Iterable[int], peak_count: int = 1
) -> list[Samples]:
    """Return continuous, periodic signals with the statistics and the peak of the on-period of `samples`.

    The method is the iterative amplitude-adjusted Fourier transform: from random phases, the magnitudes of the samples
    and those of the spectrum are imposed in turn. The spectrum is imposed last, so the amplitudes are approximate.

    Args:
        samples: The recording, shape (n,).
        active_mask: Its on-period, shape (n,).
        periodic: Whether `samples` is one period of a loop.
        length: The period of each signal in samples.
        seeds: One random seed per signal.
        peak_count: How often each amplitude, and so the peak, occurs in a signal. It must divide `length`.
    """
    amplitudes = np.sort(np.abs(samples[active_mask]))
    quantile_count = length // peak_count
    amplitudes = amplitudes[(np.arange(1, quantile_count + 1) * len(amplitudes) - 1) // quantile_count].repeat(
        peak_count
    )
    spectrum = compute_band_spectrum(samples, 1.0, periodic=periodic, active_mask=active_mask)
    # Differences of the cumulative power move the spectrum to the new bins without losing a spectral line.
    edges = (np.arange(length + 1) - length // 2 - 0.5) / length
    cumulative_power = np.interp(edges, spectrum.frequency_hz + spectrum.bin_hz / 2, np.cumsum(spectrum.power))
    bin_power = fft.ifftshift(np.maximum(np.diff(cumulative_power), 0))
    bin_magnitudes = np.sqrt(bin_power * (length * (amplitudes @ amplitudes) / bin_power.sum()))
    return [_impose_magnitudes(amplitudes, bin_magnitudes, seed) for seed in seeds]


def _impose_magnitudes(amplitudes: RealArray, bin_magnitudes: RealArray, seed: int) -> Samples:
    """Return the iterate whose sorted magnitudes have the smallest maximum error against `amplitudes`."""
    surrogate = fft.ifft(bin_magnitudes * np.exp(2j * np.pi * np.random.default_rng(seed).random(len(amplitudes))))
    best_surrogate, best_error = surrogate, np.inf
    targets = amplitudes
    for iteration in range(_ITERATION_COUNT):
        magnitudes = np.abs(surrogate)
        order = np.argsort(magnitudes)
        errors = magnitudes[order] - amplitudes
        if (max_error := np.abs(errors).max()) < best_error:
            best_surrogate, best_error = surrogate.copy(), max_error
        if iteration >= _FIRST_FEEDBACK_ITERATION:
            # Imposing the spectrum undoes a part of each correction. The distortion is sensitive to 0.1 dB of peak.
            targets = np.maximum(targets - errors, 0)
        surrogate[order] *= targets / np.maximum(magnitudes[order], np.finfo(float).tiny)
        bins = fft.fft(surrogate)
        surrogate = fft.ifft(bins * (bin_magnitudes / np.maximum(np.abs(bins), np.finfo(float).tiny)))
    return np.asarray(best_surrogate, np.complex128)
