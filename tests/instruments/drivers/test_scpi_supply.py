import math

import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.registry import SUPPLIES
from tests.instruments.drivers.supply_scripts import SELECT, expect_channel_change
from tests.instruments.scripted_server import (
    NO_ERROR,
    expect_accepted,
    expect_rejected,
    expect_unsupported_query,
    raises_code,
)

HMP_IDENTITY = "MAKER,HMP4040,0,1.0"


@pytest.mark.parametrize("model", SUPPLIES)
def test_connect_accepts_own_model(model, start_supply):
    assert start_supply(model).connect().model == model.upper()


@pytest.mark.parametrize("model", SUPPLIES)
@pytest.mark.parametrize("voltage_v", [200, -21, math.nan])
def test_set_voltage_rejects_value_outside_rating_without_io(model, voltage_v, offline_connection):
    with raises_code(InstrumentCode.SUPPLY_SETPOINT_OUT_OF_RANGE):
        SUPPLIES[model](offline_connection).set_voltage(1, voltage_v)


@pytest.mark.parametrize("model", sorted(SUPPLIES.keys() - {"n6705"}))
def test_set_voltage_rejects_negative_value_on_positive_channel(model, offline_connection):
    with raises_code(InstrumentCode.SUPPLY_SETPOINT_OUT_OF_RANGE):
        SUPPLIES[model](offline_connection).set_voltage(1, -1)


@pytest.mark.parametrize("current_a", [10.1, -0.1])
def test_set_current_limit_rejects_value_outside_rating_without_io(current_a, offline_connection):
    with raises_code(InstrumentCode.SUPPLY_SETPOINT_OUT_OF_RANGE):
        SUPPLIES["hmp4040"](offline_connection).set_current_limit(1, current_a)


@pytest.mark.parametrize(
    ("method_name", "arguments"),
    [("set_voltage", [1]), ("set_output", [True]), ("output_is_on", []), ("measure_voltage", []), ("state", [])],
)
def test_supply_rejects_unknown_channel_without_io(method_name, arguments, offline_connection):
    supply = SUPPLIES["hmp4040"](offline_connection)
    with raises_code(InstrumentCode.SUPPLY_CHANNEL_NOT_FOUND):
        getattr(supply, method_name)(5, *arguments)


def test_set_current_limit_rounds_setpoint_and_reads_it_back(start_supply):
    supply = start_supply("hmp4040", *expect_channel_change(), *expect_accepted("CURR 0.3333"), ("CURR?", "0.333"))
    supply.set_current_limit(1, 1 / 3)


def test_measure_current_returns_magnitude(start_supply):
    assert start_supply("e3631a", *expect_channel_change(3), ("MEAS:CURR?", "-0.002")).measure_current(3) == 0.002


@pytest.mark.parametrize("reply", ["2", "OUTP2", "CH2"])
def test_channel_selection_accepts_prefixed_readback(reply, start_supply):
    supply = start_supply("hmp4040", "INST:NSEL 2", ("INST:NSEL?", reply), ("MEAS:VOLT?", "28"))
    assert supply.measure_voltage(2) == 28


def test_set_voltage_sends_no_setpoint_when_channel_change_is_lost(start_supply):
    supply = start_supply("hmp4040", *["INST:NSEL 2", ("INST:NSEL?", "1"), NO_ERROR] * 2)  # once more with pauses
    with raises_code(InstrumentCode.SUPPLY_CHANNEL_NOT_SELECTED):
        supply.set_voltage(2, 28)


def test_channel_selection_is_verified_again_after_failure(start_supply):
    supply = start_supply(
        "dp832",
        *expect_channel_change(), ("MEAS:VOLT?", "5"),
        "INST:NSEL 2", ("INST:NSEL?", "3"), NO_ERROR,
        *expect_channel_change(), ("MEAS:VOLT?", "5"),
    )  # fmt: skip
    supply.measure_voltage(1)
    with raises_code(InstrumentCode.SUPPLY_CHANNEL_NOT_SELECTED):
        supply.measure_voltage(2)
    supply.measure_voltage(1)


@pytest.mark.parametrize(
    ("current_a", "trip_steps", "expected"),
    [
        ("0.99", [], "current limit"),
        ("0.97", [*expect_unsupported_query("VOLT:PROT:TRIP?", HMP_IDENTITY), ("FUSE:TRIP?", "0")], "ok"),
    ],
)
def test_state_compares_current_with_limit_without_status_register(current_a, trip_steps, expected, start_supply):
    supply = start_supply(
        "hmp4040",
        *expect_channel_change(), *expect_unsupported_query("STAT:QUES:INST:ISUM1:COND?", HMP_IDENTITY),
        SELECT, ("MEAS:CURR?", current_a),
        SELECT, ("CURR?", "1"),
        *trip_steps,
    )  # fmt: skip
    assert supply.state(1) == expected


def test_arm_protection_returns_false_without_overvoltage_protection(offline_connection):
    assert SUPPLIES["e3631a"](offline_connection).arm_protection(2, 20) is False


@pytest.mark.parametrize(
    "steps",
    [
        expect_rejected("VOLT:PROT 30"),
        [*expect_accepted("VOLT:PROT 30"), ("VOLT:PROT:STAT?", "0"), *expect_rejected("VOLT:PROT:STAT ON")],
        [
            *expect_accepted("VOLT:PROT 30"),
            ("VOLT:PROT:STAT?", "0"),
            *expect_accepted("VOLT:PROT:STAT ON"),
            ("VOLT:PROT?", "32"),
        ],
    ],
    ids=["level_rejected", "enable_rejected", "level_too_high"],
)
def test_arm_protection_returns_false_when_not_armed(steps, start_supply):
    assert start_supply("e3632a", ("VOLT:PROT?", "32"), *steps).arm_protection(1, 30) is False
