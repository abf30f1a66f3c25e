"""The results CSV of a Keysight X-Series analyzer's IQ Waveform measurement.

The column MeasResult0 alternates I and Q in volts. MeasResult1 lists scalars, including the sample period and count.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.formats.binary import convert_pairs_to_complex
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import CorruptFileError
from labdpd.formats.sample_rate import convert_period_to_rate
from labdpd.formats.sample_source import SampleSource
from labdpd.formats.selectors import normalize_name
from labdpd.formats.text.metadata import find_carrier_hz
from labdpd.formats.text.table import TextTableLayout
from labdpd.formats.text.tokenizer import MAX_HEADER_LINES, is_blank, list_delimiters, split_cells

_SAMPLE_COLUMN_NAME = "measresult0"
_SCALAR_COLUMN_NAME = "measresult1"
_MEASUREMENT_ID = "basic:wav"
_PERIOD_ROW = 0
_SAMPLE_COUNT_ROW = 3
_PREVIEW_LINE_COUNT = 98


def find_xseries_header(lines: Sequence[str]) -> int | None:
    """Return the index of the line of column names, or None if the file is not an X-Series result."""
    for index, line in enumerate(lines[:MAX_HEADER_LINES]):
        if _SAMPLE_COLUMN_NAME in line.casefold():
            return index
    return None


def open_xseries(path: Path, lines: Sequence[str], header_index: int) -> SampleSource:
    """Open a result file, given its first `lines` and the index of its column names."""
    title_lines = lines[:header_index]
    delimiter = list_delimiters(lines[header_index])[0]
    names = [normalize_name(name) for name in split_cells(lines[header_index], delimiter)]
    is_iq_waveform = any(_MEASUREMENT_ID in line.casefold() for line in title_lines)
    if not is_iq_waveform or _SAMPLE_COLUMN_NAME not in names or _SCALAR_COLUMN_NAME not in names:
        raise InputError(
            "the file contains the results of another measurement. Export them from IQ Analyzer, IQ Waveform.",
            code=FormatCode.UNSUPPORTED_FILE_CONTENT,
        )

    first_row_index = header_index + 1
    preview = lines[first_row_index : first_row_index + _PREVIEW_LINE_COUNT]
    rows = [(line, line_number) for line_number, line in enumerate(preview, first_row_index + 1) if not is_blank(line)]
    if len(rows) <= _SAMPLE_COUNT_ROW:
        raise CorruptFileError("it ends before the sample count")
    sample_layout = TextTableLayout(
        first_row_index=first_row_index,
        delimiter=delimiter,
        has_decimal_comma=any("," in cell for line, _ in rows for cell in split_cells(line, delimiter)),
        column_count=len(names),
        columns=(names.index(_SAMPLE_COLUMN_NAME),),
    )
    scalar_layout = replace(sample_layout, columns=(names.index(_SCALAR_COLUMN_NAME),))
    (period_s,) = scalar_layout.parse_row(*rows[_PERIOD_ROW])
    (declared_sample_count,) = scalar_layout.parse_row(*rows[_SAMPLE_COUNT_ROW])
    return SampleSource(
        read_blocks=partial(_read_blocks, path, sample_layout, declared_sample_count.real),
        sample_rate_hz=convert_period_to_rate(period_s.real),
        carrier_hz=find_carrier_hz(title_lines),
        unit="V",
    )


def _read_blocks(path: Path, layout: TextTableLayout, declared_sample_count: float) -> Iterator[Samples]:
    unpaired = np.empty(0)  # a block may end between I and Q
    value_count = 0
    for (block,) in layout.read_blocks(path):
        value_count += len(block)
        if value_count > 2 * declared_sample_count:
            break
        values = np.concatenate([unpaired, block])
        paired, unpaired = np.split(values, [len(values) - len(values) % 2])
        if len(paired):
            yield convert_pairs_to_complex(paired.reshape(-1, 2))
    if value_count != 2 * declared_sample_count:
        raise CorruptFileError(f"MeasResult0 does not have the {declared_sample_count:,.0f} samples of MeasResult1")
