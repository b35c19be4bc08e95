"""This module edits between brackets: in TOML's arrays and inline tables, and in JSON.

Only the entries that change are touched, and taking one out is the exact reverse of putting it in.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ctxleft.codex.toml_text import Entry, Key, entries_of, is_within

_REST_OF_LINE = re.compile(r"[ \t]*(?P<comma>,)?[ \t]*(?P<comment>#[^\r\n]*)?(?P<newline>\r?\n)")
_SPACES = re.compile(r"[ \t]*")
_BARE_COMMA = re.compile(r"[ \t]*,[ \t]*")


def same_value(one: Any, other: Any) -> bool:
    """Unlike ==, this tells true from 1, and finds nan equal to itself."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_value(one[k], other[k]) for k in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_value, one, other))
    return repr(one) == repr(other)


def dropped_places(old: list[Any], new: list[Any]) -> list[int]:
    """Returns the places of the members that `new` lacks, if it is otherwise `old`."""
    kept, places = 0, []
    for place, member in enumerate(old):
        if kept < len(new) and same_value(new[kept], member):
            kept += 1
        else:
            places.append(place)
    return places if kept == len(new) else []


@dataclass(frozen=True)
class Syntax:
    key_named: Callable[[str], Key]
    spell_key: Callable[[Key], str]
    """It gives all that comes before the value."""
    spell_value: Callable[[Any, str], str]
    """It is also given the indentation of the line that the value begins on."""


@dataclass
class BracketEditor:
    """An edit moves nothing that stands before it, so several are made from last to first."""

    text: str
    syntax: Syntax

    def put(self, entry: Entry, key: Key, old: Any, new: Any) -> None:
        """Sets `key` within the value of `entry`, which is `old`. None removes the key."""
        if not key:
            self._rewrite(entry, old, new)
            return
        members = entries_of(self.text, entry.value)
        names = [self.syntax.key_named(member.name) for member in members]
        for member, name in reversed(list(zip(members, names, strict=True))):
            if is_within(key, name) and (new is not None or key != name):
                for part in name:
                    old = old[part]
                self.put(member, key[len(name) :], old, new)
                return
        self._remove(entry.value, [n for n, name in enumerate(names) if is_within(name, key)])
        if new is not None:
            # A table that dotted keys have begun can only go on in dotted keys.
            while key[1:] and all(name[0] != key[0] for name in names):
                key, new = key[:-1], {key[-1]: new}
            self._append(entry.value, self.syntax.spell_key(key), new)

    def _rewrite(self, entry: Entry, old: Any, new: Any) -> None:
        if same_value(old, new):
            return
        if isinstance(old, dict) and isinstance(new, dict):
            for name in old | new:
                if not same_value(old.get(name), new.get(name)):
                    self.put(entry, (name,), old, new.get(name))
        elif isinstance(old, list) and isinstance(new, list):
            self._rewrite_array(entry.value, old, new)
        else:
            spelled = self.syntax.spell_value(new, self._indent_at(entry.start))
            self._splice(entry.value, entry.end, spelled)

    def _rewrite_array(self, opening: int, old: list[Any], new: list[Any]) -> None:
        if places := dropped_places(old, new):
            self._remove(opening, places)
            return
        self._remove(opening, list(range(len(new), len(old))))
        members = entries_of(self.text, opening)
        for place in reversed(range(len(members))):
            self._rewrite(members[place], old[place], new[place])
        for value in new[len(old) :]:
            self._append(opening, "", value)

    def _append(self, opening: int, label: str, value: Any) -> None:
        """The new entry takes after the last: on a line of its own, and with a comma, or not."""
        last = next(reversed(entries_of(self.text, opening)), None)
        indent = self._indent_at(last.start if last else opening)
        spelled = label + self.syntax.spell_value(value, indent)
        if last is None:
            space = " " if self.text[opening + 1] == " " else ""
            self._splice(opening + 1, opening + 1, space + spelled)
        elif rest := self._rest_of_line(last):
            self._splice(
                rest.end(), rest.end(), indent + spelled + (rest["comma"] or "") + rest["newline"]
            )
            if last.comma is None:
                self._splice(last.end, last.end, ",")
        else:
            self._splice(last.end, last.end, f", {spelled}")

    def _remove(self, opening: int, places: list[int]) -> None:
        for place in reversed(places):
            members = entries_of(self.text, opening)
            self._remove_one(members[place], members[place - 1] if place else None)

    def _remove_one(self, entry: Entry, previous: Entry | None) -> None:
        """Comments stay."""
        if previous and _BARE_COMMA.fullmatch(self.text, previous.end, entry.start):
            self._splice(previous.end, entry.end)
            return
        before = self.text[: entry.start].rstrip(" \t")
        rest = self._rest_of_line(entry)
        if rest and not rest["comment"] and before.endswith("\n"):
            self._splice(len(before), rest.end())
        elif entry.comma is not None:
            self._splice(entry.comma, entry.comma + 1 + len(self._spaces_at(entry.comma + 1)))
            self._splice(entry.start, entry.end)
        else:
            self._splice(entry.start if before.endswith("\n") else len(before), entry.end)
        if entry.comma is None and previous and previous.comma is not None:
            self._splice(previous.comma, previous.comma + 1)

    def _rest_of_line(self, entry: Entry) -> re.Match[str] | None:
        """There is none unless the entry, with any comma that it has, is the last on its line."""
        rest = _REST_OF_LINE.match(self.text, entry.end)
        return rest if rest and (rest["comma"] or entry.comma is None) else None

    def _indent_at(self, offset: int) -> str:
        return self._spaces_at(self.text.rfind("\n", 0, offset) + 1)

    def _spaces_at(self, offset: int) -> str:
        spaces = _SPACES.match(self.text, offset)
        return spaces[0] if spaces else ""

    def _splice(self, start: int, end: int, text: str = "") -> None:
        self.text = self.text[:start] + text + self.text[end:]
