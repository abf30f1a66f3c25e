import pytest

from labdpd_sim.scpi.command_tree import CommandTree
from labdpd_sim.scpi.errors import ScpiError
from labdpd_sim.scpi.parser import Command


@pytest.fixture
def tree():
    tree = CommandTree()
    tree.register("[SOURce#]:POWer[:LEVel]", Command.pop_token)
    return tree


@pytest.mark.parametrize("header", ["POW", "pow:lev?", "SOUR:POWER", "source2:Pow:Level"])
def test_resolve_accepts_long_short_and_optional_mnemonics(tree, header):
    assert tree.resolve(Command(header)).handler is Command.pop_token


def test_resolve_stores_suffix_by_short_form(tree):
    command = Command("SOURCE2:POW")
    tree.resolve(command)
    assert command.suffixes == {"SOUR": 2}


@pytest.mark.parametrize(("header", "expected"), [("POWE", -113), ("LEV", -113), ("POW2", -114), ("SOUR100:POW", -114)])
def test_resolve_rejects_invalid_header(tree, header, expected):
    with pytest.raises(ScpiError) as error:
        tree.resolve(Command(header))
    assert error.value.code == expected
