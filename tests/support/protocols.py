"""The LAN protocols as test parameters, and a second client that speaks each of them."""

from contextlib import closing

import pytest

from labdpd_instruments.interfaces import Connection
from labdpd_instruments.link import Link

SOCKET_AND_SLOW_PROTOCOLS = ["socket", *(pytest.param(name, marks=pytest.mark.slow) for name in ("vxi11", "hislip"))]


def send_commands(address, *commands):
    """Send commands on a new connection, wait for their completion, and leave their errors in the queue."""
    with closing(Link(Connection("instrument", address), ".")) as link:
        for command in commands:
            link.write(command)
        link.wait_for_completion()
