import io
import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import LinkError
from labdpd_instruments.interfaces import Connection, Identity
from labdpd_instruments.link import Link
from labdpd_instruments.transport.traffic_log import TrafficCounts, TrafficLog
from tests.instruments.scripted_server import (
    NO_ERROR,
    OPERATION_COMPLETE,
    OUT_OF_RANGE,
    TEST_TIMEOUT_S,
    UNDEFINED_HEADER,
    close_connection,
    encode_block,
    expect_accepted,
    expect_connection,
    expect_rejected,
    expect_unsupported_query,
    format_address,
    raises_code,
)

IDENTITY = "ACME,PSU100,42,1.0"
CONNECT = expect_connection(IDENTITY)
SHORT_TIMEOUT_SCALE = 0.1 / TEST_TIMEOUT_S

create_link = partial(Link, model="psu1")


@pytest.fixture
def start_link(start_script):
    """Return a function that creates a link to a server that expects a connection and then `steps`."""
    return lambda *steps, **options: start_script(create_link, [*CONNECT, *steps], **options)[0]


def switch_output(link, on):
    link.switch(f"OUTP {int(on)}", on, lambda: link.ask("OUTP?", replies.flag))


def test_open_returns_identity_and_discards_queued_errors(start_script):
    link, _ = start_script(create_link, [("*IDN?", IDENTITY), OUT_OF_RANGE, NO_ERROR])
    assert link.open() == Identity("ACME", "PSU100", "42", "1.0")


def test_open_skips_late_replies_before_identity(start_script):
    link, _ = start_script(create_link, expect_connection(f'1\n+0,"No error"\n5.0\n{IDENTITY}'))
    assert link.open().model == "PSU100"


@pytest.mark.parametrize("reply", ["ACME,DMM7,1,1.0", "1\n1\n1\n1"])
def test_link_sends_no_command_to_other_model(reply, start_script):
    link, _ = start_script(create_link, [("*IDN?", reply)] * 2)
    for _ in range(2):
        with raises_code(InstrumentCode.INSTRUMENT_MODEL_MISMATCH):
            link.command("OUTP ON")


def test_open_reports_invalid_address(offline_connection):
    with raises_code(InstrumentCode.LINK_OPEN_FAILED, LinkError) as raised:
        create_link(offline_connection).open()
    assert offline_connection.address in str(raised.value)


def test_open_reports_refused_connection():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))  # not listening
        with pytest.raises(LinkError) as raised:
            create_link(Connection("supply", format_address(bound_socket))).open()
    # The platform determines whether the refusal appears on opening or on the first write.
    assert raised.value.code in (InstrumentCode.LINK_OPEN_FAILED, InstrumentCode.LINK_LOST)


def test_command_waits_for_completion_before_error_check(start_link):
    start_link("INIT", OPERATION_COMPLETE, NO_ERROR).command("INIT", wait=True)


def test_command_reports_error_number_and_command(start_link):
    link = start_link(*expect_rejected("VOLT 99", OUT_OF_RANGE))
    with raises_code(InstrumentCode.COMMAND_REJECTED) as raised:
        link.command("VOLT 99")
    assert "-222" in str(raised.value)
    assert "VOLT 99" in str(raised.value)


def test_command_is_not_resent_after_lost_connection(start_link):
    link = start_link(("OUTP ON", close_connection), *CONNECT, ("OUTP?", "1"))
    with raises_code(InstrumentCode.LINK_LOST, LinkError):
        link.command("OUTP ON")
    assert link.ask("OUTP?", replies.flag)


def test_read_error_queue_stops_on_endless_errors(start_link):
    link = start_link(*[OUT_OF_RANGE] * 256)
    with raises_code(InstrumentCode.ERROR_QUEUE_NOT_CLEARED):
        link.read_error_queue()


def test_try_command_logs_nothing_when_accepted(start_link, caplog):
    assert start_link(*expect_accepted("FUSE OFF")).try_command("FUSE OFF")
    assert caplog.records == []


def test_try_command_logs_warning_when_rejected(start_link, caplog):
    assert not start_link(*expect_rejected("FUSE OFF")).try_command("FUSE OFF")
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert record.code == InstrumentCode.OPTIONAL_COMMAND_REJECTED
    assert "FUSE OFF" in record.getMessage()


def test_set_number_appends_channel_list_to_command_and_query(start_link):
    link = start_link(*expect_accepted("VOLT 1.25,(@2)"), ("VOLT? (@2)", "1.255"))
    link.set_number("VOLT", 1.25, tolerance=0.01, suffix="(@2)")


def test_set_number_sends_negative_zero_without_sign(start_link):
    start_link(*expect_accepted("VOLT 0"), ("VOLT?", "0")).set_number("VOLT", -0.0, tolerance=0.01)


def test_set_number_detects_clamped_value(start_link):
    link = start_link(*expect_accepted("FREQ 9000000000"), ("FREQ?", "6e9"))
    with raises_code(InstrumentCode.SETTING_READBACK_MISMATCH):
        link.set_number("FREQ", 9e9, tolerance=1)


def test_switch_off_does_not_read_error_queue_when_verified(start_link):
    switch_output(start_link("OUTP 0", OPERATION_COMPLETE, ("OUTP?", "0")), on=False)


def test_switch_on_reports_queued_error(start_link):
    link = start_link("OUTP 1", OPERATION_COMPLETE, OUT_OF_RANGE, NO_ERROR)
    with raises_code(InstrumentCode.COMMAND_REJECTED):
        switch_output(link, on=True)


@pytest.mark.parametrize(
    ("errors", "expected_code"),
    [([], InstrumentCode.OUTPUT_SWITCH_FAILED), ([UNDEFINED_HEADER], InstrumentCode.COMMAND_REJECTED)],
)
def test_switch_off_raises_when_output_stays_on(errors, expected_code, start_link):
    link = start_link("OUTP 0", OPERATION_COMPLETE, ("OUTP?", "1"), *errors, NO_ERROR)
    with raises_code(expected_code):
        switch_output(link, on=False)


def test_write_frames_definite_length_block(start_script):
    data = bytes(range(256)) * 100  # includes line feeds, and spans several write chunks
    link, server = start_script(create_link, [*CONNECT, "DATA 'a',#", OPERATION_COMPLETE])
    link.write("DATA 'a',", data)
    link.wait_for_completion()
    assert server.blocks == [data]


def test_write_times_out_and_reconnects_when_peer_stops_reading(start_link):
    timed_out = threading.Event()

    def stop_reading(client):
        timed_out.wait(TEST_TIMEOUT_S)

    link = start_link(("*CLS", stop_reading), *CONNECT, *expect_accepted("OUTP OFF"))
    link.write("*CLS")
    with raises_code(InstrumentCode.LINK_TIMEOUT, LinkError):
        link.write("DATA 'a',", bytes(50_000_000), timeout_scale=SHORT_TIMEOUT_SCALE)
    timed_out.set()
    link.command("OUTP OFF")


def test_ask_never_returns_late_reply_to_previous_query(start_link):
    timed_out = threading.Event()

    def reply_late(client):
        timed_out.wait(TEST_TIMEOUT_S)
        client.sendall(b"1\n")
        return True

    link = start_link(("OUTP?", reply_late), *CONNECT, ("OUTP?", "0"))
    with raises_code(InstrumentCode.LINK_TIMEOUT, LinkError):
        link.ask("OUTP?", replies.flag, timeout_scale=SHORT_TIMEOUT_SCALE)
    timed_out.set()
    assert link.ask("OUTP?", replies.flag) is False


def test_ask_reconnects_after_malformed_reply(start_link):
    link = start_link(("VOLT?", "garbage"), *CONNECT, ("VOLT?", "5"))
    with raises_code(InstrumentCode.MALFORMED_REPLY, LinkError) as raised:
        link.ask("VOLT?", replies.number)
    assert "garbage" in str(raised.value)
    assert link.ask("VOLT?", replies.number) == 5


def test_ask_reconnects_after_keyboard_interrupt(start_link):
    def raise_interrupt(reply):
        raise KeyboardInterrupt

    link = start_link(("VOLT?", "4"), *CONNECT, ("VOLT?", "5"))
    with pytest.raises(KeyboardInterrupt):
        link.ask("VOLT?", raise_interrupt)
    assert link.ask("VOLT?", replies.number) == 5


def test_query_optional_returns_none_after_timeout_with_command_error(start_link):
    link = start_link("FOO?", ("*IDN?", IDENTITY), UNDEFINED_HEADER, NO_ERROR, timeout_s=1.5)
    assert link.query_optional("FOO?", replies.number) is None


@pytest.mark.parametrize("entry", ['-224,"Illegal parameter value"', '-241,"Hardware missing"'])
def test_query_optional_returns_none_after_execution_error(entry, start_link):
    link = start_link(("FOO? MAX", close_connection), ("*IDN?", IDENTITY), ("SYST:ERR?", entry), NO_ERROR)
    assert link.query_optional("FOO? MAX", replies.number) is None


def test_query_optional_sends_unsupported_query_once(start_link):
    link = start_link(*expect_unsupported_query("FOO?", IDENTITY))
    assert [link.query_optional("FOO?", replies.number) for _ in range(2)] == [None, None]


@pytest.mark.parametrize("errors", [[], [OUT_OF_RANGE]])
def test_query_optional_raises_without_command_error(errors, start_link):
    link = start_link(("FOO?", close_connection), ("*IDN?", IDENTITY), *errors, NO_ERROR, ("FOO?", "5"))
    with raises_code(InstrumentCode.LINK_LOST, LinkError):
        link.query_optional("FOO?", replies.number)
    assert link.query_optional("FOO?", replies.number) == 5


@pytest.mark.parametrize(
    "reply", [encode_block([10, -2570], "<i2"), encode_block([10, -2570], "<i2") + b"\r", "10,-2.57E+03"]
)
def test_query_values_reads_block_or_ascii(reply, start_link):
    link = start_link(("DATA?", reply))  # the value 10 is a line feed in the block
    assert link.query_values("DATA?", "<i2").tolist() == [10, -2570]


@pytest.mark.parametrize("reply", [b"", b"#", b"#0abcd", b"#1xabcd", b"#2-4abcd", b"#13abc", b"#14abcdef"])
def test_query_values_rejects_malformed_block(reply, start_link):
    link = start_link(("DATA?", reply))
    with raises_code(InstrumentCode.MALFORMED_REPLY, LinkError):
        link.query_values("DATA?", "<f4")


def test_query_values_times_out_on_truncated_block(start_link):
    link = start_link(("DATA?", b"#18abcd"))
    with raises_code(InstrumentCode.LINK_TIMEOUT, LinkError):
        link.query_values("DATA?", "<f4", timeout_scale=SHORT_TIMEOUT_SCALE)


def test_link_counts_traffic(start_link):
    log = TrafficLog()
    start_link(("DATA?", b"#14abcd"), transcript=log).query_values("DATA?", "<f4")
    assert log.traffic["instrument"] == TrafficCounts(
        commands=3,
        round_trips=3,
        bytes_sent=len("*IDN?\nSYST:ERR?\nDATA?\n"),
        bytes_received=len(f'{IDENTITY}\n0,"No error"\n#14abcd\n'),
        connections=1,
    )


def test_link_logs_blocks_by_size_and_escapes_replies(start_link):
    stream = io.StringIO()
    link = start_link("DATA #", ("NAME?", b"a\x1b\xff"), transcript=TrafficLog(stream))
    link.write("DATA ", bytes(12))
    link.ask("NAME?", str)
    entries = [line.split(maxsplit=2)[2] for line in stream.getvalue().splitlines()]
    assert entries[-3:] == ["> DATA #212<12 bytes>", "> NAME?", r"< a\x1b\xff"]


def test_lock_keeps_other_thread_out_of_command_sequence(start_link):
    link = start_link("INST:NSEL 1", *expect_accepted("VOLT 5"), ("OUTP?", "1"))
    with ThreadPoolExecutor(1) as executor:
        with link.lock:
            link.write("INST:NSEL 1")
            reply = executor.submit(link.ask, "OUTP?", replies.flag)
            with pytest.raises(TimeoutError):
                reply.result(timeout=0.05)
            link.command("VOLT 5")
        assert reply.result(TEST_TIMEOUT_S)
