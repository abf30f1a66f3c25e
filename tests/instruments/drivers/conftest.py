import pytest

from labdpd_instruments.registry import SUPPLIES
from tests.instruments.scripted_server import expect_connection
from tests.support.protocols import SOCKET_AND_SLOW_PROTOCOLS


@pytest.fixture(params=SOCKET_AND_SLOW_PROTOCOLS)
def script_protocol(request):
    return request.param


@pytest.fixture
def start_supply(start_script):
    """Return a function that creates the driver `model` for a server that expects a connection and then `steps`."""

    def start(model, *steps):
        supply, _ = start_script(SUPPLIES[model], [*expect_connection(f"MAKER,{model.upper()},0,1.0"), *steps])
        return supply

    return start
