"""The interface between a LAN protocol and the instrument that it carries messages for."""

import io
from collections.abc import Callable

# Reads one program message from a stream, executes it, and returns the response messages that are now due.
type MessageHandler = Callable[[io.BufferedIOBase], list[bytes]]


def read_exactly(stream: io.BufferedIOBase, byte_count: int) -> bytes:
    """Read `byte_count` bytes, or raise `EOFError` if the stream ends first."""
    data = stream.read(byte_count)
    if len(data) < byte_count:
        raise EOFError
    return data


def execute_buffer(handle_message: MessageHandler, data: bytes) -> list[bytes]:
    """Execute the program messages in `data` and return their responses. END replaces a missing final line feed."""
    stream = io.BytesIO(data + b"\n")
    responses = []
    while stream.tell() < len(data):
        responses += handle_message(stream)
    return responses
