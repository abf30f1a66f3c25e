import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.core.decibels import (
    convert_amplitude_to_db,
    convert_db_to_amplitude,
    convert_db_to_power,
    convert_power_to_db,
)


@pytest.mark.parametrize(
    ("convert", "value", "expected"),
    [
        (convert_power_to_db, 1000, 30),
        (convert_power_to_db, 0.5, -3.0103),
        (convert_amplitude_to_db, 1000, 60),
        (convert_amplitude_to_db, -10, 20),
        (convert_db_to_power, -20, 0.01),
        (convert_db_to_amplitude, -20, 0.1),
    ],
)
def test_conversion_returns_known_value_as_float(convert, value, expected):
    actual = convert(np.float64(value))
    assert type(actual) is float
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize("convert", [convert_power_to_db, convert_amplitude_to_db])
def test_conversion_to_db_is_finite_for_zero(convert):
    assert convert(0.0) == -300


@settings(derandomize=True, deadline=None)
@given(level_db=st.floats(-299, 300))
def test_conversions_round_trip(level_db):
    assert convert_power_to_db(convert_db_to_power(level_db)) == pytest.approx(level_db, abs=1e-9)
    assert convert_amplitude_to_db(convert_db_to_amplitude(level_db)) == pytest.approx(level_db, abs=1e-9)
