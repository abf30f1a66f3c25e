"""The static characteristics of an amplifier: AM/AM, AM/PM and gain compression."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from labdpd.core.decibels import MIN_POWER_RATIO
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import BoolArray, RealArray, Samples
from labdpd.dsp.bursts import iterate_active_blocks, trim_burst_edges
from labdpd.dsp.power import compute_peak
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.metrics.validation import resolve_active_mask, validate_signal_pair
from labdpd.signals.envelope import has_small_signal_samples

# These values are heuristic.
_MIN_RELATIVE_BIN_ENERGY = 1e-3  # of the strongest bin; noise dominates the gain of weaker bins
_SATURATION_REGION_START = 0.8  # of the peak input amplitude
_MAX_SATURATED_SLOPE = 0.3  # in dB/dB; a linear amplifier has 1


@dataclass(frozen=True, eq=False, kw_only=True)
class AmCurves:
    """AM/AM and AM/PM curves. The arrays have one element per nonempty bin, in order of input amplitude.

    Attributes:
        input_amplitude: The RMS input amplitude of each bin.
        gain: The least-squares complex gain of each bin.
        energy_fraction: The fraction of the input energy in each bin. The fractions sum to 1.
        average_gain: The least-squares complex gain of the on-period.
    """

    input_amplitude: RealArray
    gain: Samples
    energy_fraction: RealArray
    average_gain: complex

    @property
    def output_amplitude(self) -> RealArray:
        """The AM/AM curve: |gain| * input_amplitude."""
        return np.abs(self.gain) * self.input_amplitude

    @property
    def gain_db(self) -> RealArray:
        """The gain curve: 20 log10 |gain|."""
        return np.asarray(20 * np.log10(np.maximum(np.abs(self.gain), math.sqrt(MIN_POWER_RATIO))))

    @property
    def phase_deg(self) -> RealArray:
        """The AM/PM curve, relative to the phase of `average_gain`."""
        return np.degrees(np.angle(self.gain * self.average_gain.conjugate()))

    @property
    def compression_db(self) -> float:
        """The maximum gain minus the gain of the highest bin. Bins with negligible energy do not set the maximum."""
        is_reliable = self.energy_fraction >= _MIN_RELATIVE_BIN_ENERGY * self.energy_fraction.max()
        gain_db = self.gain_db
        return max(float(gain_db[is_reliable].max() - gain_db[-1]), 0.0)

    @property
    def saturation(self) -> float:
        """The saturated output amplitude, or infinity if the AM/AM curve is still rising at the peak input."""
        is_near_peak = self.input_amplitude >= _SATURATION_REGION_START * self.input_amplitude[-1]
        if np.count_nonzero(is_near_peak) < 2:
            return math.inf
        inputs = self.input_amplitude[is_near_peak]
        outputs = self.output_amplitude[is_near_peak]
        slope = np.polyfit(inputs / inputs.mean(), outputs / outputs.mean(), 1)[0]
        return float(self.output_amplitude.max()) if slope < _MAX_SATURATED_SLOPE else math.inf


def compute_am_curves(
    reference: ArrayLike, measured: ArrayLike, bin_count: int = 32, *, active_mask: ArrayLike | None = None
) -> AmCurves:
    """Compute the AM/AM and AM/PM curves from a modulated signal.

    The samples of the on-period are binned by |x| in equal steps from 0 to the peak. In each bin:

        gain = sum(y conj(x)) / sum(|x|^2)

    Args:
        reference: The amplifier's input x, shape (N,).
        measured: Its output y, aligned to `reference`, shape (N,).
        bin_count: The number of amplitude bins. Empty bins are omitted from the result.
        active_mask: The on-period of a burst signal, shape (N,). By default it is detected in `reference`.

    Returns:
        The curves, in the units of the arguments.

    Raises:
        InputError: If a signal is not a finite, nonzero vector, the lengths differ, or `bin_count` is below 1.
    """
    reference, measured = validate_signal_pair(reference, measured)
    if bin_count < 1:
        raise InputError(f"`bin_count` is {bin_count}. Use at least 1.")
    mask = trim_burst_edges(resolve_active_mask(reference, active_mask))
    bins_per_unit = bin_count / max(compute_peak(block) for (block,) in iterate_active_blocks(mask, reference))
    sums = np.zeros((4, bin_count))
    for reference_block, measured_block in iterate_active_blocks(mask, reference, measured):
        amplitude = np.abs(reference_block)
        product = measured_block * reference_block.conj()
        bin_indices = np.minimum((amplitude * bins_per_unit).astype(np.int64), bin_count - 1)
        for row, weights in zip(sums, (None, amplitude**2, product.real, product.imag), strict=True):
            row += np.bincount(bin_indices, weights, bin_count)
    has_energy = sums[1] > 0
    sample_counts, energies, real_products, imaginary_products = sums[:, has_energy]
    return AmCurves(
        input_amplitude=np.sqrt(energies / sample_counts),
        gain=(real_products + 1j * imaginary_products) / energies,
        energy_fraction=energies / energies.sum(),
        average_gain=estimate_complex_gain(reference, measured, mask),
    )


def compute_compression_db(reference: ArrayLike, measured: ArrayLike) -> float:
    """Compute the gain compression at the envelope peak: the maximum gain minus the gain at the peak input.

    It is counted from the maximum gain, not from the small-signal gain, because some amplifiers expand first.

    Args:
        reference: The amplifier's input, shape (N,).
        measured: Its output, aligned to `reference`, shape (N,).

    Returns:
        The compression in dB, at least 0.

    Raises:
        InputError: If a signal is not a finite, nonzero vector, or the lengths differ.
    """
    return compute_am_curves(reference, measured).compression_db


def compute_observed_compression_db(reference: Samples, measured: Samples, active_mask: BoolArray) -> float | None:
    """Return the compression of the on-period, or None if `reference` never shows the gain at a lower drive."""
    if not has_small_signal_samples(reference, active_mask):
        return None
    return compute_am_curves(reference, measured, active_mask=active_mask).compression_db


def apply_am_curves(curves: AmCurves, samples: Samples) -> Samples:
    """Return the output of a memoryless amplifier with these curves. The gain is interpolated linearly."""
    return np.asarray(samples * np.interp(np.abs(samples), curves.input_amplitude, curves.gain))
