"""VXI-11 and HiSLIP through the installed pyvisa-py. These tests must pass before its version cap is raised."""

import contextlib
import gc
import socket
import threading
import time
from unittest.mock import Mock

import pytest
import pyvisa
import pyvisa_py
from pyvisa.constants import InterfaceType

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import LinkError
from labdpd_instruments.interfaces import Connection
from labdpd_instruments.link import Link
from labdpd_instruments.transport.visa_session import UnsupportedBackendError, VisaSession
from labdpd_sim.bench import SimulatedBench
from labdpd_sim.config import BenchConfig
from labdpd_sim.scpi import vxi11
from labdpd_sim.scpi.protocols import PROTOCOLS
from tests.instruments.scripted_server import TEST_TIMEOUT_S, raises_code

pytestmark = pytest.mark.timeout(15)  # a missing timeout blocks indefinitely

SHORT_TIMEOUT_S = 0.2
SHORT_TIMEOUT_SCALE = SHORT_TIMEOUT_S / TEST_TIMEOUT_S
MAX_OVERRUN_S = 0.9  # less than the 1 s that pyvisa-py adds to each RPC
LARGER_THAN_SOCKET_BUFFERS = 30_000_000


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param


@pytest.fixture
def connect_generator(protocol):
    """Return a function that starts a simulator, and returns it with an open link to its generator."""
    with contextlib.ExitStack() as stack:

        def connect(timeout_s=TEST_TIMEOUT_S, **fields):
            simulator = stack.enter_context(SimulatedBench(BenchConfig(protocols={"generator": protocol}, **fields)))
            link = Link(Connection("generator", simulator.addresses["generator"], timeout_s), "SMU")
            stack.callback(link.close)
            link.open()
            return simulator, link

        yield connect


@contextlib.contextmanager
def raises_promptly(expected_code):
    start_s = time.monotonic()
    with raises_code(expected_code, LinkError):
        yield
    assert time.monotonic() - start_s < SHORT_TIMEOUT_S + MAX_OVERRUN_S


def test_query_follows_write_and_prints_nothing(connect_generator, capfd):
    _, link = connect_generator()
    link.write("SOUR1:FREQ 2e9")
    assert link.ask("SOUR1:FREQ?", replies.number) == 2e9
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("byte_count", [1, 32768, 2_500_001])
def test_block_round_trip_is_exact(byte_count, connect_generator, rng, monkeypatch):
    monkeypatch.setattr(vxi11, "MAX_WRITE_BYTES", 20_000)
    _, link = connect_generator()
    data = rng.bytes(byte_count - 1) + b"\n"
    link.write("MMEM:DATA 'a.wv',", data)
    assert link.query_values("MMEM:DATA? 'a.wv'", "u1").astype("u1").tobytes() == data
    assert link.read_error_queue() == []


@pytest.mark.parametrize("fault", ["hang", "late_reply", "truncated_block"])
def test_query_times_out_and_link_reconnects(fault, connect_generator, capfd):
    simulator, link = connect_generator()
    link.write("MMEM:DATA 'a.wv',", bytes(1000))
    link.wait_for_completion()
    simulator.inject({fault: {"instrument": "generator"}})
    with raises_promptly(InstrumentCode.LINK_TIMEOUT):
        link.query_values("MMEM:DATA? 'a.wv'", "u1", timeout_scale=SHORT_TIMEOUT_SCALE)
    assert link.ask("*TST?", replies.integer) == 0
    assert capfd.readouterr() == ("", "")


def test_dropped_link_fails_without_timeout(connect_generator):
    simulator, link = connect_generator()
    simulator.inject({"dropped_link": {"instrument": "generator"}})
    with raises_promptly(InstrumentCode.LINK_LOST):
        link.wait_for_completion()


def test_closed_connection_fails_without_timeout(protocol):
    with SimulatedBench(BenchConfig(protocols={"generator": protocol})) as simulator:
        link = Link(Connection("generator", simulator.addresses["generator"], TEST_TIMEOUT_S), "SMU")
        link.open()
    with raises_promptly(InstrumentCode.LINK_LOST):
        link.wait_for_completion()


def test_large_write_times_out_when_instrument_stops_reading(protocol):
    with SimulatedBench(BenchConfig(protocols={"generator": protocol})) as simulator:
        session = VisaSession(Connection("generator", simulator.addresses["generator"], TEST_TIMEOUT_S))
        simulator.inject({"hang": {"instrument": "generator"}})
        session.set_timeout(SHORT_TIMEOUT_S)
        with contextlib.suppress(TimeoutError):  # only VXI-11 acknowledges a write
            session.write(b"*CLS\n")
        start_s = time.monotonic()
        with contextlib.closing(session), pytest.raises(TimeoutError):
            session.write(bytes(LARGER_THAN_SOCKET_BUFFERS))
        assert time.monotonic() - start_s < SHORT_TIMEOUT_S + MAX_OVERRUN_S


@pytest.mark.parametrize("protocol", ["vxi11"])
def test_first_vxi11_write_times_out_when_instrument_stops_reading(connect_generator, monkeypatch):
    _, link = connect_generator()
    read_exactly = vxi11.read_exactly

    def stall_on_large_record(stream, byte_count):
        if byte_count > LARGER_THAN_SOCKET_BUFFERS // 10:
            time.sleep(SHORT_TIMEOUT_S + MAX_OVERRUN_S)
            raise EOFError
        return read_exactly(stream, byte_count)

    monkeypatch.setattr(vxi11, "read_exactly", stall_on_large_record)
    with raises_promptly(InstrumentCode.LINK_TIMEOUT):
        link.write("MMEM:DATA 'a.wv',", bytes(LARGER_THAN_SOCKET_BUFFERS), timeout_scale=SHORT_TIMEOUT_SCALE)


# pyvisa-py leaves the socket of a failed handshake to the garbage collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("protocol", ["vxi11", "hislip"])
def test_open_times_out_when_handshake_gets_no_reply(protocol, monkeypatch):
    monkeypatch.setattr(pyvisa.logger, "disabled", True)  # a captured log record would keep that socket alive
    threads = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = PROTOCOLS[protocol].format_address(listener.getsockname()[1])
        with raises_promptly(InstrumentCode.LINK_OPEN_FAILED):
            Link(Connection("generator", address, SHORT_TIMEOUT_S), "SMU").open()
    for thread in set(threading.enumerate()) - threads:
        thread.join()
    gc.collect()


@pytest.mark.parametrize("has_session_error_queues", [False, True])
@pytest.mark.parametrize(
    "protocol",
    ["socket", pytest.param("vxi11", marks=pytest.mark.slow), pytest.param("hislip", marks=pytest.mark.slow)],
)
def test_query_optional_detects_unknown_query(has_session_error_queues, connect_generator):
    _, link = connect_generator(timeout_s=0.5, has_session_error_queues=has_session_error_queues)
    assert link.query_optional("FOO?", replies.number) is None
    assert link.read_error_queue() == []


@pytest.mark.parametrize("protocol", ["socket", "vxi11"])
def test_query_optional_does_not_mistake_timeout_for_unknown_query(connect_generator):
    simulator, link = connect_generator(timeout_s=0.5, has_session_error_queues=True)
    simulator.inject({"late_reply": {"instrument": "generator"}})
    with raises_code(InstrumentCode.LINK_TIMEOUT, LinkError):
        link.query_optional("*TST?", replies.integer)
    assert link.query_optional("*TST?", replies.integer) == 0


@pytest.mark.parametrize("resource_name", ["TCPIP::127.0.0.1,1::INSTR", "TCPIP::127.0.0.1::hislip0,1::INSTR"])
def test_session_fails_when_private_attribute_is_missing(resource_name, monkeypatch):
    resource = Mock(interface_type=InterfaceType.tcpip, resource_info=Mock(resource_class="INSTR"), session=1)
    resource.get_visa_attribute.return_value = "hislip" in resource_name
    resource.visalib = object.__new__(pyvisa_py.WRAPPER_CLASS)
    resource.visalib.sessions = {1: Mock(interface=object())}
    monkeypatch.setattr("pyvisa.ResourceManager", lambda library: Mock(open_resource=Mock(return_value=resource)))
    with pytest.raises(UnsupportedBackendError, match=pyvisa_py.__version__):
        VisaSession(Connection("generator", resource_name))
    resource.close.assert_called_once()
