"""The transmission bandwidths that 5G NR defines in frequency range 1 (FR1)."""

SUBCARRIERS_PER_RESOURCE_BLOCK = 12

# 3GPP TS 38.104 table 5.3.2-1, indexed by subcarrier spacing in kHz and then by channel bandwidth in MHz.
# fmt: off
RESOURCE_BLOCK_COUNTS = {
    15: {3: 15, 5: 25, 10: 52, 15: 79, 20: 106, 25: 133, 30: 160, 35: 188, 40: 216, 45: 242, 50: 270},
    30: {5: 11, 10: 24, 15: 38, 20: 51, 25: 65, 30: 78, 35: 92, 40: 106, 45: 119, 50: 133,
         60: 162, 70: 189, 80: 217, 90: 245, 100: 273},
    60: {10: 11, 15: 18, 20: 24, 25: 31, 30: 38, 35: 44, 40: 51, 45: 58, 50: 65,
         60: 79, 70: 93, 80: 107, 90: 121, 100: 135},
}
# fmt: on


def get_max_occupied_hz(bandwidth_hz: float) -> float:
    """Return the widest transmission bandwidth at any subcarrier spacing, or 0 if NR has no such channel bandwidth."""
    bandwidth_mhz = round(bandwidth_hz / 1e6, 6)
    if not bandwidth_mhz.is_integer():
        return 0.0
    return max(
        SUBCARRIERS_PER_RESOURCE_BLOCK * 1e3 * spacing_khz * counts_by_bandwidth.get(int(bandwidth_mhz), 0)
        for spacing_khz, counts_by_bandwidth in RESOURCE_BLOCK_COUNTS.items()
    )
