"""This module finds things in TOML text, for errors that name a line and edits that keep layout.

tomli says what the text means. This only finds where a statement or an entry ends, in one pass.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

import tomli

from ctxleft.errors import CtxleftError

Key = tuple[str, ...]

# Strings and comments are matched whole, so that the marks inside them do not count.
_TOKEN = re.compile(
    r'''"""(?:\\.?|[^\\])*?(?:"{3,5}|\Z)|"(?:\\.|[^"\\\n])*"?'''
    r"""|'''.*?(?:'{3,5}|\Z)|'[^'\n]*'?"""
    r"""|#[^\r\n]*|[\[\]{},=:\n]|[^\[\]{},=:"'# \t\r\n]+""",
    re.DOTALL,
)
_DEPTH_STEP = {"[": 1, "{": 1, "]": -1, "}": -1}


class Kind(Enum):
    BLANK = auto()
    COMMENT = auto()
    HEADER = auto()
    ASSIGNMENT = auto()


@dataclass(frozen=True)
class Statement:
    kind: Kind
    text: str
    section: Key
    """This is the header that the statement is, or stands under."""
    key: Key = ()
    """The key starts at the document's root. Blank lines and comments have none."""


@dataclass(frozen=True)
class Entry:
    """These are the offsets of an assignment, or of one member of an array or inline table."""

    start: int
    value: int
    end: int
    comma: int | None
    name: str
    """This is the key as it is written. A member of an array has none."""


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
            yield Statement(Kind.COMMENT if opening else Kind.BLANK, piece, section)
        elif opening == "[":
            section = _only_key(tomli.loads(piece))
            yield Statement(Kind.HEADER, piece, section, section)
        else:
            key = section + key_named(first_entry(piece).name)
            yield Statement(Kind.ASSIGNMENT, piece, section, key)


def first_entry(text: str) -> Entry:
    """Returns the entry that an assignment is, or that a whole JSON document is."""
    return next(_entries(text, 0, named=not text.lstrip().startswith("{")))


def entries_of(text: str, opening: int) -> list[Entry]:
    """Returns the members of the array or table whose bracket is at `opening`, in TOML or JSON."""
    return list(_entries(text, opening + 1, named=text[opening] == "{"))


def key_named(name: str) -> Key:
    return _only_key(tomli.loads(f"{name} = 0"))


def is_within(key: Key, outer: Key) -> bool:
    return key[: len(outer)] == outer


def _entries(text: str, offset: int, *, named: bool) -> Iterator[Entry]:
    depth, name, end = 0, "", offset
    start: int | None = None
    value: int | None = None
    for token in _TOKEN.finditer(text, offset):
        mark = token[0]
        depth += _DEPTH_STEP.get(mark, 0)
        if depth < 0:
            break
        if mark == "," and not depth and start is not None and value is not None:
            yield Entry(start, value, end, token.start(), name)
            start, value, name = None, None, ""
        elif mark[0] not in "#\n":
            start = token.start() if start is None else start
            if value is None and (name or not named):
                value = token.start()
            elif value is None and mark in ("=", ":"):
                name = text[start:end]
            end = token.end()
    if start is not None and value is not None:
        yield Entry(start, value, end, None, name)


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
