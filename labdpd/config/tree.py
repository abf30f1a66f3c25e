"""Operations on the nested mappings of an unvalidated setup. No function modifies its arguments."""

from collections.abc import Iterator, Mapping

from labdpd.config.issues import join_key

type ConfigTree = dict[str, object]

SWEEP_SECTION = "sweep"


def get_value(tree: Mapping[str, object], key: str) -> object:
    """Return the value of the dotted `key`, or None if it is absent."""
    value: object = tree
    for name in key.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def get_section(tree: ConfigTree, name: str) -> ConfigTree:
    """Return the mapping `tree[name]`, or an empty one if it is absent or not a mapping."""
    section = tree.get(name)
    return section if isinstance(section, dict) else {}


def replace_value(tree: ConfigTree, key: str, value: object) -> ConfigTree:
    """Return a copy of `tree` with the dotted `key` set to `value`. Missing sections are created."""
    name, separator, remainder = key.partition(".")
    if not separator:
        return tree | {name: value}
    section = get_section(tree, name)
    if name == SWEEP_SECTION:  # its keys are themselves dotted
        return tree | {name: section | {remainder: value}}
    return tree | {name: replace_value(section, remainder, value)}


def merge_trees(base: ConfigTree, update: ConfigTree) -> ConfigTree:
    """Return `base` with `update` applied: mappings merge recursively, None removes a key, other values replace it."""
    merged = dict(base)
    for name, value in update.items():
        if isinstance(value, dict):
            merged[name] = merge_trees(get_section(base, name), value)
        elif value is None:
            merged.pop(name, None)
        else:
            merged[name] = value
    return merged


def iterate_keys(key: str, value: object) -> Iterator[str]:
    """Yield `key`, and the dotted key of everything that is nested in its `value`."""
    yield key
    if isinstance(value, dict):
        for name, nested_value in value.items():
            yield from iterate_keys(join_key(key, name), nested_value)
