"""The sample rate and the carrier frequency in the lines above a table."""

import re
from collections.abc import Iterable, Iterator, Sequence

from labdpd.core.errors import InputError
from labdpd.core.units import HERTZ
from labdpd.formats.sample_rate import PERIOD_NAME, RATE_NAMES, convert_period_to_rate, get_common_rate
from labdpd.formats.selectors import normalize_name

_CARRIER_NAMES = ("inputcenter", "carrierhz", "centerfrequency")
_MAX_FIELD_LENGTH = 200  # bounds the backtracking of _FIELD
_FIELD = re.compile(
    r"""
    [\s#%/!"]*                                          # comment marker
    (?P<name>[A-Za-z][A-Za-z_ ]{1,30}?) \s*
    (?:[(\[] (?P<name_unit>[\w/]+) [)\]])?              # as in "fs (MHz)"
    [\s"]* [\s,;:=] [\s"]*                              # separator
    (?P<value>\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?) [\s,;"]*
    (?P<unit>[A-Za-z/]*) [\s,;"]*
    """,
    re.VERBOSE | re.ASCII,
)
_AMBIGUOUS_VALUE = re.compile(r"[1-9]\d{0,2},\d{3}")  # in 122,880 the comma may separate decimals or thousands
_KEYSIGHT_89600_KEY = re.compile(
    r"\W*(?:Y\d*(?:_\d+)?\W*$|(?:[XY](?:Start|Delta|Domain|Unit)|Input[A-Z]|FreqValid|NextItem))"
)


def is_metadata(line: str) -> bool:
    """Return whether a line is a known metadata field, and therefore neither a sample nor the column names."""
    return bool(_KEYSIGHT_89600_KEY.match(line)) or any(_find_fields([line], RATE_NAMES + _CARRIER_NAMES))


def find_period_s(lines: Iterable[str]) -> float | None:
    """Return the sample period `XDelta` of an 89600 recording, or None."""
    return next((value for value, _ in _find_fields(lines, [PERIOD_NAME])), None)


def find_sample_rate_hz(lines: Sequence[str]) -> float | None:
    """Return the rate in lines such as "Sample rate: 92.16 MHz" or "XDelta,1e-8", or None unless they all agree."""
    rates_hz = list(_find_frequencies_hz(lines, RATE_NAMES))
    if (period_s := find_period_s(lines)) is not None:
        rates_hz.append(convert_period_to_rate(period_s))
    return get_common_rate(rates_hz)


def find_carrier_hz(lines: Iterable[str]) -> float | None:
    """Return the frequency in a line such as "InputCenter,850e6", or None."""
    return next(_find_frequencies_hz(lines, _CARRIER_NAMES), None)


def _find_frequencies_hz(lines: Iterable[str], names: Sequence[str]) -> Iterator[float]:
    for value, unit in _find_fields(lines, names):
        try:
            yield HERTZ.parse(f"{value} {unit}")
        except InputError:
            continue  # "fs = 100" has no evident unit, so the caller must specify the rate


def _find_fields(lines: Iterable[str], names: Sequence[str]) -> Iterator[tuple[float, str]]:
    """Yield the value and the unit of each field whose normalized name is in `names`."""
    for line in lines:
        field = _FIELD.fullmatch(line) if len(line) < _MAX_FIELD_LENGTH else None
        if field and normalize_name(field["name"]) in names and not _AMBIGUOUS_VALUE.fullmatch(field["value"]):
            yield float(field["value"].replace(",", ".")), field["unit"] or field["name_unit"] or ""
