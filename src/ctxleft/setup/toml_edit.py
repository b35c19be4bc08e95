"""TOML is edited a statement at a time, so that the user's comments and layout stay.

tomlkit edits the values. It is not given the whole file, since it removes the next table's comment
along with a table, and may put a new header above keys that do not belong under it.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import tomli
import tomlkit
from tomlkit.exceptions import TOMLKitError

from ctxleft.codex.config import Table
from ctxleft.codex.toml_text import Key as Key
from ctxleft.codex.toml_text import Statement, is_within, statements_of
from ctxleft.errors import CtxleftError

Edits = Mapping[Key, Any]
"""Each key has its new value. None, which TOML does not have, removes the key."""

_LAST_LINE_END = re.compile(r"\r?\n\Z")


class EditError(CtxleftError):
    def __init__(self, key: Key, reason: str) -> None:
        super().__init__(f"{dotted(key)} {reason}")
        self.key = key


def edited(text: str, edits: Edits, spellings: Mapping[Key, str] | None = None) -> str:
    """Returns the valid TOML `text` with `edits`, and checks that nothing else differs.

    `spellings` may say how a new value is to be written, such as `100_000`.
    """
    ending = newline_of(text) if text and not text.endswith("\n") else ""
    text += ending
    for key, value in edits.items():
        text = _checked_edit(text, key, value, (spellings or {}).get(key))
    return _LAST_LINE_END.sub("", text) if ending else text


def same_value(one: Any, other: Any) -> bool:
    """Compares as == does, but tells true from 1, and finds nan equal to itself."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_value(one[k], other[k]) for k in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_value, one, other))
    return repr(one) == repr(other)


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
    """Returns the value of `key` as `text` writes it, where it has a statement of its own."""
    for statement in statements_of(text):
        if statement.value and statement.key == key:
            return str(tomlkit.key_value(f"value ={statement.value}")[1].as_string())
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
    return _dropped_places(old, new or []) if all(isinstance(each, dict) for each in old) else []


def table_lines(key: Key, tables: list[Table]) -> list[str]:
    return [
        line
        for table in tables
        for line in (f"[[{dotted(key)}]]", *(assignment((n,), v) for n, v in table.items()))
    ]


def _dropped_places(old: list[Any], new: list[Any]) -> list[int]:
    """Returns the places of the members that `new` lacks, if it is otherwise `old`."""
    kept, places = 0, []
    for place, member in enumerate(old):
        if kept < len(new) and same_value(new[kept], member):
            kept += 1
        else:
            places.append(place)
    return places if kept == len(new) else []


def _checked_edit(text: str, key: Key, value: Any, spelling: str | None) -> str:
    before = tomli.loads(text)
    old = value_at(before, key)
    if same_value(old, value):
        return text
    for length in range(1, len(key)):
        if not isinstance(value_at(before, key[:length]), dict | None):
            raise EditError(key[:length], "is not a table")
    with suppress(ValueError, TOMLKitError):
        result = _edit(text, key, old, value, spelling)
        after = tomli.loads(result)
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


def _edit(text: str, key: Key, old: Any, new: Any, spelling: str | None) -> str:
    statements, newline = list(statements_of(text)), newline_of(text)
    holder = next((each for each in statements if each.value and is_within(key, each.key)), None)
    if holder and (new is not None or key != holder.key):
        document = tomlkit.parse("value =" + holder.value.replace("\r\n", "\n"))
        _put(document, ("value", *key[len(holder.key) :]), new, spelling)
        value = document.as_string().removeprefix("value =").replace("\n", newline)
        changed = replace(holder, text=holder.text.removesuffix(holder.value) + value)
        return _joined([changed if each is holder else each for each in statements])
    if tables := added_tables(old, new):
        return text + "".join(newline + line for line in table_lines(key, tables)) + newline
    if new and (places := removed_tables(old, new)):
        return _joined(_without_tables(statements, key, places))
    kept = _removed(statements, lambda statement: is_within(statement.key, key))
    if new is None:
        return _joined(_without_idle_header(kept, holder.section) if holder else kept)
    return _added(kept, key, spelling or _inline(new), newline)


def _put(holder: Any, path: tuple[Any, ...], new: Any, spelling: str | None = None) -> None:
    """Sets `path` in a table or an array of tomlkit's, and touches only the members that differ."""
    name, *rest = path
    item = holder[name] if isinstance(holder, list) else holder.get(name)
    old = item.unwrap() if hasattr(item, "unwrap") else item
    if rest and item is None:
        for inner in reversed(rest):
            new = {inner: new}
        holder[name] = tomlkit.value(_inline(new))
    elif rest:
        _put(item, tuple(rest), new, spelling)
    elif new is None:
        del holder[name]
    elif isinstance(old, dict) and isinstance(new, dict):
        for inner in old | new:
            _put(item, (inner,), new.get(inner))
    elif isinstance(old, list) and isinstance(new, list):
        for place in reversed(_dropped_places(old, new) or range(len(new), len(old))):
            del item[place]
        item.extend(tomlkit.value(_inline(member)) for member in new[len(item) :])
        for place, member in enumerate(new):
            _put(item, (place,), member)
    elif not same_value(old, new):
        holder[name] = tomlkit.value(spelling or _inline(new))


def _without_idle_header(statements: list[Statement], table: Key) -> list[Statement]:
    """A bare header goes with its last key, where an inner table above it implies the table."""
    first = next((each for each in statements if is_within(each.key, table)), None)
    in_use = any(each.value and each.section == table for each in statements)
    if in_use or first is None or first.key == table:
        return statements
    return _removed(statements, lambda each: each.text.strip() == f"[{dotted(table)}]")


def _without_tables(statements: list[Statement], key: Key, places: list[int]) -> list[Statement]:
    """Equal statements stand in several tables of an array, so each is known by its identity."""
    place, going = -1, set()
    for statement in statements:
        if statement.is_header and statement.key == key:
            place += 1
        if place in places and is_within(statement.key, key):
            going.add(id(statement))
    return _removed(statements, lambda statement: id(statement) in going)


def _removed(statements: list[Statement], goes: Callable[[Statement], bool]) -> list[Statement]:
    """Comments stay. A header takes the blank line above it along."""
    kept: list[Statement] = []
    for statement in statements:
        if not goes(statement):
            kept.append(statement)
        elif statement.is_header and kept and kept[-1].text.isspace():
            kept.pop()
    # A table at the very top has its blank line below.
    if kept and kept[0].text.isspace() and statements[0].is_header:
        return kept[1:]
    return kept


def _added(statements: list[Statement], key: Key, value: str, newline: str) -> str:
    parent = key[:-1]
    for index, statement in reversed(list(enumerate(statements))):
        if statement.key and is_within(statement.key, parent):
            section = statement.section
            if is_within(parent, section):  # The parent has this header, or dotted keys.
                line = f"{dotted(key[len(section) :])} = {value}{newline}"
                return _joined(statements[: index + 1]) + line + _joined(statements[index + 1 :])
    text, line = _joined(statements), f"{dotted(key[-1:])} = {value}{newline}"
    if not parent:
        return line + text
    table = f"[{dotted(parent)}]{newline}{line}"
    return text + newline + table if text else table


def _joined(statements: list[Statement]) -> str:
    return "".join(statement.text for statement in statements)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(assignment((name,), inner) for name, inner in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return str(tomlkit.item(value).as_string())
