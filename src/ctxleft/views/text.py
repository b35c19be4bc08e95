"""A session's text is kept from steering a terminal, on a screen and in JSON."""

import re
from contextlib import suppress

import msgspec

SCHEMA_VERSION = 1

# A terminal obeys the control characters, the line separators, and the marks that reorder text.
_STEERS_TERMINAL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Replaces the characters that a terminal would obey."""
    return _STEERS_TERMINAL.sub("\ufffd", text)


def to_json(result: msgspec.Struct, *, one_line: bool = False) -> str:
    """Writes only ASCII, so that no label can steer a terminal or trouble a pipe's encoding."""
    import json

    document = {"schema_version": SCHEMA_VERSION, **msgspec.to_builtins(result)}
    text = json.dumps(document).replace("\x7f", "\\u007f")
    # json's own indenting is slow. This one refuses only a file's name that is not Unicode.
    with suppress(msgspec.DecodeError):
        return text if one_line else msgspec.json.format(text)
    return text
