"""The core channel of VXI-11: ONC RPC over TCP, with no port mapper, abort channel, interrupts or locks."""

import contextlib
import io
import socket
import struct
from collections import deque
from collections.abc import Callable

from labdpd_sim.scpi.framing import MessageHandler, execute_buffer, read_exactly

# Larger than the socket buffers, so that one write can block a client that has no write timeout.
MAX_WRITE_BYTES = 1 << 24

# ONC RPC (RFC 5531).
_LAST_FRAGMENT_BIT = 1 << 31
_PROCEDURE_OFFSET = 20
_ARGUMENTS_OFFSET = 40  # with null authentication
_ACCEPTED_REPLY = (1, 0, 0, 0)  # reply, accepted, null verifier of length 0
_SUCCESS = 0
_PROCEDURE_UNAVAILABLE = 3

# VXI-11.
_CREATE_LINK = 10
_DEVICE_WRITE = 11
_DEVICE_READ = 12
_DEVICE_CLEAR = 15
_DESTROY_LINK = 23
_END_FLAG = 8
_TERMINATOR_FLAG = 128
_COUNT_REASON = 1
_TERMINATOR_REASON = 2
_END_REASON = 4
_NO_ERROR = 0
_IO_TIMEOUT_ERROR = 15
_LINK_ID = 1  # each connection has one link


def serve_vxi11(client: socket.socket, stream: io.BufferedIOBase, handle_message: MessageHandler) -> None:
    """Reply to the calls on one connection, until `EOFError` or `OSError` ends it."""
    procedures = _DeviceLink(client, handle_message).procedures
    while True:
        call = _read_record(stream)
        (number,) = struct.unpack_from(">I", call, _PROCEDURE_OFFSET)
        if procedure := procedures.get(number):
            result = _pack_integers(_SUCCESS) + procedure(call[_ARGUMENTS_OFFSET:])
        else:
            result = _pack_integers(_PROCEDURE_UNAVAILABLE)
        reply = call[:4] + _pack_integers(*_ACCEPTED_REPLY) + result  # starts with the call's transaction ID
        client.sendall(_pack_integers(_LAST_FRAGMENT_BIT | len(reply)) + reply)


class _DeviceLink:
    """The buffers of one link. Each of its `procedures` takes XDR arguments and returns an XDR result."""

    def __init__(self, client: socket.socket, handle_message: MessageHandler) -> None:
        self.procedures: dict[int, Callable[[bytes], bytes]] = {
            _CREATE_LINK: lambda _: _pack_integers(_NO_ERROR, _LINK_ID, 0, MAX_WRITE_BYTES),
            _DEVICE_WRITE: self._write_data,
            _DEVICE_READ: self._read_data,
            _DEVICE_CLEAR: self._clear_buffers,
            _DESTROY_LINK: self._clear_buffers,
        }
        self._client = client
        self._handle_message = handle_message
        self._input = bytearray()
        self._responses: deque[bytearray] = deque()

    def _write_data(self, arguments: bytes) -> bytes:
        _link, _timeout_ms, _lock_timeout_ms, flags, length = struct.unpack_from(">5I", arguments)
        self._input += arguments[struct.calcsize(">5I") :][:length]
        if flags & _END_FLAG:
            # A new message discards an unread response (IEEE 488.2).
            self._responses = deque(map(bytearray, execute_buffer(self._handle_message, bytes(self._input))))
            self._input.clear()
        return _pack_integers(_NO_ERROR, length)

    def _read_data(self, arguments: bytes) -> bytes:
        _link, max_length, timeout_ms, _lock_timeout_ms, flags, terminator = struct.unpack_from(">6I", arguments)
        if not self._responses:
            self._wait_for_timeout(timeout_ms / 1000)
            return _pack_integers(_IO_TIMEOUT_ERROR, 0, 0)
        response = self._responses[0]
        data, reason = response[:max_length], 0
        if flags & _TERMINATOR_FLAG and (index := data.find(terminator & 0xFF)) >= 0:
            data, reason = data[: index + 1], _TERMINATOR_REASON
        del response[: len(data)]
        if len(data) == max_length:
            reason |= _COUNT_REASON
        if not response:
            reason |= _END_REASON
            self._responses.popleft()
        return _pack_integers(_NO_ERROR, reason, len(data)) + data + bytes(-len(data) % 4)

    def _clear_buffers(self, _: bytes) -> bytes:
        self._input.clear()
        self._responses.clear()
        return _pack_integers(_NO_ERROR)

    def _wait_for_timeout(self, timeout_s: float) -> None:
        """Wait for `timeout_s`, or until the connection closes or has another call."""
        self._client.settimeout(timeout_s)
        with contextlib.suppress(TimeoutError, BlockingIOError):
            self._client.recv(1, socket.MSG_PEEK)
        self._client.settimeout(None)


def _read_record(stream: io.BufferedIOBase) -> bytes:
    record = b""
    while True:
        header = int.from_bytes(read_exactly(stream, 4))
        record += read_exactly(stream, header & ~_LAST_FRAGMENT_BIT)
        if header & _LAST_FRAGMENT_BIT:
            return record


def _pack_integers(*values: int) -> bytes:
    return struct.pack(f">{len(values)}I", *values)
