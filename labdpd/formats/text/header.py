"""Detection of the first data row, the column names and the delimiter of a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from labdpd.core.errors import InputError
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import quote_text
from labdpd.formats.selectors import find_iq_pairs
from labdpd.formats.text.metadata import is_metadata
from labdpd.formats.text.tokenizer import (
    COMMENT_CHARACTERS,
    DELIMITERS,
    MAX_HEADER_LINES,
    WHITESPACE,
    has_content,
    is_blank,
    is_comment,
    list_delimiters,
    parse_number,
    split_cells,
)

_PREVIEW_LINE_COUNT = 200
_DECIMAL_COMMA_PREVIEW_LINE_COUNT = 99
_MAX_NUMERIC_TITLE_LINES = 2  # more numeric lines than this are data, so no column names can follow

_POLAR_NAMES = re.compile(r"(?i)\b(?:mag|magnitude|abs|amp|amplitude)\b.*\b(?:phase|angle|arg)\b")
# A cell of a row of units or rules. U+FFFD replaces a micro sign in another encoding.
_UNIT_CELL = re.compile(r"(?i)[\[(]?(?:[mun\xb5\u03bc\ufffd]?[vs]|volts?|sec|seconds?|a\.?u\.?|[-=:]*)[\])]?")
_CORRUPT_ROW_START = re.compile(r"[\s\"(]*[-+.#]*\d+[.,]\d+(?![.\d])|\s*#")  # a decimal number or a spreadsheet error
_DECIMAL_COMMA_START = re.compile(r"-0,\d|-?\d+,0\d")  # -0,5 and 1,05 cannot be two integers


@dataclass(frozen=True)
class TableHeader:
    """The structure of a table, as its first lines show it.

    Attributes:
        first_row_index: The zero-based line index of the first data row.
        column_names: The names, or an empty list if the table has none.
        delimiter: One of `DELIMITERS`.
        preview_rows: The cells of the first data rows, at least one.
    """

    first_row_index: int
    column_names: list[str]
    delimiter: str
    preview_rows: list[list[str]]

    @property
    def column_count(self) -> int:
        """The number of columns."""
        return len(self.column_names) or len(self.preview_rows[0])

    def get_cells(self, column: int) -> list[str]:
        """Return the cells of a column in the preview rows."""
        return [row[column] for row in self.preview_rows if column < len(row)]


def find_header(lines: Sequence[str]) -> TableHeader:
    """Find the table in the first lines of a file.

    Raises:
        InputError: If there is no table, or a line above it may be a sample.
    """
    numeric_rows: dict[int, str] = {}  # the delimiter by line index
    for index, line in enumerate(lines[:MAX_HEADER_LINES]):
        if delimiter := _detect_delimiter(line):
            numeric_rows[index] = delimiter
            if len(numeric_rows) > _MAX_NUMERIC_TITLE_LINES:
                break
        elif (names := _parse_iq_names(line)) and (header := _find_named_table(lines, index, names)):
            for row_index, row_delimiter in numeric_rows.items():
                if len(split_cells(lines[row_index], row_delimiter)) == len(names):
                    raise _build_ambiguous_line_error(lines, row_index)
            return header
    if not numeric_rows:
        raise InputError(
            "the file has neither samples below columns named I and Q, nor a row of only numbers. "
            "Save the samples as UTF-8 text, in columns named I and Q.",
            code=FormatCode.NO_IQ_DATA,
        )
    first_row_index = min(numeric_rows)
    return _find_table_without_iq_names(lines, first_row_index, numeric_rows[first_row_index])


def _detect_delimiter(line: str) -> str | None:
    """Return the delimiter that splits a line into numbers, or None."""
    for delimiter in list_delimiters(line):
        cells = [cell for cell in split_cells(line, delimiter) if cell]
        if cells and all(parse_number(cell) is not None for cell in cells):
            return delimiter
    return None


def _parse_iq_names(line: str) -> list[str]:
    """Return the cells of a line or comment if they include an I/Q pair, and otherwise an empty list."""
    if is_comment(line):
        line = line.lstrip(COMMENT_CHARACTERS + " ")
    for delimiter in DELIMITERS:
        names = split_cells(line, delimiter)
        if find_iq_pairs(names):
            return names
    return []


def _find_named_table(lines: Sequence[str], names_index: int, names: list[str]) -> TableHeader | None:
    """Return the table below a line of I/Q names, or None if that line is a title."""
    row_index = _find_first_row(lines, names_index)
    if row_index is None:
        return None
    row = lines[row_index]
    if _parse_iq_names(row) or is_metadata(row):
        return None

    iq_columns = next(iter(find_iq_pairs(names).values()))
    # Prose such as "I and Q samples" has more than two words, and the next title line starts with no digit.
    may_be_title = len(names) > 2 and not re.match(r"\W*\d", row)
    for delimiter in DELIMITERS:
        cells = split_cells(row, delimiter)
        if max(iq_columns) < len(cells) <= len(names):
            number_count = sum(parse_number(cells[column]) is not None for column in iq_columns)
            if number_count >= (2 if may_be_title and delimiter == WHITESPACE else 1):
                return _build_header(lines, row_index, names, delimiter)

    # The row is invalid. Below real column names, the parser must report it rather than skip it as a title.
    if not may_be_title:
        for delimiter in DELIMITERS:
            if delimiter != WHITESPACE and split_cells(lines[names_index], delimiter) == names:
                return _build_header(lines, row_index, names, delimiter)
    return None


def _find_first_row(lines: Sequence[str], names_index: int) -> int | None:
    """Return the index of the first line with content below the column names and an optional row of units."""
    stop_index = min(names_index + MAX_HEADER_LINES, len(lines))
    indices = (index for index in range(names_index + 1, stop_index) if has_content(lines[index]))
    first_index = next(indices, None)
    if first_index is not None and _is_unit_row(lines[first_index]):
        return next(indices, None)
    return first_index


def _is_unit_row(line: str) -> bool:
    return any(all(map(_UNIT_CELL.fullmatch, split_cells(line, delimiter))) for delimiter in DELIMITERS)


def _find_table_without_iq_names(lines: Sequence[str], row_index: int, delimiter: str) -> TableHeader:
    """Return the table whose first numeric line is `row_index`."""
    cells = split_cells(lines[row_index], delimiter)
    # pandas labels unnamed columns 0 and 1, after an empty cell if it writes the index.
    if [cell for cell in cells if cell] == ["0", "1"] or cells == ["", "0"]:
        if not cells[0]:
            return _build_header(lines, row_index + 1, [], delimiter)
        if any("." in line for line in lines[row_index + 1 : row_index + 3]):
            raise _build_ambiguous_line_error(lines, row_index)

    preview = lines[row_index : row_index + _DECIMAL_COMMA_PREVIEW_LINE_COUNT]
    if len(cells) == 2 and delimiter == "," and any(map(_DECIMAL_COMMA_START.match, preview)):
        delimiter = WHITESPACE  # one column with decimal commas
    return _build_header(lines, row_index, _parse_names_above(lines, row_index, delimiter, len(cells)), delimiter)


def _parse_names_above(lines: Sequence[str], row_index: int, delimiter: str, column_count: int) -> list[str]:
    """Return the column names in the last non-blank line above `row_index`, or an empty list if it has none."""
    index = next((index for index in reversed(range(row_index)) if not is_blank(lines[index])), None)
    if index is None or is_metadata(lines[index]):
        return []
    line = lines[index]
    if _POLAR_NAMES.search(line.replace("_", " ")):
        raise InputError(
            f"line {index + 1} ({quote_text(line)}) names magnitude and phase. Save I and Q instead.",
            code=FormatCode.UNSUPPORTED_FILE_CONTENT,
        )
    if is_comment(line):
        return []
    cells = split_cells(line, delimiter)
    names = cells if len(cells) == column_count else []
    if _CORRUPT_ROW_START.match(line) or any(parse_number(name) is not None for name in names):
        raise _build_ambiguous_line_error(lines, index)
    return names


def _build_header(lines: Sequence[str], row_index: int, names: list[str], delimiter: str) -> TableHeader:
    preview = lines[row_index : row_index + _PREVIEW_LINE_COUNT]
    rows = [split_cells(line, delimiter) for line in preview if has_content(line)]
    if not rows:
        raise InputError("the table has no rows. Export the recording again.", code=FormatCode.EMPTY_FILE)
    return TableHeader(row_index, names, delimiter, rows)


def _build_ambiguous_line_error(lines: Sequence[str], index: int) -> InputError:
    return InputError(
        f"line {index + 1} ({quote_text(lines[index])}) may be a sample or a title. Correct or remove it, and put "
        "the line I,Q directly above the first sample.",
        code=FormatCode.AMBIGUOUS_TEXT_HEADER,
    )
