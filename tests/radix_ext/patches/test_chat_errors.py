import pytest
from jsonschema import Draft202012Validator, SchemaError

from radix_ext.patches.chat_errors import ToolSchemas, blame_the_request


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"type": ["object", "null"], "properties": {"a": True, "type": {"enum": [1, None]}}},
        {"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"anyOf": [{"type": "string"}, False]}}},
        {"additionalProperties": {"type": "integer", "x-unit": "cm"}},
        {"type": "text"},
        {"required": True},
        {"properties": {"a": {"items": {"anyOf": [{"enum": "a"}]}}}},
        {"properties": {"a": "string"}},
    ],
)
def test_a_tools_schema_is_judged_as_jsonschema_judges_it(schema):
    def is_valid(validator):
        try:
            validator.check_schema(schema)
        except SchemaError:
            return False
        return True

    assert is_valid(ToolSchemas) == is_valid(Draft202012Validator)


def test_a_template_that_breaks_on_a_request_blames_it_without_quoting_it():
    with pytest.raises(ValueError, match=r"cannot read this request \(KeyError\)") as caught:
        blame_the_request({}.__getitem__, "a secret")
    assert "secret" not in str(caught.value)
