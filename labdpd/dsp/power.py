"""Power, peak and peak-to-average statistics."""

import numpy as np

from labdpd.core.decibels import convert_power_to_db
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, Samples, iterate_blocks
from labdpd.dsp.codes import DspCode

# Relative. It keeps the peak sample above the highest CCDF threshold after the round trip through decibels.
_CCDF_ROUNDING_MARGIN = 1e-12


def compute_energy(samples: Samples) -> float:
    """Return sum |x(n)|^2."""
    return float(np.vdot(samples, samples).real)


def compute_mean_power(samples: Samples) -> float:
    """Return mean |x(n)|^2. Samples in sqrt(mW) give mW."""
    return compute_energy(samples) / len(samples)


def compute_power_db(samples: Samples) -> float:
    """Return the mean power in dB. Samples in sqrt(mW) give dBm."""
    return convert_power_to_db(compute_mean_power(samples))


def compute_rms(samples: Samples) -> float:
    """Return sqrt(mean |x(n)|^2)."""
    return float(np.sqrt(compute_mean_power(samples)))


def compute_peak(samples: Samples) -> float:
    """Return max |x(n)|. Peaks between samples are not included."""
    return float(np.max([np.abs(samples[block]).max() for block in iterate_blocks(len(samples))]))


def compute_ratio_db(power: float, reference_power: float) -> float:
    """Return 10 log10(power / reference_power), limited to -300 dB.

    Raises:
        InputError: If `reference_power` is zero, negative or NaN.
    """
    if not reference_power > 0:
        raise InputError(
            f"Cannot compute a power ratio: the signal power is {reference_power:g}. Check that RF was on and that "
            "the samples contain no NaN.",
            code=DspCode.ZERO_SIGNAL,
        )
    return convert_power_to_db(power / reference_power)


def compute_papr_db(samples: Samples) -> float:
    """Return the peak-to-average power ratio.

        PAPR = 10 log10(max |x(n)|^2 / mean |x(n)|^2)

    Args:
        samples: The signal in any unit, shape (N,).

    Returns:
        The PAPR in dB. Peaks between samples are not included.

    Raises:
        InputError: If the signal is all zero or contains NaN.
    """
    return compute_ratio_db(compute_peak(samples) ** 2, compute_mean_power(samples))


def compute_ccdf(samples: Samples, point_count: int = 200) -> tuple[RealArray, RealArray]:
    """Return the complementary cumulative distribution function of the instantaneous power.

        CCDF(L) = Pr(|x(n)|^2 >= 10^(L / 10) mean |x(n)|^2)

    Args:
        samples: The signal in any unit, shape (N,).
        point_count: The number of levels L.

    Returns:
        The levels in dB above the mean power, evenly spaced from 0 to the PAPR, and the fraction of the samples at or
        above each level. Both have shape (point_count,).

    Raises:
        InputError: If the signal is all zero or contains NaN.
    """
    # Rounding can make the PAPR of a constant envelope negative, and histogram edges must not decrease.
    levels_db = np.linspace(0, max(compute_papr_db(samples), 0.0), point_count)
    thresholds = np.sqrt(compute_mean_power(samples) * 10 ** (levels_db / 10)) * (1 - _CCDF_ROUNDING_MARGIN)
    counts, _ = np.histogram(np.abs(samples), np.append(thresholds, np.inf))
    return levels_db, np.cumsum(counts[::-1])[::-1] / len(samples)
