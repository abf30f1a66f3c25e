"""Decibel conversions. The simulator shares no code with `labdpd`, so it has its own."""

import math

_MIN_AMPLITUDE = 1e-15  # -300 dB, so that silence has a finite level


def convert_db_to_amplitude(level_db: float) -> float:
    """Return 10^(level_db / 20). A level in dBm gives sqrt(mW)."""
    return math.pow(10, level_db / 20)


def convert_db_to_power(level_db: float) -> float:
    """Return 10^(level_db / 10). A level in dBm gives mW."""
    return math.pow(10, level_db / 10)


def convert_amplitude_to_db(amplitude: float) -> float:
    """Return 20 log10(amplitude), with a floor of -300 dB."""
    return 20 * math.log10(max(amplitude, _MIN_AMPLITUDE))
