"""Quantization of a floating-point model."""

import math

import numpy as np

from labdpd.dsp.arrays import RealArray
from labdpd.export.fixed_point import INTEGER_BITS, FixedPointBranch, FixedPointModel, FixedPointTable
from labdpd.export.integer_math import round_to_codes
from labdpd.export.lut import Branch, build_lookup_tables
from labdpd.models.model import Model

# A design choice that keeps the shift of a negligible branch well within 64 bits.
_MAX_SHIFT = 40
# Keeps the logarithm finite for a branch whose gains are all zero.
_MIN_GAIN = 1e-30
# A peak that equals the output range apart from rounding must not double the range.
_EXPONENT_TOLERANCE = 1e-6


def quantize_model(
    model: Model,
    *,
    data_bits: int,
    coefficient_bits: int,
    entry_count: int,
    output_peak: float,
    max_gains: RealArray | None = None,
) -> FixedPointModel:
    """Convert a model to lookup tables with integer gains.

    The input LSB is input_scale / 2^(data_bits - 2). The output LSB is the input LSB times the smallest power of two
    whose range contains `output_peak`. Except for an amplifier model, it is never below the input LSB.

    Args:
        model: The floating-point model.
        data_bits: The width of I and of Q.
        coefficient_bits: The width of the real and of the imaginary part of a gain.
        entry_count: The number of entries per table.
        output_peak: The largest output magnitude to represent, in the model's unit.
        max_gains: The largest gain to represent in each branch, at least `compute_max_gains` of the model. Models
            with equal terms and equal `max_gains` get equal binary points.

    Returns:
        The fixed-point model. Each branch has its own binary point, so that its largest gain fills the word.
    """
    input_range = 2 * model.input_scale
    output_exponent = math.ceil(math.log2(output_peak / input_range) - _EXPONENT_TOLERANCE)
    if model.role != "pa":
        output_exponent = max(output_exponent, 0)
    input_lsb = model.input_scale / (1 << (data_bits - INTEGER_BITS))
    output_lsb = input_lsb * 2.0**output_exponent
    output_limit = (1 << (data_bits - 1)) - 1
    if model.max_peak:
        output_limit = min(output_limit, int(model.max_peak / output_lsb))
    if max_gains is None:
        max_gains = compute_max_gains(model, entry_count)
    return FixedPointModel(
        data_bits=data_bits,
        coefficient_bits=coefficient_bits,
        entry_count=entry_count,
        branches=tuple(
            _quantize_branch(branch, max_gain, 2.0**-output_exponent, coefficient_bits)
            for branch, max_gain in zip(build_lookup_tables(model, entry_count), max_gains, strict=True)
        ),
        output_limit=output_limit,
        input_lsb=input_lsb,
        output_lsb=output_lsb,
        memory_span=model.memory_span,
    )


def compute_max_gains(model: Model, entry_count: int) -> RealArray:
    """Return the largest magnitude of a gain's real or imaginary part in each branch, shape (branches,)."""
    gains_by_branch = (
        np.concatenate([[branch.constant], *(table.gains for table in branch.tables)])
        for branch in build_lookup_tables(model, entry_count)
    )
    return np.array([np.abs(gains.view(np.float64)).max() for gains in gains_by_branch])


def _quantize_branch(branch: Branch, max_gain: float, output_scale: float, coefficient_bits: int) -> FixedPointBranch:
    max_component = max(output_scale * max_gain, _MIN_GAIN)
    max_code = 2 ** (coefficient_bits - 1) - 1
    shift = min(math.floor(math.log2(max_code / max_component)), _MAX_SHIFT)
    codes_per_gain = output_scale * 2.0**shift
    return FixedPointBranch(
        delay=branch.delay,
        harmonic=branch.harmonic,
        partner=branch.partner,
        shift=shift,
        constant=round_to_codes([branch.constant * codes_per_gain]),
        tables=tuple(
            FixedPointTable(delay=table.delay, window=table.window, gains=round_to_codes(table.gains * codes_per_gain))
            for table in branch.tables
        ),
    )
