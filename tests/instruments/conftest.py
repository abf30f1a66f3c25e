import contextlib

import pytest

from labdpd_instruments.interfaces import Connection
from tests.instruments.scripted_server import TEST_TIMEOUT_S, ScriptedLanServer, ScriptedServer


@pytest.fixture
def script_protocol():
    """The protocol of `start_script`. The driver tests override it."""
    return "socket"


@pytest.fixture
def start_script(script_protocol):
    """Return a function that starts a `ScriptedServer` and creates a driver or link for it.

    The test fails if the server received an unexpected message, or has steps remaining.
    """
    with contextlib.ExitStack() as stack:

        def start(create_client, steps, **connection_options):
            server = ScriptedServer(steps) if script_protocol == "socket" else ScriptedLanServer(steps, script_protocol)
            stack.callback(server.assert_finished)
            connection_options.setdefault("timeout_s", TEST_TIMEOUT_S)
            client = create_client(Connection("instrument", server.address, **connection_options))
            stack.callback(client.close)
            return client, server

        yield start


@pytest.fixture
def offline_connection():
    """A connection with an unparsable address, for code that must perform no I/O."""
    return Connection("instrument", "not a VISA address")
