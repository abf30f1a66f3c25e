"""Selection of one signal among the variables, columns or channels of a file."""

import re
from collections.abc import Mapping, Sequence

from labdpd.core.errors import InputError
from labdpd.formats.codes import FormatCode
from labdpd.formats.errors import SelectorError

MAX_LISTED_NAMES = 12
_MAX_CHANNELS = 1024  # a larger count indicates corrupt metadata
_COMPONENT_NAMES = (("inphase", "quadrature"), ("real", "imaginary"), ("real", "imag"), ("re", "im"), ("i", "q"))


def normalize_name(name: str) -> str:
    """Return `name` case-folded, without whitespace, underscores and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def find_iq_pairs(names: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Find the names that differ only in an I/Q component word.

    Returns:
        The indices (I, Q) of each pair, keyed by the remainder of the name: I_out and Q_out give "out". A pair
        without a remainder is keyed by both names: "iq".

    Raises:
        InputError: If a name of a pair occurs twice.
    """
    keys = [normalize_name(name) for name in names]
    index_by_key = {key: index for index, key in enumerate(keys)}
    pairs = {}
    for i_index, i_key in enumerate(keys):
        for i_word, q_word in _COMPONENT_NAMES:
            for match in re.finditer(i_word, i_key):
                prefix, suffix = i_key[: match.start()], i_key[match.end() :]
                q_key = prefix + q_word + suffix
                if q_key not in index_by_key:
                    continue
                if keys.count(i_key) > 1 or keys.count(q_key) > 1:
                    raise InputError(
                        f"the name {names[i_index]!r} or {names[index_by_key[q_key]]!r} occurs twice. Rename one.",
                        code=FormatCode.DUPLICATE_IQ_NAME,
                    )
                pairs[prefix + suffix or i_key + q_key] = i_index, index_by_key[q_key]
    return pairs


def select_by_name[T](options: Mapping[str, T], selector: str | None, noun: str) -> T:
    """Return the option that `selector` names, or the only option if it is None.

    Args:
        options: At least one option, by name.
        selector: A name. An exact match takes precedence over a match of normalized names.
        noun: The kind of option, for the error message.

    Raises:
        SelectorError: Unless exactly one option matches.
    """
    names = list(options)
    if selector is None:
        matches = names
    elif selector in options:
        matches = [selector]
    else:
        matches = [name for name in names if normalize_name(name) == normalize_name(selector)]
    if len(matches) == 1:
        return options[matches[0]]

    choices = ", ".join(names[:MAX_LISTED_NAMES]) + (", ..." if len(names) > MAX_LISTED_NAMES else "")
    if selector is None:
        raise SelectorError(f"the {noun} is ambiguous. The choices are {choices}.", example=names[0])
    raise SelectorError(
        f"the file has no {noun} {selector!r}. The choices are {choices}.",
        example=names[0],
        code=FormatCode.SELECTOR_NOT_FOUND,
    )


def select_channel(channel_count: int, selector: str | None) -> int:
    """Return the zero-based index of the channel that `selector` numbers from 1.

    Raises:
        InputError: If `channel_count` is out of range, or `selector` does not identify one channel.
    """
    if not 1 <= channel_count <= _MAX_CHANNELS:
        raise InputError(
            f"the channel count of {channel_count} is outside 1 to {_MAX_CHANNELS}. Export the recording again.",
            code=FormatCode.INVALID_FILE_METADATA,
        )
    return select_by_name({str(index + 1): index for index in range(channel_count)}, selector, "channel")
