"""SCPI parameter types: numbers with units, Booleans and mnemonics."""

import math
import re
from dataclasses import dataclass
from typing import Protocol

from labdpd_sim.scpi.errors import ErrorCode, ScpiError

_NUMBER = re.compile(r"(?P<value>[+-]?(?:\d+\.?\d*|\.\d+)(?:E[+-]?\d+)?)\s*(?P<suffix>[A-Z]*)")
_PREFIX_MULTIPLIERS = {"": 1.0, "G": 1e9, "K": 1e3, "M": 1e-3, "U": 1e-6, "N": 1e-9}
_BOOLEAN_VALUES = {"OFF": False, "0": False, "ON": True, "1": True}


def get_short_form(mnemonic: str) -> str:
    """Return the short form of a mnemonic, such as `FREQ` for `FREQuency`."""
    return re.sub("[a-z]", "", mnemonic)


class ParameterType[T](Protocol):
    """The conversion between a setting's value and its SCPI text."""

    def parse_token(self, token: str) -> T:
        """Return the value of an upper-case token, or raise `ScpiError`."""

    def format_value(self, value: T) -> str:
        """Return the query response for a value."""


@dataclass(frozen=True)
class Number:
    """A decimal number with an optional unit suffix, or `MIN` or `MAX`.

    Attributes:
        minimum: The lowest value.
        maximum: The highest value.
        unit: The base unit in upper case, such as `HZ`.
        step: The resolution to which values are rounded, or 0 for none.
        clamp: Whether a value out of range is set to the nearest limit instead of raising error -222.
    """

    minimum: float
    maximum: float
    unit: str = ""
    step: float = 0.0
    clamp: bool = False

    def parse_token(self, token: str) -> float:
        """Return the value in the base unit.

        Raises:
            ScpiError: If the token is not a number (-104), has another unit (-131) or is out of range (-222).
        """
        # On a negative supply rail, MIN and MAX refer to the magnitude.
        is_negative_range = self.maximum <= 0
        if token in ("MIN", "MINIMUM"):
            return self.maximum if is_negative_range else self.minimum
        if token in ("MAX", "MAXIMUM"):
            return self.minimum if is_negative_range else self.maximum
        match = _NUMBER.fullmatch(token)
        if not match:
            raise ScpiError(ErrorCode.DATA_TYPE_ERROR)
        value = float(match["value"]) * self._get_multiplier(match["suffix"])
        if not math.isfinite(value) or not (self.clamp or self.minimum <= value <= self.maximum):
            raise ScpiError(ErrorCode.DATA_OUT_OF_RANGE)
        value = min(max(value, self.minimum), self.maximum)
        return round(value / self.step) * self.step if self.step else value

    def format_value(self, value: float) -> str:
        """Return the value with up to 12 significant digits."""
        return f"{value:.12g}"

    def _get_multiplier(self, suffix: str) -> float:
        # The prefix M means milli, except in MHZ.
        if suffix == "MHZ" and self.unit == "HZ":
            return 1e6
        prefix = suffix.removesuffix(self.unit)
        if prefix not in _PREFIX_MULTIPLIERS or (suffix and prefix == suffix):
            raise ScpiError(ErrorCode.INVALID_SUFFIX)
        return _PREFIX_MULTIPLIERS[prefix]


class Integer(Number):
    """A `Number` whose value is an `int`."""

    def parse_token(self, token: str) -> int:
        """Return the value, truncated after any rounding to `step`."""
        return int(super().parse_token(token))


@dataclass(frozen=True)
class Boolean:
    """`ON`, `OFF`, `1` or `0`. Queries return `off_text` or `on_text`."""

    off_text: str = "0"
    on_text: str = "1"

    def parse_token(self, token: str) -> bool:
        """Return the state, or raise `ScpiError` (-224)."""
        if token not in _BOOLEAN_VALUES:
            raise ScpiError(ErrorCode.ILLEGAL_PARAMETER_VALUE)
        return _BOOLEAN_VALUES[token]

    def format_value(self, value: bool) -> str:  # noqa: FBT001
        """Return the text of a state."""
        return self.on_text if value else self.off_text


class Choice:
    """One of several mnemonics, accepted in long or short form and stored in short form."""

    def __init__(self, *mnemonics: str) -> None:
        self._short_forms: dict[str, str] = {}
        for mnemonic in mnemonics:
            short_form = get_short_form(mnemonic)
            self._short_forms[mnemonic.upper()] = short_form
            self._short_forms[short_form] = short_form

    def parse_token(self, token: str) -> str:
        """Return the short form, or raise `ScpiError` (-224)."""
        if token not in self._short_forms:
            raise ScpiError(ErrorCode.ILLEGAL_PARAMETER_VALUE)
        return self._short_forms[token]

    def format_value(self, value: str) -> str:
        """Return the short form unchanged."""
        return value
