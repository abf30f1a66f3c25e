import sys

import pytest

import labdpd
from labdpd_instruments.contract.__main__ import run_command_line
from tests.support.driver_benches import create_bench
from tests.support.setups import FAST_RUN_OVERRIDES

PLUGIN_SOURCE = """
from labdpd_instruments.drivers.keysight.power_sensors import U2000

class AcmeSensor(U2000):
    pass
"""


@pytest.fixture
def installed_plugin(tmp_path, monkeypatch):
    """Install a distribution whose entry point registers a driver, and return its model name."""
    metadata_directory = tmp_path / "acme_sensor-1.0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-sensor\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text("[labdpd.power_sensors]\nacme = acme_sensor:AcmeSensor\n")
    (tmp_path / "acme_sensor.py").write_text(PLUGIN_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield "acme"
    sys.modules.pop("acme_sensor", None)


def test_command_line_passes_driver_of_entry_point(installed_plugin, capsys):
    with create_bench("power_sensor", "u2000") as bench:
        assert run_command_line(["power_sensor", installed_plugin, bench.addresses["power_sensor"]]) == 0
    statuses = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert (statuses.count("passed"), statuses.count("skipped")) == (8, 1)


def test_check_bench_simulates_base_class_of_entry_point(installed_plugin, tmp_path):
    overrides = FAST_RUN_OVERRIDES | {"bench.power_sensor": {"model": installed_plugin, "loss": "40 dB"}}
    result = labdpd.check_bench("classj", simulate=True, overrides=overrides, log=tmp_path / "check.log")
    assert result.status == "passed"
    assert "U2000A" in result.log_path.read_text()


def test_command_line_fails_for_other_model():
    with create_bench("power_sensor", "u2000") as bench:
        assert run_command_line(["power_sensor", "nrp", bench.addresses["power_sensor"]]) == 1


@pytest.mark.parametrize("arguments", [["supply", "unknown", "address"], ["supply", "hmp4040", "address", "--may"]])
def test_command_line_rejects_bad_input(arguments):
    with pytest.raises(SystemExit, check=lambda error: error.code == 2):
        run_command_line(arguments)
