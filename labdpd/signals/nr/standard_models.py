"""The NR FR1 test models TM1.1, TM3.1, TM3.1a and TM3.1b of 3GPP TS 38.141-1 section 4.9.2."""

import numpy as np

from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.signals.nr.constellation import BITS_PER_POINT, map_bits
from labdpd.signals.nr.dmrs import FIRST_CELL_ID, generate_dmrs, generate_pilots
from labdpd.signals.nr.frame import CONTROL_SUBCARRIER_COUNT, SYMBOLS_PER_SLOT, Frame
from labdpd.signals.nr.generator import NrSignal
from labdpd.signals.nr.ofdm import modulate_carriers
from labdpd.signals.nr.sequences import generate_gold_sequence, generate_pn23_sequence

MODULATIONS_BY_TEST_MODEL = {"tm1.1": "qpsk", "tm3.1": "64qam", "tm3.1a": "256qam", "tm3.1b": "1024qam"}
DURATIONS_S_BY_DUPLEX = {"fdd": 10e-3, "tdd": 20e-3}

_CONTROL_PILOT_SUBCARRIERS = np.s_[1:CONTROL_SUBCARRIER_COUNT:4]  # 1, 5 and 9 of each resource block
_CONTROL_BLOCKS_RNTI = 2  # of the PDSCH that follows the PDCCH in its resource blocks; the other channels use 0


def generate_test_model(test_model: str, frame: Frame, sample_rate_hz: float) -> NrSignal:
    """Generate a test model on each carrier. The cell id is 1 for the lowest carrier, 2 for the next, and so on.

    Args:
        test_model: A key of `MODULATIONS_BY_TEST_MODEL`.
        frame: A layout with a control region, from `build_carrier_frame`.
        sample_rate_hz: The sample rate of the result.
    """
    modulation = MODULATIONS_BY_TEST_MODEL[test_model]
    cell_ids = range(FIRST_CELL_ID, FIRST_CELL_ID + frame.carrier_count)
    grids = np.array([build_test_model_grid(frame, modulation, cell_id) for cell_id in cell_ids])
    return NrSignal(modulate_carriers(frame, grids, sample_rate_hz), sample_rate_hz, modulation, frame, grids)


def build_test_model_grid(frame: Frame, modulation: str, cell_id: int) -> Samples:
    """Return every resource element of one carrier, shape (symbol count, subcarrier count)."""
    grid = np.zeros((frame.symbol_count, frame.subcarrier_count), np.complex128)
    grid[frame.dmrs_symbol_indices, ::2] = generate_dmrs(frame, cell_id)

    control_symbols = frame.control_symbol_indices
    pilot_count = len(range(frame.subcarrier_count)[_CONTROL_PILOT_SUBCARRIERS])
    grid[control_symbols, _CONTROL_PILOT_SUBCARRIERS] = generate_pilots(frame, control_symbols, pilot_count, cell_id)
    is_control_data = np.zeros(grid.shape, bool)
    is_control_data[control_symbols, :CONTROL_SUBCARRIER_COUNT] = True
    is_control_data[:, _CONTROL_PILOT_SUBCARRIERS] = False

    is_data = frame.data_mask
    is_control_block = np.arange(frame.subcarrier_count) < CONTROL_SUBCARRIER_COUNT
    for mask, channel_modulation, rnti in (
        (is_control_data, "qpsk", 0),
        (is_data & ~is_control_block, modulation, 0),
        (is_data & is_control_block, modulation, _CONTROL_BLOCKS_RNTI),
    ):
        grid[mask] = _generate_channel_points(frame, mask, channel_modulation, rnti * 2**15 + cell_id)
    return grid


def _generate_channel_points(frame: Frame, mask: BoolArray, modulation: str, scrambling_state: int) -> Samples:
    """Return the points of the resource elements in `mask`, by ascending subcarrier and then symbol.

    The PN23 payload restarts in each radio frame, and the scrambling sequence in each slot.
    """
    slots_per_radio_frame = frame.symbols_per_radio_frame // SYMBOLS_PER_SLOT
    element_counts = mask.sum(axis=1).reshape(-1, slots_per_radio_frame, SYMBOLS_PER_SLOT).sum(axis=2)
    bit_counts = BITS_PER_POINT[modulation] * element_counts[0]  # by slot; all radio frames are equal
    scrambling = generate_gold_sequence(scrambling_state, int(bit_counts.max()))
    bits = generate_pn23_sequence(int(bit_counts.sum())) ^ np.concatenate([scrambling[:count] for count in bit_counts])
    return np.tile(map_bits(bits, modulation), len(element_counts))
