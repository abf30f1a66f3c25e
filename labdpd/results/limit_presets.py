"""The limits that `limits.preset` implies. The tables are second-hand, so a verdict is indicative."""

import math
from typing import NamedTuple

from labdpd.config.schema.measurement import LimitSettings
from labdpd.core.decibels import convert_db_to_amplitude, convert_power_to_db

# 3GPP TS 38.104, 6.6.3.2, for ACLR and CACLR alike.
NR_LEAKAGE_LIMIT_DBC = -45.0
NR_ABSOLUTE_LIMITS_DBM_PER_MHZ = {"nr-wide-area-a": -13.0, "nr-wide-area-b": -15.0}
# 3GPP TS 38.104, table 6.5.2.2-1.
NR_EVM_LIMITS_PERCENT = {"qpsk": 17.5, "16qam": 12.5, "64qam": 8.0, "256qam": 3.5, "1024qam": 2.5}
NR_HIGH_BAND_MIN_HZ = 4.2e9
NR_HIGH_BAND_EVM_LIMITS_PERCENT = NR_EVM_LIMITS_PERCENT | {"1024qam": 2.8}
# IEEE 802.11ax, at the highest code rate of each modulation.
WIFI_EVM_LIMITS_DB = {"qpsk": -13.0, "16qam": -19.0, "64qam": -27.0, "256qam": -32.0, "1024qam": -35.0}
STRICTEST_MODULATION = "1024qam"


class LeakageLimit(NamedTuple):
    """A limit on the power in a channel, relative to a carrier, with an absolute level that applies if it is looser."""

    relative_dbc: float
    absolute_dbm_per_mhz: float = -math.inf

    def compute_limit_dbc(self, filter_hz: float, reference_dbm: float) -> float:
        """Return the looser limit for a filter of width `filter_hz`, and a carrier of power `reference_dbm`."""
        return max(self.relative_dbc, self.absolute_dbm_per_mhz + convert_power_to_db(filter_hz / 1e6) - reference_dbm)


def get_leakage_limit(limits: LimitSettings, order: int = 1) -> LeakageLimit | None:
    """Return the limit of the first adjacent channels and the gaps, or with `order` 2 of the second adjacent ones."""
    explicit_dbc = limits.acpr_dbc if order == 1 else limits.acpr2_dbc
    if explicit_dbc is not None:
        return LeakageLimit(explicit_dbc)
    if limits.preset in NR_ABSOLUTE_LIMITS_DBM_PER_MHZ:
        return LeakageLimit(NR_LEAKAGE_LIMIT_DBC, NR_ABSOLUTE_LIMITS_DBM_PER_MHZ[limits.preset])
    return None


def get_evm_limit_percent(limits: LimitSettings, modulation: str | None, carrier_hz: float) -> float | None:
    """Return `limits.evm`, or else the preset's limit for `modulation`. If that is None, the strictest applies."""
    if limits.evm_percent is not None or limits.preset is None:
        return limits.evm_percent
    modulation = modulation or STRICTEST_MODULATION
    if limits.preset == "wifi-ax":
        return round(100 * convert_db_to_amplitude(WIFI_EVM_LIMITS_DB[modulation]), 3)
    return (NR_HIGH_BAND_EVM_LIMITS_PERCENT if carrier_hz > NR_HIGH_BAND_MIN_HZ else NR_EVM_LIMITS_PERCENT)[modulation]


def describe_preset(limits: LimitSettings, modulation: str | None, carrier_hz: float) -> str:
    """Return the limits of the preset that no other key overrides, and that its verdict is indicative."""
    parts = ["the emission mask"]
    keys = (("ACPR", limits.acpr_dbc), ("gap ACLR and CACLR", limits.acpr_dbc), ("ACPR2", limits.acpr2_dbc))
    names = [name for name, limit_dbc in keys if limit_dbc is None]
    if names and limits.preset in NR_ABSOLUTE_LIMITS_DBM_PER_MHZ:
        absolute_dbm_per_mhz = NR_ABSOLUTE_LIMITS_DBM_PER_MHZ[limits.preset]
        parts.append(
            f"{', '.join(names)} at {NR_LEAKAGE_LIMIT_DBC:g} dBc or {absolute_dbm_per_mhz:g} dBm/MHz, whichever is "
            "looser"
        )
    if limits.evm_percent is None:
        origin = modulation.upper() if modulation else "the strictest, because the modulation is unknown"
        parts.append(f"EVM {get_evm_limit_percent(limits, modulation, carrier_hz):g} % ({origin})")
    return (
        f"Preset {limits.preset}: {'; '.join(parts)}. The verdict is indicative, because the standard's tables are "
        "second-hand."
    )
