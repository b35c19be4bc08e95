"""The changes that `trim` and `advise` make to Codex's config are recorded, to be undone.

The record is written before the config, and a change leaves it only after the config is restored.
A kill in between therefore leaves at worst an entry whose undoing changes nothing.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ctxleft.codex.home import codex_home
from ctxleft.errors import CtxleftError
from ctxleft.setup.change import ConfigChange, ConfigFile
from ctxleft.setup.toml_edit import (
    Edits,
    Key,
    added_tables,
    literal,
    same_value,
    spelling_at,
    value_at,
    value_of,
)
from ctxleft.store.files import data_directory, read_versioned, write_atomically
from ctxleft.tokens.pieces import list_of

FORMAT_VERSION = 1


class KeyChange(msgspec.Struct, frozen=True):
    """Each value is TOML text, as the file spelled it, or None where the key was absent."""

    key: Annotated[Key, msgspec.Meta(min_length=1)]
    before: str | None
    after: str | None

    def __post_init__(self) -> None:
        _ = self.old, self.new  # A damaged value is refused as the record is read.

    @property
    def old(self) -> Any:
        return value_of(self.before)

    @property
    def new(self) -> Any:
        return value_of(self.after)

    def holds_in(self, config: ConfigFile) -> bool:
        now = value_at(config.table, self.key)
        if added := added_tables(self.old, self.new):
            return all(table in list_of(now) for table in added)
        return same_value(now, self.new)


class AppliedChange(msgspec.Struct, frozen=True, kw_only=True):
    made_by: str
    """The command that made the change is `trim` or `advise`."""
    name: str
    config_path: str
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    keys: list[KeyChange]
    created: list[Key] = []
    """The change created these tables. The empty key stands for the file itself."""

    def is_in_force(self) -> bool:
        """The user, or a later change, may have set a key to something else since."""
        config = ConfigFile.read(Path(self.config_path))
        return all(each.holds_in(config) for each in self.keys)


class _Record(msgspec.Struct, frozen=True):
    format_version: int
    changes: list[AppliedChange]


def record_path() -> Path:
    return data_directory() / "applied.json"


def load_record() -> list[AppliedChange]:
    """Returns every change, oldest first. A record that cannot be read is never written over."""
    path = record_path()
    try:
        return read_versioned(path, _Record, FORMAT_VERSION).changes
    except FileNotFoundError:
        return []
    except (OSError, ValueError, RecursionError) as error:
        raise CtxleftError(f"cannot read {path}, so mend it or move it away: {error}") from error


def save_record(changes: Sequence[AppliedChange]) -> None:
    content = msgspec.json.encode(_Record(FORMAT_VERSION, list(changes)))
    write_atomically(record_path(), msgspec.json.format(content) + b"\n")


def applied_changes(made_by: str | None = None) -> list[AppliedChange]:
    """Returns the changes to the config files of this CODEX_HOME, oldest first."""
    home = Path(os.path.realpath(codex_home()))
    return [
        change
        for change in load_record()
        if Path(change.config_path).parent == home and made_by in (None, change.made_by)
    ]


def recorded_path(config: Path) -> str:
    """The file's own name stays unresolved, since a link to it may be pointed elsewhere."""
    return str(Path(os.path.realpath(config.parent), config.name))


@dataclass(frozen=True)
class Application:
    """An application is one write to the config, with the named changes that it is made of."""

    change: ConfigChange
    entries: list[AppliedChange]

    def apply(self) -> Path | None:
        """Returns the backup, if there was a file to back up."""
        earlier = load_record()
        save_record([*earlier, *self.entries])
        try:
            return self.change.apply()
        except (CtxleftError, OSError):
            save_record(earlier)
            raise


def plan_application(config: ConfigFile, made_by: str, named: Mapping[str, Edits]) -> Application:
    """Plans in memory. Changes that each add tables to one array of `config` all take effect."""
    load_record()  # A record that will be refused is refused before the user is asked.
    entries: list[AppliedChange] = []
    all_edits: dict[Key, Any] = {}
    current = config
    for name, wanted in named.items():
        edits = dict(wanted)
        for key, value in wanted.items():
            if added := added_tables(value_at(config.table, key), value):
                edits[key] = [*list_of(value_at(current.table, key)), *added]
        step = current.change(edits)
        if step.edits:
            entries.append(_entry(made_by, name, step))
            all_edits.update(step.edits)
            current = step.after()
    return Application(ConfigChange(config, all_edits, current.content), entries)


def _entry(made_by: str, name: str, step: ConfigChange) -> AppliedChange:
    before = step.before
    tables = {key[:length] for key in step.edits for length in range(1, len(key))}
    created = sorted(table for table in tables if value_at(before.table, table) is None)
    return AppliedChange(
        made_by=made_by,
        name=name,
        config_path=recorded_path(before.path),
        time=datetime.now(UTC),
        keys=[KeyChange(k, spelling_at(before.text, k), literal(v)) for k, v in step.edits.items()],
        created=[(), *created] if before.content is None else created,
    )
