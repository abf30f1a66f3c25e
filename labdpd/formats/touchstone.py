"""S21 from a two-port Touchstone file of version 1 or 2.

scikit-rf interprets the data. Its parser is strict about spelling, and joins rows of any length, so the text is
validated and normalized first. `skrf.Network(path)` must not be used: it tries to unpickle the file.
"""

import io
import math
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy from skrf.io.touchstone import Touchstone

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import convert_read_errors, quote_text

# The first entry of each is the format's default.
_FREQUENCY_UNITS = ("ghz", "mhz", "khz", "hz")
_NUMBER_FORMATS = ("ma", "db", "ri")
_REFERENCE_OHMS = 50
_NETWORK_ROW_LENGTH = 9  # the frequency and four complex values
_NOISE_ROW_LENGTH = 5
_CACHED_FILE_COUNT = 16


class _Line(NamedTuple):
    number: int
    text: str


def read_s21(path: Path) -> tuple[RealArray, Samples]:
    """Read the forward transmission of a 50-ohm two-port. The result is cached until the file changes.

    Args:
        path: A Touchstone file, with any extension.

    Returns:
        The frequencies in Hz, strictly increasing, and the complex S21 at each. Both arrays are read-only.

    Raises:
        InputError: If the file cannot be read, or is not a 50-ohm two-port sweep of at least two frequencies.
    """
    with convert_read_errors(path):
        status = path.stat()
        return _load_s21(path.resolve(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=_CACHED_FILE_COUNT)
def _load_s21(path: Path, mtime_ns: int, size: int) -> tuple[RealArray, Samples]:
    """Parse the file. `mtime_ns` and `size` serve only as the cache key."""
    document = io.StringIO(_normalize_document(path.read_text(encoding="utf-8-sig", errors="replace")))
    document.name = "normalized.s2p"  # scikit-rf takes the port count from the extension
    # A one-path analyzer writes -inf dB or NaN for the parameters that it does not measure.
    with np.errstate(invalid="ignore", over="ignore"):
        network = Touchstone(document)
    frequency_hz, indices = np.unique(network.f, return_index=True)  # sweep segments may overlap
    s21 = network.s[indices, 1, 0]
    frequency_hz.setflags(write=False)
    s21.setflags(write=False)
    return frequency_hz, s21


def _normalize_document(text: str) -> str:
    """Return version 2 text without comments. In version 1, scikit-rf reads a decreasing frequency as noise data."""
    option_line, sections = _split_sections(text)
    frequency_unit, number_format = _parse_options(option_line)
    keywords = {name: " ".join(line.text for line in lines).strip() for name, lines in sections.items()}
    if keywords.get("number of ports", "2") != "2" or keywords.get("matrix format", "full") != "full":
        raise _build_error("the file does not contain a full two-port matrix. Export an .s2p file.")
    _validate_reference(keywords.get("reference", str(_REFERENCE_OHMS)))

    rows = _parse_rows(sections.get("network data", sections[""]))
    data_order, s21_column = ("12_21", 5) if keywords.get("two-port data order") == "12_21" else ("21_12", 3)
    if number_format == "ma" and any(row[s21_column] < 0 for row in rows):
        raise _build_error("S21 has a negative magnitude. If the values are in dB, write DB in the option line.")
    header = ["[Version] 2.0", f"# {frequency_unit} s {number_format}", f"[Two-Port Data Order] {data_order}"]
    return "\n".join(header + [" ".join(map(repr, row)) for row in rows])


def _split_sections(text: str) -> tuple[str, dict[str, list[_Line]]]:
    """Return the first option line, and the later lines by keyword. Version 1 data has the keyword ""."""
    option_line = None
    section: list[_Line] = []
    sections = {"": section}
    for number, raw_line in enumerate(text.splitlines(), 1):
        line = raw_line.partition("!")[0].strip().lower()
        if line.startswith("#"):
            option_line = option_line or line
        elif not line or option_line is None:
            continue
        elif keyword := re.fullmatch(r"\[(.*?)\]\s*(.*)", line):
            section = sections[keyword[1]] = [_Line(number, keyword[2])]
        else:
            section.append(_Line(number, line))
    if option_line is None:
        cause = "has no option line such as `# MHz S DB R 50`" if text.strip() else "is empty"
        raise _build_error(f"the file {cause}. Export an .s2p file in ASCII or UTF-8.")
    return option_line, sections


def _parse_options(line: str) -> tuple[str, str]:
    """Return the frequency unit and the number format. Options may be omitted, and may come in any order."""
    options = line.removeprefix("#").split()
    if "r" in options:
        index = options.index("r")
        _validate_reference("".join(options[index + 1 : index + 2]))
        del options[index : index + 2]
    for option in options:
        if option not in (*_FREQUENCY_UNITS, *_NUMBER_FORMATS, "s"):
            raise _build_error(f"the option {option.upper()!r} is not supported. Export S-parameters as MA, DB or RI.")
    frequency_unit = next((option for option in options if option in _FREQUENCY_UNITS), _FREQUENCY_UNITS[0])
    number_format = next((option for option in options if option in _NUMBER_FORMATS), _NUMBER_FORMATS[0])
    return frequency_unit, number_format


def _validate_reference(text: str) -> None:
    try:
        impedances_ohms = {float(field) for field in text.replace(",", ".").split()}
    except ValueError:
        impedances_ohms = set()
    if impedances_ohms != {_REFERENCE_OHMS}:
        raise InputError(
            f"the reference impedance is {quote_text(text)}. Renormalize the file to {_REFERENCE_OHMS} ohms.",
            code=FormatCode.TOUCHSTONE_IMPEDANCE,
        )


def _parse_rows(lines: list[_Line]) -> list[list[float]]:
    """Return one row per frequency, without the noise parameters that may follow."""
    rows: list[list[float]] = []
    for line in lines:
        values = _parse_numbers(line)
        if not values:
            continue
        if rows and len(values) == _NOISE_ROW_LENGTH and values[0] <= rows[-1][0]:
            break
        if len(values) != _NETWORK_ROW_LENGTH:
            raise _build_error(
                f"line {line.number} has {len(values)} numbers, expected {_NETWORK_ROW_LENGTH}: the frequency, then "
                "S11, S21, S12 and S22. Export an .s2p file."
            )
        if not math.isfinite(values[0]):
            raise _build_error(f"line {line.number} has the frequency {values[0]}. Remove the line.")
        rows.append(values)
    if len({row[0] for row in rows}) < 2:
        raise _build_error("the file has fewer than two frequencies. Sweep the band, or specify the loss in dB.")
    return rows


def _parse_numbers(line: _Line) -> list[float]:
    text = line.text
    # A comma between digits is a decimal separator if whitespace or semicolons delimit the fields.
    if "." not in text and re.search(r"[^,][\s;]", text):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    try:
        return [float(field) for field in re.findall(r"[^\s,;]+", text)]
    except ValueError:
        raise _build_error(
            f"line {line.number} ({quote_text(line.text)}) is not a row of numbers. Start a comment with `!`."
        ) from None


def _build_error(message: str) -> InputError:
    return InputError(message, code=FormatCode.INVALID_TOUCHSTONE)
