"""A SCPI server on the loopback interface, which also applies the link faults."""

import contextlib
import io
import selectors
import socket
import struct
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from labdpd_sim.faults import Fault, FaultSchedule, FaultType
from labdpd_sim.scpi.device import ScpiDevice
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parser import Command, read_message
from labdpd_sim.scpi.protocols import HOST, PROTOCOLS, LanProtocol, ProtocolName

# Longer than any block of scalar results (seven 64-bit values), so that `truncated_block` cuts only sample data.
_MAX_SCALAR_BLOCK_BYTES = 100
_HANG_BUFFER_BYTES = 4096  # arbitrary: the input that a hung instrument still accepts
# SO_LINGER enabled with a zero timeout, so that closing the socket resets the connection.
_LINGER_RESET = struct.pack("ii", 1, 0)


@dataclass
class TrafficCounter:
    """The traffic of one instrument. An exchange is one program message and its reply, if any."""

    exchanges: int = 0


class ScpiServer:
    """Serves each instrument on its own port to any number of clients, executing one message at a time.

    Args:
        devices: The instruments by role.
        faults: The schedule of link faults.
        before_message: Called before each message is executed.
        has_session_error_queues: Whether each connection has its own error queue, which is lost when it closes.

    Attributes:
        traffic: The traffic counters by role.
        lock: Held while a message is executed. Acquire it to access the simulation from another thread.
        failure: The first unexpected exception in the simulation. The client sees it as error -310.
    """

    def __init__(
        self,
        devices: Mapping[str, ScpiDevice],
        faults: FaultSchedule,
        before_message: Callable[[], None],
        *,
        has_session_error_queues: bool = False,
    ) -> None:
        self.traffic = {role: TrafficCounter() for role in devices}
        self.lock = threading.Lock()
        self.failure: Exception | None = None
        self._devices = devices
        self._faults = faults
        self._before_message = before_message
        self._has_session_error_queues = has_session_error_queues
        self._stop_event = threading.Event()
        self._client_threads: dict[socket.socket, threading.Thread] = {}
        self._listener_resources = contextlib.ExitStack()

    def start(self, ports: Mapping[str, int], protocols: Mapping[str, ProtocolName]) -> dict[str, str]:
        """Start listening.

        Args:
            ports: Fixed ports by role. Other roles get an ephemeral port.
            protocols: Protocols by role. Other roles use a raw socket.

        Returns:
            The VISA address of each role.

        Raises:
            OSError: If a port cannot be bound.
        """
        self._stop_event.clear()
        addresses = {}
        with contextlib.ExitStack() as stack:
            selector = stack.enter_context(selectors.DefaultSelector())
            for role in self._devices:
                listener = stack.enter_context(socket.create_server((HOST, ports.get(role, 0))))
                protocol = PROTOCOLS[protocols.get(role, "socket")]
                selector.register(listener, selectors.EVENT_READ, (role, protocol, listener))
                addresses[role] = protocol.format_address(listener.getsockname()[1])
            wakeup_writer, wakeup_reader = map(stack.enter_context, socket.socketpair())
            selector.register(wakeup_reader, selectors.EVENT_READ)
            accept_thread = threading.Thread(target=self._accept_clients, args=[selector], daemon=True)
            accept_thread.start()
            stack.callback(accept_thread.join)
            stack.callback(wakeup_writer.send, b"\0")
            self._listener_resources = stack.pop_all()
        return addresses

    def stop(self) -> None:
        """Stop listening, disconnect all clients and join their threads."""
        self._listener_resources.close()
        self._stop_event.set()
        for client, thread in self._client_threads.copy().items():
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
            thread.join()

    def _accept_clients(self, selector: selectors.BaseSelector) -> None:
        while True:
            for key, _ in selector.select():
                if key.data is None:  # the wakeup socket
                    return
                role, protocol, listener = key.data
                with contextlib.suppress(OSError):
                    client, _ = listener.accept()
                    thread = threading.Thread(target=self._serve_client, args=[role, protocol, client], daemon=True)
                    self._client_threads[client] = thread
                    thread.start()

    def _serve_client(self, role: str, protocol: LanProtocol, client: socket.socket) -> None:
        delayed_replies: list[bytes] = []
        error_queue: list[str] = []

        def handle_message(message_stream: io.BufferedIOBase) -> list[bytes]:
            nonlocal delayed_replies
            commands = read_message(message_stream)
            with self.lock:
                if self._has_session_error_queues:
                    self._devices[role].select_error_queue(error_queue)
                reply, fault_type = self._process_exchange(role, commands)
            if fault_type == "dropped_link":
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _LINGER_RESET)
                raise ConnectionAbortedError
            if fault_type == "hang":
                # The thread ends when the client disconnects, unless a long message must stay unread and block it.
                if len(stream.read(_HANG_BUFFER_BYTES)) == _HANG_BUFFER_BYTES:
                    self._stop_event.wait()
                raise ConnectionAbortedError
            # A late reply is sent once the client has timed out and sent its next message.
            due_replies, delayed_replies = delayed_replies, []
            if reply:
                (delayed_replies if fault_type == "late_reply" else due_replies).append(reply)
            return due_replies

        # struct.error: the client does not speak this protocol.
        with contextlib.suppress(OSError, EOFError, struct.error), client, client.makefile("rb") as stream:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            protocol.serve_client(client, stream, handle_message)
        self._client_threads.pop(client)

    def _process_exchange(self, role: str, commands: list[Command]) -> tuple[bytes, FaultType | None]:
        """Return the reply to a message, and the type of any fault that the connection must apply."""
        device = self._devices[role]
        self.traffic[role].exchanges += 1

        def trigger_fault(fault_type: FaultType) -> Fault | None:
            return self._faults.trigger_fault(fault_type, role, self.traffic[role].exchanges)

        if fault := trigger_fault("dropped_link") or trigger_fault("hang"):
            self._execute_message(device, commands if fault.delivered else [])
            return b"", fault.kind
        if fault := trigger_fault("instrument_error"):
            device.queue_error(ScpiError(ErrorCode.HARDWARE_ERROR))
            commands = [command for command in commands if command.is_query or fault.delivered]
        for command in commands:
            data = command.parameters[-1] if command.parameters else None
            if isinstance(data, bytes) and trigger_fault("truncated_block"):
                command.parameters[-1] = data[: len(data) // 2]
        reply = self._execute_message(device, commands)
        if len(reply) > _MAX_SCALAR_BLOCK_BYTES and reply.startswith(b"#") and trigger_fault("truncated_block"):
            reply = reply[: len(reply) // 2]
        if reply and trigger_fault("late_reply"):
            return reply, "late_reply"
        return reply, None

    def _execute_message(self, device: ScpiDevice, commands: list[Command]) -> bytes:
        try:
            self._before_message()
            return device.execute_message(commands)
        except Exception as error:  # noqa: BLE001 - stored for the owner's thread to raise
            self.failure = self.failure or error
            first_line = str(error).encode("ascii", "replace").decode().partition("\n")[0]
            device.queue_error(ScpiError(ErrorCode.SYSTEM_ERROR, first_line))
            return b""
