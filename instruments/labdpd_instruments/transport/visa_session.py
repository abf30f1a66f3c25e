"""A PyVISA session whose reads and writes time out, on any backend.

All data passes through PyVISA. The LAN sessions of pyvisa-py need the corrections in `backend_patches`.
"""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import cast

import pyvisa
from pyvisa.constants import InterfaceType, ResourceAttribute, StatusCode
from pyvisa.resources import MessageBasedResource, Resource, SerialInstrument

from labdpd_instruments.interfaces import Connection
from labdpd_instruments.transport import backend_patches
from labdpd_instruments.transport.backend_patches import PatchedSocket, UnsupportedBackendError, Vxi11Patch
from labdpd_instruments.transport.legacy_serial import LegacySerialPort

__all__ = ["UnsupportedBackendError", "VisaSession"]

# The timeout restarts for each chunk of a read; pyvisa-py's VXI-11 session miscalculates it over many chunks. The
# size is also below 46,699 bytes, above which socket writes are reported to fail with NI-VISA.
_CHUNK_BYTES = 32768
# pyvisa-py splits a socket write into blocks of this size, and waits without a timeout before each block.
_PYVISA_PY_BLOCK_BYTES = 4096


class VisaSession:
    """An open message-based VISA resource that transfers raw bytes.

    Reads and writes raise `TimeoutError` on a timeout. Other failures propagate as the backend raises them.

    Args:
        connection: The address, the VISA library and the initial timeout.

    Attributes:
        is_gpib: Whether the interface is GPIB.
        is_serial: Whether the interface is a serial port.

    Raises:
        UnsupportedBackendError: If the address is a LAN address and pyvisa-py cannot be patched.
        TimeoutError: If the instrument does not complete the protocol's handshake within the timeout.
    """

    def __init__(self, connection: Connection) -> None:
        resource = _open_resource(connection)
        self._resource = cast(MessageBasedResource, resource)
        self._socket: PatchedSocket | None = None
        self._vxi11_patch: Vxi11Patch | None = None
        self._legacy_serial_port: LegacySerialPort | None = None
        try:
            self.is_gpib = resource.interface_type == InterfaceType.gpib
            self.is_serial = resource.interface_type == InterfaceType.asrl
            self._is_raw_socket = resource.resource_info.resource_class == "SOCKET"
            self.set_timeout(connection.timeout_s)
            self._configure_resource(connection)
        except BaseException:
            self.close()
            raise

    def configure_legacy_serial(self) -> None:
        """Select the two stop bits and the DTR/DSR flow control of the E363x supplies, and clear the instrument."""
        has_native_handshake = sys.platform == "win32" or not backend_patches.is_pyvisa_py(self._resource.visalib)
        with _convert_visa_timeout():
            self._legacy_serial_port = LegacySerialPort(
                cast(SerialInstrument, self._resource), has_native_handshake=has_native_handshake
            )

    def set_timeout(self, timeout_s: float) -> None:
        """Set the timeout of subsequent reads and writes."""
        self._timeout_s = timeout_s
        self._resource.timeout = _to_milliseconds(timeout_s)
        if self._vxi11_patch is not None:
            self._vxi11_patch.timeout_s = timeout_s

    def write(self, message: bytes) -> None:
        """Send `message`, which must include its terminator."""
        with _convert_visa_timeout():
            if self._is_raw_socket:
                self._write_chunks(message)
            elif self._legacy_serial_port is not None:
                self._legacy_serial_port.write(message, self._timeout_s)
            else:
                self._resource.write_raw(message)  # one call, because each call signals the end of a message

    def read_line(self) -> bytes:
        """Read up to and including the next line feed."""
        with _convert_visa_timeout():
            return self._resource.read_raw()

    def read_exactly(self, byte_count: int) -> bytearray:
        """Read `byte_count` bytes, which may include line feeds. After a failure the session must be closed."""
        self._resource.read_termination = None
        data = bytearray()
        with _convert_visa_timeout():
            while len(data) < byte_count:
                chunk_bytes = min(byte_count - len(data), _CHUNK_BYTES)  # PyVISA copies what one call returns
                # After the end of a message, pyvisa-py's HiSLIP session returns no data instead of waiting.
                if not (chunk := self._resource.read_bytes(chunk_bytes, break_on_termchar=True)):
                    raise TimeoutError(f"the reply ended after {len(data)} of {byte_count} bytes")
                data += chunk
        self._resource.read_termination = "\n"
        return data

    def close(self) -> None:
        """Close the resource, ignoring errors."""
        if self._vxi11_patch is not None:
            self._vxi11_patch.limit_close_timeout()
        with contextlib.suppress(Exception):
            self._resource.close()

    def _configure_resource(self, connection: Connection) -> None:
        self._resource.read_termination = "\n"
        self._resource.chunk_size = _CHUNK_BYTES
        is_lan = self._resource.interface_type == InterfaceType.tcpip
        if self.is_serial and connection.baud_rate is not None:
            cast(SerialInstrument, self._resource).baud_rate = connection.baud_rate
        if is_lan and backend_patches.is_pyvisa_py(self._resource.visalib):
            self._patch_backend()
        if not self._is_raw_socket:
            # A device clear discards replies left from an earlier session. A new socket has none, and pyvisa-py's
            # clear() never returns on a socket that the peer has closed.
            # A LAN instrument that does not acknowledge it would cost a second timeout in the next exchange.
            raise_timeout = _convert_visa_timeout() if is_lan else contextlib.nullcontext()
            with contextlib.suppress(pyvisa.VisaIOError, NotImplementedError), raise_timeout:
                self._resource.clear()

    def _patch_backend(self) -> None:
        if self._is_raw_socket:
            self._socket = backend_patches.patch_raw_socket(self._resource)
        elif self._resource.get_visa_attribute(ResourceAttribute.tcpip_is_hislip):
            backend_patches.patch_hislip(self._resource)
        else:
            self._vxi11_patch = Vxi11Patch(self._resource, self._timeout_s)

    def _write_chunks(self, message: bytes) -> None:
        deadline_s = time.monotonic() + self._timeout_s
        chunk_bytes = _CHUNK_BYTES if self._socket is None else _PYVISA_PY_BLOCK_BYTES
        for start in range(0, len(message), chunk_bytes):
            if self._socket is not None:
                self._socket.wait_until_writable(deadline_s)  # pyvisa-py's own wait then returns immediately
            self._resource.write_raw(message[start : start + chunk_bytes])


def _open_resource(connection: Connection) -> Resource:
    # PyVISA shares one manager per library in the process, so closing it would disconnect the other instruments.
    manager = pyvisa.ResourceManager(connection.visa_library)
    address = connection.address.upper()
    # Without `open_timeout`, pyvisa-py's VXI-11 session allows only 100 ms to connect.
    open_timeout_ms = _to_milliseconds(connection.timeout_s)
    has_handshake = address.startswith("TCPIP") and not address.endswith("::SOCKET")
    if not (has_handshake and backend_patches.is_pyvisa_py(manager.visalib)):
        return manager.open_resource(connection.address, open_timeout=open_timeout_ms)

    # pyvisa-py allows a fixed 5 s for each step of a VXI-11 or HiSLIP handshake, so only a thread bounds the wait.
    backend_patches.suppress_hislip_output()
    future: Future[Resource] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(manager.open_resource(connection.address, open_timeout=open_timeout_ms))
        except Exception as error:  # noqa: BLE001 - raised by `future.result`
            future.set_exception(error)

    threading.Thread(target=resolve_future, name=f"open {connection.role}", daemon=True).start()
    try:
        return future.result(connection.timeout_s)
    except BaseException as error:
        future.add_done_callback(_close_abandoned_resource)
        if not future.done() and isinstance(error, TimeoutError):
            raise TimeoutError(f"no reply within the timeout of {connection.timeout_s:.3g} s") from None
        raise


def _close_abandoned_resource(future: Future[Resource]) -> None:
    with contextlib.suppress(Exception):
        future.result().close()


@contextlib.contextmanager
def _convert_visa_timeout() -> Iterator[None]:
    try:
        yield
    except pyvisa.VisaIOError as error:
        if error.error_code == StatusCode.error_timeout:
            raise TimeoutError(str(error)) from error
        raise


def _to_milliseconds(timeout_s: float) -> int:
    return max(1, round(1000 * timeout_s))  # VISA interprets 0 as "do not wait"
