"""JavaScript is parsed to a tree here, and its values are worked out without running it."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

# A shell reads this as a variable, so no label shows it.
_UNKNOWN_TEXT = "${_}"


class Unknown(msgspec.Struct, frozen=True):
    """Only running the script would give this value. Some of its text may be known."""

    calls: frozenset[int] = frozenset()
    text: str = _UNKNOWN_TEXT


def known_text(value: object) -> str:
    """Returns an argument as text, with a shell variable in place of whatever is unknown."""
    if isinstance(value, Unknown):
        return value.text
    return str(value) if isinstance(value, str | int) else _UNKNOWN_TEXT


def parse(source: str) -> Node:
    return _parser().parse(source.encode(errors="replace")).root_node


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
