"""Parsers of SCPI replies, for the `parse` argument of `Link.ask`.

They accept the variations between vendors in case, quoting, sign and unit suffix. A parser raises `ValueError` for
a reply of another type, and `Link.ask` converts that to a `LinkError`.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from labdpd_instruments.interfaces import Identity

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_NUMBER_WITH_UNIT = re.compile(rf"({_NUMBER.pattern}) *(?:V|A|HZ|DBM?|S)?")
_ERROR_QUEUE_ENTRY = re.compile(r"\s*([-+]?\d+)\s*(?:,(.*))?", re.DOTALL)
_BOOLEAN_KEYWORDS = {"ON": True, "YES": True, "OFF": False, "NO": False}
_QUOTES_AND_WHITESPACE = "\"' \t\r\n\0"
_SCPI_INFINITY = 9.9e37  # SCPI encodes infinity as 9.9e37 and NaN as 9.91e37


@dataclass(frozen=True)
class ErrorQueueEntry:
    """One reply to `SYST:ERR?`.

    Attributes:
        number: The SCPI error number. 0 means that the queue is empty.
        description: The instrument's text, without quotes.
    """

    number: int
    description: str

    def __str__(self) -> str:
        return f"{self.number} ({self.description})"


def number(reply: str) -> float:
    """Parse one finite number.

    Args:
        reply: A decimal number with an optional unit (V, A, Hz, dB, dBm or s), such as `+2.8E+01` or `28.000 V`.

    Returns:
        The value, without the unit.

    Raises:
        ValueError: If `reply` is not a number, or is the SCPI encoding of infinity or NaN.
    """
    match = _NUMBER_WITH_UNIT.fullmatch(parse_keyword(reply))
    if match is None or abs(float(match[1])) >= _SCPI_INFINITY:
        raise ValueError("expected a finite number")
    return float(match[1])


def integer(reply: str) -> int:
    """Parse a status register or a count.

    Args:
        reply: Any reply that `number` accepts, such as `+16` or `1.6E+01`.

    Returns:
        The value, rounded to the nearest integer.

    Raises:
        ValueError: If `reply` is not a finite number.
    """
    return round(number(reply))


def flag(reply: str) -> bool:
    """Parse a Boolean.

    Args:
        reply: `1`, `ON`, `YES`, `0`, `OFF` or `NO`, in any case. The digits may be in any numeric format.

    Returns:
        True for `1`, `ON` and `YES`.

    Raises:
        ValueError: If `reply` is none of these.
    """
    keyword = parse_keyword(reply)
    if keyword in _BOOLEAN_KEYWORDS:
        return _BOOLEAN_KEYWORDS[keyword]
    if not _NUMBER.fullmatch(keyword) or float(keyword) not in (0, 1):
        raise ValueError("expected ON, OFF, 1 or 0")
    return float(keyword) == 1


def parse_keyword(reply: str) -> str:
    """Return `reply` in upper case, without surrounding quotes, whitespace or NUL characters."""
    return reply.strip(_QUOTES_AND_WHITESPACE).upper()


def parse_numbers(reply: str) -> list[float]:
    """Parse a list of numbers.

    Args:
        reply: Numbers with any separators, such as `1.5,2` or `"3.51, 0.50"`.

    Returns:
        Every number in `reply`, in order.

    Raises:
        ValueError: If `reply` contains no number, or one that overflows a float.
    """
    values = [float(text) for text in _NUMBER.findall(reply)]
    if not values or not all(map(math.isfinite, values)):
        raise ValueError("expected a list of finite numbers")
    return values


def parse_error_entry(reply: str) -> ErrorQueueEntry:
    """Parse a reply to `SYST:ERR?`.

    Args:
        reply: An error number with an optional description, such as `+0,"No error"`.

    Raises:
        ValueError: If `reply` does not have that form.
    """
    match = _ERROR_QUEUE_ENTRY.fullmatch(reply)
    if match is None:
        raise ValueError("expected an error queue entry")
    return ErrorQueueEntry(int(match[1]), (match[2] or "").strip(_QUOTES_AND_WHITESPACE))


def parse_identity(reply: str) -> Identity | None:
    """Parse a reply to `*IDN?`.

    Args:
        reply: `maker,model,serial,firmware`. The last two fields are optional.

    Returns:
        The identity, or None if `reply` does not have that form, as with a late reply to an earlier query.
    """
    fields = [field.strip(_QUOTES_AND_WHITESPACE) for field in reply.split(",", 3)]
    if len(fields) < 2 or not fields[0][:1].isalpha():
        return None
    fields += [""] * (4 - len(fields))
    maker, model, serial, firmware = fields
    return Identity(maker, model, serial, firmware)


def parse_options(reply: str) -> tuple[str, ...]:
    """Return the option names in a reply to `*OPT?`, omitting the `0` that denotes an absent option."""
    return tuple(option for option in re.findall(r"[^\s,;\"']+", reply) if option != "0")


def normalize_options(options: Iterable[str]) -> list[str]:
    """Return the option names in upper case and without a model prefix, such as `B10` for `SMW-B10`."""
    return [option.upper().rpartition("-")[2] for option in options]
