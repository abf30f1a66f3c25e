from pathlib import Path

import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.presets import list_presets
from labdpd.config.template import create_setup, select_preset
from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError


@pytest.mark.parametrize(
    ("name", "output_path", "expected_path", "expected_preset"),
    [
        ("doherty", None, "doherty.yaml", "doherty"),
        ("mine", None, "mine.yaml", "classj"),
        ("mine.v2", None, "mine.v2.yaml", "classj"),
        ("new/mine.YML", None, "new/mine.YML", "classj"),
        ("doherty", "new/pa.yaml", "new/pa.yaml", "doherty"),
    ],
)
def test_create_setup_copies_preset(name, output_path, expected_path, expected_preset):
    path = create_setup(name, output_path)
    assert path == Path(expected_path)
    assert path.read_bytes() == list_presets()[expected_preset].read_bytes()
    assert select_preset(name) == expected_preset


def test_create_setup_preserves_existing_file():
    Path("classj.yaml").write_text("edited")
    with pytest.raises(InputError) as error:
        create_setup()
    assert error.value.code == CoreCode.OUTPUT_EXISTS
    assert Path("classj.yaml").read_text() == "edited"


def test_create_setup_rejects_unknown_preset_with_output_path(tmp_path):
    with pytest.raises(InputError) as error:
        create_setup("dohety", "mine.yaml")
    assert error.value.code == ConfigCode.SETUP_NOT_FOUND
    assert not list(tmp_path.iterdir())


def test_create_setup_reports_unwritable_path_when_parent_is_file():
    Path("parent").touch()
    with pytest.raises(InputError) as error:
        create_setup("classj", "parent/mine.yaml")
    assert error.value.code == CoreCode.FILE_NOT_WRITABLE
