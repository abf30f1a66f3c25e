import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.core.units import AMPERES, DBC, DBM, DECIBELS, HERTZ, PERCENT, SECONDS, VOLTS, QuantityError

UNITS = st.sampled_from([AMPERES, DBC, DBM, DECIBELS, HERTZ, PERCENT, SECONDS, VOLTS])


@pytest.mark.parametrize(
    ("unit", "value", "expected"),
    [
        (HERTZ, "850 MHz", 850e6),
        (HERTZ, " 0.85ghz ", 850e6),
        (HERTZ, "850\N{NO-BREAK SPACE}MHz", 850e6),
        (HERTZ, "92.16 MSa/s", 92.16e6),
        (HERTZ, "850e6", 850e6),
        (HERTZ, 15_000, 15e3),
        (DBM, "+31 dBm", 31),
        (DBM, "10 W", 40),
        (DBM, "100mW", 20),
        (DBM, "1 \N{MICRO SIGN}W", -30),
        (DBC, "-50 dB", -50),
        (VOLTS, "\N{MINUS SIGN}2400 mV", -2.4),
        (VOLTS, 28.5, 28.5),
        (AMPERES, "50 MA", 0.05),
        (SECONDS, ".5 ms", 0.0005),
        (SECONDS, "500 \N{GREEK SMALL LETTER MU}s", 0.0005),
        (PERCENT, "2%", 2),
    ],
)
def test_parse_returns_value_in_base_unit(unit, value, expected):
    assert unit.parse(value) == expected


@pytest.mark.parametrize(
    ("unit", "value"),
    [
        (HERTZ, 850),
        (AMPERES, 50),
        (SECONDS, "0.5"),
        (DBM, "31 V"),
        (DBM, "31 dB"),
        (DBM, "0 W"),
        (DBM, "-1 W"),
        (DECIBELS, "1 W"),
        (VOLTS, "2,5 V"),
        (VOLTS, "1 000 mV"),
        (VOLTS, ""),
        (VOLTS, True),
        (VOLTS, math.nan),
        (VOLTS, math.inf),
        pytest.param(VOLTS, "9" * 400, id="overflow"),
    ],
)
def test_parse_rejects_invalid_or_ambiguous_quantity(unit, value):
    with pytest.raises(QuantityError) as error:
        unit.parse(value)
    assert str(value) in str(error.value)


@pytest.mark.parametrize(
    ("unit", "value", "expected"),
    [
        (HERTZ, 850e6, "850 MHz"),
        (HERTZ, 1e9, "1 GHz"),
        (VOLTS, -0.25, "-250 mV"),
        (AMPERES, 0, "0 A"),
        (SECONDS, 0.0005, "500 us"),
        (DBC, -50.0, "-50 dBc"),
        (DBC, -0.5, "-0.5 dBc"),
    ],
)
def test_format_selects_prefix(unit, value, expected):
    assert unit.format(value) == expected


@settings(derandomize=True, deadline=None, max_examples=500)
@given(unit=UNITS, value=st.floats(allow_nan=False, allow_infinity=False))
def test_parse_inverts_format_exactly(unit, value):
    assert unit.parse(unit.format(value)) == value


@settings(derandomize=True, deadline=None)
@given(unit=UNITS, mantissa=st.integers(-(10**9), 10**9), separator=st.sampled_from(["", " "]), data=st.data())
def test_parse_scales_every_symbol_in_any_case(unit, mantissa, separator, data):
    symbol, exponent = data.draw(st.sampled_from(list(unit.exponents.items())))
    spelling = data.draw(st.sampled_from([symbol, symbol.lower(), symbol.upper()]))
    assert unit.parse(f"{mantissa}{separator}{spelling}") == float(f"{mantissa}e{exponent}")


@settings(derandomize=True, deadline=None)
@given(unit=UNITS, text=st.text("0123456789.,+-eE mMkGWVAsdBHz%\N{MICRO SIGN}", max_size=12))
def test_parse_returns_finite_value_or_raises_quantity_error(unit, text):
    try:
        value = unit.parse(text)
    except QuantityError:
        return
    assert math.isfinite(value)
