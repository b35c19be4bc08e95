"""JavaScript is parsed to a tree here, and its values are worked out without running it."""

from __future__ import annotations

import re
from functools import cache
from time import thread_time
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

# A shell reads this as a variable, so no label shows it.
_UNKNOWN_TEXT = "${_}"
_MAX_PARSING_SECONDS = 0.2
_CHUNK_BYTES = 512
# Where a bracket may begin a value or a pattern, the parser keeps both readings in memory.
_MAX_PUNCTUATION = 30_000
_PUNCTUATION = re.compile(r"[^\w\s]")


class Unknown(msgspec.Struct, frozen=True):
    """Only running the script would give this value. Some of its text may be known."""

    calls: frozenset[int] = frozenset()
    text: str = _UNKNOWN_TEXT


def known_text(value: object) -> str:
    """Returns an argument as text, with a shell variable in place of whatever is unknown."""
    if isinstance(value, Unknown):
        return value.text
    return str(value) if isinstance(value, str | int) else _UNKNOWN_TEXT


def parse(source: str) -> Node | None:
    """Returns None for a script that costs too much, as many kinds of syntax error can."""
    if len(_PUNCTUATION.findall(source)) > _MAX_PUNCTUATION:
        return None
    encoded = source.encode(errors="replace")
    if len(encoded) > _CHUNK_BYTES and not _parses_in_time(encoded):
        return None
    return _parser().parse(encoded).root_node


def _parses_in_time(encoded: bytes) -> bool:
    """A trial feeds the parser piece by piece, and stops it by ending the text early."""
    deadline = thread_time() + _MAX_PARSING_SECONDS

    def read(offset: int, _: object) -> bytes:
        # A text that ends within a character crashes the parser, so each piece has whole ones.
        piece = encoded[offset : offset + _CHUNK_BYTES].decode(errors="ignore").encode()
        return piece if thread_time() < deadline else b""

    _parser().parse(read)
    return thread_time() < deadline


@cache
def _parser() -> Parser:
    import tree_sitter_javascript
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_javascript.language()))


def children_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def skips_items(pattern: Node) -> bool:
    marks = "".join(child.type if not child.is_named else "x" for child in pattern.children)
    return "[," in marks or ",," in marks


def key_of(pair: Node) -> str:
    return source_of(pair.child_by_field_name("key")).strip("\"'")


def source_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
