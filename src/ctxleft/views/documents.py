"""The `--json` documents."""

import json

import msgspec

SCHEMA_VERSION = 1


def to_json(result: msgspec.Struct, *, one_line: bool = False) -> str:
    """ASCII only, so that no label can steer a terminal or trouble a pipe's encoding."""
    document = {"schema_version": SCHEMA_VERSION, **msgspec.to_builtins(result)}
    return json.dumps(document, indent=None if one_line else 2).replace("\x7f", "\\u007f")
