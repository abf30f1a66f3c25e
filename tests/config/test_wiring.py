import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.loader import load_setup
from labdpd.config.wiring import Wiring, normalize_address, resolve_wiring

FIRST_SUPPLY = {"model": "hmp4040", "address": "GPIB0::5::INSTR"}
FIRST_SUPPLY_ALIAS = {"model": "hmp4040", "address": "gpib::5"}
SECOND_SUPPLY = {"model": "e3634a", "address": "GPIB0::6::INSTR"}
GATE_SUPPLY, DRAIN_SUPPLY = "amplifier.gate.supply", "amplifier.drain.supply"


def load_wiring(overrides):
    setup = load_setup("classj", overrides).setup
    return resolve_wiring(setup.bench, setup.amplifier)


@pytest.mark.parametrize(
    ("overrides", "gate_role", "drain_role"),
    [
        ({}, "supply", "supply"),
        ({GATE_SUPPLY: SECOND_SUPPLY}, "gate_supply", "supply"),
        ({DRAIN_SUPPLY: {"model": "hmp4040"}, "amplifier.drain.channel": 1}, "supply", "drain_supply"),
        ({GATE_SUPPLY: FIRST_SUPPLY, DRAIN_SUPPLY: SECOND_SUPPLY}, "gate_supply", "drain_supply"),
        ({GATE_SUPPLY: FIRST_SUPPLY, DRAIN_SUPPLY: FIRST_SUPPLY_ALIAS}, "supply", "supply"),
    ],
)
def test_resolve_wiring_assigns_roles(overrides, gate_role, drain_role):
    wiring = load_wiring(overrides)
    assert (wiring.gate, wiring.drain) == (gate_role, drain_role)
    assert wiring.supplies.keys() == {gate_role, drain_role}


def test_resolve_wiring_maps_each_role_to_its_supply():
    wiring = load_wiring({DRAIN_SUPPLY: SECOND_SUPPLY})
    assert (wiring.supplies[wiring.gate].model, wiring.supplies[wiring.drain].model) == ("hmp4040", "e3634a")


def test_resolve_wiring_uses_no_supply_with_manual_bias():
    assert load_wiring({"amplifier": {"bias": "manual", "gate": None, "drain": None}}) == Wiring({})


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        ({"bench.supply": None}, "amplifier.gate"),
        ({"bench.supply": None, GATE_SUPPLY: FIRST_SUPPLY}, "amplifier.drain"),
        ({"amplifier.drain.channel": 1}, "amplifier.gate.channel"),
        (
            {"bench.supply": FIRST_SUPPLY, DRAIN_SUPPLY: FIRST_SUPPLY_ALIAS, "amplifier.drain.channel": 1},
            "amplifier.gate.channel",
        ),
    ],
)
def test_resolve_wiring_rejects_absent_or_shared_channel(overrides, key, collect_issues):
    assert [(issue.key, issue.code) for issue in collect_issues("classj", overrides)] == [
        (key, ConfigCode.INVALID_WIRING)
    ]


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        (" TCPIP0::Host::inst0::INSTR ", "tcpip::host"),
        ("TCPIP::host::5025::SOCKET", "tcpip::host::5025::socket"),
        ("GPIB10::5::INSTR", "gpib10::5"),
    ],
)
def test_normalize_address_removes_optional_parts(address, expected):
    assert normalize_address(address) == expected
