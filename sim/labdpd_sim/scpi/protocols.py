"""The LAN protocols that the simulator serves, and their VISA addresses."""

import io
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

from labdpd_sim.scpi.framing import MessageHandler
from labdpd_sim.scpi.hislip import serve_hislip
from labdpd_sim.scpi.vxi11 import serve_vxi11

HOST = "127.0.0.1"

ProtocolName = Literal["socket", "vxi11", "hislip", "hislip-overlapped"]


@dataclass(frozen=True)
class LanProtocol:
    """A protocol that carries SCPI over TCP.

    Attributes:
        address_template: The VISA address, with the fields `host` and `port`.
        serve_client: Serves one connection, given its socket and its input stream, until `EOFError` or `OSError`.
    """

    address_template: str
    serve_client: Callable[[socket.socket, io.BufferedIOBase, MessageHandler], None]

    def format_address(self, port: int) -> str:
        """Return the VISA address of a loopback port."""
        return self.address_template.format(host=HOST, port=port)


def _serve_raw_socket(client: socket.socket, stream: io.BufferedIOBase, handle_message: MessageHandler) -> None:
    while True:
        _disable_delayed_ack(client)
        if responses := handle_message(stream):
            client.sendall(b"".join(responses))


def _disable_delayed_ack(client: socket.socket) -> None:
    """Save a client that uses Nagle's algorithm a 40 ms wait after each command that has no reply (Linux only)."""
    if option := getattr(socket, "TCP_QUICKACK", None):
        client.setsockopt(socket.IPPROTO_TCP, option, 1)


_HISLIP_ADDRESS = "TCPIP::{host}::hislip0,{port}::INSTR"
PROTOCOLS: Mapping[ProtocolName, LanProtocol] = {
    "socket": LanProtocol("TCPIP::{host}::{port}::SOCKET", _serve_raw_socket),
    # pyvisa-py's syntax for bypassing the port mapper, whose port 111 requires root.
    "vxi11": LanProtocol("TCPIP::{host},{port}::INSTR", serve_vxi11),
    "hislip": LanProtocol(_HISLIP_ADDRESS, serve_hislip),
    "hislip-overlapped": LanProtocol(_HISLIP_ADDRESS, partial(serve_hislip, is_overlapped=True)),
}
