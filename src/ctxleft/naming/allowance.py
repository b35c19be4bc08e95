"""A short script can build huge values, so all the work of following one is counted here."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ctxleft.naming.javascript import known_text

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_STEPS = 5_000
_MAX_DEPTH = 60
_MAX_CHARACTERS = 10_000_000
_MAX_ITEMS = 100_000
_MAX_ADDED_CHARACTERS = 64_000


class TooIntricateError(Exception):
    pass


class Allowance:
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

    @contextmanager
    def visit(self, node: Node) -> Iterator[None]:
        """Any rule may read the node's whole text, and list its children."""
        self.step()
        self.spend(characters=node.end_byte - node.start_byte, items=node.child_count)
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise TooIntricateError
        yield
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
