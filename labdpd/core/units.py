"""Parsing and formatting of physical quantities such as "850 MHz"."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from labdpd.core.errors import InputError

_QUANTITY_PATTERN = re.compile(r"(?P<number>[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*(?P<symbol>[^\d\s.,]*)")
_SAMPLE_RATE_EXPONENTS = {
    prefix + symbol: exponent
    for prefix, exponent in {"": 0, "k": 3, "M": 6, "G": 9}.items()
    for symbol in ("S/s", "Sa/s", "sps")
}
# Below the smallest NR subcarrier spacing (15 kHz), and above any FR1 carrier frequency written in MHz.
_MIN_UNITLESS_FREQUENCY_HZ = 1e4


class QuantityError(InputError):
    """Text is not a valid quantity in the expected unit."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Unit:
    """A physical unit and its accepted spellings.

    Attributes:
        symbol: The base unit, in which all float values are expressed.
        example: A typical quantity, for error messages.
        exponents: The power of ten of each accepted symbol relative to the base unit, in order of preference for
            formatting.
        linear_references_db: For a logarithmic unit, the level of one of each accepted linear unit, such as 30 for "W".
        min_unitless_magnitude: The smallest magnitude at which a number without a unit is unambiguous.
    """

    symbol: str
    example: str
    exponents: Mapping[str, int]
    linear_references_db: Mapping[str, float] = field(default_factory=dict)
    min_unitless_magnitude: float = 0.0

    def parse(self, value: object) -> float:
        """Convert a quantity to the base unit.

        Args:
            value: A number, or text with a number and an optional symbol. The symbol is case-insensitive, since no
                unit here accepts both the prefixes milli and mega.

        Returns:
            The finite value in `symbol`.

        Raises:
            QuantityError: If `value` is not a number, or if its unit is wrong, or is missing where one is required.
        """
        match = _QUANTITY_PATTERN.fullmatch(str(value).strip().replace("\N{MINUS SIGN}", "-"))
        if not match:
            raise self._build_error(f"{value!r} is not a number with a unit")
        # Decimal scaling makes "0.85 GHz" and "850 MHz" the same float.
        number = Decimal(match["number"])
        symbol = match["symbol"].casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
        if not symbol and abs(number) < self.min_unitless_magnitude:
            raise self._build_error(f"{value} needs a unit")
        converted = self._convert_to_base_unit(number, symbol) if symbol else float(number)
        if converted is None:
            raise self._build_error(f"{value!r} cannot be converted to {self.symbol}")
        if not math.isfinite(converted):
            raise self._build_error(f"{value!r} exceeds the floating-point range")
        return converted

    def format(self, value: float) -> str:
        """Return `value`, given in the base unit, as text that `parse` converts back to exactly the same float."""
        symbol = self.select_symbol(value)
        number = Decimal(repr(float(value))).scaleb(-self.exponents[symbol]).normalize()
        return f"{number:f} {symbol}"

    def select_symbol(self, value: float) -> str:
        """Return the first symbol in which the magnitude of `value` is at least 1, or else the base unit."""
        symbols = (symbol for symbol, exponent in self.exponents.items() if abs(value) >= 10.0**exponent)
        return next(symbols, self.symbol)

    def _convert_to_base_unit(self, number: Decimal, casefolded_symbol: str) -> float | None:
        for symbol, exponent in self.exponents.items():
            if symbol.casefold() == casefolded_symbol:
                return float(number.scaleb(exponent))
        for symbol, reference_db in self.linear_references_db.items():
            if symbol.casefold() == casefolded_symbol and float(number) > 0:
                return 10 * math.log10(number) + reference_db
        return None

    def _build_error(self, cause: str) -> QuantityError:
        return QuantityError(f"{cause}. Example: {self.example}.")


HERTZ = Unit(
    symbol="Hz",
    example="850 MHz",
    exponents={"GHz": 9, "MHz": 6, "kHz": 3, "Hz": 0, **_SAMPLE_RATE_EXPONENTS},
    min_unitless_magnitude=_MIN_UNITLESS_FREQUENCY_HZ,
)
DBM = Unit(
    symbol="dBm", example="31 dBm", exponents={"dBm": 0}, linear_references_db={"W": 30.0, "mW": 0.0, "uW": -30.0}
)
DECIBELS = Unit(symbol="dB", example="40 dB", exponents={"dB": 0})
DBC = Unit(symbol="dBc", example="-50 dBc", exponents={"dBc": 0, "dB": 0})
VOLTS = Unit(symbol="V", example="28 V", exponents={"V": 0, "mV": -3})
PERCENT = Unit(symbol="%", example="2 %", exponents={"%": 0})
# Currents and times are as often written with the prefix milli as without, so they always need their unit.
AMPERES = Unit(symbol="A", example="50 mA", exponents={"A": 0, "mA": -3, "uA": -6}, min_unitless_magnitude=math.inf)
SECONDS = Unit(symbol="s", example="0.5 ms", exponents={"s": 0, "ms": -3, "us": -6}, min_unitless_magnitude=math.inf)
