"""The unit of a recording's power, which is absolute only if its format stores volts."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from labdpd.core.decibels import convert_power_to_db
from labdpd.formats.reader import split_selector
from labdpd.formats.sample_source import Unit

_RMS_VOLT_DBM = convert_power_to_db(1e3 / 50)  # P = V^2 / 50 ohm
_PEAK_VOLT_DBM = convert_power_to_db(1e3 / 100)


@dataclass(frozen=True)
class PowerScale:
    """The conversion of samples x to a power of 10 log10(mean |x|^2) + `offset_db`.

    Attributes:
        unit: "dBm", "dBFS" for an integer format, or "dB" relative to a sample magnitude of 1.
        offset_db: The power of a sample of magnitude 1.
        description: The convention as one sentence.
    """

    unit: Literal["dBm", "dBFS", "dB"]
    offset_db: float
    description: str

    def apply_gain(self, gain_db: float) -> PowerScale:
        """Return the scale of samples that were divided by a gain."""
        return replace(self, offset_db=self.offset_db + gain_db)


def get_power_scale(unit: Unit, path: Path) -> PowerScale:
    """Return the scale of a file whose samples have `unit`. Volts are RMS in iq-tar, and peak in Keysight's formats."""
    if unit == "full scale":
        return PowerScale("dBFS", 0.0, "Powers are relative to the file's full scale.")
    if unit != "V":
        return PowerScale("dB", 0.0, "Powers are relative to a sample magnitude of 1, because the file has no unit.")
    is_iq_tar = split_selector(path)[0].suffix.lower() == ".tar"
    convention, offset_db = ("RMS", _RMS_VOLT_DBM) if is_iq_tar else ("peak", _PEAK_VOLT_DBM)
    return PowerScale(
        "dBm", offset_db, f"Powers are those of the file's {convention} volts in 50 ohms, with no path loss."
    )
