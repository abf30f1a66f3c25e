"""The demodulation reference signal (DM-RS) of 3GPP TS 38.211."""

import numpy as np

from labdpd.dsp.arrays import Samples
from labdpd.signals.nr.constellation import map_bits
from labdpd.signals.nr.frame import Frame, IndexArray
from labdpd.signals.nr.sequences import generate_gold_sequence

FIRST_CELL_ID = 1


def generate_dmrs(frame: Frame, cell_id: int = FIRST_CELL_ID) -> Samples:
    """Return the pilots of the PDSCH, shape (DM-RS symbol count, subcarrier count / 2)."""
    return generate_pilots(frame, frame.dmrs_symbol_indices, frame.subcarrier_count // 2, cell_id)


def generate_pilots(frame: Frame, symbol_indices: IndexArray, pilot_count: int, cell_id: int) -> Samples:
    """Return QPSK pilots at unit power for the PDSCH or the PDCCH, shape (len(symbol_indices), pilot_count).

    With l the symbol index in the 10 ms radio frame and c the Gold sequence:

        c_init = (2^17 (l + 1) (2 cell_id + 1) + 2 cell_id) mod 2^31
        r(m) = ((1 - 2 c(2m)) + j (1 - 2 c(2m + 1))) / sqrt(2)
    """
    indices_in_radio_frame = symbol_indices % frame.symbols_per_radio_frame
    initial_states = (2**17 * (indices_in_radio_frame + 1) * (2 * cell_id + 1) + 2 * cell_id) % 2**31
    return np.array([map_bits(generate_gold_sequence(int(state), 2 * pilot_count), "qpsk") for state in initial_states])
