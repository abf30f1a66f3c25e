import pytest

from labdpd_instruments.drivers.setting_overrides import Setting


@pytest.mark.parametrize(
    ("value", "reply", "is_match"),
    [
        ("ON", "ON", True),
        ("ON", "+1", True),
        ("ON", "ONCE", False),
        ("OFF", "0", True),
        ("OFF", "OFFT", False),
        ("OFFT", "OFFTABLE", True),
        ("CW", "FIXED", True),
        ("FIX", "CW", True),
        ("FIX", "LIST", False),
        ("A", "AB", False),
        ("0", "+0.00000000E+000", True),
    ],
)
def test_setting_matches_only_equivalent_reply(value, reply, is_match):
    assert Setting("HEADER", value).matches_reply(reply) == is_match
