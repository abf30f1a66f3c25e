import time
from functools import partial

import pytest

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import LinkError
from labdpd_instruments.link import Link
from labdpd_instruments.recovery import RecoveryPolicy
from tests.instruments.scripted_server import (
    NO_ERROR,
    OPERATION_COMPLETE,
    OUT_OF_RANGE,
    TEST_TIMEOUT_S,
    close_connection,
    expect_accepted,
    expect_connection,
    expect_rejected,
    raises_code,
)

CONNECT = expect_connection("ACME,PSU100,42,1.0")
DROPPED_QUERY = ("VOLT?", close_connection)


@pytest.fixture
def faults():
    return []


@pytest.fixture
def policy(faults):
    return RecoveryPolicy(on_recovery=faults.append)


@pytest.fixture
def start_link(start_script, policy):
    return lambda *steps: start_script(partial(Link, model="psu1"), [*CONNECT, *steps], recovery=policy)[0]


def query_voltage(link, **options):
    return link.run_repeatable(lambda: link.ask("VOLT?", replies.number, **options))


def test_operation_is_repeated_whole_after_one_reconnection(start_link, faults):
    link = start_link("INST 2", DROPPED_QUERY, *CONNECT, "INST 2", ("VOLT?", "5"))

    def select_and_query():
        link.write("INST 2")
        return query_voltage(link)

    assert link.run_repeatable(select_and_query) == 5
    assert [fault.code for fault in faults] == [InstrumentCode.LINK_LOST]


def test_operation_is_not_repeated_by_default(start_link, policy):
    policy.on_recovery = None
    with raises_code(InstrumentCode.LINK_LOST):
        query_voltage(start_link(DROPPED_QUERY))


def test_suspended_recovery_records_fault_after_retry_by_caller(start_link, policy, faults):
    link = start_link(DROPPED_QUERY, *CONNECT, ("VOLT?", "5"))
    with policy.suspend_recovery():
        with pytest.raises(LinkError) as raised:
            query_voltage(link)
        assert query_voltage(link) == 5
    assert (faults, policy.unreported_faults) == ([], [raised.value])


def test_rejected_command_is_not_repeated(start_link):
    link = start_link(*expect_rejected("VOLT 99", OUT_OF_RANGE))
    with raises_code(InstrumentCode.COMMAND_REJECTED):
        link.run_repeatable(lambda: link.command("VOLT 99"))


def test_operation_is_repeated_at_most_twice(start_link):
    with raises_code(InstrumentCode.LINK_LOST):
        query_voltage(start_link(DROPPED_QUERY, *CONNECT, DROPPED_QUERY, *CONNECT, DROPPED_QUERY))


def test_operation_is_not_repeated_after_second_timeout(start_link):
    with raises_code(InstrumentCode.LINK_TIMEOUT):
        query_voltage(start_link("VOLT?", *CONNECT, "VOLT?"), timeout_scale=0.1 / TEST_TIMEOUT_S)


def test_reconnection_to_silent_instrument_ends_before_its_timeout(start_link):
    link = start_link(DROPPED_QUERY, "*IDN?")
    start_s = time.monotonic()
    with raises_code(InstrumentCode.LINK_LOST):
        query_voltage(link)
    assert time.monotonic() - start_s < TEST_TIMEOUT_S


def test_other_serial_number_receives_no_command(start_link):
    link = start_link(DROPPED_QUERY, *[("*IDN?", "ACME,PSU100,43,1.0")] * 2)
    with raises_code(InstrumentCode.INSTRUMENT_REPLACED):
        query_voltage(link)
    with raises_code(InstrumentCode.INSTRUMENT_REPLACED):
        link.command("OUTP OFF")


def test_lost_setting_prevents_repeat(start_link, faults):
    link = start_link(*expect_accepted("FREQ 5"), ("FREQ?", "5"), DROPPED_QUERY, *CONNECT, ("FREQ?", "1"))
    link.set_number("FREQ", 5, tolerance=0.1)
    with raises_code(InstrumentCode.INSTRUMENT_STATE_CHANGED):
        query_voltage(link)
    assert faults == []


def test_state_is_verified_after_failed_keepalive(start_link):
    link = start_link(*expect_accepted("FREQ 5"), ("FREQ?", "5"), ("*OPC?", close_connection), *CONNECT, ("FREQ?", "1"))
    link.set_number("FREQ", 5, tolerance=0.1)
    with pytest.raises(LinkError):
        link.send_keepalive()
    with raises_code(InstrumentCode.INSTRUMENT_STATE_CHANGED):
        query_voltage(link)


@pytest.mark.parametrize("expected_steps", [[("OUTP?", "1")], [("OUTP?", "0"), "OUTP ON"]])
def test_output_is_switched_on_again_only_if_it_reads_off(expected_steps, start_link):
    first_attempt = ["OUTP ON", ("*OPC?", close_connection)]
    link = start_link(*first_attempt, *CONNECT, *expected_steps, OPERATION_COMPLETE, NO_ERROR, ("OUTP?", "1"))
    link.run_repeatable(lambda: link.switch("OUTP ON", True, lambda: link.ask("OUTP?", replies.flag)))
