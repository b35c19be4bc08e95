"""Edits TOML a statement at a time, so that the user's comments and layout stay as they are."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import tomli
import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Item

from ctxleft.codex.config import Table
from ctxleft.errors import CtxleftError

Key = tuple[str, ...]
Edits = Mapping[Key, Any]
"""Each key has its new value. None, which TOML does not have, removes the key."""

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_UP_TO_EQUALS = re.compile(r"""(?:[^"'=]|"(?:\\.|[^"\\])*"|'[^']*')*""")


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
class _Spelled:
    text: str


def edited(text: str, edits: Edits, spellings: Mapping[Key, str] | None = None) -> str:
    """`text` is valid TOML. The result is checked to differ from it in nothing but `edits`.

    `spellings` may say how a new value is to be written, such as `100_000`.
    """
    newline = "\r\n" if "\r\n" in text else "\n"
    unterminated = bool(text) and not text.endswith("\n")
    if unterminated:
        text += newline
    for key, value in edits.items():
        text = _checked_edit(text, key, value, newline, (spellings or {}).get(key))
    return text.removesuffix(newline) if unterminated else text


def value_at(table: Table, key: Key) -> Any:
    value: Any = table
    for name in key:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def same_value(one: Any, other: Any) -> bool:
    """Unlike ==, this tells true from 1, and finds nan equal to itself."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_value(one[k], other[k]) for k in one)
    return repr(one) == repr(other)


def dotted(key: Key) -> str:
    return ".".join(tomlkit.key(name).as_string() for name in key)


def assignment(key: Key, value: Any) -> str:
    return f"{dotted(key)} = {_inline(value).as_string()}"


def literal(value: Any) -> str | None:
    return None if value is None else _inline(value).as_string()


def value_of(literal: str | None) -> Any:
    return None if literal is None else tomli.loads(f"value = {literal}")["value"]


def spelling_at(text: str, key: Key) -> str | None:
    """Returns the value of `key` as `text` writes it, or on one line where it has headers."""
    for statement in statements_of(text):
        if _assigns(statement, key):
            with suppress(TOMLKitError, KeyError, AttributeError):
                item: Any = tomlkit.parse(statement.text)
                for name in key[len(statement.section) :]:
                    item = item[name]
                return str(item.as_string())
    return literal(value_at(tomli.loads(text), key))


def added_tables(old: Any, new: Any) -> list[Table]:
    """Returns the tables at the end of the array `new`, if it is `old` and those alone."""
    old = [] if old is None else old
    if not (isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old):
        return []
    return new[len(old) :] if all(isinstance(entry, dict) for entry in new) else []


def removed_tables(old: Any, new: Any) -> list[int]:
    """Returns the places of the tables that `new` lacks, if it is otherwise the array `old`."""
    if not (isinstance(old, list) and isinstance(new, list | None)):
        return []
    rest, places = list(new or []), []
    for place, entry in enumerate(old):
        if rest[:1] == [entry]:
            del rest[0]
        else:
            places.append(place)
    return places if not rest and all(isinstance(entry, dict) for entry in old) else []


def table_lines(key: Key, tables: list[Table]) -> list[str]:
    return [
        line
        for table in tables
        for line in (f"[[{dotted(key)}]]", *(assignment((n,), v) for n, v in table.items()))
    ]


def statements_of(text: str) -> Iterator[Statement]:
    """Cuts valid TOML into statements that know their full key, and join up to the same text."""
    section: Key = ()
    pending = ""
    for line in _LINE.findall(text):
        pending += line
        try:
            parsed = tomli.loads(pending)
        except tomli.TOMLDecodeError:
            continue  # a string or an array goes on in the next line
        if not parsed:
            yield Statement(Kind.COMMENT if pending.strip() else Kind.BLANK, pending, section)
        elif pending.lstrip().startswith("["):
            section = _only_key(parsed)
            yield Statement(Kind.HEADER, pending, section, section)
        else:
            name = _UP_TO_EQUALS.findall(pending)[0]
            key = section + _only_key(tomli.loads(f"{name} = 0"))
            yield Statement(Kind.ASSIGNMENT, pending, section, key)
        pending = ""


def is_within(key: Key, outer: Key) -> bool:
    return key[: len(outer)] == outer


def _only_key(parsed: Any) -> Key:
    if not (parsed and isinstance(parsed, dict)):
        return ()
    [(name, inner)] = parsed.items()
    return (name, *_only_key(inner))


def _assigns(statement: Statement, key: Key) -> bool:
    return statement.kind is Kind.ASSIGNMENT and is_within(key, statement.key)


def _checked_edit(text: str, key: Key, value: Any, newline: str, spelling: str | None) -> str:
    before = tomli.loads(text)
    if same_value(value_at(before, key), value):
        return text
    for length in range(1, len(key)):
        if not isinstance(value_at(before, key[:length]), dict | None):
            raise CtxleftError(f"{dotted(key[:length])} is not a table")
    try:
        statements = list(statements_of(text))
        tables = added_tables(value_at(before, key), value)
        gone = removed_tables(value_at(before, key), value)
        has_headers = not any(_assigns(statement, key) for statement in statements)
        if tables and has_headers:
            result = text + "".join(newline + line for line in table_lines(key, tables)) + newline
        elif gone and has_headers and value != []:
            result = _joined(_without_tables(statements, key, gone))
        else:
            result = _edit(statements, key, _Spelled(spelling) if spelling else value, newline)
        after = tomli.loads(result)
    except (TOMLKitError, ValueError):
        pass
    else:
        rest_is_same = same_value(_without(before, key), _without(after, key))
        if rest_is_same and same_value(value_at(after, key), value):
            return result
    raise CtxleftError(f"{dotted(key)} cannot be changed without disturbing other keys")


def _without(table: Table, key: Key) -> Table:
    """The tables that held only `key` are left out too, since they come and go with it."""
    rest = dict(table)
    inner = rest.pop(key[0], None)
    if key[1:] and isinstance(inner, dict) and (inner := _without(inner, key[1:])):
        rest[key[0]] = inner
    return rest


def _edit(statements: list[Statement], key: Key, value: Any, newline: str) -> str:
    for index, statement in enumerate(statements):
        if _assigns(statement, key) and (value is not None or key != statement.key):
            text = _edit_within(statement.text, key[len(statement.section) :], value)
            statements[index] = replace(statement, text=text)
            return _joined(statements)
    statements = _removed(statements, lambda statement: is_within(statement.key, key))
    if value is not None:
        return _added(statements, key, value, newline)
    if _header_is_idle(statements, key[:-1]):
        statements = _removed(statements, lambda s: s.kind is Kind.HEADER and s.key == key[:-1])
    return _joined(statements)


def _without_tables(statements: list[Statement], key: Key, places: list[int]) -> list[Statement]:
    """Equal statements stand in several tables of an array, so each is known by its identity."""
    place, going = -1, set()
    for statement in statements:
        if statement.kind is Kind.HEADER and statement.key == key:
            place += 1
        if place in places and is_within(statement.key, key):
            going.add(id(statement))
    return _removed(statements, lambda statement: id(statement) in going)


def _header_is_idle(statements: list[Statement], table: Key) -> bool:
    """No key stands under it, and the headers of its inner tables keep the table in being."""
    sections = {s.section for s in statements if s.kind is Kind.ASSIGNMENT}
    return table not in sections and any(is_within(section, table) for section in sections)


def _edit_within(text: str, key: Key, value: Any) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    while key[1:] and key[0] in table:
        table, key = table[key[0]], key[1:]
    if value is None:
        del table[key[0]]
        if isinstance(table, InlineTable) and not (rest := table.as_string())[1].isspace():
            # tomlkit leaves the key's space behind, even in a table that had none by its braces.
            return document.as_string().replace(rest, rest[:-1].rstrip(" ") + "}", 1)
    else:
        for name in reversed(key[1:]):
            value = {name: value}
        table[key[0]] = _inline(value)
    return document.as_string()


def _removed(statements: list[Statement], goes: Callable[[Statement], bool]) -> list[Statement]:
    """Comments stay. A header takes the blank line above it along."""
    kept: list[Statement] = []
    for statement in statements:
        if not goes(statement):
            kept.append(statement)
        elif statement.kind is Kind.HEADER and kept and kept[-1].kind is Kind.BLANK:
            kept.pop()
    # A table at the very top has its blank line below.
    if kept and kept[0].kind is Kind.BLANK and statements[0].kind is not Kind.BLANK:
        return kept[1:]
    return kept


def _added(statements: list[Statement], key: Key, value: Any, newline: str) -> str:
    parent = key[:-1]
    for index, statement in reversed(list(enumerate(statements))):
        if statement.key and is_within(statement.key, parent):
            section = statement.section
            if is_within(parent, section):  # the parent's own header, or dotted keys above it
                line = assignment(key[len(section) :], value) + newline
                return _joined(statements[: index + 1]) + line + _joined(statements[index + 1 :])
    text, line = _joined(statements), assignment(key[-1:], value) + newline
    if not parent:
        return line + text
    table = f"[{dotted(parent)}]{newline}{line}"
    return text + newline + table if text else table


def _joined(statements: list[Statement]) -> str:
    return "".join(statement.text for statement in statements)


def _inline(value: Any) -> Item:
    if isinstance(value, _Spelled):
        return tomlkit.value(value.text)
    if isinstance(value, dict):
        pairs = ", ".join(assignment((name,), inner) for name, inner in value.items())
        return tomlkit.value(f"{{ {pairs} }}" if pairs else "{}")
    if isinstance(value, list):
        return tomlkit.value(f"[{', '.join(_inline(inner).as_string() for inner in value)}]")
    item: Item = tomlkit.item(value)
    return item
