"""Keys that are equal for one instrument, however its address is spelled and whichever protocol reaches it."""

import ipaddress
import re
import socket
from contextlib import suppress

from labdpd.config.wiring import normalize_address
from labdpd_instruments.interfaces import Identity

_LAN_ADDRESS = re.compile(r"tcpip\d*::(?P<host>\[.+\]|[^:,]+)(?P<vxi11_port>,\d+)?(?:::(?P<endpoint>.+))?")
# VXI-11, HiSLIP and the SCPI socket of the host itself. Another port or device name may be a unit behind a gateway.
_DEFAULT_ENDPOINTS = ("", "hislip0", "hislip0,4880", "5025::socket")
_LOOPBACK_HOST = "127.0.0.1"


def build_address_key(address: str) -> str:
    """Return the key of a VISA address. It resolves the host name, and does not contact the instrument."""
    name = normalize_address(address)
    match = _LAN_ADDRESS.fullmatch(name)
    if match is None:
        return name
    host, endpoint = _resolve_host(match["host"]), match["endpoint"] or ""
    is_default_endpoint = endpoint in _DEFAULT_ENDPOINTS and not _is_loopback(host)
    return f"tcpip::{host}{match['vxi11_port'] or ''}::{'' if is_default_endpoint else endpoint}"


def build_identity_key(address_key: str, identity: Identity) -> str:
    """Return the key of a connected instrument: its maker, model and serial number, if they are unique.

    Otherwise the result is `address_key`. Some models report no serial number, or zeros. A loopback port leads to a
    simulator, and every instance of a simulator reports the same serial numbers.
    """
    unit_number = identity.serial.rpartition("/")[2]  # Rohde & Schwarz puts the part number first
    match = _LAN_ADDRESS.fullmatch(address_key.removesuffix("::"))
    if not re.search("[1-9]", unit_number) or (match and _is_loopback(match["host"])):
        return address_key
    return ",".join(field.strip().casefold() for field in (identity.maker, identity.model, identity.serial))


def _resolve_host(host: str) -> str:
    """Return the IPv4 address of `host`, or `host` itself if it has none."""
    if host == "[::1]":
        return _LOOPBACK_HOST
    with suppress(OSError, UnicodeError):
        return socket.gethostbyname(host)
    return host


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return False
