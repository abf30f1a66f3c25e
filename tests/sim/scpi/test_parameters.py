import pytest

from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean, Choice, Integer, Number

FREQUENCY = Number(1, 6e9, "HZ")
NEGATIVE_VOLTAGE = Number(-25, 0, "V")
ATTENUATION = Number(0, 70, "DB", step=2, clamp=True)
REFERENCE = Choice("INTernal", "EXTernal1")


@pytest.mark.parametrize(
    ("parameter_type", "token", "expected"),
    [
        (FREQUENCY, "+1.5E3", 1500),
        (FREQUENCY, "850 MHZ", 850e6),
        (FREQUENCY, ".5GHZ", 500e6),
        (FREQUENCY, "MIN", 1),
        (FREQUENCY, "MAXIMUM", 6e9),
        (NEGATIVE_VOLTAGE, "-500 MV", -0.5),
        (NEGATIVE_VOLTAGE, "MIN", 0),
        (NEGATIVE_VOLTAGE, "MAX", -25),
        (ATTENUATION, "13.2 DB", 14),
        (ATTENUATION, "99", 70),
        (Integer(1, 4, step=1), "2.6", 3),
        (Boolean(), "ON", True),
        (Boolean(), "0", False),
        (REFERENCE, "INTERNAL", "INT"),
        (REFERENCE, "EXT1", "EXT1"),
    ],
)
def test_parse_token_returns_value(parameter_type, token, expected):
    assert parameter_type.parse_token(token) == expected


@pytest.mark.parametrize(
    ("parameter_type", "token", "expected"),
    [
        (FREQUENCY, "HIGH", ErrorCode.DATA_TYPE_ERROR),
        (FREQUENCY, "7 GHZ", ErrorCode.DATA_OUT_OF_RANGE),
        (FREQUENCY, "5 V", ErrorCode.INVALID_SUFFIX),
        (FREQUENCY, "5 K", ErrorCode.INVALID_SUFFIX),
        (ATTENUATION, "1E999", ErrorCode.DATA_OUT_OF_RANGE),
        (Boolean(), "2", ErrorCode.ILLEGAL_PARAMETER_VALUE),
        (REFERENCE, "INTER", ErrorCode.ILLEGAL_PARAMETER_VALUE),
    ],
)
def test_parse_token_rejects_invalid_token(parameter_type, token, expected):
    with pytest.raises(ScpiError) as error:
        parameter_type.parse_token(token)
    assert error.value.code == expected
