import socket

import pytest

from labdpd.bench.safety.instrument_keys import build_address_key, build_identity_key
from labdpd_instruments.interfaces import Identity

HOSTS = {"supply": "192.0.2.1", "supply.example": "192.0.2.1", "localhost": "127.0.0.1"}


@pytest.fixture(autouse=True)
def _resolve_without_network(monkeypatch):
    def resolve_host(host):
        if host not in HOSTS:
            raise socket.gaierror
        return HOSTS[host]

    monkeypatch.setattr(socket, "gethostbyname", resolve_host)


def build_key(address, serial, model="HMP4040"):
    return build_identity_key(build_address_key(address), Identity("Maker", model, serial, "1.0"))


@pytest.mark.parametrize(
    ("first", "second", "serial", "is_same"),
    [
        ("TCPIP::supply::5025::SOCKET", "GPIB0::5::INSTR", "104711", True),
        ("TCPIP::192.0.2.1::INSTR", "TCPIP::192.0.2.2::INSTR", "104711", True),
        ("TCPIP::supply::5025::SOCKET", "TCPIP0::Supply.example::hislip0::INSTR", "0", True),
        ("TCPIP::supply::inst0::INSTR", "TCPIP::192.0.2.1::5025::SOCKET", "", True),
        ("GPIB0::5::INSTR", "gpib::5", "0", True),
        ("TCPIP::localhost::6001::SOCKET", "TCPIP0::127.0.0.1::6001::SOCKET", "104711", True),
        ("TCPIP::[::1]::6001::SOCKET", "TCPIP::127.0.0.1::6001::SOCKET", "104711", True),
        ("TCPIP::127.0.0.1::6001::SOCKET", "TCPIP::127.0.0.1::6002::SOCKET", "104711", False),
        ("TCPIP::127.0.0.1::INSTR", "TCPIP::127.0.0.2::INSTR", "104711", False),
        ("GPIB0::5::INSTR", "GPIB0::6::INSTR", "0", False),
        ("TCPIP::192.0.2.1::INSTR", "TCPIP::192.0.2.2::INSTR", "1141.2005k02/000000", False),
        ("TCPIP::supply::gpib0,5::INSTR", "TCPIP::supply::gpib0,6::INSTR", "", False),
        ("TCPIP::supply::4001::SOCKET", "TCPIP::supply::4002::SOCKET", "MY00000000", False),
    ],
)
def test_identity_key_is_equal_only_for_one_instrument(first, second, serial, is_same):
    assert (build_key(first, serial) == build_key(second, serial)) is is_same


def test_identity_key_distinguishes_models_with_one_serial():
    assert build_key("GPIB0::5", "104711", "HMP4040") != build_key("GPIB0::6", "104711", "NGP804")
