"""The RS-232 interface of the E363x supplies: framing, device clear and the DTR/DSR handshake."""

import contextlib
import time

import pyvisa
from pyvisa.constants import BufferOperation, ControlFlow, LineState, ResourceAttribute, StopBits
from pyvisa.resources import SerialInstrument

# Ctrl-C is the device clear. The line feed ends it as a message of its own on a unit that does not implement it.
_DEVICE_CLEAR = b"\x03\n"
_DEVICE_CLEAR_DELAY_S = 0.1  # a design margin, for the end of a reply that was being sent
_BITS_PER_CHARACTER = 11  # start bit, 8 data bits and 2 stop bits
# The instrument accepts 10 more characters after it deasserts DTR (recalled). The remainder is a margin for latency.
_CHUNK_BYTES = 4
_DSR_POLL_INTERVAL_S = 0.002


class LegacySerialPort:
    """Configures a serial resource for an E363x, clears the instrument, and writes with flow control.

    Args:
        resource: The open resource, with its baud rate set.
        has_native_handshake: Whether the backend implements DTR/DSR. pyserial does so only on Windows.
    """

    def __init__(self, resource: SerialInstrument, *, has_native_handshake: bool) -> None:
        self._resource = resource
        self._has_native_handshake = has_native_handshake
        self._is_dsr_connected = False
        resource.stop_bits = StopBits.two
        resource.flow_control = ControlFlow.none  # an instrument with an unread reply holds off all characters
        resource.write_raw(_DEVICE_CLEAR)
        time.sleep(_DEVICE_CLEAR_DELAY_S)
        # pyvisa-py implements only `discard_read_buffer`; other libraries need `discard_receive_buffer`.
        with contextlib.suppress(pyvisa.VisaIOError):
            resource.flush(BufferOperation.discard_read_buffer | BufferOperation.discard_receive_buffer)
        resource.flow_control = ControlFlow.dtr_dsr

    def write(self, message: bytes, timeout_s: float) -> None:
        """Send `message`, or raise `TimeoutError` if DSR stays deasserted until `timeout_s` has elapsed."""
        if self._has_native_handshake:
            self._resource.write_raw(message)
            return
        deadline_s = time.monotonic() + timeout_s
        for start in range(0, len(message), _CHUNK_BYTES):
            while not self._is_ready_to_receive():
                if time.monotonic() >= deadline_s:
                    raise TimeoutError("the instrument keeps DSR deasserted")
                time.sleep(_DSR_POLL_INTERVAL_S)
            chunk = message[start : start + _CHUNK_BYTES]
            self._resource.write_raw(chunk)
            # DSR cannot hold off characters that are already in the operating system's buffer.
            time.sleep(len(chunk) * _BITS_PER_CHARACTER / self._resource.baud_rate)

    def _is_ready_to_receive(self) -> bool:
        """Return whether DSR is asserted. A line that was never asserted is unconnected, as in a three-wire cable."""
        try:
            is_asserted = self._resource.get_visa_attribute(ResourceAttribute.asrl_dsr_state) == LineState.asserted
        except OSError:  # the port has no modem lines
            return True
        self._is_dsr_connected |= is_asserted
        return is_asserted or not self._is_dsr_connected
