"""HiSLIP 1.0 (IVI-6.1): initialization, data and device clear, with no locks, triggers or status queries."""

import io
import itertools
import socket
import struct
from collections.abc import Iterator
from enum import IntEnum

from labdpd_sim.scpi.framing import MessageHandler, execute_buffer, read_exactly

_HEADER = struct.Struct(">2sBBIQ")  # prologue, message type, control code, parameter, payload length
_PROLOGUE = b"HS"
# Version 1.0, and session 1: the asynchronous channel has no state, so sessions need not be distinguished.
_VERSION_AND_SESSION_ID = 0x0100_0001
_FIRST_MESSAGE_ID = 0xFFFF_FF00
_MAX_MESSAGE_BYTES = 1 << 20  # VISA's default
_MALFORMED_HEADER_CODE = 1
_UNRECOGNIZED_TYPE_CODE = 1


class _MessageType(IntEnum):
    INITIALIZE = 0
    INITIALIZE_RESPONSE = 1
    FATAL_ERROR = 2
    ERROR = 3
    DATA = 6
    DATA_END = 7
    DEVICE_CLEAR_COMPLETE = 8
    DEVICE_CLEAR_ACKNOWLEDGE = 9
    ASYNC_MAX_MESSAGE_SIZE = 15
    ASYNC_MAX_MESSAGE_SIZE_RESPONSE = 16
    ASYNC_INITIALIZE = 17
    ASYNC_INITIALIZE_RESPONSE = 18
    ASYNC_DEVICE_CLEAR = 19
    ASYNC_DEVICE_CLEAR_ACKNOWLEDGE = 23


def serve_hislip(
    client: socket.socket, stream: io.BufferedIOBase, handle_message: MessageHandler, *, is_overlapped: bool = False
) -> None:
    """Serve the synchronous or the asynchronous channel of a session, until `EOFError` or `OSError` ends it.

    Args:
        client: The connection.
        stream: The bytes from `client`.
        handle_message: Executes a program message.
        is_overlapped: Support only overlapped mode, in which the server numbers its messages itself. In synchronized
            mode, a response has the message ID of its query.
    """
    fixed_responses: dict[int, bytes] = {
        _MessageType.INITIALIZE: _encode_message(
            _MessageType.INITIALIZE_RESPONSE, is_overlapped, _VERSION_AND_SESSION_ID
        ),
        _MessageType.ASYNC_INITIALIZE: _encode_message(_MessageType.ASYNC_INITIALIZE_RESPONSE),
        _MessageType.ASYNC_MAX_MESSAGE_SIZE: _encode_message(
            _MessageType.ASYNC_MAX_MESSAGE_SIZE_RESPONSE, payload=_MAX_MESSAGE_BYTES.to_bytes(8)
        ),
        _MessageType.ASYNC_DEVICE_CLEAR: _encode_message(_MessageType.ASYNC_DEVICE_CLEAR_ACKNOWLEDGE, is_overlapped),
    }
    message_ids = _generate_message_ids()
    input_buffer = bytearray()
    while True:
        prologue, message_type, _, query_id, length = _HEADER.unpack(read_exactly(stream, _HEADER.size))
        if prologue != _PROLOGUE:
            client.sendall(_encode_message(_MessageType.FATAL_ERROR, _MALFORMED_HEADER_CODE))
            return
        data = read_exactly(stream, length)
        match message_type:
            case _MessageType.DATA:
                input_buffer += data
            case _MessageType.DATA_END:
                for response in execute_buffer(handle_message, bytes(input_buffer) + data):
                    _send_response(client, response, message_ids if is_overlapped else itertools.repeat(query_id))
                input_buffer.clear()
            case _MessageType.DEVICE_CLEAR_COMPLETE:
                input_buffer.clear()
                message_ids = _generate_message_ids()
                client.sendall(_encode_message(_MessageType.DEVICE_CLEAR_ACKNOWLEDGE, is_overlapped))
            case _:
                client.sendall(
                    fixed_responses.get(message_type) or _encode_message(_MessageType.ERROR, _UNRECOGNIZED_TYPE_CODE)
                )


def _send_response(client: socket.socket, response: bytes, message_ids: Iterator[int]) -> None:
    chunk_bytes = _MAX_MESSAGE_BYTES - _HEADER.size
    for start in range(0, len(response), chunk_bytes):
        end = start + chunk_bytes
        message_type = _MessageType.DATA if end < len(response) else _MessageType.DATA_END
        client.sendall(_encode_message(message_type, 0, next(message_ids), response[start:end]))


def _encode_message(message_type: _MessageType, control: int = 0, parameter: int = 0, payload: bytes = b"") -> bytes:
    return _HEADER.pack(_PROLOGUE, message_type, control, parameter, len(payload)) + payload


def _generate_message_ids() -> Iterator[int]:
    return (number % 2**32 for number in itertools.count(_FIRST_MESSAGE_ID, 2))
