"""The command tables of docs/analyzers.md, against the commands in the drivers' source."""

import ast
import inspect
import re
from pathlib import Path

import pytest

from labdpd_instruments.registry import ANALYZERS

MANUAL_PATH = Path(__file__).parents[3] / "docs" / "analyzers.md"
# The first argument of these is a command or a header.
SENDING_FUNCTIONS = {
    "Setting", "ask", "command", "query_optional", "query_values", "save_value", "set_number", "try_command", "write",
}  # fmt: skip
HEADER_WITH_PATH = re.compile(r"[A-Z]+(:[A-Z]+\d?)+\??( |$)")


def list_source_headers(module):
    """Return the headers that a module sends on any path, without question marks."""

    def evaluate_text(node):
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.JoinedStr(parts):
                return "".join(map(evaluate_text, parts))
            case ast.Name(name) | ast.FormattedValue(ast.Name(name)):
                return str(getattr(module, name, ""))
        return ""

    texts = []
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in SENDING_FUNCTIONS:
            texts.append(evaluate_text(node.args[0]))
        elif HEADER_WITH_PATH.match(text := evaluate_text(node)):  # such as a command in a variable
            texts.append(text)
    return {text.split()[0].removesuffix("?") for text in texts if text}


@pytest.mark.parametrize("model", ANALYZERS)
def test_manual_lists_exactly_the_commands_of_driver(model):
    driver = ANALYZERS[model]
    modules = {inspect.getmodule(base) for base in driver.__mro__ if ".drivers." in base.__module__}
    heading = "Keysight" if ".keysight." in driver.__module__ else "R&S"
    section = MANUAL_PATH.read_text(encoding="utf-8").split(f"### {heading}\n")[1].split("\n#")[0]
    first_cells = " ".join(re.findall(r"^\|([^|]*)\|", section, re.MULTILINE))
    assert set().union(*map(list_source_headers, modules)) == set(re.findall(r"`([^`?]+)\??`", first_cells))
