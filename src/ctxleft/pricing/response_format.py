"""A structured-output schema as the model reads it: JSON, less what the sampler enforces."""

from ctxleft.pricing.fields import compact_json, object_of, text_of
from ctxleft.pricing.piece import Json
from ctxleft.pricing.typescript import comment

_UNSHOWN = frozenset(
    {
        "$schema",
        "additionalProperties",
        "exclusiveMaximum",
        "exclusiveMinimum",
        "format",
        "maxItems",
        "maxLength",
        "maximum",
        "minItems",
        "minLength",
        "minimum",
        "multipleOf",
        "pattern",
        "required",
    }
)
_MAPS_OF_SCHEMAS = frozenset({"properties", "$defs", "definitions"})
_SUBSCHEMAS = frozenset({"items", "prefixItems", "anyOf", "oneOf", "allOf"})


def response_format_texts(response_format: Json) -> list[str]:
    """The name, description and schema of a `json_schema` format."""
    return [
        text_of(response_format.get("name")),
        comment(text_of(response_format.get("description"))),
        compact_json(_shown(response_format.get("schema"))),
    ]


def _shown(schema: object) -> object:
    if isinstance(schema, list):
        return [_shown(variant) for variant in schema]
    if not isinstance(schema, dict):
        return schema
    shown: Json = {}
    for keyword, value in schema.items():
        if keyword in _MAPS_OF_SCHEMAS:
            shown[keyword] = {name: _shown(member) for name, member in object_of(value).items()}
        elif keyword in _SUBSCHEMAS:
            shown[keyword] = _shown(value)
        elif keyword not in _UNSHOWN:
            shown[keyword] = value
    return shown
