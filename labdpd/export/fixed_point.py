"""The fixed-point form of a model. The exported `reference.c` performs the same operations bit for bit."""

from dataclasses import dataclass

import numpy as np

from labdpd.dsp.arrays import Samples
from labdpd.export.integer_math import (
    Codes,
    compute_integer_sqrt,
    compute_magnitude,
    conjugate_complex,
    convert_codes_to_complex,
    multiply_complex,
    round_shift,
    round_to_codes,
)

# Bits below the output's LSB that the sum of the branches retains. With 4, the rounding noise of 256 branches equals
# that of the final rounding.
GUARD_BITS = 4
# The bits of a data word above the binary point: the sign, and 6 dB of headroom above the training peak.
INTEGER_BITS = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedPointTable:
    """A quantized `LookupTable`, whose `gains` have shape (2, entry_count)."""

    delay: int
    window: int
    gains: Codes


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedPointBranch:
    """A quantized `Branch`. A code c in `constant`, shape (2, 1), or in a table represents the gain c / 2^shift."""

    delay: int
    harmonic: int
    partner: int
    shift: int
    constant: Codes
    tables: tuple[FixedPointTable, ...]

    @property
    def complex_multiplier_count(self) -> int:
        """The complex multipliers for the gain and for forming the carrier."""
        return abs(self.harmonic) + (2 if self.partner else 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedPointModel:
    """A model in integer arithmetic.

    Attributes:
        data_bits: The width of I and of Q at the input and the output, in two's complement.
        coefficient_bits: The width of the real and of the imaginary part of a gain.
        entry_count: The number of entries per table.
        branches: The branches whose outputs are summed.
        output_limit: The maximum output magnitude in codes.
        input_lsb: The value of one input code in the model's unit.
        output_lsb: The value of one output code in the model's unit.
        memory_span: The history length and the lookahead in samples.
    """

    data_bits: int
    coefficient_bits: int
    entry_count: int
    branches: tuple[FixedPointBranch, ...]
    output_limit: int
    input_lsb: float
    output_lsb: float
    memory_span: tuple[int, int]

    @property
    def fraction_bits(self) -> int:
        """The bits of a data word below the binary point."""
        return self.data_bits - INTEGER_BITS

    @property
    def unity_code(self) -> int:
        """The input code of the training peak, 2^fraction_bits."""
        return 1 << self.fraction_bits

    @property
    def tables(self) -> list[FixedPointTable]:
        """The tables of all branches, in the order of the exported files."""
        return [table for branch in self.branches for table in branch.tables]

    def __call__(self, x: Samples, *, periodic: bool = False) -> Samples:
        """Quantize `x`, process it in integer arithmetic, and convert the output back to the model's unit.

        Args:
            x: The input, shape (n,).
            periodic: Whether `x` repeats beyond its ends. Otherwise it is zero there.

        Returns:
            The output, shape (n,).
        """
        history_length, _ = self.memory_span
        padded = np.pad(x, self.memory_span, mode="wrap" if periodic else "constant")
        output_codes = self.process_codes(self.quantize_input(padded))[:, history_length : history_length + len(x)]
        return convert_codes_to_complex(output_codes) * self.output_lsb

    def quantize_input(self, x: Samples) -> Codes:
        """Return the input codes of `x`, shape (2, n), saturated symmetrically to `data_bits`."""
        max_code = (1 << (self.data_bits - 1)) - 1
        return np.clip(round_to_codes(x / self.input_lsb), -max_code, max_code)

    def process_codes(self, input_codes: Codes) -> Codes:
        """Return the output codes, shape (2, n), for input codes of shape (2, n) that are zero beyond both ends."""
        delay_line = _DelayLine(input_codes, self.memory_span, self.fraction_bits)
        accumulator = np.zeros_like(input_codes)
        for branch in self.branches:
            gain = np.repeat(branch.constant, delay_line.sample_count, axis=1)
            for table in branch.tables:
                gain += self._interpolate_table(table.gains, delay_line.compute_envelope(table.delay, table.window))
            product = multiply_complex(self._compute_carrier(branch, delay_line), gain)
            accumulator += round_shift(product, branch.shift - GUARD_BITS)
        return self._limit_output(round_shift(accumulator, GUARD_BITS))

    def _compute_carrier(self, branch: FixedPointBranch, delay_line: _DelayLine) -> Codes:
        clamped_input = delay_line.get_clamped_input(branch.delay)
        if branch.harmonic == 0:
            carrier = np.repeat([[self.unity_code], [0]], delay_line.sample_count, axis=1)
        else:
            carrier = delay_line.get_input(branch.delay)
        for _ in range(abs(branch.harmonic) - 1):
            carrier = self._multiply_data(carrier, clamped_input)
        if branch.harmonic < 0:
            carrier = conjugate_complex(carrier)
        if branch.partner:
            partner_input = delay_line.get_clamped_input(branch.delay + branch.partner)
            carrier = self._multiply_data(carrier, clamped_input)
            carrier = self._multiply_data(carrier, conjugate_complex(partner_input))
        return carrier

    def _multiply_data(self, first: Codes, second: Codes) -> Codes:
        return round_shift(multiply_complex(first, second), self.fraction_bits)

    def _interpolate_table(self, gains: Codes, envelope: Codes) -> Codes:
        # Large terms that nearly cancel would amplify the steps of a table without interpolation.
        position = envelope * (self.entry_count - 1)
        index = np.minimum(position >> self.fraction_bits, self.entry_count - 2)
        fraction = position - index * self.unity_code
        slope = gains[:, index + 1] - gains[:, index]
        return gains[:, index] + round_shift(slope * fraction, self.fraction_bits)

    def _limit_output(self, output: Codes) -> Codes:
        """Limit the magnitude at constant phase. Rounding toward zero keeps every sample within the limit."""
        magnitude_bound = compute_magnitude(output) + 1
        limited = np.sign(output) * (np.abs(output) * self.output_limit // magnitude_bound)
        return np.where(magnitude_bound > self.output_limit, limited, output)


class _DelayLine:
    """The input and its envelope at any delay within the memory span."""

    def __init__(self, input_codes: Codes, memory_span: tuple[int, int], fraction_bits: int) -> None:
        self.sample_count = input_codes.shape[1]
        self._history_length = memory_span[0]
        self._input = np.pad(input_codes, ((0, 0), memory_span))
        unity_code = 1 << fraction_bits
        magnitude = compute_magnitude(self._input)
        clamp_gain = unity_code**2 // np.maximum(magnitude, unity_code)
        self._clamped_input = round_shift(self._input * clamp_gain, fraction_bits)
        # Element k is the energy of the samples before k.
        self._cumulative_energy = np.append(0, np.cumsum(np.minimum(magnitude, unity_code) ** 2))

    def get_input(self, delay: int) -> Codes:
        return self._select_tap(self._input, delay)

    def get_clamped_input(self, delay: int) -> Codes:
        """Return the input with its magnitude limited to the training peak."""
        return self._select_tap(self._clamped_input, delay)

    def compute_envelope(self, delay: int, window: int) -> Codes:
        """Return the RMS of the clamped magnitude over the `window` samples that end `delay` samples ago."""
        energy_at_end = self._select_tap(self._cumulative_energy, delay - 1)
        energy_at_start = self._select_tap(self._cumulative_energy, delay + window - 1)
        return compute_integer_sqrt((energy_at_end - energy_at_start) // window)

    def _select_tap(self, values: Codes, delay: int) -> Codes:
        start = self._history_length - delay
        return values[..., start : start + self.sample_count]
