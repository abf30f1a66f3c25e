"""Conversions between decibels and linear ratios."""

import numpy as np

# -300 dB. It keeps the logarithm of an exact fit finite, so that results remain valid JSON.
MIN_POWER_RATIO = 1e-30


def convert_power_to_db(power_ratio: float) -> float:
    """Return 10 log10(power_ratio), limited to -300 dB. A power in mW gives dBm."""
    return float(10 * np.log10(max(power_ratio, MIN_POWER_RATIO)))


def convert_amplitude_to_db(amplitude_ratio: float) -> float:
    """Return 20 log10(amplitude_ratio), limited to -300 dB. An amplitude in sqrt(mW) gives dBm."""
    return convert_power_to_db(amplitude_ratio**2)


def convert_db_to_power(level_db: float) -> float:
    """Return the power ratio 10^(level_db / 10). A level in dBm gives mW."""
    return float(10 ** (level_db / 10))


def convert_db_to_amplitude(level_db: float) -> float:
    """Return the amplitude ratio 10^(level_db / 20). A level in dBm gives sqrt(mW)."""
    return float(10 ** (level_db / 20))


def convert_nepers_to_db(nepers: float) -> float:
    """Return the level in dB of the amplitude ratio exp(`nepers`)."""
    return float(20 * nepers / np.log(10))
