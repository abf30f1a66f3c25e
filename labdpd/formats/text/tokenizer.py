"""Splitting of text into lines, of lines into cells, and parsing of cells as numbers."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from labdpd.core.errors import InputError
from labdpd.formats.codes import FormatCode

WHITESPACE = " "  # as a delimiter, any run of whitespace
DELIMITERS = ("\t", ";", "|", ",", WHITESPACE)  # in order of precedence
COMMENT_CHARACTERS = "#%/!"
MAX_HEADER_LINES = 1000

_CHUNK_LENGTH = 2**18
_MAX_LINE_LENGTH = 2**16
# A spreadsheet error such as #N/A or #VALUE! is an invalid cell, not a comment.
_COMMENT = re.compile(r"""\s*"?(?:#(?!N/?[AV]\b|[A-Z/0]+[!?])|%|//|!)""")
_BLANK = re.compile(r"""[\s,;|"\x1a]*""")  # 0x1A is the DOS end-of-file character
_REAL = r"(?:(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:e[+-]?\d+)?|nan|inf|infinity)"
_COMPLEX = rf"(?:[+-]?{_REAL}\s*(?=[+-]))?[+-]?\s*{_REAL}\*?[ij]"
_NUMBER = re.compile(rf"[+-]?{_REAL}|{_COMPLEX}", re.ASCII)


def read_chunks(path: Path) -> Iterator[str]:
    """Yield the text of a file in chunks that end at a line boundary."""
    # Numbers are ASCII, so replaced bytes in a title of another encoding are harmless.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(_CHUNK_LENGTH):
            line_remainder = file.readline(_MAX_LINE_LENGTH + 1)
            _validate_line_length(line_remainder)
            yield text + line_remainder


def _validate_line_length(line: str) -> None:
    if len(line) > _MAX_LINE_LENGTH:
        raise InputError(
            f"a line exceeds {_MAX_LINE_LENGTH:,} characters. Save one sample per line, as UTF-8 text.",
            code=FormatCode.UNSUPPORTED_FILE_CONTENT,
        )


def is_blank(line: str) -> bool:
    """Return whether a line contains only delimiters and quotes."""
    return bool(_BLANK.fullmatch(line))


def is_comment(line: str) -> bool:
    """Return whether a line starts with #, %, // or !."""
    return bool(_COMMENT.match(line))


def has_content(line: str) -> bool:
    """Return whether a line is neither blank nor a comment."""
    return not is_blank(line) and not is_comment(line)


def list_delimiters(line: str) -> list[str]:
    """Return the delimiters that occur in a line, in order of precedence. `WHITESPACE` is always the last."""
    return [delimiter for delimiter in DELIMITERS if delimiter == WHITESPACE or delimiter in line]


def split_cells(line: str, delimiter: str) -> list[str]:
    """Return the unquoted, stripped cells of a line, without trailing empty cells."""
    _validate_line_length(line)
    if delimiter == WHITESPACE:
        line = re.sub(r"(?<=\d)\s+([+-])\s+", r"\1", line)  # MATLAB prints 1 + 2i
        line = " ".join(line.split())
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def parse_number(cell: str) -> complex | float | None:
    """Return the value of a cell such as -1.5e-3, 0,25 or (1+2i), or None if it is not a number."""
    text = cell.lower().replace("\N{MINUS SIGN}", "-").removeprefix("'")
    if text.startswith("(") and text.endswith(("i)", "j)")):  # around a real number, parentheses may mean a minus
        text = text[1:-1]
    text = text.replace("+-", "-")  # the format "%f+%fi" prints this for a negative Q
    if not _NUMBER.fullmatch(text):
        return None
    text = text.replace(",", ".")
    if text.endswith(("i", "j")):
        return complex(re.sub(r"[\s*]", "", text[:-1]) + "j")
    return float(text)
