import jsonschema
import pytest
import yaml

from labdpd.config.json_schema import build_json_schema
from labdpd.config.presets import list_presets


@pytest.fixture(scope="module")
def validator():
    schema = build_json_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize("preset", list_presets())
def test_json_schema_accepts_preset(preset, validator):
    validator.validate(yaml.safe_load(list_presets()[preset].read_bytes()))


@pytest.mark.parametrize("document", [{"carier": 1}, {"dpd": {"selection": "omp"}}, {"dpd": {"selection": []}}])
def test_json_schema_rejects_invalid_document(document, validator):
    assert not validator.is_valid(document)
