"""Whole runs over each LAN protocol."""

import socket

import pytest

import labdpd
from labdpd.bench.safety.instrument_keys import build_address_key, build_identity_key
from labdpd_instruments.interfaces import Identity
from tests.support.setups import FAST_RUN_OVERRIDES


@pytest.mark.parametrize(
    "protocols", [["vxi11", "hislip-overlapped"], pytest.param(["hislip"], marks=pytest.mark.slow)], ids=str
)
@pytest.mark.usefixtures("no_report")
def test_run_gives_same_figures_over_each_protocol(protocols, run_cli, to_cli_overrides, tmp_path):
    def measure_figures(protocol):
        options = to_cli_overrides(FAST_RUN_OVERRIDES | {"simulation.protocol": protocol})
        run_cli("run", "classj", "--simulate", "--json", "--out", protocol, *options)  # parses standard output
        run = labdpd.load_run(tmp_path / protocol)
        assert ("::SOCKET" in (run.path / "scpi.log").read_text()) == (protocol == "socket")
        return [(row.acpr_dbc, row.nmse_db, row.output_power_dbm) for row in run.result_rows]

    expected_figures = measure_figures("socket")
    assert len(expected_figures) > 1
    for protocol in protocols:
        assert measure_figures(protocol) == expected_figures


@pytest.mark.parametrize(
    ("address", "expected_address"),
    [
        ("TCPIP0::localhost::{}::SOCKET", "TCPIP::127.0.0.1::{}::SOCKET"),
        ("TCPIP::127.0.0.1,{}::inst0::INSTR", "TCPIP::127.0.0.1,{}::INSTR"),
        ("TCPIP::127.0.0.1::hislip0,{}", "TCPIP::127.0.0.1::hislip0,{}::INSTR"),
    ],
)
def test_serve_simulator_takes_protocol_and_port_from_address(address, expected_address):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    overrides = {"bench.generator.address": address.format(port), "simulation.protocol": "vxi11"}
    with labdpd.serve_simulator("classj", overrides=overrides) as simulator:
        assert simulator.addresses["generator"] == expected_address.format(port)
        assert simulator.addresses["analyzer"].startswith("TCPIP::127.0.0.1,")


def test_vxi11_simulators_with_same_serial_number_have_separate_locks():
    identity = Identity("ACME", "PSU100", "42", "1.0")
    keys = {build_identity_key(build_address_key(f"TCPIP::127.0.0.1,{port}::INSTR"), identity) for port in (4001, 4002)}
    assert len(keys) == 2
