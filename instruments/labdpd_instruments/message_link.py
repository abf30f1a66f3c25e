"""The lowest layer of `Link`: sessions, identity checks, and the exchange and logging of single messages."""

import functools
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Concatenate

import numpy as np
from numpy.typing import NDArray

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError, LinkError
from labdpd_instruments.interfaces import Connection, Identity
from labdpd_instruments.replies import ErrorQueueEntry
lazy from labdpd_instruments.transport.visa_session import UnsupportedBackendError, VisaSession

# Arbitrary bounds on loops and on message lengths.
_MAX_ERROR_QUEUE_LENGTH = 256
_MAX_LATE_REPLIES = 3
_MAX_LENGTH_FIELD_BYTES = 16
_MAX_REPORTED_REPLY_LENGTH = 60
_MAX_LOGGED_REPLY_LENGTH = 1000


def hold_lock[Instance: MessageLink, **Parameters, Result](
    method: Callable[Concatenate[Instance, Parameters], Result],
) -> Callable[Concatenate[Instance, Parameters], Result]:
    """Decorate a method of `Link`, so that no message of another thread separates its messages."""

    @functools.wraps(method)
    def run_method(self: Instance, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        with self.lock:
            return method(self, *args, **kwargs)

    return run_method


class MessageLink:
    """A session that opens on demand, and closes after any failed exchange. `Link` documents its arguments."""

    def __init__(self, connection: Connection, model: str, *, legacy_serial: bool = False) -> None:
        self.lock = threading.RLock()
        self._connection = connection
        self._model_pattern = model
        self._legacy_serial = legacy_serial
        self._session: VisaSession | None = None
        self._identity: Identity | None = None

    @hold_lock
    def open(self) -> Identity:
        """Open a new session, verify the model, and discard the contents of the error queue.

        Returns:
            The instrument's identity, without options.

        Raises:
            InstrumentError: If the model does not match.
        """
        return self._connect(self._connection.timeout_s)

    @hold_lock
    def close(self) -> None:
        """Close the session, if one is open. Never raises."""
        session, self._session = self._session, None
        if session is not None:
            session.close()

    @property
    @hold_lock
    def is_gpib(self) -> bool:
        """Whether the interface is GPIB. Connects if no session is open."""
        return self._ensure_session().is_gpib

    @hold_lock
    def write(self, command: str, block: bytes | None = None, *, timeout_scale: float = 1) -> None:
        """Send one message without checking the error queue.

        Args:
            command: ASCII text, without a terminator.
            block: Binary data to append as an IEEE 488.2 definite-length block.
            timeout_scale: The timeout, as a multiple of `Connection.timeout_s`.
        """
        message = command.encode("ascii")
        log_text = command
        if block is not None:
            length_field = str(len(block))
            block_header = f"#{len(length_field)}{length_field}"
            message += block_header.encode("ascii") + block
            log_text += f"{block_header}<{len(block)} bytes>"
        message += b"\n"
        with self._guard_exchange(log_text, timeout_scale) as session:
            self._connection.guard.check_permission()
            self._connection.transcript.record_command(self._connection.role, log_text, len(message))
            session.write(message)

    @hold_lock
    def ask[T](self, query: str, parse: Callable[[str], T], *, timeout_scale: float = 1) -> T:
        """Send a query and parse its one-line reply.

        Args:
            query: One SCPI query, without a terminator.
            parse: A function of `replies`, or another that takes the reply and raises `ValueError` if it is invalid.
            timeout_scale: The timeout, as a multiple of `Connection.timeout_s`.

        Returns:
            The result of `parse`.
        """
        with self._guard_exchange(query, timeout_scale) as session:
            self.write(query, timeout_scale=timeout_scale)
            return self._parse_reply(query, session.read_line(), parse)

    @hold_lock
    def query_values(self, query: str, dtype: str, *, timeout_scale: float = 1) -> NDArray[Any]:
        """Send a query whose reply is a definite-length block or a list of numbers in ASCII.

        Args:
            query: One SCPI query, without a terminator.
            dtype: The NumPy type of the block's elements, including byte order, such as `<f4`.
            timeout_scale: The timeout, as a multiple of `Connection.timeout_s`.

        Returns:
            The values, shape (N,). A block is returned as `dtype` without a copy, and may include NaN and infinity.
        """
        with self._guard_exchange(query, timeout_scale) as session:
            self.write(query, timeout_scale=timeout_scale)
            reply = bytes(session.read_exactly(1))
            if reply == b"#":
                return self._read_block(session, query, dtype)
            if reply != b"\n":
                reply += session.read_line()
            return np.array(self._parse_reply(query, reply, replies.parse_numbers))

    def wait_for_completion(self, timeout_scale: float = 1) -> None:
        """Block on `*OPC?` until the instrument has completed all pending operations.

        Args:
            timeout_scale: The timeout, as a multiple of `Connection.timeout_s`.
        """
        self.ask("*OPC?", replies.flag, timeout_scale=timeout_scale)

    @hold_lock
    def read_error_queue(self) -> list[ErrorQueueEntry]:
        """Remove all entries from the error queue and return them, oldest first.

        Raises:
            InstrumentError: If the queue does not become empty.
        """
        errors: list[ErrorQueueEntry] = []
        for _ in range(_MAX_ERROR_QUEUE_LENGTH):
            entry = self.ask("SYST:ERR?", replies.parse_error_entry)
            if entry.number == 0:
                return errors
            errors.append(entry)
        raise self.create_error(
            InstrumentCode.ERROR_QUEUE_NOT_CLEARED,
            f"still reports errors after {len(errors)} reads of SYST:ERR?; the last is {errors[-1]}. Restart it.",
        )

    def create_error(
        self, code: str, description: str, error_type: type[InstrumentError] = InstrumentError
    ) -> InstrumentError:
        """Record a failure in the traffic log, and return an exception for the caller to raise.

        Args:
            code: A stable identifier of the cause.
            description: The cause and the remedy, worded to follow "The ROLE at ADDRESS".
            error_type: The class of the exception.
        """
        self._connection.transcript.record_event(self._connection.role, description)
        return error_type(f"{self._describe_instrument()} {description}", code=code)

    def _connect(self, timeout_s: float) -> Identity:
        identity = self._open_and_identify(timeout_s)
        self.read_error_queue()
        return identity

    def _describe_instrument(self) -> str:
        return f"The {self._connection.role.replace('_', ' ')} at {self._connection.address}"

    def _ensure_session(self) -> VisaSession:
        if self._session is None:
            self._connect(self._connection.timeout_s)
        assert self._session is not None
        return self._session

    def _open_session(self, timeout_s: float) -> VisaSession:
        self._connection.transcript.record_connection(self._connection.role, self._connection.address)
        try:
            return VisaSession(replace(self._connection, timeout_s=timeout_s))
        except UnsupportedBackendError as error:
            raise self.create_error(
                InstrumentCode.VISA_BACKEND_UNSUPPORTED, f"cannot be opened: {error}", LinkError
            ) from error
        except Exception as error:  # pyvisa-py raises the base class when a connection fails
            raise self.create_error(
                InstrumentCode.LINK_OPEN_FAILED,
                f"cannot be opened: {_format_exception(error)}. Check the address, the cable and the VISA library "
                f"({self._connection.visa_library}).",
                LinkError,
            ) from error

    def _open_and_identify(self, timeout_s: float) -> Identity:
        """Open a new session and verify the identity, leaving the error queue unread."""
        self.close()
        self._session = self._open_session(timeout_s)
        timeout_scale = timeout_s / self._connection.timeout_s
        # pyvisa-py opens a refused TCP port without an error, so that failure appears only in this exchange.
        with self._guard_exchange("*IDN?", timeout_scale) as session:
            if self._legacy_serial and session.is_serial:
                session.configure_legacy_serial()
                self.write("SYST:REM", timeout_scale=timeout_scale)
            identity = self._query_identity(session, timeout_scale)
            if identity is None or not re.search(self._model_pattern, identity.model, re.IGNORECASE):
                actual_model = f"{identity.maker} {identity.model}" if identity else "no SCPI instrument"
                raise self.create_error(
                    InstrumentCode.INSTRUMENT_MODEL_MISMATCH,
                    f"identifies as {actual_model}, but the driver expects {self._model_pattern}. "
                    "Check its address and model.",
                )
            expected = self._identity = self._identity or identity
            if (identity.model, identity.serial) != (expected.model, expected.serial):
                raise self.create_error(
                    InstrumentCode.INSTRUMENT_REPLACED,
                    f"identifies as {identity.model} {identity.serial}, but was {expected.model} {expected.serial} "
                    "at the first connection. Check its address.",
                )
            return identity

    def _query_identity(self, session: VisaSession, timeout_scale: float) -> Identity | None:
        """Send `*IDN?`, skipping late replies that a gateway or a serial line buffered from an earlier session."""
        self.write("*IDN?", timeout_scale=timeout_scale)
        for _ in range(1 + _MAX_LATE_REPLIES):
            if identity := self._parse_reply("*IDN?", session.read_line(), replies.parse_identity):
                return identity
        return None

    @contextmanager
    def _guard_exchange(self, message: str, timeout_scale: float) -> Iterator[VisaSession]:
        """Yield an open session. On any exception close it, and convert transport exceptions to `LinkError`."""
        session = self._ensure_session()
        timeout_s = timeout_scale * self._connection.timeout_s
        remedy = "Check that it is powered on, connected and not in use."
        try:
            try:
                session.set_timeout(timeout_s)
                yield session
            except BaseException:  # KeyboardInterrupt also leaves a reply unread
                self.close()
                raise
        except InstrumentError:
            raise
        except TimeoutError as error:
            description = f"did not finish {message} within the timeout of {timeout_s:.3g} s. {remedy}"
            raise self.create_error(InstrumentCode.LINK_TIMEOUT, description, LinkError) from error
        except Exception as error:
            description = f"is unreachable during {message}: {_format_exception(error)}. {remedy}"
            raise self.create_error(InstrumentCode.LINK_LOST, description, LinkError) from error

    def _parse_reply[T](self, query: str, line: bytes, parse: Callable[[str], T]) -> T:
        """Log a reply line and parse it."""
        reply = line.decode("latin-1").strip()
        escaped_reply = reply[:_MAX_LOGGED_REPLY_LENGTH].encode("unicode_escape").decode("ascii")
        self._connection.transcript.record_reply(self._connection.role, escaped_reply, len(line))
        try:
            return parse(reply)
        except ValueError as error:
            raise self._create_reply_error(query, f"{reply[:_MAX_REPORTED_REPLY_LENGTH]!r}: {error}") from None

    def _read_block(self, session: VisaSession, query: str, dtype: str) -> NDArray[Any]:
        """Read the remainder of a definite-length block after its `#`."""
        block_length, header_length = self._read_block_header(session, query)
        block = session.read_exactly(block_length)
        trailer = session.read_line()
        self._connection.transcript.record_reply(
            self._connection.role, f"<{len(block)} bytes>", header_length + len(block) + len(trailer)
        )
        if trailer.strip():
            raise self._create_reply_error(query, f"a block longer than the {block_length} bytes in its header")
        if len(block) % np.dtype(dtype).itemsize:
            raise self._create_reply_error(query, f"{len(block)} bytes, which is not a whole number of {dtype} values")
        return np.frombuffer(block, dtype)

    def _read_block_header(self, session: VisaSession, query: str) -> tuple[int, int]:
        """Return the lengths in bytes of a block and of its header, `#<digit count><length>` or R&S's `#(<length>)`."""
        field = bytes(session.read_exactly(1))
        if field != b"(":
            digit_count = self._parse_length(query, field)
            return self._parse_length(query, bytes(session.read_exactly(digit_count))), 2 + digit_count
        while not field.endswith(b")") and len(field) < _MAX_LENGTH_FIELD_BYTES:
            field += session.read_exactly(1)
        return self._parse_length(query, field[1:-1] if field.endswith(b")") else field), 1 + len(field)

    def _parse_length(self, query: str, field: bytes) -> int:
        if not field.isdigit():
            raise self._create_reply_error(query, f"{field!r} as a length in a block header")
        return int(field)

    def _create_reply_error(self, query: str, reply_description: str) -> InstrumentError:
        return self.create_error(
            InstrumentCode.MALFORMED_REPLY,
            f"replied to {query} with {reply_description}. Check the cable, and that no other program is using it.",
            LinkError,
        )


def _format_exception(error: Exception) -> str:
    """Return the exception's message on one line, or its class name if it has no message."""
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__
