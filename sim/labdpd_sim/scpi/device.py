"""The base of all simulated instruments: dispatch, the error queue and the IEEE 488.2 common commands."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from labdpd_sim.scpi.command_tree import CommandTree
from labdpd_sim.scpi.errors import ErrorCode, OperationPendingError, ScpiError
from labdpd_sim.scpi.parameters import Integer, ParameterType
from labdpd_sim.scpi.parser import Command

ERROR_QUEUE_LENGTH = 32
_MAX_REPORTED_HEADER_LENGTH = 80

# Standard event status register (IEEE 488.2). Errors -1xx, -2xx and -3xx each set one bit.
_OPERATION_COMPLETE_BIT = 1
_EVENT_BITS_BY_ERROR_CLASS = {1: 32, 2: 16, 3: 8}
# Status byte.
_ERROR_QUEUE_BIT = 4
_EVENT_SUMMARY_BIT = 32


class ScpiDevice(ABC):
    """An instrument that executes SCPI program messages.

    Args:
        identity: The response to `*IDN?`.
        options: The response to `*OPT?`.
        on_change: Called after each command that is not a query, so that the bench sees every intermediate state.
    """

    no_error_response: ClassVar[str] = '+0,"No error"'

    def __init__(self, identity: str, options: str, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._commands = CommandTree()
        self._error_queue: list[str] = []
        self._event_status = 0
        self._event_status_enable = 0
        self._service_request_enable = 0
        self._register_common_commands(identity, options)

    @abstractmethod
    def reset(self) -> None:
        """Restore the preset state (`*RST`)."""

    def poll_pending_operation(self) -> bool:
        """Complete the pending operation if possible, and return whether one is still pending."""
        return False

    def clear_status(self) -> None:
        """Clear the error queue and the event registers (`*CLS`)."""
        self._error_queue.clear()
        self._event_status = 0

    def select_error_queue(self, error_queue: list[str]) -> None:
        """Queue errors in, and read them from, the `error_queue` of one I/O session."""
        self._error_queue = error_queue

    def execute_message(self, commands: list[Command]) -> bytes:
        """Execute one program message. A command that fails queues an error, and the remaining commands still run.

        Returns:
            The responses to the successful queries, separated by semicolons and terminated by a line feed. Empty if
            there are none, or if a command waits for an operation that cannot complete.
        """
        responses: list[bytes] = []
        for command in commands:
            try:
                response = self._execute_command(command)
            except ScpiError as error:
                self.queue_error(error, command.header)
            except OperationPendingError:
                return b""
            else:
                if response is not None:
                    responses.append(response.encode("latin-1") if isinstance(response, str) else response)
        return b";".join(responses) + b"\n" if responses else b""

    def queue_error(self, error: ScpiError, header: str = "") -> None:
        """Queue an error, with the `header` that caused it. If the queue is full, -350 replaces its last entry."""
        self._event_status |= _EVENT_BITS_BY_ERROR_CLASS[-error.code // 100]
        if len(self._error_queue) >= ERROR_QUEUE_LENGTH:
            self._error_queue.pop()
            error = ScpiError(ErrorCode.QUEUE_OVERFLOW)
            header = ""
        text = f"{error};{header[:_MAX_REPORTED_HEADER_LENGTH]}" if header else str(error)
        self._error_queue.append(f'{error.code},"{text.replace('"', "'")}"')

    def _queue_condition_message(self, number: int, text: str) -> None:
        """Queue a message that rejects no command. A full queue discards it."""
        if len(self._error_queue) < ERROR_QUEUE_LENGTH:
            self._error_queue.append(f'{number:+d},"{text}"')

    def _register_setting[Target, Value](
        self,
        pattern: str,
        attribute: str,
        parameter_type: ParameterType[Value] | Callable[[Target], ParameterType[Value]],
        get_targets: Callable[[Command], Sequence[Target]],
        on_write: Callable[[Target], None] | None = None,
    ) -> None:
        """Register a command that writes an attribute, and a query that reads it or its MIN or MAX limit.

        Args:
            pattern: The header, as for `CommandTree.register`.
            attribute: The name of the attribute.
            parameter_type: The type, or a function that returns it if it depends on the target's state.
            get_targets: Returns the objects that a command addresses, such as the channels of a channel list.
            on_write: Called with each target after its attribute is written.
        """

        def get_type(target: Target) -> ParameterType[Value]:
            return parameter_type(target) if callable(parameter_type) else parameter_type

        def write_setting(command: Command) -> None:
            targets = get_targets(command)
            token = command.pop_token()
            command.reject_extra_parameters()
            # Parse for all targets first, so that an error leaves all of them unchanged.
            values = [get_type(target).parse_token(token) for target in targets]
            for target, value in zip(targets, values, strict=True):
                setattr(target, attribute, value)
                if on_write:
                    on_write(target)

        def query_setting(command: Command) -> str:
            targets = get_targets(command)
            limit = command.pop_token() if command.parameters else ""
            if limit and not limit.startswith(("MIN", "MAX")):
                raise ScpiError(ErrorCode.PARAMETER_NOT_ALLOWED)
            responses = []
            for target in targets:
                target_type = get_type(target)
                value = target_type.parse_token(limit) if limit else getattr(target, attribute)
                responses.append(target_type.format_value(value))
            return ",".join(responses)

        self._commands.register(pattern, write_setting, query=query_setting)

    def _register_device_setting[Value](
        self, pattern: str, attribute: str, parameter_type: ParameterType[Value]
    ) -> None:
        """Register a setting that is an attribute of the instrument itself."""
        self._register_setting(pattern, attribute, parameter_type, lambda _: [self])

    def _register_common_commands(self, identity: str, options: str) -> None:
        register = self._commands.register
        register("*IDN", query=lambda _: identity)
        register("*OPT", query=lambda _: options)
        register("*TST", query=lambda _: "0")
        register("*RST", lambda _: self.reset())
        register("*CLS", lambda _: self.clear_status())
        register("*WAI", lambda _: self._wait_for_completion())
        register("*OPC", self._set_operation_complete, query=self._query_operation_complete)
        register("*ESR", query=self._query_event_status)
        register("*STB", query=self._query_status_byte)
        register("SYSTem:ERRor[:NEXT]", query=self._query_next_error)
        register("SYSTem:VERSion", query=lambda _: "1999.0")
        self._register_device_setting("*ESE", "_event_status_enable", Integer(0, 255, step=1))
        self._register_device_setting("*SRE", "_service_request_enable", Integer(0, 255, step=1))

    def _execute_command(self, command: Command) -> str | bytes | None:
        node = self._commands.resolve(command)
        if command.is_query and node.query_handler:
            response = node.query_handler(command)
            command.reject_extra_parameters()
            return response
        if command.is_query or not node.handler:
            raise ScpiError(ErrorCode.UNDEFINED_HEADER)
        node.handler(command)
        self._on_change()
        command.reject_extra_parameters()
        return None

    def _wait_for_completion(self) -> None:
        if self.poll_pending_operation():
            raise OperationPendingError

    def _set_operation_complete(self, _: Command) -> None:
        if not self.poll_pending_operation():
            self._event_status |= _OPERATION_COMPLETE_BIT

    def _query_operation_complete(self, _: Command) -> str:
        self._wait_for_completion()
        return "1"

    def _query_event_status(self, _: Command) -> str:
        event_status = self._event_status
        self._event_status = 0
        return str(event_status)

    def _query_status_byte(self, _: Command) -> str:
        status_byte = 0
        if self._error_queue:
            status_byte |= _ERROR_QUEUE_BIT
        if self._event_status & self._event_status_enable:
            status_byte |= _EVENT_SUMMARY_BIT
        return str(status_byte)

    def _query_next_error(self, _: Command) -> str:
        return self._error_queue.pop(0) if self._error_queue else self.no_error_response
