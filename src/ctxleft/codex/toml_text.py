"""TOML text is cut into statements, for errors that name a line and edits that keep the layout.

tomli says what the text means. The cut only finds where each statement ends, in one pass.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli

from ctxleft.errors import CtxleftError

Key = tuple[str, ...]

# Strings and comments are matched whole, so that the marks inside them do not count.
_TOKEN = re.compile(
    r'''"""(?:\\.?|[^\\])*?(?:"{3,5}|\Z)|"(?:\\.|[^"\\\n])*"?'''
    r"""|'''.*?(?:'{3,5}|\Z)|'[^'\n]*'?"""
    r"""|#[^\r\n]*|[\[\]{}=\n]""",
    re.DOTALL,
)
_DEPTH_STEP = {"[": 1, "{": 1, "]": -1, "}": -1}


@dataclass(frozen=True)
class Statement:
    """A statement is a header, an assignment, a comment or a blank line."""

    text: str
    section: Key
    """The section is the header that the statement is, or stands under."""
    key: Key = ()
    """The key starts at the document's root. Blank lines and comments have none."""
    value: str = ""
    """An assignment ends in this text: all that follows its equals sign."""

    @property
    def is_header(self) -> bool:
        return bool(self.key) and not self.value


def parse_toml(path: Path, content: bytes) -> dict[str, Any]:
    try:
        text = content.decode("utf-8-sig")
        return tomli.loads(text)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = "the file is not saved as UTF-8"
    except tomli.TOMLDecodeError as error:
        # An unclosed string or array is noticed only at the end, far from where it is to be mended.
        line = error.lineno if error.pos < len(error.doc) else _first_broken_line(text)
        cause = error.msg
    except RecursionError:
        line, cause = _first_broken_line(text), "the value is nested too deeply"
    except ValueError:
        line, cause = _first_broken_line(text), "the number is too long"
    raise CtxleftError(f"{path}, line {line}, is not valid TOML: {cause}")


def place_of(path: Path, key: Key) -> str:
    """Names the file, and the line that sets `key` or the nearest table around it."""
    with suppress(OSError, ValueError, RecursionError):
        line, found, longest = 1, str(path), 0
        for statement in statements_of(path.read_bytes().decode("utf-8-sig")):
            shared = min(len(key), len(statement.key))
            if shared > longest and key[:shared] == statement.key[:shared]:
                found, longest = f"{path}, line {line}", shared
            line += statement.text.count("\n")
        return found
    return str(path)


def statements_of(text: str) -> Iterator[Statement]:
    """Cuts valid TOML into statements that know their full key, and join up to the same text."""
    section: Key = ()
    for piece in _cut(text):
        opening = piece.lstrip()[:1]
        if opening in ("", "#"):
            yield Statement(piece, section)
        elif opening == "[":
            section = _only_key(tomli.loads(piece))
            yield Statement(piece, section, section)
        else:
            sign = next(token for token in _TOKEN.finditer(piece) if token[0] == "=").end()
            key = section + _only_key(tomli.loads(piece[:sign] + "0"))
            yield Statement(piece, section, key, piece[sign:])


def is_within(key: Key, outer: Key) -> bool:
    return key[: len(outer)] == outer


def _cut(text: str) -> Iterator[str]:
    """A statement ends with the first line end that is outside every string and bracket."""
    start = depth = 0
    for token in _TOKEN.finditer(text):
        depth += _DEPTH_STEP.get(token[0], 0)
        if token[0] == "\n" and depth <= 0:
            yield text[start : token.end()]
            start = token.end()
    if start < len(text):
        yield text[start:]


def _first_broken_line(text: str) -> int:
    """A statement that is whole by itself but clashes with another can only be the last here."""
    line = following = 1
    for piece in _cut(text):
        line, following = following, following + piece.count("\n")
        try:
            tomli.loads(piece)
        except (ValueError, RecursionError):
            break
    return line


def _only_key(parsed: Any) -> Key:
    if not (parsed and isinstance(parsed, dict)):
        return ()
    [(name, inner)] = parsed.items()
    return (name, *_only_key(inner))
