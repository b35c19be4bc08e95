"""A session's text is kept from steering a terminal, on a screen and in JSON."""

import codecs
import re

import msgspec

SCHEMA_VERSION = 1

# A terminal obeys the control characters, the line separators, and the marks that reorder text.
_STEERS_TERMINAL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Replaces the characters that a terminal would obey."""
    return _STEERS_TERMINAL.sub("\ufffd", text)


def to_json(result: msgspec.Struct, *, one_line: bool = False) -> str:
    """Writes only ASCII, so that no label can steer a terminal or trouble a pipe's encoding."""
    try:
        packed = b'{"schema_version":%d,%b' % (SCHEMA_VERSION, msgspec.json.encode(result)[1:])
        packed = packed.decode().encode("ascii", "ctxleft.json")  # Indented, it is far larger.
        text = msgspec.json.format(packed, indent=0 if one_line else 2).decode()
    except UnicodeEncodeError:  # A file's name need not be Unicode.
        import json

        text = json.dumps({"schema_version": SCHEMA_VERSION, **msgspec.to_builtins(result)})
    return text.replace("\x7f", "\\u007f")


def _escaped(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    units = error.object[error.start : error.end].encode("utf-16-be").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units), error.end


codecs.register_error("ctxleft.json", _escaped)
