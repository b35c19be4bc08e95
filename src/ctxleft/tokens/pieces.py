"""A count is made of these records. The accessors take JSON of any shape."""

import json
from collections.abc import Callable
from enum import StrEnum
from typing import Any

import msgspec

Json = dict[str, Any]
TokenCounter = Callable[[str], int]


class Kind(StrEnum):
    FRAMING = "framing"  # Every request costs this, whatever it holds.
    TEXT = "text"  # `instructions`, or one text part of a message
    IMAGE = "image"
    FILE = "file"  # The tokens of a file, of audio and the like cannot be seen.
    TOOL = "tool"  # A piece is one declaration, or with no name the wrapper that all share.
    SCHEMA = "schema"
    CALL = "call"
    RESULT = "result"
    REASONING = "reasoning"
    SUMMARY = "summary"  # A compaction's summary is encrypted.
    SEARCH = "search"  # The server ran this call itself, and kept the results.


class Piece(msgspec.Struct, frozen=True, eq=False):
    """A piece is some tokens. Pieces compare by identity, so a later item can point at one."""

    kind: Kind
    tokens: int
    estimated: bool = False
    slot: int = 0
    """The slot is an index into a message's `content`. The first part carries the framing."""
    name: str = ""
    """The name is that of the tool that is declared, called or answered."""
    namespace: str = ""
    caveat: str = ""
    """A caveat tells the user what could not be known."""


class Counted(msgspec.Struct, frozen=True):
    """Appending one item does this to the count."""

    added: list[Piece]
    dropped: list[Piece] = []
    """The server no longer counts these earlier pieces, such as a finished turn's reasoning."""
    doubtful: list[Piece] = []
    """The server may keep these or drop them. A later item drops them again, to be sure."""


def text_of(value: object) -> str:
    return value if isinstance(value, str) else ""


def object_of(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def list_of(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def compact_json(value: object, default: Callable[[object], object] | None = None) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=default)
