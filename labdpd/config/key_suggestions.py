"""Suggestions for misspelled and misplaced setup keys."""

import difflib
import re

from labdpd.config.issues import join_key
from labdpd.config.key_index import get_setup_keys

# Thresholds on difflib's similarity ratio. The strict one is empirical: it admits about one typo in a key.
STRICT_SIMILARITY = 0.85
_DEFAULT_SIMILARITY = 0.6  # difflib's default


def list_section_keys(section: str) -> list[str]:
    """Return the undotted names of the keys directly in `section`, which is "" for the top level."""
    return [key.rpartition(".")[2] for key in get_setup_keys() if key.rpartition(".")[0] == section]


def suggest_key(section: str, name: str) -> str | None:
    """Return the dotted key that was probably intended, or None if no key is similar.

    Args:
        section: The dotted section in which the unknown key was written.
        name: The unknown key. It may be a misspelled key of `section`, or the exact name of a key elsewhere.
    """
    name = re.sub(r"[\s-]+", "_", name.lower())
    sibling_names = list_section_keys(section)
    exact_matches = [key for key in get_setup_keys() if key == name or key.endswith(f".{name}")]
    cutoff = STRICT_SIMILARITY if exact_matches else _DEFAULT_SIMILARITY
    if similar_names := difflib.get_close_matches(name, sibling_names, n=1, cutoff=cutoff):
        return join_key(section, similar_names[0])
    if exact_matches:
        return min(exact_matches, key=lambda key: (not key.startswith(section), key.count(".")))
    # A key with an appended word, such as `max_voltage` for `max`.
    return next((join_key(section, sibling) for sibling in sibling_names if name.startswith(sibling)), None)
