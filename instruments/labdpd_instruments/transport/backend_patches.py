"""Corrections to the LAN sessions of pyvisa-py 0.8, for defects that no VISA attribute corrects.

Raw socket:

- A write ignores the timeout, and blocks indefinitely if the peer stops reading. This would block a shutdown.
- A read does not detect that the peer closed the connection, and busy-waits until the timeout.
- Setting `VI_ATTR_TCPIP_NODELAY` fails, and Nagle's algorithm delays a query that follows a write by about 40 ms.

VXI-11 has the first two defects too. In addition, a call to a silent peer takes 1 s more than the timeout and fails
with `VI_ERROR_IO`, and closing the session then takes another 5 s.

HiSLIP discards the replies of a server in overlapped mode, and prints that mode to standard output.

The patches replace private attributes. `pyproject.toml` caps the version of pyvisa-py for this reason; run the tests
of this package before raising the cap.
"""

import contextlib
import select
import socket
import time
from collections.abc import Buffer, Iterator
from typing import Any, override

import pyvisa
from pyvisa.constants import StatusCode
from pyvisa.resources import MessageBasedResource
lazy import pyvisa_py  # type: ignore[import-untyped]
lazy from pyvisa_py.protocols import hislip  # type: ignore[import-untyped]

# Design margins. A VXI-11 instrument reports an expired timeout itself, and that reply needs time to arrive.
_RPC_MARGIN_S = 0.1
_DESTROY_LINK_TIMEOUT_S = 0.2


class UnsupportedBackendError(RuntimeError):
    """The installed pyvisa-py lacks a private attribute that a patch replaces."""


class PatchedSocket(socket.socket):
    """A socket that reports end of stream as an error and never sends partially."""

    @override
    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if data := super().recv(size, flags):
            return data
        raise ConnectionResetError("the instrument closed the connection")

    @override
    def send(self, data: Buffer, flags: int = 0, /) -> int:
        # A socket with a timeout may send partially, which pyvisa-py treats as an I/O error.
        self.sendall(data, flags)
        return memoryview(data).nbytes

    def wait_until_writable(self, deadline_s: float) -> None:
        """Wait for space in the send buffer, and make the next `send` expire at the same `time.monotonic` deadline."""
        remaining_s = deadline_s - time.monotonic()
        _, writable, _ = select.select([], [self], [], max(remaining_s, 0))
        if remaining_s <= 0 or not writable:
            raise TimeoutError("the instrument stopped reading")
        self.settimeout(remaining_s)


class Vxi11Patch:
    """Applies a timeout to each remote procedure call of a VXI-11 session.

    Args:
        resource: An open VXI-11 resource of pyvisa-py.
        timeout_s: The initial timeout.

    Attributes:
        timeout_s: The VISA timeout of the resource.

    Raises:
        UnsupportedBackendError: If the session cannot be patched.
    """

    def __init__(self, resource: MessageBasedResource, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self._is_call_incomplete = False
        with _access_backend_session(resource, "interface.sock, .timeout and .do_call") as backend_session:
            self._client = client = backend_session.interface
            self._original_call = client.do_call
            client.timeout = float(client.timeout)  # fails if the attribute is missing
            client.sock = _convert_socket(client.sock)
            client.do_call = self._execute_call

    def limit_close_timeout(self) -> None:
        """Shorten the wait for `destroy_link`. The instrument also destroys the link when the connection closes."""
        self.timeout_s = min(self.timeout_s, _DESTROY_LINK_TIMEOUT_S)

    def _execute_call(self) -> None:
        # The timeout is a VisaIOError because pyvisa-py converts a TimeoutError to VI_ERROR_IO.
        if self._is_call_incomplete:  # the peer would read another call as the remainder of a partial record
            raise pyvisa.VisaIOError(StatusCode.error_timeout)
        self._client.timeout = self.timeout_s + _RPC_MARGIN_S
        self._client.sock.settimeout(self._client.timeout)
        self._is_call_incomplete = True
        try:
            self._original_call()
        except TimeoutError as error:
            raise pyvisa.VisaIOError(StatusCode.error_timeout) from error
        self._is_call_incomplete = False


def is_pyvisa_py(visa_library: object) -> bool:
    """Return whether the `visalib` of a resource or a resource manager is pyvisa-py."""
    return isinstance(visa_library, pyvisa_py.WRAPPER_CLASS)


def patch_raw_socket(resource: MessageBasedResource) -> PatchedSocket:
    """Replace the private socket of a raw socket session, and return the replacement."""
    with _access_backend_session(resource, "interface") as backend_session:
        backend_session.interface = patched_socket = _convert_socket(backend_session.interface)
    return patched_socket


def suppress_hislip_output() -> None:
    """Shadow `print` in pyvisa-py's HiSLIP module. Redirecting `sys.stdout` would also affect other threads."""
    hislip.print = lambda *_: None


def patch_hislip(resource: MessageBasedResource) -> None:
    """Make a HiSLIP session accept replies with any message ID, because an overlapped server numbers them itself.

    In synchronized mode the ID identifies the reply to an abandoned query. None can occur, because `Link` closes the
    session after a failed exchange.
    """
    with _access_backend_session(resource, "interface._sync and ._next_data_header") as backend_session:
        client = backend_session.interface
        channel, _ = client._sync, client._next_data_header
        read_header, read_payload = hislip.RxHeader, hislip.receive_exact

    def read_data_header() -> tuple[str, int]:
        while (header := read_header(channel)).msg_type not in ("Data", "DataEnd"):
            payload = read_payload(channel, header.payload_length)
            if header.msg_type in ("Error", "FatalError"):
                raise ConnectionError(f"HiSLIP {header.msg_type} {header.control_code} {payload.decode('latin-1')}")
        return header.msg_type, header.payload_length

    client._next_data_header = read_data_header


@contextlib.contextmanager
def _access_backend_session(resource: MessageBasedResource, attribute_names: str) -> Iterator[Any]:
    """Yield pyvisa-py's session object, and raise `UnsupportedBackendError` if the block misses an attribute."""
    try:
        yield resource.visalib.sessions[resource.session]  # type: ignore[attr-defined]
    except (AttributeError, LookupError, TypeError) as error:
        raise UnsupportedBackendError(
            f"pyvisa-py {pyvisa_py.__version__} lacks visalib.sessions[session].{attribute_names}, so its session "
            "cannot be patched. Reinstall labdpd, which selects a supported version of pyvisa-py."
        ) from error


def _convert_socket(original_socket: socket.socket) -> PatchedSocket:
    patched_socket = PatchedSocket(fileno=original_socket.detach())
    patched_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return patched_socket
