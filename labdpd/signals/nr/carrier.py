"""The carriers that 5G NR defines in frequency range 1 (FR1)."""

from labdpd.core.errors import InputError
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.codes import SignalsCode
from labdpd.signals.resource_blocks import RESOURCE_BLOCK_COUNTS, SUBCARRIERS_PER_RESOURCE_BLOCK


def get_default_subcarrier_spacing_hz(bandwidth_hz: float) -> float:
    """Return 30 kHz, or 15 kHz for a channel that is too narrow for it."""
    return 30e3 if bandwidth_hz >= 1e6 * min(RESOURCE_BLOCK_COUNTS[30]) else 15e3


def get_channel_plan(bandwidth_hz: float, subcarrier_spacing_hz: float) -> ChannelPlan:
    """Return the channel plan of a carrier. Its occupied bandwidth is the width of all its resource blocks.

    Args:
        bandwidth_hz: The channel bandwidth.
        subcarrier_spacing_hz: The subcarrier spacing.

    Raises:
        InputError: If FR1 does not define the carrier.
    """
    spacing_khz = round(subcarrier_spacing_hz / 1e3, 6)
    if spacing_khz not in RESOURCE_BLOCK_COUNTS:
        raise InputError(
            f"NR FR1 has no subcarrier spacing of {spacing_khz:g} kHz. Use 15, 30 or 60 kHz.",
            code=SignalsCode.UNDEFINED_NR_CARRIER,
        )
    counts_by_bandwidth = RESOURCE_BLOCK_COUNTS[int(spacing_khz)]
    bandwidth_mhz = round(bandwidth_hz / 1e6, 6)
    if bandwidth_mhz not in counts_by_bandwidth:
        raise InputError(
            f"NR FR1 has no bandwidth of {bandwidth_mhz:g} MHz at a subcarrier spacing of {spacing_khz:g} kHz. "
            f"Use one of {', '.join(map(str, counts_by_bandwidth))} MHz, or another spacing.",
            code=SignalsCode.UNDEFINED_NR_CARRIER,
        )
    subcarrier_count = SUBCARRIERS_PER_RESOURCE_BLOCK * counts_by_bandwidth[int(bandwidth_mhz)]
    return ChannelPlan(bandwidth_hz, subcarrier_count * subcarrier_spacing_hz)
