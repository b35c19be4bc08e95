"""Undoing takes a recorded change out of Codex's config, and leaves what has changed since."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from ctxleft.codex.config import Table
from ctxleft.codex.toml_text import is_within
from ctxleft.errors import CtxleftError
from ctxleft.setup.applied import (
    AppliedChange,
    KeyChange,
    applied_changes,
    load_record,
    recorded_path,
    save_record,
)
from ctxleft.setup.change import ConfigChange, ConfigFile
from ctxleft.setup.toml_edit import Key, added_tables, literal, same_value, value_at, value_of
from ctxleft.tokens.pieces import list_of


@dataclass(frozen=True)
class Kept:
    """Undoing leaves this key, or a table in this array, as it is now."""

    key: Key
    changed_by: str | None
    """The later change of this name set the key. None stands for the user."""


@dataclass(frozen=True)
class Undoing:
    change: ConfigChange
    kept: list[Kept]
    record_before: list[AppliedChange]
    record_after: list[AppliedChange]

    def apply(self) -> Path | None:
        """Returns the backup, if the config had to be written."""
        if load_record() != self.record_before:
            raise CtxleftError("another ctxleft has just made a change: run this again")
        backup = self.change.apply() if self.change.edits else None
        save_record(self.record_after)
        return backup


def plan_undoing(names: Sequence[str], path: Path | None = None) -> Undoing:
    """Plans in memory. Without a `path`, the file is the one that a name was last applied to."""
    known = [c for c in applied_changes() if not path or c.config_path == recorded_path(path)]
    file_of = {change.name: change.config_path for change in known}
    for name in names:
        if name not in file_of:
            choice = f"you can undo {', '.join(file_of)}" if file_of else "there is nothing to undo"
            raise CtxleftError(f"no change named {name} was applied; {choice}")
    file, *others = {file_of[name] for name in names}
    if others:
        raise CtxleftError("these changes are in different files: undo them one at a time")
    config, record = ConfigFile.read(Path(file)), load_record()
    undoer = _Undoer(config, list(record))
    for index, change in reversed(list(enumerate(record))):
        if change.name in names and change.config_path == file:
            undoer.undo(index)
    edits = {k: v for k, v in undoer.edits.items() if not same_value(value_at(config.table, k), v)}
    kept = list(dict.fromkeys(undoer.kept))
    undone = ConfigChange(config, edits, undoer.config.content).restoring()
    return Undoing(undone, kept, record, undoer.record)


class _Undoer:
    """An undoer works on a config and a record in memory."""

    def __init__(self, config: ConfigFile, record: list[AppliedChange]) -> None:
        self.config, self.record = config, record
        self.edits: dict[Key, Any] = {}
        self.kept: list[Kept] = []

    def undo(self, index: int) -> None:
        change = self.record.pop(index)
        later = [
            place
            for place in range(index, len(self.record))
            if self.record[place].config_path == change.config_path
        ]
        for each in reversed(change.keys):
            if added := added_tables(each.old, each.new):
                self._remove_tables(each, added, later)
            else:
                self._restore(each, later)
        for table in sorted(change.created, key=len, reverse=True):
            self._remove_if_empty(table, later)

    def _restore(self, undone: KeyChange, later: list[int]) -> None:
        now, heirs = value_at(self.config.table, undone.key), self._heirs(undone.key, later)
        if heirs and same_value(heirs[0][1].old, undone.new):
            place, heir = heirs[0]
            self._amend(place, structs.replace(heir, before=undone.before))
        if heirs and same_value(now, heirs[-1][1].new):
            self.kept.append(Kept(undone.key, self.record[heirs[-1][0]].name))
        elif same_value(now, undone.new):
            self._write(undone.key, undone.old, undone.before)
        elif not same_value(now, undone.old):
            self.kept.append(Kept(undone.key, None))

    def _remove_tables(self, undone: KeyChange, added: list[Table], later: list[int]) -> None:
        """Other changes, and the user, may have added to the same array."""
        old = list_of(undone.old)

        def without_ours(array: Any) -> str | None:
            rest = list(list_of(array))
            for table in added:
                if rest.count(table) > old.count(table):
                    del rest[len(rest) - 1 - rest[::-1].index(table)]
            return undone.before if rest == old else literal(rest)

        for place, heir in self._heirs(undone.key, later):
            self._amend(place, KeyChange(heir.key, without_ours(heir.old), without_ours(heir.new)))
        now = value_at(self.config.table, undone.key)
        if list_of(now) != old and any(table not in list_of(now) for table in added):
            self.kept.append(Kept(undone.key, None))
        if isinstance(now, list):
            self._write(undone.key, value_of(without_ours(now)))

    def _remove_if_empty(self, table: Key, later: list[int]) -> None:
        """A table that is still in use passes to the later changes that use it."""
        if not table and not self.config.content:
            self.config = replace(self.config, content=None)
        elif table and value_at(self.config.table, table) == {}:
            self._write(table, None)
        else:
            for place in later:
                heir = self.record[place]
                if any(is_within(each.key, table) for each in heir.keys):
                    self.record[place] = structs.replace(heir, created=[*heir.created, table])

    def _heirs(self, key: Key, later: list[int]) -> list[tuple[int, KeyChange]]:
        """Returns what later changes did to `key`, each with its place in the record."""
        return [(p, each) for p in later for each in self.record[p].keys if each.key == key]

    def _amend(self, place: int, amended: KeyChange) -> None:
        keys = [amended if each.key == amended.key else each for each in self.record[place].keys]
        self.record[place] = structs.replace(self.record[place], keys=keys)

    def _write(self, key: Key, value: Any, spelling: str | None = None) -> None:
        self.edits[key] = value
        self.config = self.config.change({key: value}, {key: spelling} if spelling else {}).after()
