"""The published records as one JSON Schema, in draft 2020-12."""

import inspect
from typing import Any, Literal

import msgspec

from ctxleft.views.documents import SCHEMA_VERSION
from ctxleft.views.schema.published import DOCUMENTS, PROTOCOL

Schema = dict[str, Any]


def json_schema() -> Schema:
    documents = [_document(command, record) for command, record in DOCUMENTS.items()]
    roots, definitions = msgspec.json.schema_components([*documents, *PROTOCOL])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"ctxleft, schema version {SCHEMA_VERSION}",
        "anyOf": list(roots),
        "$defs": {name: _as_printed(definition) for name, definition in definitions.items()},
    }


def document_name(command: str) -> str:
    return f"{command.title().replace('-', '')}Document"


def _document(command: str, record: type[msgspec.Struct]) -> type[msgspec.Struct]:
    return msgspec.defstruct(
        document_name(command),
        [("schema_version", Literal[SCHEMA_VERSION])],
        bases=(record,),
        kw_only=True,
        namespace={"__doc__": f"What `ctxleft {command} --json` prints."},
    )


def _as_printed(definition: Schema) -> Schema:
    """msgspec describes what it would accept. In what we print, a field with a default is there."""
    if "description" in definition:
        definition["description"] = inspect.cleandoc(definition["description"])
    for name, field in definition.get("properties", {}).items():
        if "default" in field:
            del field["default"]
            definition["required"].append(name)
    return definition
