"""The `--json` documents."""

import json
from contextlib import suppress

import msgspec

SCHEMA_VERSION = 1


def to_json(result: msgspec.Struct, *, one_line: bool = False) -> str:
    """ASCII only, so that no label can steer a terminal or trouble a pipe's encoding."""
    document = {"schema_version": SCHEMA_VERSION, **msgspec.to_builtins(result)}
    text = json.dumps(document).replace("\x7f", "\\u007f")
    # json's own indenting is slow. This one refuses only a file's name that is not Unicode.
    with suppress(msgspec.DecodeError):
        return text if one_line else msgspec.json.format(text)
    return text
