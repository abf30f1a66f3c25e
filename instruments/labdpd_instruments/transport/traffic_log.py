"""The SCPI traffic log: the lines of `scpi.log`, and counters for each instrument."""

import contextlib
import logging
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import TextIO

_logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class TrafficCounts:
    """The traffic totals of one instrument.

    Attributes:
        commands: Messages sent, including queries.
        round_trips: Replies received.
        bytes_sent: Bytes sent, including terminators.
        bytes_received: Bytes received, including terminators.
        connections: Connection attempts, including those that failed.
    """

    commands: int = 0
    round_trips: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    connections: int = 0


class TrafficLog:
    """A log that all links of a bench share.

    Each line gives the seconds since the log was created, the role, a marker (`>` sent, `<` received, `!` event) and
    the text. The same entries go to this module's logger at DEBUG level.

    Args:
        stream: Receives the lines, and is flushed after each one. Write errors are ignored.

    Attributes:
        traffic: The counters, by role.
    """

    def __init__(self, stream: TextIO | None = None) -> None:
        self.traffic: defaultdict[str, TrafficCounts] = defaultdict(TrafficCounts)
        self._stream = stream
        self._start_time_s = time.monotonic()

    def record_connection(self, role: str, address: str) -> None:
        """Record an attempt to connect to the instrument `role` at `address`."""
        self.traffic[role].connections += 1
        self.record_event(role, f"connecting to {address}")

    def record_command(self, role: str, text: str, byte_count: int) -> None:
        """Record a message of `byte_count` bytes sent to the instrument `role`, shown as `text`."""
        self.traffic[role].commands += 1
        self.traffic[role].bytes_sent += byte_count
        self._write_line(role, ">", text)

    def record_reply(self, role: str, text: str, byte_count: int) -> None:
        """Record a reply of `byte_count` bytes from the instrument `role`, shown as `text`."""
        self.traffic[role].round_trips += 1
        self.traffic[role].bytes_received += byte_count
        self._write_line(role, "<", text)

    def record_event(self, role: str, text: str) -> None:
        """Record an event of the instrument `role` that is not a message, such as a timeout."""
        self._write_line(role, "!", text)

    def _write_line(self, role: str, marker: str, text: str) -> None:
        _logger.debug("%s %s %s", role, marker, text)
        if self._stream is None:
            return
        elapsed_s = time.monotonic() - self._start_time_s
        # A full disk (OSError) or a closed stream (ValueError) must not prevent a shutdown command.
        with contextlib.suppress(OSError, ValueError):
            self._stream.write(f"{elapsed_s:10.4f} {role:<12} {marker} {text}\n")
            self._stream.flush()
