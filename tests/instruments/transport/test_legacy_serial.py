"""An E363x on a pseudo-terminal. A pseudo-terminal has no modem lines, so the tests substitute pyserial's DSR input."""

import contextlib
import os
import select
import threading
import time

import pytest

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import LinkError
from labdpd_instruments.interfaces import Connection
from labdpd_instruments.link import Link
from tests.instruments.scripted_server import TEST_TIMEOUT_S, raises_code

serial = pytest.importorskip("serial")
termios = pytest.importorskip("termios")

CTRL_C = 3
BUSY_DURATION_S = 0.1
REPLIES = {b"*IDN?": b"HEWLETT-PACKARD,E3631A,0,1.0", b"SYST:ERR?": b'+0,"No error"', b"*OPC?": b"1"}


class SerialSupply:
    """Records messages, and counts the bytes that arrive while it is busy. Its input holds a partial command."""

    def __init__(self):
        self.controller, self.terminal = os.openpty()
        self.messages = []
        self.busy_until_s = 0
        self.overrun_byte_count = 0
        self._input = b"VOLT 2"
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._serve_terminal)
        self._thread.start()

    def is_ready(self):
        return time.monotonic() >= self.busy_until_s

    def close(self):
        self._stop_event.set()
        self._thread.join()
        os.close(self.controller)
        os.close(self.terminal)

    def _serve_terminal(self):
        while not self._stop_event.is_set():
            if select.select([self.controller], [], [], 0.01)[0]:
                self._receive_character(os.read(self.controller, 1))

    def _receive_character(self, character):
        self.overrun_byte_count += not self.is_ready()
        self._input = b"" if character[0] == CTRL_C else self._input + character
        if character == b"\n":
            message, self._input = self._input.strip(), b""
            if message:
                self.messages.append(message)
            if message in REPLIES:
                os.write(self.controller, REPLIES[message] + b"\r\n")


@pytest.fixture
def supply():
    with contextlib.closing(SerialSupply()) as supply:
        yield supply


@pytest.fixture
def open_link(supply):
    with contextlib.ExitStack() as stack:

        def open_serial_link(**options):
            connection = Connection("supply", f"ASRL{os.ttyname(supply.terminal)}::INSTR", TEST_TIMEOUT_S, **options)
            link = stack.enter_context(contextlib.closing(Link(connection, "E3631", legacy_serial=True)))
            link.open()
            return link

        yield open_serial_link


def test_open_clears_partial_command(supply, open_link):
    open_link()
    assert supply.messages == [b"SYST:REM", b"*IDN?", b"SYST:ERR?"]


@pytest.mark.parametrize(("baud_rate", "expected_speed"), [(None, termios.B9600), (2400, termios.B2400)])
def test_open_sets_baud_rate_and_two_stop_bits(baud_rate, expected_speed, supply, open_link):
    open_link(baud_rate=baud_rate)
    _, _, control_flags, _, _, output_speed, _ = termios.tcgetattr(supply.terminal)
    assert output_speed == expected_speed
    assert control_flags & termios.CSTOPB


def test_write_waits_for_dsr(supply, open_link, monkeypatch):
    monkeypatch.setattr(serial.Serial, "getDSR", lambda _: supply.is_ready())
    link = open_link()
    supply.busy_until_s = time.monotonic() + BUSY_DURATION_S
    link.command("VOLT 1.2345678")
    assert supply.overrun_byte_count == 0
    assert supply.messages[-2] == b"VOLT 1.2345678"


def test_write_stops_within_message_and_times_out_when_dsr_stays_deasserted(supply, open_link, monkeypatch):
    link = open_link()
    dsr_states = iter([True])
    monkeypatch.setattr(serial.Serial, "getDSR", lambda _: next(dsr_states, False))
    with raises_code(InstrumentCode.LINK_TIMEOUT, LinkError):
        link.write("VOLT 1.2345678", timeout_scale=0.1 / TEST_TIMEOUT_S)
    assert supply.messages[-1] == b"SYST:ERR?"


def test_write_ignores_unconnected_dsr(open_link, monkeypatch):
    monkeypatch.setattr(serial.Serial, "getDSR", lambda _: False)
    assert open_link().ask("*OPC?", replies.flag)
