"""The base class of all setup sections, and the field types that they share."""

import re
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from labdpd.core import units


class ConfigModel(BaseModel):
    """A section of a setup file. It is immutable, and rejects unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # The keys that a sweep may vary. Each takes effect at every point, and is neither a limit nor part of the wiring.
    sweepable_keys: ClassVar[tuple[str, ...]] = ()


@dataclass(frozen=True)
class Quantity:
    """`Annotated` metadata for a float that is written with its unit, such as "850 MHz"."""

    unit: units.Unit

    def __get_pydantic_core_schema__(self, source_type: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        serializer = core_schema.plain_serializer_function_ser_schema(self.unit.format)
        return core_schema.no_info_before_validator_function(
            self.unit.parse, handler(source_type), serialization=serializer
        )

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return self.build_json_schema()

    def build_json_schema(self) -> JsonSchemaValue:
        """Return the JSON Schema of the written form, which is text or a number."""
        return {"type": ["string", "number"], "x-unit": self.unit.symbol}


@dataclass(frozen=True)
class ScalarOrList:
    """`Annotated` metadata for a tuple that may be written as a single item."""

    def __get_pydantic_core_schema__(self, source_type: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(convert_to_list, handler(source_type))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        array_schema = handler(schema)
        return {"anyOf": [array_schema["items"], array_schema]}


def convert_to_list(value: object) -> list[object]:
    """Return the items of a list or tuple, or a list that contains only `value`."""
    return list(value) if isinstance(value, list | tuple) else [value]


def normalize_choice(value: object) -> object:
    """Convert spellings such as "64-QAM" and "ILA_plain" to "64qam" and "ila-plain"."""
    if not isinstance(value, str):
        return value
    return re.sub(r"[\s-]+(?=qam)", "", value.strip().lower()).replace("_", "-")


def _convert_integer_to_text(value: object) -> object:
    return str(value) if isinstance(value, int) else value


NORMALIZE_CHOICE = BeforeValidator(normalize_choice)

# Free text, which YAML parses as an integer if it has only digits.
Text = Annotated[str, BeforeValidator(_convert_integer_to_text)]

Hertz = Annotated[float, Quantity(units.HERTZ)]
Dbm = Annotated[float, Quantity(units.DBM)]
Decibels = Annotated[float, Quantity(units.DECIBELS)]
Dbc = Annotated[float, Quantity(units.DBC)]
Volts = Annotated[float, Quantity(units.VOLTS)]
Amperes = Annotated[float, Quantity(units.AMPERES)]
Percent = Annotated[float, Quantity(units.PERCENT)]
Seconds = Annotated[float, Quantity(units.SECONDS)]
