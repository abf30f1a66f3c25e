import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.registry import SUPPLIES
from tests.instruments.drivers.supply_scripts import SELECT, assert_powers_up_into_current_limit, expect_channel_change
from tests.instruments.scripted_server import (
    NO_ERROR,
    OPERATION_COMPLETE,
    OUT_OF_RANGE,
    close_connection,
    expect_accepted,
    expect_connection,
    expect_rejected,
    raises_code,
)

STATUS_QUERY = "STAT:QUES:INST:ISUM1:COND?"


def test_e3631a_follows_power_up_transcript(start_supply):
    supply = start_supply(
        "e3631a",
        *expect_accepted("OUTP:TRAC OFF"),
        *expect_channel_change(), "VOLT 5", NO_ERROR, ("VOLT?", "5"),
        "OUTP ON", OPERATION_COMPLETE, NO_ERROR, ("OUTP?", "1"),
        SELECT, ("MEAS:CURR?", "0.05"),
        SELECT, (STATUS_QUERY, "1"),
    )  # fmt: skip
    assert_powers_up_into_current_limit(supply)


def test_e3631a_disables_tracking_once(start_supply):
    supply = start_supply(
        "e3631a",
        *expect_accepted("OUTP:TRAC OFF"),
        *expect_channel_change(3), "VOLT -5", NO_ERROR, ("VOLT?", "-5"),
        "INST:NSEL 3", "VOLT -3", NO_ERROR, ("VOLT?", "-3"),
    )  # fmt: skip
    supply.set_voltage(3, -5)
    supply.set_voltage(3, -3)


@pytest.mark.parametrize("model", ["e3632a", "e3634a"])
def test_single_output_e363x_follows_power_up_transcript(model, start_supply):
    supply = start_supply(
        model,
        "VOLT 5", NO_ERROR, ("VOLT?", "+5.0E+00"),
        "OUTP ON", OPERATION_COMPLETE, NO_ERROR, ("OUTP?", "1"),
        ("MEAS:CURR?", "+5E-02"),
        ("STAT:QUES:COND?", "+1"),
    )  # fmt: skip
    assert_powers_up_into_current_limit(supply)


def test_e3632a_selects_high_range_after_rejected_voltage(start_supply):
    supply = start_supply(
        "e3632a",
        *expect_rejected("VOLT 28", OUT_OF_RANGE),
        *expect_accepted("VOLT:RANG HIGH", "VOLT 28"),
        ("VOLT?", "28"),
    )
    supply.set_voltage(1, 28)


@pytest.mark.parametrize(
    ("voltage_v", "steps", "expected_code"),
    [
        (15, expect_rejected("VOLT 15"), InstrumentCode.COMMAND_REJECTED),
        (28, [*expect_rejected("VOLT 28"), *expect_rejected("VOLT:RANG HIGH")], InstrumentCode.COMMAND_REJECTED),
        (28, [("VOLT 28", close_connection)], InstrumentCode.LINK_LOST),
    ],
    ids=["within_low_range", "range_rejected", "link_lost"],
)
def test_e3632a_does_not_resend_voltage_without_range_change(voltage_v, steps, expected_code, start_supply):
    supply = start_supply("e3632a", *steps)
    with raises_code(expected_code):
        supply.set_voltage(1, voltage_v)


@pytest.mark.parametrize(
    ("status", "expected"), [("0", "ok"), ("2", "ok"), ("3", "tripped"), ("512", "tripped"), ("1026", "tripped")]
)
def test_e3632a_decodes_status_register(status, expected, start_supply):
    assert start_supply("e3632a", ("STAT:QUES:COND?", status)).state(1) == expected


def test_e3632a_limits_overvoltage_level_to_programmable_range(start_supply):
    supply = start_supply(
        "e3632a",
        ("VOLT:PROT?", "10"), *expect_accepted("VOLT:PROT 32"),
        ("VOLT:PROT:STAT?", "0"), *expect_accepted("VOLT:PROT:STAT ON"), ("VOLT:PROT?", "32"),
    )  # fmt: skip
    assert supply.arm_protection(1, 40)


def test_e36312a_follows_power_up_transcript(start_supply):
    supply = start_supply(
        "e36312a",
        *expect_accepted("OUTP:TRAC OFF", "OUTP:COUP:CHAN NONE"),
        *expect_channel_change(), "VOLT 5", NO_ERROR, ("VOLT?", "5"),
        "OUTP ON,(@1)", OPERATION_COMPLETE, NO_ERROR, ("OUTP? (@1)", "1"),
        SELECT, ("MEAS:CURR?", "0.05"),
        SELECT, (STATUS_QUERY, "1"),
    )  # fmt: skip
    assert_powers_up_into_current_limit(supply)


def test_e36312a_reports_overcurrent_trip(start_supply):
    supply = start_supply(
        "e36312a", *expect_channel_change(), (STATUS_QUERY, "0"), ("VOLT:PROT:TRIP?", "0"), ("CURR:PROT:TRIP?", "1")
    )
    assert supply.state(1) == "tripped"


def test_n6705_follows_power_up_transcript(start_supply):
    supply = start_supply(
        "n6705",
        *expect_accepted("OUTP:COUP OFF"),
        "VOLT 5,(@1)", NO_ERROR, ("VOLT? (@1)", "5"),
        "OUTP ON,(@1)", OPERATION_COMPLETE, NO_ERROR, ("OUTP? (@1)", "1"),
        ("MEAS:CURR? (@1)", "0.05"),
        ("STAT:OPER:COND? (@1)", "2"),
    )  # fmt: skip
    assert_powers_up_into_current_limit(supply)


@pytest.mark.parametrize(
    ("status", "expected"),
    [(0, "ok"), (128, "current limit"), *((bit, "tripped") for bit in (1, 2, 4, 8, 16, 64, 512, 2048, 4096))],
)
def test_n6705_reports_every_protection_that_disables_output(status, expected, start_supply):
    supply = start_supply("n6705", ("STAT:OPER:COND? (@2)", "4"), ("STAT:QUES:COND? (@2)", str(status)))
    assert supply.state(2) == expected


def test_n6705_arms_watchdog_when_last_slots_are_empty(start_script):
    connection = expect_connection("MAKER,N6705B,0,1.0")
    steps = [
        *connection, ("OUTP? (@2)", "0"), "OUTP? (@3)",
        *connection, ("OUTP:PROT:WDOG:DEL?", "60"), *expect_accepted("OUTP:PROT:WDOG:DEL 30", "OUTP:PROT:WDOG ON"),
    ]  # fmt: skip
    supply, _ = start_script(SUPPLIES["n6705"], steps, timeout_s=0.5)
    supply.arm_watchdog(1, 30)
    assert supply.pop_warnings() == []


def test_e3632a_warns_when_setting_is_not_restored(start_supply):
    supply = start_supply(
        "e3632a",
        ("VOLT:PROT:STAT?", "1"), *expect_accepted("VOLT:PROT:STAT OFF"), ("VOLT:PROT:STAT?", "0"),
        ("CURR:PROT:STAT?", "0"),
        *expect_rejected("VOLT:PROT:STAT 1"),
    )  # fmt: skip
    supply.disarm_protection(1)
    supply.restore_settings()
    assert [warning.code for warning in supply.pop_warnings()] == [InstrumentCode.SUPPLY_SETTING_NOT_RESTORED]
