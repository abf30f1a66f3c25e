"""Identification of the I/Q signal and its metadata among the named arrays of a MATLAB or NumPy file."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.formats.binary import BinaryArraySource, read_interleaved, read_planar
from labdpd.formats.codes import FormatCode
from labdpd.formats.sample_rate import PERIOD_NAME, RATE_NAMES, convert_period_to_rate, get_common_rate
from labdpd.formats.sample_source import SampleSource
from labdpd.formats.selectors import MAX_LISTED_NAMES, find_iq_pairs, normalize_name, select_by_name

_CARRIER_NAMES = ("inputcenter", "carrierhz")
_MIN_RATE_HZ = 1e4  # a smaller `fs` may be in MHz or normalized, so it is ignored


@dataclass(frozen=True)
class Variable:
    """A numeric array that has not been read yet.

    Attributes:
        shape: The shape in storage order: the last axis varies fastest.
        source: The values.
    """

    shape: tuple[int, ...]
    source: BinaryArraySource

    @property
    def squeezed_shape(self) -> tuple[int, ...]:
        """The shape without axes of length 1."""
        return tuple(length for length in self.shape if length != 1)

    @property
    def is_complex(self) -> bool:
        """Whether the values are complex."""
        return self.source.dtype.kind == "c"


class _Signal(NamedTuple):
    sample_count: int
    read_blocks: Callable[[], Iterator[Samples]]


def open_variables(variables: Mapping[str, Variable], selector: str | None) -> SampleSource:
    """Open one signal, with the sample rate and carrier that scalar variables give.

    A signal is a complex vector, a real matrix of two rows or columns, or two real vectors with I and Q names.

    Args:
        variables: The numeric arrays of a file, by name.
        selector: The name of a signal, or the names of two real vectors as "I,Q". None selects the only signal.

    Raises:
        InputError: If there is no signal, or `selector` does not identify one.
    """
    signals = _find_signals(variables, selector)
    if not signals:
        arrays = (f"{name} {variable.squeezed_shape}" for name, variable in variables.items())
        raise InputError(
            f"no numeric array is an I/Q signal (arrays: {', '.join(islice(arrays, MAX_LISTED_NAMES)) or 'none'}). "
            "Save a complex vector, two real columns, or two real vectors named I and Q.",
            code=FormatCode.NO_IQ_DATA,
        )
    signal = select_by_name(signals, selector, "variable")
    periods_s = _read_scalars(variables, [PERIOD_NAME])
    rates_hz = [convert_period_to_rate(period_s) for period_s in periods_s]
    rates_hz += [rate_hz for rate_hz in _read_scalars(variables, RATE_NAMES) if rate_hz >= _MIN_RATE_HZ]
    carriers_hz = [carrier_hz for carrier_hz in _read_scalars(variables, _CARRIER_NAMES) if carrier_hz != 0]
    return SampleSource(
        read_blocks=signal.read_blocks,
        sample_count=signal.sample_count,
        sample_rate_hz=get_common_rate(rates_hz),
        carrier_hz=carriers_hz[0] if carriers_hz else None,
        unit="V" if periods_s else "",  # XDelta identifies an 89600 recording
    )


def _read_scalars(variables: Mapping[str, Variable], names: Sequence[str]) -> list[float]:
    """Return the real scalars, including structure fields, whose normalized name is in `names`."""
    values = []
    for name, variable in variables.items():
        field_name = normalize_name(name.rpartition(".")[2])
        if field_name in names and not variable.squeezed_shape and not variable.is_complex:
            (block,) = variable.source.read_rows(1)
            values.append(float(block[0, 0]))
    return values


def _find_signals(variables: Mapping[str, Variable], selector: str | None) -> dict[str, _Signal]:
    signals = {name: signal for name, variable in variables.items() if (signal := _convert_to_signal(variable))}
    for name, (i_name, q_name) in _find_vector_pairs(variables, selector).items():
        in_phase, quadrature = variables[i_name], variables[q_name]
        i_length, q_length = math.prod(in_phase.shape), math.prod(quadrature.shape)
        if i_length != q_length:
            raise InputError(
                f"{i_name} has {i_length:,} values, but {q_name} has {q_length:,}. Save both from one recording.",
                code=FormatCode.IQ_LENGTH_MISMATCH,
            )
        unique_name = f"{i_name},{q_name}" if name in signals else name
        signals[unique_name] = _Signal(i_length, partial(read_planar, in_phase.source, quadrature.source, i_length))
    return signals


def _convert_to_signal(variable: Variable) -> _Signal | None:
    """Return the signal in an array that stores both I and Q, or None for any other array."""
    source = variable.source
    match variable.squeezed_shape:
        case (length,) if variable.is_complex:
            return _Signal(length, partial(_read_complex, source, length))
        case (length, 2) if length != 2 and not variable.is_complex:
            return _Signal(length, partial(read_interleaved, source, length))
        case (2, length) if length != 2 and not variable.is_complex:
            return _Signal(length, partial(read_planar, source, source, length, quadrature_start_index=length))
        case _:
            return None


def _find_vector_pairs(variables: Mapping[str, Variable], selector: str | None) -> dict[str, tuple[str, str]]:
    """Return the (I, Q) names of the real vectors that `selector` pairs, or else that their names pair."""
    names = [
        name for name, variable in variables.items() if len(variable.squeezed_shape) == 1 and not variable.is_complex
    ]
    i_name, _, q_name = (selector or "").partition(",")
    if selector and i_name in names and q_name in names:
        return {selector: (i_name, q_name)}
    return {name: (names[i_index], names[q_index]) for name, (i_index, q_index) in find_iq_pairs(names).items()}


def _read_complex(source: BinaryArraySource, sample_count: int) -> Iterator[Samples]:
    for rows in source.read_rows(sample_count):
        yield rows.astype(np.complex128).ravel()
