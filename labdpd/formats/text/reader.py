"""Opening of a delimited text file as a recording."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.resampling import RATE_TOLERANCE
from labdpd.formats.binary import convert_pairs_to_complex
from labdpd.formats.codes import FormatCode
from labdpd.formats.sample_source import MAX_SAMPLES, SampleSource
from labdpd.formats.selectors import select_channel
from labdpd.formats.text.columns import find_axis_column, find_sample_columns, uses_decimal_comma
from labdpd.formats.text.header import find_header
from labdpd.formats.text.metadata import find_carrier_hz, find_period_s, find_sample_rate_hz
from labdpd.formats.text.table import TextTableLayout
from labdpd.formats.text.time_axis import estimate_sample_rate, validate_axis_steps
from labdpd.formats.text.tokenizer import read_chunks
from labdpd.formats.text.xseries import find_xseries_header, open_xseries

_MAX_LINES = 2 * MAX_SAMPLES  # an X-Series result has two lines per sample


def open_text(path: Path, selector: str | None) -> SampleSource:
    """Open a table of samples. Its first lines determine the layout, to which every later row must conform."""
    lines = _read_first_lines(path)
    if (xseries_header_index := find_xseries_header(lines)) is not None:
        select_channel(1, selector)
        return open_xseries(path, lines, xseries_header_index)

    header = find_header(lines)
    sample_columns = find_sample_columns(header, selector)
    axis_column = find_axis_column(header, sample_columns)
    columns = sample_columns if axis_column is None else (*sample_columns, axis_column)
    layout = TextTableLayout(
        first_row_index=header.first_row_index,
        delimiter=header.delimiter,
        has_decimal_comma=uses_decimal_comma(header, columns),
        column_count=header.column_count,
        columns=columns,
        complex_column=sample_columns[0] if len(sample_columns) == 1 else None,
    )

    title_lines = lines[: header.first_row_index]
    sample_rate_hz = find_sample_rate_hz(title_lines)
    rate_tolerance = RATE_TOLERANCE
    if sample_rate_hz is None and axis_column is not None and header.column_names:
        times = np.asarray(next(layout.read_blocks(path))[-1], np.float64)
        validate_axis_steps(times)
        sample_rate_hz, rate_tolerance = estimate_sample_rate(header.column_names[axis_column], times)
    return SampleSource(
        read_blocks=partial(_read_samples, path, layout, has_axis=axis_column is not None),
        sample_rate_hz=sample_rate_hz,
        carrier_hz=find_carrier_hz(title_lines),
        unit="" if find_period_s(title_lines) is None else "V",  # XDelta identifies an 89600 recording
        rate_tolerance=rate_tolerance,
    )


def _read_first_lines(path: Path) -> list[str]:
    """Return the lines of the first chunk. Reject a file that is too large before minutes are spent parsing it."""
    text = next(read_chunks(path), "")
    lines = text.split("\n")
    estimated_line_count = path.stat().st_size * len(lines) // max(len(text), 1)
    if estimated_line_count > _MAX_LINES:
        raise InputError(
            f"about {estimated_line_count:,} lines exceed the limit of {MAX_SAMPLES:,} samples. "
            "Split the recording into shorter files.",
            code=FormatCode.RECORDING_TOO_LARGE,
        )
    return lines


def _read_samples(path: Path, layout: TextTableLayout, *, has_axis: bool) -> Iterator[Samples]:
    previous_axis_value: RealArray = np.empty(0)  # carried over, to check the step between blocks
    for vectors in layout.read_blocks(path):
        if has_axis:
            axis_values = np.concatenate([previous_axis_value, vectors[-1]], dtype=np.float64)
            validate_axis_steps(axis_values)
            previous_axis_value = axis_values[-1:]
        if layout.complex_column is None:
            yield convert_pairs_to_complex(np.column_stack(vectors[:2]))
        else:
            yield vectors[0].astype(np.complex128)
