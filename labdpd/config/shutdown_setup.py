"""The part of a setup that a shutdown needs, loaded whatever else is wrong in the file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError, ValidationIssue, build_validation_error, join_key
from labdpd.config.key_index import get_setup_keys
from labdpd.config.key_suggestions import suggest_key
from labdpd.config.loader import LoadedSetup
from labdpd.config.merge import Overrides, load_layered_config
from labdpd.config.schema.setup import Setup
from labdpd.config.tree import ConfigTree, get_value, merge_trees, replace_value
from labdpd.config.validation_errors import convert_validation_error
from labdpd.config.wiring import resolve_wiring
from labdpd.core.errors import InputError
from labdpd.core.units import VOLTS

_USED_SECTIONS = ("extends", "bench", "amplifier")
# A wrong guess for one of these keys would send a command to another output, or a wrong voltage to the gate.
_RF_KEYS = re.compile(r"bench(\.visa_library|\.generator(\.(model|address|path))?)?")
_BIAS_KEYS = re.compile(
    r"(bench|amplifier\.(gate|drain))\.supply(\.(model|address))?"
    r"|amplifier(\.bias|\.(gate|drain)(\.(channel|reversed|pinch_off))?)?"
)
# The schema requires these keys, and a shutdown does not read them.
_PLACEHOLDERS: Mapping[str, object] = {
    "name": "shutdown",
    "carrier": "1 GHz",
    "signal": {"file": "unused", "bandwidth": "1 MHz"},
    "bench.analyzer": {"model": "n9030a"},
    "bench.power_sensor": None,
    "bench.input_loss": "0 dB",
    "bench.output_loss": "0 dB",
    "amplifier.output_power": "0 dBm",
    "amplifier.gain": "0 dB",
    "amplifier.max_input_peak": "0 dBm",
    "amplifier.saturated_power": "1 dBm",
}
# These replace missing or invalid values. A low drain voltage only makes the test for a discharged drain stricter.
_FALLBACKS: Mapping[str, object] = {
    "amplifier.gate.current_limit": "1 mA",
    "amplifier.drain.current_limit": "1 mA",
    "amplifier.drain.quiescent_current": "1 uA",
    "amplifier.drain.voltage": "2.5 V",
}
_MANUAL_BIAS: ConfigTree = {"amplifier": {"bias": "manual"}}


def load_shutdown_setup(name: str | Path, overrides: Overrides = (), *, includes_bias: bool = True) -> LoadedSetup:
    """Return a setup that is valid for a shutdown only: its other required keys hold placeholders.

    Args:
        name: A YAML file, or the name of a preset.
        overrides: Values by dotted key, or "KEY=VALUE" strings.
        includes_bias: If False, the result has manual bias, and only the generator's keys must be valid.

    Raises:
        InputError: If the file cannot be read.
        SetupError: If a key that identifies an output, or the gate's pinch-off voltage, is invalid or ambiguous.
    """
    unused_sections = [key for key in get_setup_keys() if "." not in key and key not in _USED_SECTIONS]
    config = load_layered_config(name, overrides, ignored_sections=unused_sections)

    def is_essential(key: str) -> bool:
        return bool(_RF_KEYS.fullmatch(key) or (includes_bias and _BIAS_KEYS.fullmatch(key)))

    tree = config.tree if includes_bias else config.tree | _MANUAL_BIAS
    issues = [issue for issue in config.issues if is_essential(issue.key) and "." in issue.key]
    for key, intended_key, value in _find_misspelled_keys(tree, ""):
        if is_essential(intended_key) and (get_value(tree, intended_key) is None or isinstance(value, dict)):
            issues.append(ValidationIssue(key, f"unknown key. Did you mean {intended_key}?", ConfigCode.UNKNOWN_KEY))
    tree = _insert_placeholders(_remove_unknown_keys(tree, ""))
    while not issues:
        try:
            setup = Setup.model_validate(tree)
            resolve_wiring(setup.bench, setup.amplifier)
            return LoadedSetup(setup, config.locations)
        except SetupError as error:
            issues = error.issues
        except ValidationError as error:
            found_issues = convert_validation_error(error)
            repaired_tree = _replace_values(tree, [issue.key for issue in found_issues if not is_essential(issue.key)])
            if repaired_tree == tree:
                issues = found_issues
            tree = repaired_tree
    raise build_validation_error(issues, config.locations)


def _is_section(key: str) -> bool:
    return key in get_setup_keys() and get_setup_keys()[key].is_section


def _find_misspelled_keys(tree: ConfigTree, section: str) -> Iterator[tuple[str, str, object]]:
    """Yield each unknown key that resembles a known one, with that key and the value."""
    for name, value in tree.items():
        key = join_key(section, name)
        if key not in get_setup_keys():
            if intended_key := suggest_key(section, name.partition(":")[0]):
                yield key, intended_key, value
        elif _is_section(key) and isinstance(value, dict):
            yield from _find_misspelled_keys(value, key)


def _remove_unknown_keys(tree: ConfigTree, section: str) -> ConfigTree:
    return {
        name: _remove_unknown_keys(value, key) if _is_section(key) and isinstance(value, dict) else value
        for name, value in tree.items()
        if (key := join_key(section, name)) in get_setup_keys() and "." not in name
    }


def _insert_placeholders(tree: ConfigTree) -> ConfigTree:
    for key, value in _PLACEHOLDERS.items():
        tree = replace_value(tree, key, value)
    gate, drain = get_value(tree, "amplifier.gate"), get_value(tree, "amplifier.drain")
    if all(not isinstance(rail, dict) or "supply" in rail for rail in (gate, drain)):
        tree = merge_trees(tree, {"bench": {"supply": None}})
    return tree


def _replace_values(tree: ConfigTree, keys: list[str]) -> ConfigTree:
    """Return `tree` with each of `keys` set to its fallback value, or removed so that its default applies."""
    for key in keys:
        value = _FALLBACKS.get(key)
        if key == "amplifier.gate.max":
            with suppress(InputError):
                pinch_off_v = VOLTS.parse(get_value(tree, "amplifier.gate.pinch_off"))
                value = 0 if pinch_off_v < 0 else pinch_off_v + 1
        tree = merge_trees(tree, replace_value({}, key, value))
    return tree
