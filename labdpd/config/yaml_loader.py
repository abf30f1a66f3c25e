"""YAML parsing that records the line of each key and reports duplicate keys.

Only decimal integers and `null` are converted. All other scalars, such as `off`, `010` and `850e6`, remain text,
because the schema determines their type.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError, ValidationIssue, join_key
from labdpd.config.tree import SWEEP_SECTION, ConfigTree
from labdpd.config.yaml_errors import NO_BREAK_SPACE, NO_BREAK_SPACE_REMEDY, convert_syntax_error
from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError

# These limits are far above any valid setup. They stop a recording that is given as a setup, and recursive aliases.
MAX_FILE_BYTES = 1_000_000
MAX_NODE_COUNT = 100_000
MAX_NESTING_DEPTH = 12

_DECIMAL_INTEGER = re.compile(r"0|-?[1-9]\d{0,18}")
# A list item such as "27,5 dBm", which YAML splits into the two items 27 and "5 dBm".
_DECIMAL_COMMA_ITEM = re.compile(r"[\[\s]([+-]?\d+,\d+ ?[^\d\s,.\]]+)")
_NULL_TAG = "tag:yaml.org,2002:null"
_INTEGER_TAG = "tag:yaml.org,2002:int"
_MERGE_KEY = "<<"


@dataclass(frozen=True)
class ParsedConfig:
    """The unvalidated contents of a setup.

    Attributes:
        tree: The values. `null` is None, and a key without a value is an empty mapping.
        locations: The source location of each dotted key, such as "mine.yaml, line 3".
        issues: Errors that do not prevent validation, such as duplicate keys.
    """

    tree: ConfigTree = field(default_factory=dict)
    locations: dict[str, str] = field(default_factory=dict)
    issues: list[ValidationIssue] = field(default_factory=list)


def read_config_file(path: Path, ignored_sections: Collection[str] = ()) -> ParsedConfig:
    """Parse one setup file, without resolving `extends`, and without the top-level keys `ignored_sections`.

    Raises:
        InputError: If the file cannot be read.
        SetupError: If the file is too large, is not valid YAML, or is not a nonempty mapping.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check its permissions.", code=CoreCode.FILE_NOT_READABLE
        ) from error
    parser = _YamlParser(str(path))
    if len(content) > MAX_FILE_BYTES:
        message = f"the file exceeds {MAX_FILE_BYTES:,} bytes. Check that the path names a YAML setup."
        raise parser.build_error(message, ConfigCode.SETUP_TOO_LARGE)
    try:
        tree = parser.parse_text(content)
    except SetupError:
        if not ignored_sections:
            raise
        parser = _YamlParser(str(path))
        tree = parser.parse_text(_blank_sections(content, ignored_sections))
    if not isinstance(tree, dict) or not tree:
        message = "the file has no `key: value` lines. `labdpd init` writes a setup to edit."
        raise parser.build_error(message, ConfigCode.NOT_A_SETUP)
    used_tree = {name: value for name, value in tree.items() if name not in ignored_sections}
    return ParsedConfig(used_tree, parser.locations, parser.issues)


def _blank_sections(content: bytes, sections: Collection[str]) -> str:
    """Return the text of a file with empty lines instead of the top-level keys `sections`, without parsing it."""
    lines, is_blanked = [], False
    for line in content.decode("utf-8-sig", errors="replace").splitlines():
        if match := re.match(r"\w+", line):
            is_blanked = match[0] in sections
        lines.append("" if is_blanked else line)
    return "\n".join(lines)


def parse_yaml_value(text: str, key: str, location: str) -> object:
    """Parse the value of a single key.

    Args:
        text: A YAML scalar, sequence or mapping.
        key: The dotted key that receives the value, for error messages.
        location: The origin of `text`, for error messages.

    Raises:
        SetupError: If `text` is not valid YAML, or has a duplicate key or an ambiguous comma.
    """
    parser = _YamlParser(location, key)
    value = parser.parse_text(text)
    if parser.issues:
        raise SetupError(parser.issues)
    return value


class _YamlParser:
    """Converts the node graph of one YAML document, which is a whole file or the value of `root_key`."""

    def __init__(self, source: str, root_key: str = "") -> None:
        self.locations: dict[str, str] = {}
        self.issues: list[ValidationIssue] = []
        self._source = source
        self._root_key = root_key
        self._node_count = 0

    def parse_text(self, text: bytes | str) -> object:
        try:
            root = yaml.compose(text, Loader=yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            syntax_error = convert_syntax_error(error)
            raise self.build_error(syntax_error.message, syntax_error.code, syntax_error.line_number) from None
        except yaml.YAMLError:
            message = "the content is not UTF-8 text, or has control characters. Save it as UTF-8."
            raise self.build_error(message, ConfigCode.SETUP_ENCODING) from None
        except RecursionError:
            raise self._build_size_error() from None
        return {} if root is None else self._convert_node(root, self._root_key, 0)

    def build_error(self, message: str, code: str, line_number: int | None = None) -> SetupError:
        return SetupError([ValidationIssue(self._root_key, message, code, self._format_location(line_number))])

    def _build_size_error(self) -> SetupError:
        message = (
            f"the YAML has more than {MAX_NODE_COUNT:,} values or {MAX_NESTING_DEPTH} nesting levels. Check its "
            "brackets and aliases."
        )
        return self.build_error(message, ConfigCode.SETUP_TOO_LARGE)

    def _format_location(self, line_number: int | None) -> str:
        return self._source if line_number is None or self._root_key else f"{self._source}, line {line_number}"

    def _convert_node(self, node: yaml.Node, key: str, depth: int) -> object:
        self._node_count += 1
        if self._node_count > MAX_NODE_COUNT or depth > MAX_NESTING_DEPTH:
            raise self._build_size_error()
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, key, depth)
        if isinstance(node, yaml.SequenceNode):
            if node.flow_style and key.startswith(f"{SWEEP_SECTION}."):
                self._check_decimal_comma(node, key)
            return [self._convert_node(item, key, depth + 1) for item in node.value]
        if node.tag == _NULL_TAG:
            return None if node.value else {}
        if node.tag == _INTEGER_TAG and _DECIMAL_INTEGER.fullmatch(node.value):
            return int(node.value)
        return node.value

    def _check_decimal_comma(self, node: yaml.SequenceNode, key: str) -> None:
        source_text = (node.start_mark.buffer or "")[node.start_mark.pointer : node.end_mark.pointer]
        if match := _DECIMAL_COMMA_ITEM.search(source_text):
            message = f"{match[1]!r} may be one value or two. Write a decimal point, or a space after the comma."
            location = self._format_location(node.start_mark.line + 1)
            self.issues.append(ValidationIssue(key, message, ConfigCode.AMBIGUOUS_COMMA, location))

    def _convert_key(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            return "?"  # validation reports this placeholder as an unknown key
        name: str = node.value
        if name.startswith(NO_BREAK_SPACE):
            message = f"invalid indentation. {NO_BREAK_SPACE_REMEDY}"
            raise self.build_error(message, ConfigCode.YAML_NO_BREAK_SPACE, node.start_mark.line + 1)
        return name.strip()

    def _convert_mapping(self, node: yaml.MappingNode, section: str, depth: int) -> ConfigTree:
        inherited: ConfigTree = {}
        values: ConfigTree = {}
        line_numbers: dict[str, int] = {}
        for name_node, value_node in node.value:
            name = self._convert_key(name_node)
            is_merge = name == _MERGE_KEY and isinstance(value_node, yaml.MappingNode)
            key = section if is_merge else join_key(section, name)
            value = self._convert_node(value_node, key, depth + 1)
            if is_merge and isinstance(value, dict):
                inherited |= value
                continue
            line_number = name_node.start_mark.line + 1
            self.locations[key] = self._format_location(line_number)
            if name in line_numbers:
                message = f"duplicate key, also on line {line_numbers[name]}. Remove one of the two."
                self.issues.append(ValidationIssue(key, message, ConfigCode.DUPLICATE_KEY, self.locations[key]))
            line_numbers[name] = line_number
            # Duplicate sections are merged, so that the keys of the first are not also reported as missing.
            previous = values.get(name)
            values[name] = previous | value if isinstance(previous, dict) and isinstance(value, dict) else value
        return inherited | values
