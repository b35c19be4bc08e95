"""Keeps a session's text from steering a terminal."""

import re
from contextlib import suppress

import msgspec

# Control characters, line separators, and the marks that reorder text.
_STEERS_TERMINAL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Text from a session, made unable to do anything but be read."""
    return _STEERS_TERMINAL.sub("\ufffd", text)


SCHEMA_VERSION = 1


def to_json(result: msgspec.Struct, *, one_line: bool = False) -> str:
    """ASCII only, so that no label can steer a terminal or trouble a pipe's encoding."""
    import json

    document = {"schema_version": SCHEMA_VERSION, **msgspec.to_builtins(result)}
    text = json.dumps(document).replace("\x7f", "\\u007f")
    # json's own indenting is slow. This one refuses only a file's name that is not Unicode.
    with suppress(msgspec.DecodeError):
        return text if one_line else msgspec.json.format(text)
    return text
