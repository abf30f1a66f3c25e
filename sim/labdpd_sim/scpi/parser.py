"""Framing and tokenizing of SCPI program messages."""

import io
import re
from dataclasses import dataclass, field

from labdpd_sim.scpi.errors import ErrorCode, ScpiError

_HEADER = re.compile(rb"[ \t\r]*([^\s;(]*)")
_TOKEN = re.compile(
    rb"""
    [ \t\r]*
    (?:
        (?P<terminator>[;\n])
      | ,
      | \#(?P<digit_count>[1-9])(?=\d)      # start of a definite-length block
      | (?P<text>
            (?:'[^'\n]*')+ | (?:"[^"\n]*")+  # string; a doubled quote is a literal quote
          | \([^)\n]*\)                      # channel list
          | [^,;\n]+                         # number or mnemonic
        )
    )
    """,
    re.VERBOSE,
)


@dataclass
class Command:
    """One command or query of a program message.

    The `pop_*` methods consume parameters from the left. They raise `ScpiError` if the next parameter is missing
    (-109) or has another type (-104).

    Attributes:
        header: The full header without a leading colon, such as `SOUR2:POW?`.
        parameters: The unconsumed parameters: `bytes` for a block and `str` otherwise.
        suffixes: The numeric header suffixes by short mnemonic, such as `{"SOUR": 2}`. Set by `CommandTree.resolve`.
    """

    header: str
    parameters: list[str | bytes] = field(default_factory=list)
    suffixes: dict[str, int] = field(default_factory=dict)

    @property
    def is_query(self) -> bool:
        """Whether the header ends with a question mark."""
        return self.header.endswith("?")

    def pop_token(self) -> str:
        """Consume a number or mnemonic and return it in upper case."""
        return self._pop_parameter(str).upper()

    def pop_string(self) -> str:
        """Consume a quoted string and return it unquoted."""
        quoted = self._pop_parameter(str)
        quote = quoted[0]
        if quote not in "'\"" or not quoted[1:].endswith(quote):
            raise ScpiError(ErrorCode.DATA_TYPE_ERROR)
        return quoted[1:-1].replace(2 * quote, quote)

    def pop_block(self) -> bytes:
        """Consume a definite-length block and return its data."""
        return self._pop_parameter(bytes)

    def reject_extra_parameters(self) -> None:
        """Raise `ScpiError` (-108) if a parameter has not been consumed."""
        if self.parameters:
            raise ScpiError(ErrorCode.PARAMETER_NOT_ALLOWED)

    def _pop_parameter[T: (str, bytes)](self, expected_type: type[T]) -> T:
        if not self.parameters:
            raise ScpiError(ErrorCode.MISSING_PARAMETER)
        parameter = self.parameters.pop(0)
        if not isinstance(parameter, expected_type):
            raise ScpiError(ErrorCode.DATA_TYPE_ERROR)
        return parameter


def read_message(stream: io.BufferedIOBase) -> list[Command]:
    """Read one program message, which ends at the first line feed outside a block.

    Args:
        stream: The bytes from the client.

    Returns:
        The message's commands, with relative headers expanded.

    Raises:
        EOFError: If the stream ends before the message does.
    """
    commands = _MessageReader(stream).read_commands()
    _expand_relative_headers(commands)
    return commands


def encode_block(data: bytes) -> bytes:
    """Return `data` as an IEEE 488.2 definite-length block: `#<digit count><length><data>`."""
    length = str(len(data))
    return f"#{len(length)}{length}".encode() + data


class _MessageReader:
    """A cursor over one message, which reads more of the stream when a block contains a line feed."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self._buffer = self._read_line()
        self._position = 0

    def read_commands(self) -> list[Command]:
        commands = []
        has_more_commands = True
        while has_more_commands and (header := _HEADER.match(self._buffer, self._position)):
            self._position = header.end()
            command = Command(header[1].decode("latin-1"))
            has_more_commands = self._read_parameters(command)
            if command.header or command.parameters:
                commands.append(command)
        return commands

    def _read_parameters(self, command: Command) -> bool:
        """Append the parameters to `command`, and return whether a semicolon follows them."""
        while token := _TOKEN.match(self._buffer, self._position):
            self._position = token.end()
            if token["terminator"]:
                return token["terminator"] == b";"
            if token["digit_count"]:
                self._read_block(command, int(token["digit_count"]))
            elif token["text"] and (text := token["text"].strip()):
                command.parameters.append(text.decode("latin-1"))
        return False

    def _read_block(self, command: Command, digit_count: int) -> None:
        length = self._buffer[self._position : self._position + digit_count]
        if not length.isdigit():
            return
        start = self._position + len(length)
        self._position = start + int(length)
        if self._position >= len(self._buffer):
            self._buffer += self._stream.read(self._position - len(self._buffer)) + self._read_line()
        command.parameters.append(self._buffer[start : self._position])

    def _read_line(self) -> bytes:
        line = self._stream.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        return line


def _expand_relative_headers(commands: list[Command]) -> None:
    """Prefix each header that has no leading colon with the path of the previous header."""
    current_path = ""
    for command in commands:
        if command.header.startswith("*"):
            continue
        if command.header.startswith(":"):
            command.header = command.header[1:]
        else:
            command.header = current_path + command.header
        current_path = command.header[: command.header.rfind(":") + 1]
