"""A loopback server that replays a SCPI transcript. Transcripts follow the vendors' commands, not the simulator."""

import contextlib
import re
import socket
import threading
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

from labdpd_instruments.errors import InstrumentError
from labdpd_sim.scpi.protocols import PROTOCOLS

NO_ERROR = ("SYST:ERR?", '0,"No error"')
OPERATION_COMPLETE = ("*OPC?", "1")
UNDEFINED_HEADER = ("SYST:ERR?", '-113,"Undefined header"')
OUT_OF_RANGE = ("SYST:ERR?", '-222,"Data out of range"')
TEST_TIMEOUT_S = 10


class ScriptedServer:
    """Expects a sequence of messages, across any number of connections.

    A step is a message, or a pair of a message and its reply. A reply is text, bytes, or a function that takes the
    client socket and returns whether to keep the connection open. A binary block is written as `#` in a step, and
    its data is appended to `blocks`.
    """

    def __init__(self, steps):
        self.remaining_steps = deque((step, None) if isinstance(step, str) else step for step in steps)
        self.mismatches = []
        self.blocks = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(TEST_TIMEOUT_S)
        self.address = format_address(self._listener)
        self._thread = threading.Thread(target=self._serve_connections, daemon=True)
        self._thread.start()

    def assert_finished(self):
        self._thread.join(2 * TEST_TIMEOUT_S)
        assert self.mismatches == []
        assert list(self.remaining_steps) == []

    def _serve_connections(self):
        with self._listener, contextlib.suppress(TimeoutError):
            while self.remaining_steps and not self.mismatches:
                client, _ = self._listener.accept()
                with contextlib.suppress(OSError), client, client.makefile("rb") as stream:
                    self._serve_client(client, stream)

    def _serve_client(self, client, stream):
        while (message := self._read_message(stream)) and self._execute_step(client, message):
            pass

    def _execute_step(self, client, message):
        """Check `message`, send its reply, and return whether to keep the connection open."""
        expected, reply = self.remaining_steps.popleft() if self.remaining_steps else (None, None)
        if message != expected:
            self.mismatches.append(f"expected {expected}, received {message}")
            return False
        if callable(reply):
            return reply(client)
        if reply is not None:
            client.sendall((reply.encode() if isinstance(reply, str) else reply) + b"\n")
        return True

    def _read_message(self, stream):
        line = stream.readline()
        if header := re.search(rb"#(\d)", line):
            start = header.end() + int(header[1])
            end = start + int(line[header.end() : start])
            line += stream.read(end + 1 - len(line))
            self.blocks.append(line[start:end])
            line = line[: header.start() + 1]
        return line.decode().strip()


class ScriptedLanServer(ScriptedServer):
    """A `ScriptedServer` behind the simulator's framing of `protocol`. A reply function can only call `sendall`."""

    def __init__(self, steps, protocol):
        self._protocol = PROTOCOLS[protocol]
        self._client_threads = []
        self._stop_event = threading.Event()
        super().__init__(steps)
        self.address = self._protocol.format_address(self._listener.getsockname()[1])

    def assert_finished(self):
        self._stop_event.set()
        super().assert_finished()

    def _serve_connections(self):
        with self._listener:
            self._listener.settimeout(0.01)
            while not self._stop_event.is_set():
                with contextlib.suppress(TimeoutError):  # HiSLIP needs two concurrent connections
                    thread = threading.Thread(
                        target=self._serve_protocol, args=self._listener.accept()[:1], daemon=True
                    )
                    self._client_threads.append(thread)
                    thread.start()
        for thread in self._client_threads:
            thread.join()

    def _serve_protocol(self, client):
        with contextlib.suppress(OSError, EOFError), client, client.makefile("rb") as stream:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._protocol.serve_client(client, stream, self._handle_message)

    def _handle_message(self, stream):
        responses = []
        if not self._execute_step(SimpleNamespace(sendall=responses.append), self._read_message(stream)):
            raise EOFError
        return responses


def format_address(server_socket):
    return f"TCPIP::127.0.0.1::{server_socket.getsockname()[1]}::SOCKET"


def encode_block(values, dtype):
    data = np.asarray(values, dtype).tobytes()
    return b"#%d%d%s" % (len(str(len(data))), len(data), data)


def close_connection(client):
    """A reply function that disconnects."""
    return False


def expect_connection(identity):
    return [("*IDN?", identity), NO_ERROR]


def expect_accepted(*commands):
    return [step for command in commands for step in (command, NO_ERROR)]


def expect_rejected(command, error=UNDEFINED_HEADER):
    return [command, error, NO_ERROR]


def expect_unsupported_query(query, identity):
    """Disconnects instead of staying silent, which takes the link through the same path without a timeout."""
    return [(query, close_connection), ("*IDN?", identity), UNDEFINED_HEADER, NO_ERROR]


def raises_code(expected_code, error_type=InstrumentError):
    return pytest.raises(error_type, check=lambda error: error.code == expected_code)
