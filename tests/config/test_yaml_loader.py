from pathlib import Path

import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError
from labdpd.config.yaml_loader import MAX_FILE_BYTES, read_config_file
from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError


def parse_content(content):
    Path("a.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_config_file(Path("a.yaml"))


def get_parse_issue(content):
    with pytest.raises(SetupError) as error:
        parse_content(content)
    (issue,) = error.value.issues
    return issue


@pytest.mark.parametrize("text", ["off", "850e6", "010", "1:30", "1.10", "2024-01-31", "0x10"])
def test_read_config_file_keeps_scalar_as_text(text):
    assert parse_content(f"key: {text}").tree == {"key": text}


@pytest.mark.parametrize(("text", "expected"), [("-12", -12), ("'12'", "12"), ("null", None), ("", {})])
def test_read_config_file_converts_integer_null_and_blank(text, expected):
    assert parse_content(f"key: {text}").tree == {"key": expected}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_config_file_decodes_unicode(encoding):
    assert parse_content("key: 500 \N{MICRO SIGN}s".encode(encoding)).tree == {"key": "500 \N{MICRO SIGN}s"}


def test_read_config_file_replaces_collection_key_with_placeholder():
    assert parse_content("[a, b]: 1").tree == {"?": 1}


def test_read_config_file_records_line_of_each_key():
    locations = parse_content("# comment\na:\n\n  b: 1\nc: {d: 2}\n").locations
    assert locations == {key: f"a.yaml, line {line}" for key, line in {"a": 2, "a.b": 4, "c": 5, "c.d": 5}.items()}


def test_read_config_file_applies_merge_key_below_explicit_keys():
    assert parse_content("a: &base {x: 1, y: 2}\nb: {y: 3, <<: *base}").tree["b"] == {"x": 1, "y": 3}


def test_read_config_file_reports_and_merges_duplicate_section():
    config = parse_content("a: {x: 1}\na: {y: 2}")
    assert config.tree == {"a": {"x": 1, "y": 2}}
    assert [(issue.key, issue.code, issue.location) for issue in config.issues] == [
        ("a", ConfigCode.DUPLICATE_KEY, "a.yaml, line 2")
    ]


@pytest.mark.parametrize(
    ("text", "code", "line_number"),
    [
        ("a:\n\tb: 1\n", ConfigCode.YAML_TAB, 2),
        ("a: 1\r\nb: 2\t# comment\r\n", ConfigCode.YAML_TAB, 2),
        ('a: 1\nb: "C:\\Users\\me"\n', ConfigCode.YAML_ESCAPE, 2),
        ('a: "C:\\data"\n', ConfigCode.YAML_ESCAPE, 1),
        ("a: 1\n---\nb: 2\n", ConfigCode.YAML_MULTIPLE_DOCUMENTS, 2),
        ("a: 1\nb: [1, 2\nc: 3\nd: 4\n", ConfigCode.YAML_SYNTAX, 2),
        ("a: 1\nb: 'text\nc: 3\n", ConfigCode.YAML_SYNTAX, 2),
        ("a: 1\nb:2\nc: 3\n", ConfigCode.YAML_SYNTAX, 2),
        ("a: 1\n  b: 2\n", ConfigCode.YAML_SYNTAX, 2),
        ("a:\n    b: 1\n  c: 2\n", ConfigCode.YAML_SYNTAX, 3),
        ("```yaml\na: 1\n```\n", ConfigCode.YAML_SYNTAX, 1),
        ("a: 1\nb:\N{NO-BREAK SPACE}2\nc: 3\n", ConfigCode.YAML_NO_BREAK_SPACE, 2),
        ("a:\n\N{NO-BREAK SPACE} b: 1\n", ConfigCode.YAML_NO_BREAK_SPACE, 2),
        ("a: 1\nb: @py\n", ConfigCode.YAML_SYNTAX, 2),
        ("a: 1\nb: *undefined\n", ConfigCode.YAML_SYNTAX, 2),
    ],
)
def test_read_config_file_classifies_and_locates_syntax_error(text, code, line_number):
    issue = get_parse_issue(text)
    assert (issue.code, issue.location) == (code, f"a.yaml, line {line_number}")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        pytest.param("", ConfigCode.NOT_A_SETUP, id="empty"),
        pytest.param("0.1,0.2\n0.3,0.4\n", ConfigCode.NOT_A_SETUP, id="csv"),
        pytest.param("a: 500 \N{MICRO SIGN}s".encode("cp1252"), ConfigCode.SETUP_ENCODING, id="cp1252"),
        pytest.param("#" * (MAX_FILE_BYTES + 1), ConfigCode.SETUP_TOO_LARGE, id="size"),
        pytest.param("a: &a [*a]", ConfigCode.SETUP_TOO_LARGE, id="recursive-alias"),
        pytest.param("- " * 2000 + "1", ConfigCode.SETUP_TOO_LARGE, id="nesting"),
    ],
)
def test_read_config_file_rejects_content(content, code):
    issue = get_parse_issue(content)
    assert (issue.code, issue.location) == (code, "a.yaml")


def test_read_config_file_reports_unreadable_path(tmp_path):
    with pytest.raises(InputError) as error:
        read_config_file(tmp_path)
    assert error.value.code == CoreCode.FILE_NOT_READABLE


@pytest.mark.parametrize("axis", ["[27,5 dBm]", "[26 dBm, -2,5dBm]"])
def test_read_config_file_reports_decimal_comma_in_sweep_list(axis):
    (issue,) = parse_content(f"sweep:\n  amplifier.output_power: {axis}").issues
    assert (issue.code, issue.location) == (ConfigCode.AMBIGUOUS_COMMA, "a.yaml, line 2")


@pytest.mark.parametrize("axis", ["[27,29]", "[27dBm,29dBm]", "[27, 29 dBm]", "[27,29,31 dBm]", "[27,29.5 dBm]"])
def test_read_config_file_accepts_unambiguous_commas_in_sweep_list(axis):
    assert parse_content(f"sweep:\n  amplifier.output_power: {axis}").issues == []
