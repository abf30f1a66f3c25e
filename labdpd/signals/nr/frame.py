"""The time and frequency layout of a 5G NR carrier with a normal cyclic prefix (3GPP TS 38.211)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labdpd.dsp.arrays import BoolArray
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.resource_blocks import SUBCARRIERS_PER_RESOURCE_BLOCK

type IndexArray = NDArray[np.int64]

HALF_SUBFRAME_S = 0.5e-3
SYMBOLS_PER_SLOT = 14
# The normal cyclic prefix is 144 / 2048 = 9 / 128 of the FFT size, so it is an integer for multiples of 128.
FFT_SIZE_MULTIPLE = 128
_BASE_SUBCARRIER_SPACING_HZ = 15e3
_SUBFRAMES_PER_RADIO_FRAME = 10
_FIRST_DMRS_SYMBOL = 2
# TS 38.211 table 7.4.1.1.2-3, by the number of downlink symbols in the slot. A shorter slot has no second DM-RS.
_SECOND_DMRS_SYMBOLS = {8: 7, 9: 7, 10: 9, 11: 9, 12: 9, 13: 11, 14: 11}
# The test models' TDD pattern and PDCCH, from TS 38.141-1 section 4.9.2.2. At every subcarrier spacing, the downlink
# symbols are the first 26/35 of each 5 ms.
TDD_DUTY_CYCLE = 26 / 35
_SUBFRAMES_PER_TDD_PERIOD = 5
CONTROL_SUBCARRIER_COUNT = 3 * SUBCARRIERS_PER_RESOURCE_BLOCK
_CONTROL_SYMBOL_COUNT = 2


@dataclass(frozen=True)
class Frame:
    """The position of every OFDM symbol and subcarrier in one period of a signal.

    A symbol is a cyclic prefix followed by a body of `fft_size` samples. Positions and lengths are in samples at
    `sample_rate_hz`, which may differ from the rate of the generated signal.

    Attributes:
        channel_plan: The channel bandwidth, the width of the resource blocks and the carriers, which share the layout.
        subcarrier_spacing_hz: 15, 30 or 60 kHz.
        fft_size: A multiple of 128.
        half_subframe_count: The duration, in units of 0.5 ms.
        is_tdd: Whether only the downlink symbols of the TDD pattern are sent. A duration below the pattern's 5 ms has
            one burst of about the same duty cycle.
        has_control_region: Whether each downlink slot starts with the PDCCH of the test models.
    """

    channel_plan: ChannelPlan
    subcarrier_spacing_hz: float
    fft_size: int
    half_subframe_count: int
    is_tdd: bool = False
    has_control_region: bool = False

    @property
    def sample_rate_hz(self) -> float:
        """The native sample rate of the FFT."""
        return self.fft_size * self.subcarrier_spacing_hz

    @property
    def duration_s(self) -> float:
        """The duration of one period."""
        return self.half_subframe_count * HALF_SUBFRAME_S

    @property
    def sample_count(self) -> int:
        """The length of one period."""
        return round(self.duration_s * self.sample_rate_hz)

    @property
    def carrier_count(self) -> int:
        """The number of carriers."""
        return len(self.channel_plan.carrier_offsets_hz)

    @property
    def carrier_bins(self) -> IndexArray:
        """The offset of each carrier in cycles per period. Rounding it to an integer keeps the signal periodic."""
        return np.rint(np.multiply(self.channel_plan.carrier_offsets_hz, self.duration_s)).astype(np.int64)

    @property
    def channel_edge_hz(self) -> float:
        """The distance from a carrier to its channel edge, or to the midpoint between two carriers if that is less."""
        return float(np.diff(self.channel_plan.carrier_offsets_hz).min(initial=self.channel_plan.bandwidth_hz)) / 2

    @property
    def channel_bins(self) -> IndexArray:
        """The signed DFT bins of one period that lie within `channel_edge_hz` of 0 Hz."""
        max_bin = math.ceil(self.channel_edge_hz * self.duration_s) - 1
        return np.arange(-max_bin, max_bin + 1)

    @property
    def slots_per_subframe(self) -> int:
        """The number of slots in 1 ms: 2^mu for the numerology mu."""
        return round(self.subcarrier_spacing_hz / _BASE_SUBCARRIER_SPACING_HZ)

    @property
    def symbols_per_radio_frame(self) -> int:
        """The number of OFDM symbols in 10 ms."""
        return _SUBFRAMES_PER_RADIO_FRAME * self.slots_per_subframe * SYMBOLS_PER_SLOT

    @property
    def symbol_count(self) -> int:
        """The number of OFDM symbols in one period."""
        return self.half_subframe_count * self.slots_per_subframe * SYMBOLS_PER_SLOT // 2

    @property
    def subcarrier_count(self) -> int:
        """The number of occupied subcarriers."""
        return round(self.channel_plan.occupied_hz / self.subcarrier_spacing_hz)

    @property
    def subcarrier_bins(self) -> IndexArray:
        """The signed FFT bin of each subcarrier, in ascending order. The DC bin is occupied."""
        return np.arange(self.subcarrier_count) - self.subcarrier_count // 2

    @property
    def prefix_lengths(self) -> IndexArray:
        """The cyclic prefix length of each symbol. The first symbol of each half subframe has a longer prefix."""
        lengths = np.full(self.symbol_count, self._normal_prefix_length).reshape(self.half_subframe_count, -1)
        lengths[:, 0] += self.slots_per_subframe * self.fft_size // FFT_SIZE_MULTIPLE
        return lengths.ravel()

    @property
    def body_starts(self) -> IndexArray:
        """The index of the first sample after each cyclic prefix."""
        return np.cumsum(self.prefix_lengths + self.fft_size) - self.fft_size

    @property
    def guard_length(self) -> int:
        """The number of samples at each end of a symbol that neither FFT position of the EVM window reads."""
        return math.ceil(round(self._normal_prefix_length * (1 - self._evm_window_fraction) / 2, 6))

    @property
    def evm_window_advances(self) -> tuple[int, int]:
        """The offsets by which the early and the late FFT of the EVM window precede the symbol body."""
        return self._normal_prefix_length - self.guard_length, self.guard_length

    @property
    def downlink_mask(self) -> BoolArray:
        """Which symbols are sent, shape (symbol count,)."""
        if not self.is_tdd:
            return np.ones(self.symbol_count, bool)
        period = min(_SUBFRAMES_PER_TDD_PERIOD * self.slots_per_subframe * SYMBOLS_PER_SLOT, self.symbol_count)
        return np.arange(self.symbol_count) % period < round(TDD_DUTY_CYCLE * period)

    @property
    def dmrs_symbol_indices(self) -> IndexArray:
        """The symbols whose even subcarriers carry the demodulation reference signal (DM-RS)."""
        symbols = np.flatnonzero(self.downlink_mask)
        slots, indices_in_slot = np.divmod(symbols, SYMBOLS_PER_SLOT)
        second_indices = np.array([_SECOND_DMRS_SYMBOLS.get(count, -1) for count in np.bincount(slots).tolist()])
        return np.asarray(symbols[(indices_in_slot == _FIRST_DMRS_SYMBOL) | (indices_in_slot == second_indices[slots])])

    @property
    def control_symbol_indices(self) -> IndexArray:
        """The symbols whose lowest `CONTROL_SUBCARRIER_COUNT` subcarriers carry the PDCCH."""
        is_slot_start = np.arange(self.symbol_count) % SYMBOLS_PER_SLOT < _CONTROL_SYMBOL_COUNT
        return np.flatnonzero(self.downlink_mask & is_slot_start & self.has_control_region)

    @property
    def data_mask(self) -> BoolArray:
        """Which resource elements carry PDSCH data, shape (symbol count, subcarrier count)."""
        mask = np.repeat(self.downlink_mask[:, None], self.subcarrier_count, axis=1)
        mask[self.dmrs_symbol_indices, ::2] = False
        mask[self.control_symbol_indices, :CONTROL_SUBCARRIER_COUNT] = False
        return mask

    def compute_active_mask(self, sample_count: int) -> BoolArray:
        """Return which samples lie in a downlink symbol, for one period of `sample_count` samples at any rate."""
        symbol_stops = -(-(self.body_starts + self.fft_size) * sample_count // self.sample_count)
        return np.repeat(self.downlink_mask, np.diff(symbol_stops, prepend=0))

    @property
    def _normal_prefix_length(self) -> int:
        return 9 * self.fft_size // FFT_SIZE_MULTIPLE

    @property
    def _evm_window_fraction(self) -> float:
        """The EVM window length over the normal prefix length, after TS 38.104 annex B."""
        if self.channel_plan.bandwidth_hz <= 20e6:
            return 7 / 18
        if self.channel_plan.bandwidth_hz <= 50e6:
            return 0.5
        return 0.6
