"""Merging of the layers of a setup: its parent files, the file itself, and the overrides."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from labdpd.config.base import convert_to_list
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError, ValidationIssue, build_validation_error, join_key
from labdpd.config.key_index import get_setup_keys
from labdpd.config.presets import find_setup
from labdpd.config.schema.signal import identify_source, list_inapplicable_keys
from labdpd.config.tree import (
    SWEEP_SECTION,
    ConfigTree,
    get_section,
    get_value,
    iterate_keys,
    merge_trees,
    replace_value,
)
from labdpd.config.yaml_loader import ParsedConfig, parse_yaml_value, read_config_file
from labdpd.core.errors import InputError

type Overrides = Mapping[str, object] | Sequence[str]

# The keys that may name a file. All but `signal.file` also accept other values.
PATH_KEYS = (
    "signal.file",
    "bench.input_loss",
    "bench.output_loss",
    "bench.power_sensor.loss",
    "bench.analyzer_response",
    "dpd.frozen",
    "simulation.amplifier",
)
RANGE_KEYS = frozenset({"from", "to", "step"})
BOUND_KEYS = frozenset({"min", "max"})
OVERRIDE_LOCATION = "--set"

_VARIABLES_KEY = "optimize.variables"
_SOURCE_KEYS = ("file", "test_model")  # the sweepable keys of `signal` that select its source
_FILE_SUFFIX = re.compile(r"\.[A-Za-z][\w-]*$")


def load_layered_config(
    name: str | Path, overrides: Overrides = (), *, ignored_sections: Collection[str] = ()
) -> ParsedConfig:
    """Return the merged, unvalidated contents of a setup.

    Args:
        name: A YAML file, or the name of a preset. A relative path in a file is resolved against that file.
        overrides: Values by dotted key, or "KEY=VALUE" strings. Their paths are relative to the working directory.
        ignored_sections: Top-level keys to omit, including any syntax errors in their lines and overrides.

    Raises:
        InputError: If a file cannot be found or read.
        SetupError: If a file or an override cannot be parsed, or if `extends` is invalid.
    """
    path = find_setup(name)
    config = _apply_overrides(_load_with_parents(path, (), ignored_sections), overrides, ignored_sections)
    tree: ConfigTree = {"name": path.stem, **_remove_blank_keys(config.tree, "")}
    return ParsedConfig(tree, config.locations | {"": str(path)}, config.issues)


def _load_with_parents(path: Path, descendants: tuple[Path, ...], ignored_sections: Collection[str]) -> ParsedConfig:
    layer = read_config_file(path, ignored_sections)
    parent = ParsedConfig()
    if parent_name := layer.tree.pop("extends", None):
        try:
            parent_path = _find_parent(str(parent_name), path, descendants)
        except InputError as error:
            issue = ValidationIssue("extends", str(error), error.code)
            raise build_validation_error([issue], layer.locations) from None
        parent = _load_with_parents(parent_path, (*descendants, path), ignored_sections)
    tree = _merge_layer(parent.tree, layer.tree, path.parent)
    return ParsedConfig(tree, parent.locations | layer.locations, parent.issues + layer.issues)


def _find_parent(parent_name: str, path: Path, descendants: tuple[Path, ...]) -> Path:
    parent_path = find_setup(parent_name, path.parent, exclude=path)
    if any(parent_path.samefile(descendant) for descendant in descendants):
        raise InputError(
            f"{parent_path} already extends this file. Remove one `extends`.", code=ConfigCode.CIRCULAR_EXTENDS
        )
    return parent_path


def _apply_overrides(config: ParsedConfig, overrides: Overrides, ignored_sections: Collection[str]) -> ParsedConfig:
    layer: ConfigTree = {}
    locations = dict(config.locations)
    used = [item for item in overrides if re.split(r"[.=]", item)[0].strip() not in ignored_sections]
    assignments = (
        [(key, overrides[key]) for key in used] if isinstance(overrides, Mapping) else map(_parse_assignment, used)
    )
    for key, value in assignments:
        if key == "extends":
            raise _build_override_error(key, "cannot be overridden. Write `extends` in the setup file.")
        layer = replace_value(layer, key, str(value) if isinstance(value, Path) else value)
        locations |= dict.fromkeys(iterate_keys(key, value), OVERRIDE_LOCATION)
        section = key
        while section := section.rpartition(".")[0]:
            locations.setdefault(section, OVERRIDE_LOCATION)
    return ParsedConfig(_merge_layer(config.tree, layer, Path()), locations, config.issues)


def _parse_assignment(assignment: str) -> tuple[str, object]:
    key, _, text = (part.strip() for part in assignment.partition("="))
    if not key or not text:
        message = f"{assignment!r} is not of the form KEY=VALUE. Example: --set dpd.max_coefficients=40."
        raise _build_override_error(key, message)
    # Only collections, quoted text and single words are YAML, so that a value such as "PA #3: hot" stays intact.
    is_yaml = text[0] in "[{\"'" or re.fullmatch(r"-?\w+", text)
    return key, parse_yaml_value(text, key, OVERRIDE_LOCATION) if is_yaml else text


def _build_override_error(key: str, message: str) -> SetupError:
    return SetupError([ValidationIssue(key, message, ConfigCode.INVALID_OVERRIDE, OVERRIDE_LOCATION)])


def _merge_layer(base: ConfigTree, layer: ConfigTree, directory: Path) -> ConfigTree:
    if sweep := get_section(layer, SWEEP_SECTION):
        layer = layer | {SWEEP_SECTION: _flatten_keys(sweep, "")}
    if isinstance(variables := get_value(layer, _VARIABLES_KEY), dict):
        layer = replace_value(layer, _VARIABLES_KEY, _flatten_keys(variables, ""))
    layer = _resolve_paths(layer, directory)
    if inherited_sweep := get_section(base, SWEEP_SECTION):
        # A key that the layer assigns is no longer swept.
        remaining_sweep = {key: axis for key, axis in inherited_sweep.items() if get_value(layer, key) is None}
        base = base | {SWEEP_SECTION: remaining_sweep}
    layer = _select_swept_source(layer)
    return merge_trees(_discard_signal_keys(base, layer), layer)


def _select_swept_source(layer: ConfigTree) -> ConfigTree:
    """Assign the first value of a swept file or test model to its key, so that `signal` has the keys of that source."""
    for name in _SOURCE_KEYS:
        values = convert_to_list(get_section(layer, SWEEP_SECTION).get(f"signal.{name}"))
        if values and isinstance(values[0], str | float):
            if identify_source(get_section(layer, "signal")):
                layer = _discard_signal_keys(layer, {"signal": {name: values[0]}})
            return replace_value(layer, f"signal.{name}", values[0])
    return layer


def _discard_signal_keys(base: ConfigTree, layer: ConfigTree) -> ConfigTree:
    """If `layer` selects another signal source, remove the keys of `base` that do not apply to it."""
    base_signal, layer_signal = get_section(base, "signal"), get_section(layer, "signal")
    base_source, source = identify_source(base_signal), identify_source(layer_signal)
    # `standard: nr` alone does not end an inherited test model.
    if source in (None, base_source) or (source, base_source) == ("nr", "test_model"):
        return base
    discarded_keys = list(list_inapplicable_keys(source))
    if source == "file":
        discarded_keys.append("sample_rate")  # it would override the rate that the file stores
    for name in _SOURCE_KEYS:
        if name in discarded_keys and name in base_signal and f"signal.{name}" in get_section(base, SWEEP_SECTION):
            base = merge_trees(base, {SWEEP_SECTION: {f"signal.{name}": None}})
    return merge_trees(base, {"signal": dict.fromkeys(discarded_keys)}) if base_signal else base


def _resolve_paths(tree: ConfigTree, directory: Path) -> ConfigTree:
    for key in PATH_KEYS:
        if path := _resolve_path(key, get_value(tree, key), directory):
            tree = replace_value(tree, key, path)
        axis = get_section(tree, SWEEP_SECTION).get(key)
        if axis and not isinstance(axis, dict):
            paths = [_resolve_path(key, value, directory) or value for value in convert_to_list(axis)]
            tree = replace_value(tree, f"{SWEEP_SECTION}.{key}", paths)
    return tree


def _resolve_path(key: str, value: object, directory: Path) -> str | None:
    """Return the absolute path that a value of `key` names, or None if it names no file."""
    if isinstance(value, dict) and value.keys() == {"file"}:
        value = value["file"]
    # The suffix distinguishes a file from a value such as "40.5 dB", "true" or "classj".
    if isinstance(value, str | Path) and value and (key == "signal.file" or _FILE_SUFFIX.search(str(value))):
        return str((directory / Path(value).expanduser()).resolve())
    return None


def _remove_blank_keys(tree: ConfigTree, section: str) -> ConfigTree:
    """Remove the known keys that have no value at any depth."""
    remaining: ConfigTree = {}
    for name, value in tree.items():
        key = name if section == SWEEP_SECTION else join_key(section, name)
        pruned_value = _remove_blank_keys(value, key) if isinstance(value, dict) else value
        # Validation must see an unknown blank key: YAML makes one of `{acpr:-50 dBc}`, and of `4 V` in `{max: -2,4 V}`.
        if pruned_value != {} or key not in get_setup_keys():
            remaining[name] = pruned_value
    return remaining


def _flatten_keys(section: ConfigTree, parent_key: str) -> ConfigTree:
    """Convert swept keys and variables that are written as nested sections to dotted keys."""
    flattened: ConfigTree = {}
    for name, value in section.items():
        key = join_key(parent_key, name)
        if isinstance(value, dict) and value and (RANGE_KEYS | BOUND_KEYS).isdisjoint(value):
            flattened |= _flatten_keys(value, key)
        else:
            flattened[key] = value
    return flattened
