import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.factory import create_instruments, list_instruments, validate_instruments
from labdpd_instruments.codes import InstrumentCode
from tests.support.fake_instruments import MANUAL_BIAS_OVERRIDES, load_test_setup

# These tests open no connection.
ADDRESSES = {
    "bench.generator.address": "GPIB0::28::INSTR",
    "bench.analyzer.address": "GPIB0::18::INSTR",
    "bench.supply.address": "GPIB0::5::INSTR",
}


@pytest.mark.parametrize(
    ("overrides", "expected_supply_keys"),
    [
        ({}, {"supply": "bench.supply"}),
        (MANUAL_BIAS_OVERRIDES, {}),
        ({"amplifier.gate.supply.model": "dp832"}, {"gate_supply": "amplifier.gate.supply", "supply": "bench.supply"}),
    ],
    ids=str,
)
def test_list_instruments_gives_setup_key_of_each_role(overrides, expected_supply_keys):
    keys = {role: instrument.key for role, instrument in list_instruments(load_test_setup(overrides)).items()}
    assert keys == {"generator": "bench.generator", "analyzer": "bench.analyzer", **expected_supply_keys}


@pytest.mark.parametrize(
    ("overrides", "expected_issues"),
    [
        ({}, []),
        ({"bench.supply.address": None}, [("bench.supply.address", BenchCode.ADDRESS_MISSING)]),
        ({"bench.supply.address": "alias"}, [("bench.supply.address", BenchCode.ADDRESS_INVALID)]),
        ({"bench.supply.address": "alias", "bench.visa_library": "@ivi"}, []),
        ({"bench.analyzer.model": "unknown"}, [("bench.analyzer.model", InstrumentCode.DRIVER_NOT_FOUND)]),
    ],
    ids=str,
)
def test_validate_instruments_checks_models_and_addresses(overrides, expected_issues):
    issues = validate_instruments(load_test_setup(ADDRESSES | overrides), requires_addresses=True)
    assert [(issue.key, issue.code) for issue in issues] == expected_issues


def test_validate_instruments_ignores_addresses_when_not_required():
    assert validate_instruments(load_test_setup(), requires_addresses=False) == []


def test_create_instruments_passes_connection_settings_to_drivers():
    overrides = {"bench.generator.path": "B", "bench.analyzer.timeout": "7 s", "bench.visa_library": "@ivi"}
    instruments = create_instruments(load_test_setup(ADDRESSES | overrides))
    assert instruments.addresses == list(ADDRESSES.values())
    assert instruments.generator.path == "B"
    assert (instruments.analyzer.connection.timeout_s, instruments.analyzer.connection.visa_library) == (7, "@ivi")


def test_create_instruments_replaces_addresses_and_library_for_simulator():
    addresses = {"generator": "A", "analyzer": "B", "supply": "C"}
    instruments = create_instruments(load_test_setup(ADDRESSES | {"bench.visa_library": "@ivi"}), None, addresses)
    assert instruments.addresses == ["A", "B", "C"]
    assert instruments.generator.connection.visa_library == "@py"


def test_create_instruments_passes_baud_rate_to_connection():
    instruments = create_instruments(load_test_setup(ADDRESSES | {"bench.supply.baud_rate": 4800}))
    assert instruments.by_role["supply"].connection.baud_rate == 4800
