"""A flat index of all setup keys, derived from the schema, for error messages, sweeps and the setup reference."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from types import NoneType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from labdpd.config.base import ConfigModel, Quantity, ScalarOrList
from labdpd.config.issues import join_key
from labdpd.config.schema.setup import Setup
from labdpd.core.units import Unit


class ValueKind(Enum):
    """The syntactic category of a value in a setup file."""

    QUANTITY = auto()
    INTEGER = auto()
    BOOLEAN = auto()
    CHOICE = auto()
    TEXT = auto()
    PATH = auto()
    LIST = auto()
    MAPPING = auto()
    SECTION = auto()


_KINDS_BY_TYPE: Mapping[object, ValueKind] = {
    int: ValueKind.INTEGER,
    bool: ValueKind.BOOLEAN,
    str: ValueKind.TEXT,
    Path: ValueKind.PATH,
    dict: ValueKind.MAPPING,
}
_KIND_DESCRIPTIONS = {
    ValueKind.INTEGER: "an integer",
    ValueKind.BOOLEAN: "`true`, `false`",
    ValueKind.TEXT: "text",
    ValueKind.PATH: "a file",
    ValueKind.LIST: "a list",
    ValueKind.MAPPING: "a mapping",
    ValueKind.SECTION: "a section",
}
_BOUND_PHRASES = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


@dataclass(frozen=True, kw_only=True)
class ValueType:
    """One alternative among the values that a key accepts.

    Attributes:
        kind: The category of the value.
        unit: The unit of a quantity.
        choices: The valid values of a choice.
        model: The schema of a section.
        bounds: The limits of a number in its base unit, by pydantic's constraint name, such as {"gt": 0}.
        length: The exact length of a list, if it is fixed.
        item_types: The valid items of a list of fixed length.
    """

    kind: ValueKind
    unit: Unit | None = None
    choices: tuple[str, ...] = ()
    model: type[ConfigModel] | None = None
    bounds: frozendict[str, float] = frozendict()
    length: int | None = None
    item_types: tuple[ValueType, ...] = ()

    def format_description(self) -> str:
        """Return the valid values as a Markdown phrase, such as "a value in dB (above 0 dB and at most 15 dB)"."""
        if self.choices:
            return ", ".join(f"`{choice}`" for choice in self.choices)
        if self.length is not None:
            return f"a list of {self.length} items, each {_format_alternatives(self.item_types)}"
        description = f"a value in {self.unit.symbol}" if self.unit else _KIND_DESCRIPTIONS[self.kind]
        bounds = [
            f"{phrase} {self.unit.format(self.bounds[name]) if self.unit else self.bounds[name]}"
            for name, phrase in _BOUND_PHRASES.items()
            if name in self.bounds
        ]
        return f"{description} ({' and '.join(bounds)})" if bounds else description


@dataclass(frozen=True, kw_only=True)
class SetupKey:
    """One key of a setup file.

    Attributes:
        name: The dotted name, such as "amplifier.gate.max".
        description: Its meaning, in Markdown.
        value_types: The alternatives that it accepts.
        is_required: Whether its section is invalid without it.
        default: Its default in the base unit, or None if it has none.
        is_sweepable: Whether a sweep may vary it.
    """

    name: str
    description: str
    value_types: tuple[ValueType, ...]
    is_required: bool = False
    default: object = None
    is_sweepable: bool = False

    @property
    def unit(self) -> Unit | None:
        """The unit, if the key accepts a quantity."""
        return next((value_type.unit for value_type in self.value_types if value_type.unit), None)

    @property
    def choices(self) -> list[str]:
        """The names that the key accepts."""
        return [choice for value_type in self.value_types for choice in value_type.choices]

    @property
    def is_numeric(self) -> bool:
        """Whether the key accepts a quantity or an integer."""
        return any(value_type.kind in (ValueKind.QUANTITY, ValueKind.INTEGER) for value_type in self.value_types)

    @property
    def is_section(self) -> bool:
        """Whether the key contains other keys."""
        return any(value_type.kind is ValueKind.SECTION for value_type in self.value_types)

    def format_valid_values(self) -> str:
        """Return the valid values as a Markdown phrase, such as "`true`, `false` or a file"."""
        return _format_alternatives(self.value_types)


# The loader consumes this key before validation, so the schema has no field for it.
EXTENDS_KEY = SetupKey(
    name="extends",
    description="The parent setup: a file, or the name of a preset.",
    value_types=(ValueType(kind=ValueKind.PATH),),
)
_KEYS_WITH_LOADER_DEFAULT = ("name",)


@functools.cache
def get_setup_keys() -> Mapping[str, SetupKey]:
    """Return every key by its dotted name, in schema order, with each section before its contents."""
    return {key.name: key for key in (EXTENDS_KEY, *_iterate_keys(Setup, ""))}


def list_sweepable_keys() -> list[str]:
    """Return the dotted keys that a sweep may vary, in schema order."""
    return [name for name, key in get_setup_keys().items() if key.is_sweepable]


def _iterate_keys(model: type[ConfigModel], section: str) -> Iterator[SetupKey]:
    for attribute, field in model.model_fields.items():
        name = join_key(section, field.alias or attribute)
        value_types = tuple(_iterate_value_types(field.annotation, field.metadata))
        section_model = next((value_type.model for value_type in value_types if value_type.model), None)
        yield SetupKey(
            name=name,
            description=field.description or (section_model.__doc__ if section_model else None) or "",
            value_types=value_types,
            is_required=field.is_required() and name not in _KEYS_WITH_LOADER_DEFAULT,
            default=None if field.is_required() else field.default,
            is_sweepable=(field.alias or attribute) in model.sweepable_keys,
        )
        if section_model:
            yield from _iterate_keys(section_model, name)


def _iterate_value_types(annotation: object, metadata: Sequence[object]) -> Iterator[ValueType]:
    """Yield the alternatives of a type annotation. `metadata` comes from the enclosing `Annotated` and `Field`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _iterate_value_types(arguments[0], [*metadata, *_expand_field_metadata(arguments[1:])])
    elif origin is Union:
        for member in arguments:
            yield from _iterate_value_types(member, metadata)
    elif origin is tuple:
        item_types = tuple(_iterate_value_types(arguments[0], ()))
        if any(isinstance(item, ScalarOrList) for item in metadata):
            yield from item_types
        yield ValueType(kind=ValueKind.LIST, length=_find_fixed_length(metadata), item_types=item_types)
    elif origin is Literal:
        yield ValueType(kind=ValueKind.CHOICE, choices=tuple(map(str, arguments)))
    elif isinstance(annotation, type) and issubclass(annotation, ConfigModel):
        yield ValueType(kind=ValueKind.SECTION, model=annotation)
    elif annotation is not NoneType:
        unit = next((item.unit for item in metadata if isinstance(item, Quantity)), None)
        kind = ValueKind.QUANTITY if unit else _KINDS_BY_TYPE[origin or annotation]
        bounds = {name: getattr(item, name) for item in metadata for name in _BOUND_PHRASES if hasattr(item, name)}
        yield ValueType(kind=kind, unit=unit, bounds=frozendict(bounds))


def _expand_field_metadata(metadata: Sequence[object]) -> Iterator[object]:
    for item in metadata:
        yield from item.metadata if isinstance(item, FieldInfo) else [item]


def _find_fixed_length(metadata: Sequence[object]) -> int | None:
    min_length, max_length = (
        next((getattr(item, name) for item in metadata if hasattr(item, name)), None)
        for name in ("min_length", "max_length")
    )
    return max_length if max_length == min_length else None


def _format_alternatives(value_types: Sequence[ValueType]) -> str:
    return " or ".join(dict.fromkeys(value_type.format_description() for value_type in value_types))
