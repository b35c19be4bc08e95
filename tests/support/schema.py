"""Holds output to what `ctxleft schema` publishes."""

from functools import cache

from jsonschema import Draft202012Validator

from ctxleft.views.schema import json_schema


def validate(value, name):
    """Stricter than the schema, which allows later additions: no field may be undeclared."""
    Draft202012Validator({"$defs": _closed_definitions(), "$ref": f"#/$defs/{name}"}).validate(
        value
    )


def validate_additions(token_usage):
    codex_fields = ("total", "last", "modelContextWindow")
    additions = {name: value for name, value in token_usage.items() if name not in codex_fields}
    validate(additions, "ThreadTokenUsageAdditions")


@cache
def _closed_definitions():
    definitions = json_schema()["$defs"]
    return {name: each | {"additionalProperties": False} for name, each in definitions.items()}
