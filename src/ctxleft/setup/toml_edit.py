"""TOML is edited a statement at a time, so that the user's comments and layout stay."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import tomli
import tomlkit

from ctxleft.codex.config import Table
from ctxleft.codex.toml_text import Key as Key
from ctxleft.codex.toml_text import (
    Kind,
    Statement,
    entries_of,
    first_entry,
    is_within,
    key_named,
    statements_of,
)
from ctxleft.errors import CtxleftError
from ctxleft.setup.brackets import BracketEditor, Syntax, dropped_places, same_value

Edits = Mapping[Key, Any]
"""Each key has its new value. None, which TOML does not have, removes the key."""

_LAST_LINE_END = re.compile(r"\r?\n\Z")


class EditError(CtxleftError):
    def __init__(self, key: Key, reason: str) -> None:
        super().__init__(f"{dotted(key)} {reason}")
        self.key = key


@dataclass(frozen=True)
class _Spelled:
    text: str


def edited(text: str, edits: Edits, spellings: Mapping[Key, str] | None = None) -> str:
    """`text` is valid TOML. The result is checked to differ from it in nothing but `edits`.

    `spellings` may say how a new value is to be written, such as `100_000`.
    """
    newline = newline_of(text)
    result = _terminated(text)
    for key, value in edits.items():
        result = _checked_edit(result, key, value, newline, (spellings or {}).get(key))
    return _ended_as(text, result)


def without_idle_headers(text: str, tables: Iterable[Key]) -> str:
    """Drops each of these headers that has no key under it, where inner tables imply the table."""
    statements = list(statements_of(_terminated(text)))
    headers = {statement.key for statement in statements if statement.kind is Kind.HEADER}
    in_use = {statement.section for statement in statements if statement.kind is Kind.ASSIGNMENT}
    idle = {t for t in tables if t not in in_use and any(is_within(h, t) for h in headers - {t})}
    kept = _removed(statements, lambda s: s.kind is Kind.HEADER and s.key in idle)
    return _ended_as(text, _joined(kept))


def headers_of(text: str) -> list[Key]:
    return [statement.key for statement in statements_of(text) if statement.kind is Kind.HEADER]


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def value_at(table: Table, key: Key) -> Any:
    value: Any = table
    for name in key:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def dotted(key: Key) -> str:
    return ".".join(tomlkit.key(name).as_string() for name in key)


def assignment(key: Key, value: Any) -> str:
    return f"{dotted(key)} = {_inline(value)}"


def literal(value: Any) -> str | None:
    return None if value is None else _inline(value)


def value_of(literal: str | None) -> Any:
    return None if literal is None else tomli.loads(f"value = {literal}")["value"]


def spelling_at(text: str, key: Key) -> str | None:
    """Returns the value of `key` as `text` writes it, or on one line where it has headers."""
    for statement in statements_of(text):
        if _assigns(statement, key):
            entry, rest = first_entry(statement.text), key[len(statement.key) :]
            while rest and statement.text[entry.value] == "{":
                members = {key_named(m.name): m for m in entries_of(statement.text, entry.value)}
                name = next((each for each in members if is_within(rest, each)), None)
                if name is None:
                    break
                entry, rest = members[name], rest[len(name) :]
            if not rest:
                return statement.text[entry.value : entry.end]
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
    return dropped_places(old, new or []) if all(isinstance(each, dict) for each in old) else []


def table_lines(key: Key, tables: list[Table]) -> list[str]:
    return [
        line
        for table in tables
        for line in (f"[[{dotted(key)}]]", *(assignment((n,), v) for n, v in table.items()))
    ]


def _terminated(text: str) -> str:
    return text + newline_of(text) if text and not text.endswith("\n") else text


def _ended_as(original: str, text: str) -> str:
    return text if _terminated(original) == original else _LAST_LINE_END.sub("", text)


def _assigns(statement: Statement, key: Key) -> bool:
    return statement.kind is Kind.ASSIGNMENT and is_within(key, statement.key)


def _checked_edit(text: str, key: Key, value: Any, newline: str, spelling: str | None) -> str:
    before = tomli.loads(text)
    if same_value(value_at(before, key), value):
        return text
    for length in range(1, len(key)):
        if not isinstance(value_at(before, key[:length]), dict | None):
            raise EditError(key[:length], "is not a table")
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
    except ValueError:
        pass
    else:
        rest_is_same = same_value(_without(before, key), _without(after, key))
        if rest_is_same and same_value(value_at(after, key), value):
            return result
    raise EditError(key, "cannot be changed without disturbing other keys")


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
            text = _edit_within(statement, key, value)
            statements[index] = replace(statement, text=text)
            return _joined(statements)
    statements = _removed(statements, lambda statement: is_within(statement.key, key))
    return _joined(statements) if value is None else _added(statements, key, value, newline)


def _without_tables(statements: list[Statement], key: Key, places: list[int]) -> list[Statement]:
    """Equal statements stand in several tables of an array, so each is known by its identity."""
    place, going = -1, set()
    for statement in statements:
        if statement.kind is Kind.HEADER and statement.key == key:
            place += 1
        if place in places and is_within(statement.key, key):
            going.add(id(statement))
    return _removed(statements, lambda statement: id(statement) in going)


def _edit_within(statement: Statement, key: Key, value: Any) -> str:
    syntax = Syntax(key_named, lambda name: f"{dotted(name)} = ", lambda new, _: _inline(new))
    editor = BracketEditor(statement.text, syntax)
    old = value_at(tomli.loads(statement.text), statement.key[len(statement.section) :])
    editor.put(first_entry(statement.text), key[len(statement.key) :], old, value)
    return editor.text


def _removed(statements: list[Statement], goes: Callable[[Statement], bool]) -> list[Statement]:
    """Comments stay. A header takes the blank line above it along."""
    kept: list[Statement] = []
    for statement in statements:
        if not goes(statement):
            kept.append(statement)
        elif statement.kind is Kind.HEADER and kept and kept[-1].kind is Kind.BLANK:
            kept.pop()
    # A table at the very top has its blank line below.
    if kept and kept[0].kind is Kind.BLANK and statements[0].kind is Kind.HEADER:
        return kept[1:]
    return kept


def _added(statements: list[Statement], key: Key, value: Any, newline: str) -> str:
    parent = key[:-1]
    for index, statement in reversed(list(enumerate(statements))):
        if statement.key and is_within(statement.key, parent):
            section = statement.section
            if is_within(parent, section):  # It is the parent's header, or dotted keys above it.
                line = assignment(key[len(section) :], value) + newline
                return _joined(statements[: index + 1]) + line + _joined(statements[index + 1 :])
    text, line = _joined(statements), assignment(key[-1:], value) + newline
    if not parent:
        return line + text
    table = f"[{dotted(parent)}]{newline}{line}"
    return text + newline + table if text else table


def _joined(statements: list[Statement]) -> str:
    return "".join(statement.text for statement in statements)


def _inline(value: Any) -> str:
    if isinstance(value, _Spelled):
        return value.text
    if isinstance(value, dict):
        pairs = ", ".join(assignment((name,), inner) for name, inner in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return str(tomlkit.item(value).as_string())
