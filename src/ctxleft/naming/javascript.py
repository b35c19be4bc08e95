"""Parses JavaScript, and bounds the work of finding its values without running it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import msgspec

from ctxleft.naming.shell import new_parser

if TYPE_CHECKING:
    from tree_sitter import Node

# A shell reads this as a variable, so no label shows it.
_UNKNOWN_TEXT = "${_}"
_ALWAYS_CHEAP_BYTES = 1_000
_PLAIN_STRING = re.compile(rb'(?<!\\)"(?:[^"\\\r\n\0]++|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*+"')
# After any of these a quotation mark may be no string's.
_OTHER_QUOTING = re.compile(rb"[`'/<#\\]")
_MAX_PARSER_STEPS = 150_000
# To recover from a syntax error the parser may go over all that it has read, in one logged step.
_RECOVERIES = ("resume version", "skip_token")
_STEPS_PER_RECOVERY = 4_000
_CHUNK_BYTES = 128
_MAX_STEPS = 5_000
_MAX_DEPTH = 60
_MAX_CHARACTERS = 10_000_000
_MAX_ITEMS = 100_000
_MAX_ADDED_CHARACTERS = 64_000


class Unknown(msgspec.Struct, frozen=True):
    """Only running the script would give an unknown value. Some of its text may be known."""

    calls: frozenset[int] = frozenset()
    text: str = _UNKNOWN_TEXT


def known_text(value: object) -> str:
    """Returns an argument as text, with a shell variable in place of whatever is unknown."""
    if isinstance(value, Unknown):
        return value.text
    return str(value) if isinstance(value, str | int) else _UNKNOWN_TEXT


class TooIntricateError(Exception):
    pass


class Allowance:
    """A short script can build huge values, so all the work of following one is counted."""

    def __init__(self, script_length: int) -> None:
        self._steps = self._depth = self._characters = self._items = 0
        # Each command is parsed in its turn, so together they may not far outgrow the script.
        self._room_for_arguments = script_length + _MAX_ADDED_CHARACTERS

    def step(self) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise TooIntricateError

    def spend(self, *, characters: int = 0, items: int = 0) -> None:
        self._characters += characters
        self._items += items
        if self._characters > _MAX_CHARACTERS or self._items > _MAX_ITEMS:
            raise TooIntricateError

    def enter(self, node: Node) -> None:
        """Any rule may read the node's whole text, and list its children."""
        self.step()
        self.spend(characters=node.end_byte - node.start_byte, items=node.child_count)
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise TooIntricateError

    def leave(self) -> None:
        self._depth -= 1

    def copy(self, argument: object, depth: int = 0) -> object:
        """Returns a tool's argument written out, since a list may hold another twice, or itself."""
        self.spend(items=1)
        self._room_for_arguments -= len(known_text(argument))
        if depth > _MAX_DEPTH or self._room_for_arguments < 0:
            raise TooIntricateError
        if isinstance(argument, list):
            return [self.copy(item, depth + 1) for item in argument]
        if isinstance(argument, dict):
            self._room_for_arguments -= sum(map(len, argument))
            return {key: self.copy(value, depth + 1) for key, value in argument.items()}
        return argument


def parse(source: str) -> Node | None:
    """Returns None for a script that costs too much, as many kinds of syntax error can."""
    encoded = source.encode(errors="replace")
    is_cheap = len(encoded) <= _ALWAYS_CHEAP_BYTES or _is_mostly_strings(encoded)
    return _tree(encoded) if is_cheap or _passes_trial(encoded) else None


def _tree(encoded: bytes) -> Node:
    return new_parser("javascript").parse(encoded).root_node


def _is_mostly_strings(encoded: bytes) -> bool:
    """A script that is short and sound without its strings, as a patch's is, needs no trial."""
    outline = _PLAIN_STRING.sub(b'""', encoded)
    before_last_string = outline.rpartition(b'"')[0]
    return (
        len(outline) <= _ALWAYS_CHEAP_BYTES
        and not _OTHER_QUOTING.search(before_last_string)
        and not _tree(outline).has_error
    )


def _passes_trial(encoded: bytes) -> bool:
    """A trial counts the steps that the parser logs, and stops it by ending the text early.

    A clock would make a call's name depend on how busy the machine is.
    """
    steps_left = _MAX_PARSER_STEPS

    def count(_: object, step: str) -> None:
        nonlocal steps_left
        steps_left -= _STEPS_PER_RECOVERY if step.startswith(_RECOVERIES) else 1

    def read(offset: int, _: object) -> bytes:
        # A text that ends within a character crashes the parser, so each piece has whole ones.
        piece = encoded[offset : offset + _CHUNK_BYTES].decode(errors="ignore").encode()
        return piece if steps_left > 0 else b""

    parser = new_parser("javascript")
    parser.logger = count
    parser.parse(read)
    return steps_left > 0


def children_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def skips_items(pattern: Node) -> bool:
    marks = "".join(child.type if not child.is_named else "x" for child in pattern.children)
    return "[," in marks or ",," in marks


def key_of(pair: Node) -> str:
    return source_of(pair.child_by_field_name("key")).strip("\"'")


def source_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
