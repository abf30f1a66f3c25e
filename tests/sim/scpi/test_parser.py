import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parser import Command, encode_block, read_message


def parse_message(data):
    return [(command.header, command.parameters) for command in read_message(io.BytesIO(data))]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (b"\n", []),
        (b" *IDN?\r\n", [("*IDN?", [])]),
        (b"FORM REAL , 32\n", [("FORM", ["REAL", "32"])]),
        (b"FREQ 1.2 GHz;;POW -3\n", [("FREQ", ["1.2 GHz"]), ("POW", ["-3"])]),
        (b"SEL 'a;b,c'\n", [("SEL", ["'a;b,c'"])]),
        (b"VOLT?(@1,2)\n", [("VOLT?", ["(@1,2)"])]),
        (b"DATA #13a;\n,5\n", [("DATA", [b"a;\n", "5"])]),
        (b"DATA #31x\n", [("DATA", ["1x"])]),
        (b"A\nB\n", [("A", [])]),
    ],
)
def test_read_message_splits_commands_and_parameters(message, expected):
    assert parse_message(message) == expected


def test_read_message_expands_relative_headers():
    headers = [header for header, _ in parse_message(b"WAV:SRAT 1;*WAI;SWE:TIME 2;AUTO 0;:FORM ASC;POW 1\n")]
    assert headers == ["WAV:SRAT", "*WAI", "WAV:SWE:TIME", "WAV:SWE:AUTO", "FORM", "POW"]


@pytest.mark.parametrize("message", [b"", b"*IDN?", b"DATA #210abc\n"])
def test_read_message_raises_eof_for_incomplete_message(message):
    with pytest.raises(EOFError):
        parse_message(message)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"\n", b";", b",", b"'", b"#1", b"\0"])).map(b"".join) | st.binary())
def test_read_message_recovers_any_block(data):
    assert parse_message(b"DATA " + encode_block(data) + b";*OPC?\n") == [("DATA", [data]), ("*OPC?", [])]


def test_encode_block_prefixes_digit_count_and_length():
    assert encode_block(b"0123456789ab") == b"#2120123456789ab"


@pytest.mark.parametrize(("parameter", "expected"), [("'it''s'", "it's"), ('"a\'b"', "a'b"), ("''", "")])
def test_pop_string_removes_quotes(parameter, expected):
    assert Command("A", [parameter]).pop_string() == expected


@pytest.mark.parametrize(
    ("method", "parameters", "expected"),
    [
        (Command.pop_token, [], ErrorCode.MISSING_PARAMETER),
        (Command.pop_token, [b"1"], ErrorCode.DATA_TYPE_ERROR),
        (Command.pop_block, ["1"], ErrorCode.DATA_TYPE_ERROR),
        (Command.pop_string, ["name"], ErrorCode.DATA_TYPE_ERROR),
        (Command.pop_string, ["'"], ErrorCode.DATA_TYPE_ERROR),
        (Command.reject_extra_parameters, ["1"], ErrorCode.PARAMETER_NOT_ALLOWED),
    ],
)
def test_command_rejects_invalid_parameters(method, parameters, expected):
    with pytest.raises(ScpiError) as error:
        method(Command("A", parameters))
    assert error.value.code == expected
