import pytest

from tests.instruments.drivers.supply_scripts import SELECT, assert_powers_up_into_current_limit, expect_channel_change
from tests.instruments.scripted_server import NO_ERROR, OPERATION_COMPLETE, expect_accepted


def test_dp832_follows_power_up_transcript(start_supply):
    supply = start_supply(
        "dp832",
        *expect_accepted("OUTP:TRAC CH1,OFF", "OUTP:TRAC CH2,OFF"),
        *expect_channel_change(), "VOLT 5", NO_ERROR, ("VOLT?", "5"),
        "OUTP CH1,ON", OPERATION_COMPLETE, NO_ERROR, ("OUTP? CH1", "ON"),
        SELECT, ("MEAS:CURR?", "0.05"),
        SELECT, ("OUTP:MODE?", "CC"), ("OUTP? CH1", "ON"),
    )  # fmt: skip
    assert_powers_up_into_current_limit(supply)


@pytest.mark.parametrize(("mode", "expected"), [("CV", "ok"), ("UR", "current limit")])
def test_dp832_decodes_mode_when_output_is_on(mode, expected, start_supply):
    supply = start_supply("dp832", *expect_channel_change(), ("OUTP:MODE?", mode), ("OUTP? CH1", "ON"))
    assert supply.state(1) == expected


@pytest.mark.parametrize(("overcurrent_reply", "expected"), [("NO", "ok"), ("YES", "tripped")])
def test_dp832_queries_trips_when_output_is_off(overcurrent_reply, expected, start_supply):
    supply = start_supply(
        "dp832",
        *expect_channel_change(), ("OUTP:MODE?", "UR"), ("OUTP? CH1", "OFF"),
        ("OUTP:OVP:QUES?", "NO"), ("OUTP:OCP:QUES?", overcurrent_reply),
    )  # fmt: skip
    assert supply.state(1) == expected


def test_dp832_arms_overvoltage_protection(start_supply):
    supply = start_supply(
        "dp832",
        *expect_channel_change(), ("OUTP:OVP:VAL?", "33.000"), SELECT, *expect_accepted("OUTP:OVP:VAL 31"),
        SELECT, ("OUTP:OVP?", "OFF"), SELECT, *expect_accepted("OUTP:OVP ON"), ("OUTP:OVP:VAL?", "31"),
    )  # fmt: skip
    assert supply.arm_protection(1, 31)
