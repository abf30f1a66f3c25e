import pytest

from labdpd.config.key_index import ValueKind, get_setup_keys
from labdpd.config.loader import load_setup
from labdpd.config.tree import iterate_keys
from labdpd.core import units


def test_get_setup_keys_covers_dumped_setup():
    dumped_keys = set(iterate_keys("", load_setup("classj").setup.to_document())) - {""}
    assert dumped_keys <= get_setup_keys().keys()


def test_get_setup_keys_describes_every_key():
    assert [key.name for key in get_setup_keys().values() if not key.description] == []


@pytest.mark.parametrize(
    ("name", "expected_kinds", "expected_unit"),
    [
        ("carrier", [ValueKind.QUANTITY], units.HERTZ),
        ("limits.acpr", [ValueKind.QUANTITY], units.DBC),
        ("bench.input_loss", [ValueKind.QUANTITY, ValueKind.PATH], units.DECIBELS),
        ("dpd.stop", [ValueKind.CHOICE, ValueKind.QUANTITY], units.DECIBELS),
        ("dpd.selection", [ValueKind.CHOICE, ValueKind.LIST], None),
        ("dpd.frozen", [ValueKind.BOOLEAN, ValueKind.PATH], None),
        ("dpd.samples", [ValueKind.INTEGER], None),
        ("amplifier.gate.supply", [ValueKind.SECTION], None),
        ("sweep", [ValueKind.MAPPING], None),
    ],
)
def test_get_setup_keys_derives_value_types(name, expected_kinds, expected_unit):
    key = get_setup_keys()[name]
    assert [value_type.kind for value_type in key.value_types] == expected_kinds
    assert key.unit is expected_unit


def test_get_setup_keys_derives_bounds():
    (value_type,) = get_setup_keys()["amplifier.gain_tolerance"].value_types
    assert value_type.bounds == {"gt": 0, "le": 15}


@pytest.mark.parametrize(("name", "expected"), [("carrier", True), ("name", False), ("dpd.iterations", False)])
def test_get_setup_keys_marks_required_keys(name, expected):
    assert get_setup_keys()[name].is_required is expected
