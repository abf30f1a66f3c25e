"""A bit-by-bit construction of the NR test models, which shares no code with `labdpd`."""

import itertools
import math

import numpy as np

# The number of downlink symbols in each slot of the 5 ms TDD period, by subcarrier spacing in kHz.
TDD_SLOTS = {15: [14] * 3 + [10, 0], 30: [14] * 7 + [6, 0, 0], 60: [14] * 14 + [12] + [0] * 5}
DMRS_SYMBOLS = {14: (2, 11), 12: (2, 9), 10: (2, 9), 6: (2,), 0: ()}
BITS_PER_POINT = {"tm1.1": 2, "tm3.1": 6, "tm3.1a": 8, "tm3.1b": 10}


def iterate_gold_bits(seed):
    x1, x2 = 1, seed
    for index in itertools.count():
        if index >= 1600:
            yield (x1 ^ x2) & 1
        x1 = x1 >> 1 | ((x1 ^ x1 >> 3) & 1) << 30
        x2 = x2 >> 1 | ((x2 ^ x2 >> 1 ^ x2 >> 2 ^ x2 >> 3) & 1) << 30


def iterate_pn23_bits():
    register = 2**23 - 1
    while True:
        yield register & 1
        register = register >> 1 | ((register ^ register >> 5) & 1) << 22


def read_point(bits, bit_count):
    """Consume the bits of one constellation point."""
    signs = [1 - 2 * next(bits) for _ in range(bit_count)]
    point = complex(compute_amplitude(signs[0::2]), compute_amplitude(signs[1::2]))
    return point / math.sqrt(2 * (2**bit_count - 1) / 3)


def compute_amplitude(signs):
    return signs[0] * (2 ** (len(signs) - 1) - compute_amplitude(signs[1:])) if signs else 0


def build_grid(test_model, block_count, spacing_khz, duplex, cell_id):
    """Return the resource grid, and a mask of its PDSCH data. Both have the shape (symbols, subcarriers)."""
    slots_per_frame = 10 * spacing_khz // 15
    downlink_counts = TDD_SLOTS[spacing_khz] * 4 if duplex == "tdd" else [14] * slots_per_frame
    grid = np.zeros((14 * len(downlink_counts), 12 * block_count), complex)
    is_data = np.zeros(grid.shape, bool)
    seeds = {"pdcch": cell_id, "rnti0": cell_id, "rnti2": 2 * 2**15 + cell_id}
    for slot, downlink_count in enumerate(downlink_counts):
        if slot % slots_per_frame == 0:
            payloads = {name: iterate_pn23_bits() for name in seeds}
        streams = {
            name: map(int.__xor__, payloads[name], iterate_gold_bits(seed), strict=False)
            for name, seed in seeds.items()
        }
        for symbol in range(downlink_count):
            row = 14 * slot + symbol
            seed = (2**17 * (14 * (slot % slots_per_frame) + symbol + 1) * (2 * cell_id + 1) + 2 * cell_id) % 2**31
            pilots = iterate_gold_bits(seed)
            for subcarrier in range(12 * block_count):
                if symbol < 2 and subcarrier < 36:
                    grid[row, subcarrier] = read_point(pilots if subcarrier % 12 in (1, 5, 9) else streams["pdcch"], 2)
                elif symbol in DMRS_SYMBOLS[downlink_count] and subcarrier % 2 == 0:
                    grid[row, subcarrier] = read_point(pilots, 2)
                else:
                    stream = streams["rnti2" if subcarrier < 36 else "rnti0"]
                    grid[row, subcarrier] = read_point(stream, BITS_PER_POINT[test_model])
                    is_data[row, subcarrier] = True
    return grid, is_data


def demodulate_grid(samples, sample_rate_hz, spacing_khz, subcarrier_count):
    """Return the FFT of each symbol, taken from the middle of its cyclic prefix, without equalization."""
    fft_size = round(sample_rate_hz / spacing_khz / 1e3)
    symbols_per_half_subframe = 7 * spacing_khz // 15
    bins = np.arange(subcarrier_count) - subcarrier_count // 2
    advance = 72 * fft_size // 2048
    rows, position = [], 0
    while position < len(samples):
        is_long = len(rows) % symbols_per_half_subframe == 0
        position += (144 + is_long * 16 * spacing_khz // 15) * fft_size // 2048
        spectrum = np.fft.fft(samples[position - advance : position - advance + fft_size])
        rows.append(spectrum[bins] * np.exp(2j * np.pi * bins * advance / fft_size))
        position += fft_size
    return np.array(rows)
