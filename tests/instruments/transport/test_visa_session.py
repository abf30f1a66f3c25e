"""The socket tests use the installed pyvisa-py, and must pass before its version cap is raised."""

import contextlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock, call

import pytest
import pyvisa
import pyvisa_py
from pyvisa.constants import ControlFlow, InterfaceType, ResourceAttribute, StatusCode, StopBits

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import LinkError
from labdpd_instruments.interfaces import Connection
from labdpd_instruments.link import Link
from labdpd_instruments.transport.visa_session import VisaSession
from tests.instruments.scripted_server import TEST_TIMEOUT_S, format_address, raises_code

pytestmark = pytest.mark.timeout(60)  # a missing write timeout blocks indefinitely

LARGER_THAN_SOCKET_BUFFERS = 50_000_000


@pytest.fixture
def socket_pair():
    """Return a pyvisa-py session and the server's end of its loopback connection."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        session = VisaSession(Connection("instrument", format_address(listener), TEST_TIMEOUT_S))
        with contextlib.closing(session), listener.accept()[0] as peer:
            yield session, peer


@pytest.fixture
def mock_resource(monkeypatch):
    """Make PyVISA open a mock resource of another backend, and return that resource."""
    resource = Mock(interface_type=InterfaceType.tcpip, resource_info=Mock(resource_class="INSTR"))
    monkeypatch.setattr(pyvisa, "ResourceManager", lambda library: Mock(open_resource=Mock(return_value=resource)))
    return resource


def test_write_times_out_when_peer_stops_reading(socket_pair):
    session, _ = socket_pair
    session.set_timeout(0.3)
    start_s = time.monotonic()
    with pytest.raises(TimeoutError):
        session.write(bytes(LARGER_THAN_SOCKET_BUFFERS))
    assert 0.25 < time.monotonic() - start_s < 5


def test_write_of_short_commands_times_out_when_send_buffer_is_full(socket_pair):
    session, _ = socket_pair
    session.set_timeout(0.1)

    def fill_send_buffer():
        for _ in range(LARGER_THAN_SOCKET_BUFFERS // 1000):
            session.write(bytes(1000))

    with pytest.raises(TimeoutError):
        fill_send_buffer()


def test_write_fails_when_peer_closes(socket_pair):
    session, peer = socket_pair
    peer.close()
    with pytest.raises(ConnectionError):
        session.write(bytes(LARGER_THAN_SOCKET_BUFFERS))


def test_write_delivers_large_message_intact(socket_pair, rng):
    session, peer = socket_pair
    message = rng.bytes(8_000_001)
    with ThreadPoolExecutor(1) as executor, peer.makefile("rb") as stream:
        received = executor.submit(stream.read)
        with contextlib.closing(session):
            session.write(message)
        assert received.result() == message


@pytest.mark.parametrize("partial_reply", [b"", b"1.5"])
def test_read_line_fails_without_timeout_when_peer_closes(partial_reply, socket_pair):
    session, peer = socket_pair
    peer.sendall(partial_reply)
    peer.close()
    with pytest.raises(ConnectionResetError):
        session.read_line()


def test_read_exactly_fails_without_timeout_when_peer_closes(socket_pair):
    session, peer = socket_pair
    peer.sendall(b"abc")
    peer.close()
    with pytest.raises(ConnectionResetError):
        session.read_exactly(4)


def test_read_line_times_out_when_peer_is_silent(socket_pair):
    session, _ = socket_pair
    session.set_timeout(0.05)
    with pytest.raises(TimeoutError):
        session.read_line()


def test_read_exactly_includes_line_feeds_and_restores_termination(socket_pair):
    session, peer = socket_pair
    peer.sendall(b"a\nb\nnext\nlast\n")
    assert (session.read_exactly(4), session.read_line()) == (b"a\nb\n", b"next\n")


def test_session_disables_nagle_algorithm(socket_pair):
    session, _ = socket_pair
    assert session._resource.get_visa_attribute(ResourceAttribute.tcpip_nodelay)


@pytest.mark.parametrize(
    "backend_attributes",
    [{}, {"sessions": {}}, {"sessions": {1: object()}}, {"sessions": {1: Mock(interface=None)}}],
    ids=["no_sessions", "unknown_session", "no_interface", "interface_is_not_a_socket"],
)
def test_link_fails_when_private_socket_is_missing(backend_attributes, mock_resource, offline_connection):
    mock_resource.resource_info.resource_class = "SOCKET"
    mock_resource.session = 1
    mock_resource.visalib = object.__new__(pyvisa_py.WRAPPER_CLASS)
    vars(mock_resource.visalib).update(backend_attributes)
    with raises_code(InstrumentCode.VISA_BACKEND_UNSUPPORTED, LinkError) as raised:
        Link(offline_connection, "PSU").open()
    assert pyvisa_py.__version__ in str(raised.value)
    mock_resource.close.assert_called_once()


@pytest.mark.parametrize(("resource_class", "expected_lengths"), [("SOCKET", [32768, 17232]), ("INSTR", [50000])])
def test_write_splits_only_socket_messages_on_other_backend(
    resource_class, expected_lengths, mock_resource, offline_connection
):
    mock_resource.resource_info.resource_class = resource_class
    VisaSession(offline_connection).write(bytes(50000))
    assert [len(write.args[0]) for write in mock_resource.write_raw.call_args_list] == expected_lengths


@pytest.mark.parametrize(("resource_class", "expected_count"), [("SOCKET", 0), ("INSTR", 1)])
def test_session_sends_device_clear_except_on_socket(resource_class, expected_count, mock_resource, offline_connection):
    mock_resource.resource_info.resource_class = resource_class
    mock_resource.clear.side_effect = NotImplementedError  # must be tolerated
    VisaSession(offline_connection)
    assert mock_resource.clear.call_count == expected_count


def test_read_line_propagates_visa_errors_other_than_timeout(mock_resource, offline_connection):
    mock_resource.read_raw.side_effect = pyvisa.VisaIOError(StatusCode.error_io)
    with pytest.raises(pyvisa.VisaIOError):
        VisaSession(offline_connection).read_line()


def test_close_ignores_backend_errors(mock_resource, offline_connection):
    mock_resource.close.side_effect = OSError
    VisaSession(offline_connection).close()


def test_link_configures_legacy_serial_port_before_identification(mock_resource, offline_connection):
    mock_resource.interface_type = InterfaceType.asrl
    mock_resource.read_raw.side_effect = [b"HEWLETT-PACKARD,E3631A,0,1.0\n", b'+0,"No error"\n']
    Link(offline_connection, "E3631", legacy_serial=True).open()
    assert mock_resource.write_raw.call_args_list[:3] == [call(b"\x03\n"), call(b"SYST:REM\n"), call(b"*IDN?\n")]
    assert mock_resource.stop_bits == StopBits.two
    assert mock_resource.flow_control == ControlFlow.dtr_dsr
