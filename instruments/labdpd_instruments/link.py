"""SCPI communication with one instrument, with error checking, logging and reconnection."""

import logging
from collections.abc import Callable

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError, LinkError
from labdpd_instruments.interfaces import Connection
from labdpd_instruments.message_link import hold_lock
from labdpd_instruments.repeating_link import RepeatingLink
from labdpd_instruments.replies import ErrorQueueEntry

_logger = logging.getLogger(__name__)

# The SCPI class of syntax errors, then "Parameter error", "Illegal parameter value" and "Hardware missing".
_UNSUPPORTED_QUERY_ERRORS = frozenset({*range(-199, -99), -220, -224, -241})
_MAX_REPORTED_ERRORS = 3  # arbitrary


class Link(RepeatingLink):
    """A SCPI connection that sends one command per message, and resends nothing outside `run_repeatable`.

    The link connects on first use and verifies the model before it sends any other command. If an exchange fails or
    is interrupted, the link closes, because a late reply would otherwise be read as the reply to the next query. The
    next call reconnects, and verifies that the model and the serial number are unchanged. Each method is atomic with
    respect to other threads.

    Every method that performs I/O raises `LinkError` on a timeout, a lost connection or a malformed reply, and
    `InstrumentError` if it has to connect and the instrument is another model or unit.

    Args:
        connection: The address, timeout and traffic log.
        model: A regular expression, searched for in the model field of `*IDN?` without regard to case.
        legacy_serial: On an RS-232 address, use the framing of the E363x supplies and send `SYST:REM` first.

    Attributes:
        lock: The reentrant lock that every method holds. Hold it across a sequence that another thread must not
            interleave with, such as a channel selection and its command.
        is_repeating: Whether `run_repeatable` is running an operation that follows a fault.
    """

    def __init__(self, connection: Connection, model: str, *, legacy_serial: bool = False) -> None:
        super().__init__(connection, model, legacy_serial=legacy_serial)
        self._unsupported_queries: set[str] = set()

    @hold_lock
    def command(self, command: str, *, wait: bool = False, timeout_scale: float = 1) -> None:
        """Send a command and check the error queue.

        Args:
            command: One SCPI command, without a terminator.
            wait: Wait for `*OPC?` before checking the error queue.
            timeout_scale: The timeout of that wait, as a multiple of `Connection.timeout_s`.

        Raises:
            InstrumentError: If the error queue is not empty.
        """
        self.write(command)
        if wait:
            self.wait_for_completion(timeout_scale)
        self.check_error_queue(command)

    @hold_lock
    def try_command(self, command: str, *, log_level: int = logging.WARNING) -> bool:
        """Send a command that not every unit supports, and log a rejection instead of raising.

        The log record has the attributes `code` (`optional_command_rejected`) and `role`.

        Args:
            command: One SCPI command, without a terminator.
            log_level: The level of the log record. Lower it if the caller has a fallback.

        Returns:
            Whether the error queue was empty after the command.
        """
        self.write(command)
        errors = self.read_error_queue()
        if errors:
            _logger.log(
                log_level,
                "%s rejected the optional command %s with %s. Check that setting on its front panel.",
                self._describe_instrument(),
                command,
                _format_errors(errors),
                extra={"code": InstrumentCode.OPTIONAL_COMMAND_REJECTED, "role": self._connection.role},
            )
        return not errors

    @hold_lock
    def set_number(self, header: str, value: float, tolerance: float, *, suffix: str = "", wait: bool = False) -> None:
        """Set a numeric value and read it back, because instruments may clamp a value without reporting an error.

        Args:
            header: The command header, such as `VOLT`. The readback query is the header followed by `?`.
            value: The value, in the instrument's default unit.
            tolerance: The largest accepted difference between the readback and `value`, in the same unit.
            suffix: A channel list, such as `(@1)`, to append to the command and to the query.
            wait: Wait for `*OPC?` after the command.

        Raises:
            InstrumentError: If the command is rejected, or the readback is outside the tolerance.
        """
        command = f"{header} {value:z.12g}"
        query = f"{header}?"
        if suffix:
            command += f",{suffix}"
            query += f" {suffix}"
        self._setting_checks.pop(query, None)  # either value is possible after a fault
        self.command(command, wait=wait)
        readback = self.ask(query, replies.number)
        if abs(readback - value) > tolerance:
            raise self.create_error(
                InstrumentCode.SETTING_READBACK_MISMATCH,
                f"reads back {readback:.12g} after {command}. Keep the setup within the instrument's range.",
            )
        self._setting_checks[query] = lambda: abs(self.ask(query, replies.number) - value) <= tolerance

    @hold_lock
    def switch(self, command: str, on: bool, is_on: Callable[[], bool]) -> None:  # noqa: FBT001
        """Switch an output, wait for completion, and verify its state.

        An output that reads back as off counts as switched off whatever the error queue contains, so that an
        unrelated error cannot abort a shutdown. After a fault, an output is switched on only if it reads back as off.

        Args:
            command: The command that switches the output.
            on: The state that `command` selects.
            is_on: A function that queries the output's state.

        Raises:
            InstrumentError: If the output is not in the state `on`, or if switching on leaves an error in the queue.
        """
        header = command.partition(" ")[0]
        self._setting_checks.pop(header, None)
        if not (on and self.is_repeating and is_on()):
            self.write(command)
        self.wait_for_completion()
        if on:
            self.check_error_queue(command)
        if is_on() != on:
            self.check_error_queue(command)
            raise self.create_error(
                InstrumentCode.OUTPUT_SWITCH_FAILED,
                f"still reports its output {'off' if on else 'on'} after {command}. Check its front panel.",
            )
        self._setting_checks[header] = lambda: is_on() == on

    @hold_lock
    def query_optional[T](self, query: str, parse: Callable[[str], T]) -> T | None:
        """Send a query that not every unit supports.

        An instrument does not reply to an unknown query, so detecting one costs a timeout and a reconnection. The
        link does not send that query again. If the new session has no rejection, the query is repeated once to
        test for an error queue per session, so it must have no side effect.

        Args:
            query: One SCPI query, without a terminator.
            parse: As for `ask`.

        Returns:
            The result of `parse`, or None if the query failed and the instrument rejected its header or parameter.
        """
        if query in self._unsupported_queries:
            return None
        self._ensure_session()  # outside the try block: a failure to connect says nothing about the query
        try:
            return self.ask(query, parse)
        except LinkError as fault:
            self._open_and_identify(self._connection.timeout_s)
            is_rejected = any(error.number in _UNSUPPORTED_QUERY_ERRORS for error in self.read_error_queue())
            if not (is_rejected or (fault.code == InstrumentCode.LINK_TIMEOUT and self._is_query_rejected(query))):
                raise
        _logger.info("%s does not support %s.", self._describe_instrument(), query)
        self._unsupported_queries.add(query)
        return None

    def check_error_queue(self, operation: str) -> None:
        """Read the error queue, and raise if it was not empty.

        Args:
            operation: The preceding command or operation, for the error message.

        Raises:
            InstrumentError: If the queue contained an entry.
        """
        if errors := self.read_error_queue():
            raise self.create_rejection_error(operation, errors)

    def create_rejection_error(self, operation: str, errors: list[ErrorQueueEntry]) -> InstrumentError:
        """Return a `command_rejected` error for the caller to raise.

        Args:
            operation: The command or operation that preceded the errors.
            errors: The entries read from the error queue.
        """
        return self.create_error(
            InstrumentCode.COMMAND_REJECTED,
            f"reported {_format_errors(errors)} after {operation}. "
            "Check that the instrument supports this setting, and that no other program is using it.",
        )

    def _is_query_rejected(self, query: str) -> bool:
        """Send `query` and `SYST:ERR?` in one session, and return whether the first reply is a rejection."""
        self.write(query)
        try:
            is_rejected = self.ask("SYST:ERR?", replies.parse_error_entry).number in _UNSUPPORTED_QUERY_ERRORS
        except LinkError:  # usually the reply to `query`, which is not an error entry
            return False
        if is_rejected:
            self.read_error_queue()
        else:
            self.close()  # a reply may be unread
        return is_rejected


def _format_errors(errors: list[ErrorQueueEntry]) -> str:
    return ", ".join(str(error) for error in errors[:_MAX_REPORTED_ERRORS])
