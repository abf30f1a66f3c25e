"""A link for instruments whose error queue also carries condition messages, which reject no command."""

from collections import deque
from collections.abc import Callable
from typing import override

from labdpd_instruments.interfaces import Connection
from labdpd_instruments.link import Link
from labdpd_instruments.replies import ErrorQueueEntry

_MAX_MESSAGE_COUNT = 100  # the length of an X-Series error queue


class ConditionLink(Link):
    """A `Link` that separates condition messages from errors.

    Args:
        connection: The address, timeout and traffic log.
        model: As for `Link`.
        is_condition: Returns whether an entry of the error queue is a condition message.
    """

    def __init__(self, connection: Connection, model: str, is_condition: Callable[[ErrorQueueEntry], bool]) -> None:
        super().__init__(connection, model)
        self._is_condition = is_condition
        self._messages: deque[ErrorQueueEntry] = deque(maxlen=_MAX_MESSAGE_COUNT)

    @override
    def read_error_queue(self) -> list[ErrorQueueEntry]:
        entries = super().read_error_queue()
        self._messages.extend(filter(self._is_condition, entries))
        return [entry for entry in entries if not self._is_condition(entry)]

    def pop_messages(self) -> list[ErrorQueueEntry]:
        """Return and forget the condition messages read so far, oldest first. It performs no I/O."""
        messages = list(self._messages)
        self._messages.clear()
        return messages
