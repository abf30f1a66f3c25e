from pathlib import Path

import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.presets import find_setup, list_presets
from labdpd.core.errors import InputError


def test_list_presets_returns_released_names():
    assert list_presets().keys() >= {"classj", "classj-paper", "classj-sweep", "doherty"}


@pytest.mark.parametrize("name", ["doherty", "doherty.yaml", "setups/doherty.yaml"])
def test_find_setup_returns_preset(name):
    assert find_setup(name) == list_presets()["doherty"]


def test_find_setup_prefers_local_file_to_preset(write_file):
    write_file("doherty.yml", "name: local")
    assert find_setup("doherty") == Path("doherty.yml")


@pytest.mark.parametrize("name", ["absent", "other/doherty.yaml", "doherty.json", "."])
def test_find_setup_rejects_unknown_name(name):
    with pytest.raises(InputError) as error:
        find_setup(name)
    assert error.value.code == ConfigCode.SETUP_NOT_FOUND
