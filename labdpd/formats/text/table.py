"""Parsing of table rows. A line that is not a valid row, a comment or blank is an error with its line number."""

import cmath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labdpd.core.errors import InputError
from labdpd.formats.binary import NumericArray
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import quote_text
from labdpd.formats.text.tokenizer import (
    COMMENT_CHARACTERS,
    WHITESPACE,
    has_content,
    parse_number,
    read_chunks,
    split_cells,
)

_ROW_REMEDY = "Correct the line, or remove it if it is not a sample."
_GROUPED_NUMBER = re.compile(r"[+-]?\d{1,3}(?:[.,'\s]\d{3})+(?:[.,]\d+)?")  # 1,921.27 or 1 921,27
_ACCOUNTING_NUMBER = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-")  # (0.5) or 0.5-


@dataclass(frozen=True, kw_only=True)
class TextTableLayout:
    """The dialect of a table, and the columns to read.

    Attributes:
        first_row_index: The zero-based line index of the first data row.
        delimiter: The cell delimiter.
        has_decimal_comma: Whether the decimal separator is a comma.
        column_count: The maximum number of cells in a row.
        columns: The zero-based columns to read.
        complex_column: The one of `columns` that has complex cells, if any.
    """

    first_row_index: int
    delimiter: str
    has_decimal_comma: bool
    column_count: int
    columns: tuple[int, ...]
    complex_column: int | None = None

    def read_blocks(self, path: Path) -> Iterator[list[NumericArray]]:
        """Yield non-empty blocks of rows, each as one vector per entry of `columns`.

        Raises:
            InputError: If a row is invalid.
        """
        line_number = self.first_row_index + 1
        for chunk_index, text in enumerate(read_chunks(path)):
            if chunk_index == 0:  # the header lies within the first chunk
                text = "".join(text.split("\n", self.first_row_index)[self.first_row_index :])
            lines = self._convert_to_numpy_syntax(text).split("\n")
            vectors = self._parse_vectorized(text, lines) or self._parse_row_by_row(text, line_number)
            line_number += len(lines) - 1
            if len(vectors[0]):
                yield vectors

    def parse_row(self, line: str, line_number: int) -> list[complex]:
        """Return the values of `columns` in one line.

        Raises:
            InputError: If the line has the wrong number of cells, or a cell is not a finite number.
        """
        cells = split_cells(line, self.delimiter)
        if not max(self.columns) < len(cells) <= self.column_count:
            raise InputError(
                f"line {line_number} ({quote_text(line)}) has a cell count of {len(cells)}, expected "
                f"{self.column_count}. {_ROW_REMEDY}",
                code=FormatCode.INVALID_TEXT_ROW,
            )
        return [self._parse_cell(cells[column], column, line_number) for column in self.columns]

    def _convert_to_numpy_syntax(self, text: str) -> str:
        text = text.replace('"', "")
        if self.has_decimal_comma:
            text = text.replace(",", ".")
        if self.complex_column is not None:
            text = text.replace("i", "j")
        return text

    def _parse_vectorized(self, text: str, numpy_lines: list[str]) -> list[NumericArray] | None:
        """Parse a chunk with NumPy, or return None unless all of its rows are valid and uniform."""
        first_line = next(filter(str.strip, numpy_lines), None)
        if first_line is None or (self.has_decimal_comma and "." in text):
            return None
        # A commented-out row would parse as data if its marker were in a column that is not read.
        if 0 not in self.columns and any(character in text for character in COMMENT_CHARACTERS):
            return None
        delimiter = None if self.delimiter == WHITESPACE else self.delimiter
        field_count = max(len(first_line.split(delimiter)), max(self.columns) + 1)
        fields = [(str(column), self._get_dtype(column)) for column in range(field_count)]
        try:
            rows = np.loadtxt(numpy_lines, fields, comments=None, delimiter=delimiter, ndmin=1)
        except ValueError:
            return None
        vectors = [rows[str(column)] for column in self.columns]
        has_extra_cells = any((rows[str(column)] != "").any() for column in range(self.column_count, field_count))
        if has_extra_cells or not all(np.isfinite(vector).all() for vector in vectors):
            return None
        return vectors

    def _parse_row_by_row(self, text: str, first_line_number: int) -> list[NumericArray]:
        rows = [
            self.parse_row(line, line_number)
            for line_number, line in enumerate(text.split("\n"), first_line_number)
            if has_content(line)
        ]
        return [
            np.array([row[index] for row in rows], self._get_dtype(column)) for index, column in enumerate(self.columns)
        ]

    def _parse_cell(self, cell: str, column: int, line_number: int) -> complex:
        value = parse_number(cell)
        separator_name, other_separator = ("comma", ".") if self.has_decimal_comma else ("point", ",")
        if value is None:
            code, explanation = _diagnose_invalid_cell(cell)
        elif isinstance(value, complex) and column != self.complex_column:
            code, explanation = FormatCode.INVALID_TEXT_ROW, f"is not a real number. {_ROW_REMEDY}"
        elif not cmath.isfinite(value):
            code, explanation = FormatCode.NON_FINITE_VALUE, f"is NaN or infinite. {_ROW_REMEDY}"
        elif other_separator in cell:
            code = FormatCode.AMBIGUOUS_NUMBER_FORMAT
            explanation = f"does not use the decimal {separator_name} of the other rows. {_ROW_REMEDY}"
        else:
            return value
        raise InputError(f"line {line_number}, column {column + 1}: {quote_text(cell)} {explanation}", code=code)

    def _get_dtype(self, column: int) -> str:
        if column == self.complex_column:
            return "c16"
        return "f8" if column in self.columns else "U1"  # one character shows whether an unread cell is empty


def _diagnose_invalid_cell(cell: str) -> tuple[FormatCode, str]:
    """Return the code, and the cause and remedy, for a cell that is not a number."""
    if _GROUPED_NUMBER.fullmatch(cell):
        return FormatCode.AMBIGUOUS_NUMBER_FORMAT, "has a thousands separator. Export without digit grouping."
    if _ACCOUNTING_NUMBER.fullmatch(cell):
        return FormatCode.AMBIGUOUS_NUMBER_FORMAT, "has an accounting sign. Export negative numbers as in -0.5."
    return FormatCode.INVALID_TEXT_ROW, f"{'is not a number' if cell else 'is empty'}. {_ROW_REMEDY}"
