"""The QAM constellations of 3GPP TS 38.211 section 5.1, at unit mean power."""

import math

import numpy as np

from labdpd.dsp.arrays import Samples
from labdpd.signals.nr.sequences import Bits

BITS_PER_POINT = {"qpsk": 2, "16qam": 4, "64qam": 6, "256qam": 8, "1024qam": 10}
MODULATIONS = tuple(BITS_PER_POINT)


def map_bits(bits: Bits, modulation: str) -> Samples:
    """Map bits to constellation points, shape (len(bits) / bits per point,).

    The even bits of a point give I and the odd bits give Q. With s = 1 - 2 b for the h bits of one axis:

        amplitude = s0 (2^(h-1) - s1 (2^(h-2) - ... s(h-1)))
    """
    axis_bit_count = BITS_PER_POINT[modulation] // 2
    signs = (1 - 2 * bits).reshape(-1, axis_bit_count, 2)
    amplitudes = signs[:, -1]
    for index in range(1, axis_bit_count):
        amplitudes = signs[:, -1 - index] * (2**index - amplitudes)
    return np.asarray((amplitudes[:, 0] + 1j * amplitudes[:, 1]) / _compute_rms_amplitude(modulation))


def draw_qam_points(rng: np.random.Generator, modulation: str, symbol_count: int, subcarrier_count: int) -> Samples:
    """Return uniformly distributed constellation points, shape (symbol_count, subcarrier_count)."""
    level_count = 2 ** (BITS_PER_POINT[modulation] // 2)
    in_phase, quadrature = 2 * rng.integers(level_count, size=(2, symbol_count, subcarrier_count)) - (level_count - 1)
    return np.asarray((in_phase + 1j * quadrature) / _compute_rms_amplitude(modulation))


def _compute_rms_amplitude(modulation: str) -> float:
    """Return the RMS of the constellation whose coordinates are the odd integers."""
    return math.sqrt(2 * (2 ** BITS_PER_POINT[modulation] - 1) / 3)
