import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd_instruments import replies
from labdpd_instruments.interfaces import Identity
from labdpd_instruments.replies import ErrorQueueEntry


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("5", 5), ("+2.80000E+01", 28), ("-.5", -0.5), ("5.", 5), ("8.5e8 Hz", 850e6), ("-20dBm", -20), ("3 dB", 3),
        ('"0.050 A"', 0.05), ("28.000V\r\n", 28), ("1e-3 s\0", 1e-3),
    ],
)  # fmt: skip
def test_number_accepts_vendor_formats(reply, expected):
    assert replies.number(reply) == expected


@pytest.mark.parametrize("reply", ["", "ON", "1,2", "5 mV", "nan", "inf", "9.9E37", "-9.9E37", "9.91E37", "1e999"])
def test_number_rejects_other_replies(reply):
    with pytest.raises(ValueError):  # noqa: PT011
        replies.number(reply)


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e37, 1e37), st.sampled_from(["{!r}", "{:+.17E}"]))
def test_number_round_trips_formatted_float(value, template):
    assert replies.number(template.format(value)) == value


@pytest.mark.parametrize(("reply", "expected"), [("+16", 16), ("1.6E+01", 16), ("4095.9999", 4096)])
def test_integer_rounds_to_nearest(reply, expected):
    assert replies.integer(reply) == expected


@pytest.mark.parametrize("reply", ["1", "+1", "1.000E+00", "ON", "on", '"YES"'])
def test_flag_parses_true(reply):
    assert replies.flag(reply) is True


@pytest.mark.parametrize("reply", ["0", "+0", "0.0", "OFF", "No"])
def test_flag_parses_false(reply):
    assert replies.flag(reply) is False


@pytest.mark.parametrize("reply", ["", "2", "-1", "0.5", "1 V", "CV", '0,"No error"'])
def test_flag_rejects_other_replies(reply):
    with pytest.raises(ValueError):  # noqa: PT011
        replies.flag(reply)


def test_parse_keyword_strips_quotes_and_converts_to_upper_case():
    assert replies.parse_keyword(" 'ext'\r\n\0") == "EXT"


@pytest.mark.parametrize(("reply", "expected"), [('"3.51, 0.50"', [3.51, 0.5]), ("1E-8,-10,+7", [1e-8, -10, 7])])
def test_parse_numbers_returns_values_in_order(reply, expected):
    assert replies.parse_numbers(reply) == expected


@pytest.mark.parametrize("reply", ["", "none", "1,1e999"])
def test_parse_numbers_rejects_missing_or_infinite_values(reply):
    with pytest.raises(ValueError):  # noqa: PT011
        replies.parse_numbers(reply)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('+0,"No error"', ErrorQueueEntry(0, "No error")),
        ("0", ErrorQueueEntry(0, "")),
        ('-113, "Undefined header;FOO 1,2"', ErrorQueueEntry(-113, "Undefined header;FOO 1,2")),
    ],
)
def test_parse_error_entry_splits_number_and_description(reply, expected):
    assert replies.parse_error_entry(reply) == expected


@pytest.mark.parametrize("reply", ["", "No error", "1.5"])
def test_parse_error_entry_rejects_other_replies(reply):
    with pytest.raises(ValueError):  # noqa: PT011
        replies.parse_error_entry(reply)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("HAMEG, HMP4040, 0123, HW1,SW2", Identity("HAMEG", "HMP4040", "0123", "HW1,SW2")),
        ("ACME,PSU1", Identity("ACME", "PSU1", "", "")),
    ],
)
def test_parse_identity_splits_fields(reply, expected):
    assert replies.parse_identity(reply) == expected


@pytest.mark.parametrize("reply", ["", "1", "ON", '+0,"No error"', "1.5,2.5"])
def test_parse_identity_returns_none_for_reply_to_other_query(reply):
    assert replies.parse_identity(reply) is None


@pytest.mark.parametrize(
    ("reply", "expected"), [("0", ()), ("", ()), ('"526,B25, B1X"', ("526", "B25", "B1X")), ("0,B11,0", ("B11",))]
)
def test_parse_options_omits_absent_options(reply, expected):
    assert replies.parse_options(reply) == expected
