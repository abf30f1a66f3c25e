import sys

import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import DriverNotFoundError
from labdpd_instruments.registry import (
    ANALYZERS,
    GENERATORS,
    SUPPLIES,
    find_analyzer_driver,
    find_generator_driver,
    find_supply_driver,
)

PLUGIN_SOURCE = """
from labdpd_instruments.interfaces import Supply
from labdpd_instruments.registry import ANALYZERS, GENERATORS, SUPPLIES

class PluginGenerator(GENERATORS["smu200a"]): pass
class PluginAnalyzer(ANALYZERS["n9030a"]): pass
class PluginSupply(SUPPLIES["hmp4040"]): pass
class OtherSupply(SUPPLIES["hmp4040"]): pass

class IncompleteSupply(Supply):
    def connect(self): pass
"""


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Make the module `acme_drivers` importable, and return a function that registers entry points for it."""
    (tmp_path / "acme_drivers.py").write_text(PLUGIN_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)

    def install(group, *entries):
        metadata_directory = tmp_path / "acme_drivers-1.0.dist-info"
        metadata_directory.mkdir()
        (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-drivers\nVersion: 1.0\n")
        (metadata_directory / "entry_points.txt").write_text("\n".join([f"[{group}]", *entries]))

    yield install
    sys.modules.pop("acme_drivers", None)


def capture_lookup_error(model):
    with pytest.raises(DriverNotFoundError) as raised:
        find_supply_driver(model)
    return raised.value


@pytest.mark.parametrize(
    ("find_driver", "drivers"),
    [(find_generator_driver, GENERATORS), (find_analyzer_driver, ANALYZERS), (find_supply_driver, SUPPLIES)],
)
def test_find_driver_resolves_every_built_in_name(find_driver, drivers):
    assert {name: find_driver(name) for name in drivers} == drivers


@pytest.mark.parametrize("model", ["HMP4040", "hmp 4040", "HMP-4040", "hmp_4040"])
def test_find_driver_ignores_case_and_separators(model):
    assert find_supply_driver(model) is SUPPLIES["hmp4040"]


def test_find_driver_suggests_closest_name():
    error = capture_lookup_error("hmp4400")
    assert error.code == InstrumentCode.DRIVER_NOT_FOUND
    assert [name for name in ["hmp4400", *SUPPLIES] if name in str(error)] == ["hmp4400", "hmp4040"]


def test_find_driver_lists_all_names_when_none_is_close():
    message = str(capture_lookup_error("xyz"))
    assert all(name in message for name in SUPPLIES)


def test_find_driver_rejects_built_in_name_of_other_role():
    assert capture_lookup_error("smu200a").code == InstrumentCode.DRIVER_NOT_FOUND


@pytest.mark.usefixtures("install_plugin")
def test_find_driver_imports_class_reference():
    assert find_supply_driver("acme_drivers:PluginSupply").__name__ == "PluginSupply"


@pytest.mark.usefixtures("install_plugin")
@pytest.mark.parametrize(
    ("reference", "expected_code"),
    [
        ("acme_missing:PluginSupply", InstrumentCode.DRIVER_IMPORT_FAILED),
        ("acme_drivers:Missing", InstrumentCode.DRIVER_IMPORT_FAILED),
        ("not a module:Class", InstrumentCode.DRIVER_IMPORT_FAILED),
        ("acme_drivers:SUPPLIES", InstrumentCode.DRIVER_INVALID),
        ("acme_drivers:PluginGenerator", InstrumentCode.DRIVER_INVALID),
        ("acme_drivers:IncompleteSupply", InstrumentCode.DRIVER_INVALID),
    ],
)
def test_find_driver_rejects_unusable_class_reference(reference, expected_code):
    error = capture_lookup_error(reference)
    assert error.code == expected_code
    assert reference in str(error)


@pytest.mark.usefixtures("install_plugin")
def test_find_driver_names_unimplemented_methods():
    message = str(capture_lookup_error("acme_drivers:IncompleteSupply"))
    assert "set_voltage" in message
    assert "connect" not in message


@pytest.mark.parametrize(
    ("find_driver", "group", "class_name"),
    [
        (find_generator_driver, "labdpd.generators", "PluginGenerator"),
        (find_analyzer_driver, "labdpd.analyzers", "PluginAnalyzer"),
        (find_supply_driver, "labdpd.supplies", "PluginSupply"),
    ],
)
def test_find_driver_loads_entry_point(find_driver, group, class_name, install_plugin):
    install_plugin(group, f"Acme_100 = acme_drivers:{class_name}")
    assert find_driver("acme-100").__name__ == class_name


def test_find_driver_prefers_built_in_name_to_entry_point(install_plugin):
    install_plugin("labdpd.supplies", "hmp4040 = acme_drivers:PluginSupply")
    assert find_supply_driver("hmp4040") is SUPPLIES["hmp4040"]


def test_find_driver_does_not_import_unrelated_entry_point(install_plugin):
    install_plugin("labdpd.supplies", "broken = acme_missing:Supply", "acme100 = acme_drivers:PluginSupply")
    assert find_supply_driver("acme100").__name__ == "PluginSupply"


def test_find_driver_suggests_entry_point_name(install_plugin):
    install_plugin("labdpd.supplies", "Acme_100 = acme_drivers:PluginSupply")
    assert "Acme_100" in str(capture_lookup_error("acme10"))


@pytest.mark.parametrize(
    ("entries", "expected_code"),
    [
        (["acme = acme_missing:Supply"], InstrumentCode.DRIVER_IMPORT_FAILED),
        (["acme = acme_drivers"], InstrumentCode.DRIVER_INVALID),
        (["acme = acme_drivers:IncompleteSupply"], InstrumentCode.DRIVER_INVALID),
        (["acme = acme_drivers:PluginSupply", "ACME = acme_drivers:OtherSupply"], InstrumentCode.DRIVER_AMBIGUOUS),
    ],
)
def test_find_driver_rejects_unusable_entry_point(entries, expected_code, install_plugin):
    install_plugin("labdpd.supplies", *entries)
    assert capture_lookup_error("acme").code == expected_code
