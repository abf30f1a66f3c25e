"""The JSON Schema of a setup file, for completion and checking in editors."""

from pydantic import JsonValue
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from labdpd.config.key_index import EXTENDS_KEY
from labdpd.config.schema.setup import Setup

# No key is required, because a setup may inherit any of them. Pydantic gives defaults and bounds in base units, which
# do not apply to text such as "0.5 ms".
_OMITTED_KEYWORDS = frozenset({"required", "default", "exclusiveMinimum", "minimum", "maximum", "gt", "ge", "le"})


class _UntitledSchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def build_json_schema() -> JsonSchemaValue:
    """Return the JSON Schema of one setup file, before inheritance and overrides are applied."""
    schema = Setup.model_json_schema(schema_generator=_UntitledSchemaGenerator)
    extends_schema = {"type": "string", "description": EXTENDS_KEY.description}
    schema["properties"] = {EXTENDS_KEY.name: extends_schema, **schema["properties"]}
    return {"$schema": GenerateJsonSchema.schema_dialect, **_filter_mapping(schema)}


def _filter_mapping(node: dict[str, JsonValue]) -> dict[str, JsonValue]:
    return {key: _filter_node(value) for key, value in node.items() if key not in _OMITTED_KEYWORDS}


def _filter_node(node: JsonValue) -> JsonValue:
    if isinstance(node, list):
        return [_filter_node(item) for item in node]
    return _filter_mapping(node) if isinstance(node, dict) else node
