import pytest

from labdpd_instruments.registry import SUPPLIES
from tests.instruments.drivers.supply_scripts import SELECT, assert_powers_up_into_current_limit, expect_channel_change
from tests.instruments.scripted_server import NO_ERROR, OPERATION_COMPLETE, expect_accepted

OUTPUT_QUERY_TEST = [("OUTP:GEN?", "1"), ("OUTP:SEL?", "0")]
NGP_DECOUPLING = expect_accepted("TRAC:GEN 0", "TRAC:CH1 0", "TRAC:CH2 0", "TRAC:CH3 0", "TRAC:CH4 0")


@pytest.mark.parametrize(
    ("model", "select_header", "decoupling", "query_test"),
    [("hmp4040", "INST:NSEL", [], OUTPUT_QUERY_TEST), ("ngp804", "INST:SEL", NGP_DECOUPLING, [])],
)
def test_supply_follows_power_up_transcript(model, select_header, decoupling, query_test, start_supply):
    select = f"{select_header} 1"
    supply = start_supply(
        model,
        *decoupling, *expect_channel_change(1, select_header), "VOLT 5", NO_ERROR, ("VOLT?", "5.000"),
        *query_test, ("OUTP:GEN?", "1"), select, "OUTP:SEL ON", OPERATION_COMPLETE, NO_ERROR, ("OUTP:SEL?", "1"),
        select, ("MEAS:CURR?", "0.05"),
        select, ("STAT:QUES:INST:ISUM1:COND?", "1"),
    )  # fmt: skip
    assert_powers_up_into_current_limit(supply)


def test_set_output_switches_other_channels_off_before_master_switch(start_supply):
    supply = start_supply(
        "ngp802",
        ("OUTP:GEN?", "0"),
        *expect_channel_change(2, "INST:SEL"), "OUTP:SEL OFF", OPERATION_COMPLETE, ("OUTP:SEL?", "0"),
        *expect_channel_change(1, "INST:SEL"), "OUTP:SEL ON", NO_ERROR,
        "OUTP:GEN ON", OPERATION_COMPLETE, NO_ERROR,
        "INST:SEL 1", ("OUTP:SEL?", "1"), ("OUTP:GEN?", "1"),
    )  # fmt: skip
    supply.set_output(1, on=True)


def test_output_is_on_requires_master_switch(start_supply):
    supply = start_supply(
        "hmp4040", *OUTPUT_QUERY_TEST, *expect_channel_change(), ("OUTP:SEL?", "1"), ("OUTP:GEN?", "0")
    )
    assert supply.output_is_on(1) is False


def test_hmp4040_arms_protection_by_level_only(start_supply):
    supply = start_supply(
        "hmp4040",
        *expect_channel_change(),
        ("VOLT:PROT:LEV?", "32"),
        SELECT,
        *expect_accepted("VOLT:PROT:LEV 30.8"),
        ("VOLT:PROT:LEV?", "30.8"),
    )
    assert supply.arm_protection(1, 30.8)


def test_hmp4040_disarms_protection_by_raising_level(start_supply):
    supply = start_supply(
        "hmp4040",
        *expect_channel_change(), ("VOLT:PROT:LEV?", "3"), SELECT, *expect_accepted("VOLT:PROT:LEV 32"),
        SELECT, ("FUSE?", "1"), SELECT, *expect_accepted("FUSE OFF"), SELECT, ("FUSE?", "0"),
        *[step for channel in (2, 3, 4) for step in (*expect_channel_change(channel), ("FUSE?", "0"))],
    )  # fmt: skip
    supply.disarm_protection(1)


def test_hmp4040_reports_overvoltage_trip(start_supply):
    supply = start_supply(
        "hmp4040", *expect_channel_change(), ("STAT:QUES:INST:ISUM1:COND?", "0"), ("VOLT:PROT:TRIP?", "1")
    )
    assert supply.state(1) == "tripped"


def test_ngp_disarms_every_protection(start_supply):
    select = "INST:SEL 1"
    steps = [
        step
        for header in ("VOLT:PROT:STAT", "POW:PROT:STAT", "FUSE")
        for step in (select, (f"{header}?", "1"), select, f"{header} OFF", NO_ERROR, select, (f"{header}?", "0"))
    ]
    supply = start_supply(
        "ngp802",
        *expect_channel_change(1, "INST:SEL"),
        *steps[1:],
        *expect_channel_change(2, "INST:SEL"),
        ("FUSE?", "0"),
    )
    supply.disarm_protection(1)


@pytest.mark.parametrize("trip_index", range(3))
def test_ngp_reports_each_trip(trip_index, start_supply):
    queries = ["VOLT:PROT:TRIP?", "POW:PROT:TRIP?", "FUSE:TRIP?"]
    supply = start_supply(
        "ngp",
        *expect_channel_change(1, "INST:SEL"), ("STAT:QUES:INST:ISUM1:COND?", "0"),
        *[(query, "0") for query in queries[:trip_index]], (queries[trip_index], "1"),
    )  # fmt: skip
    assert supply.state(1) == "tripped"


@pytest.mark.parametrize(
    ("model", "expected_v"),
    [
        ("ngp802", [32, 32]),
        ("ngp804", [32, 32, 32, 32]),
        ("ngp814", [32, 32, 64, 64]),
        ("ngp822", [64, 64]),
        ("ngp824", [64, 64, 64, 64]),
    ],
)
def test_ngp_ratings_depend_on_model(model, expected_v):
    assert [rating.max_v for rating in SUPPLIES[model].ratings.values()] == expected_v
