"""A change to Codex's config is first worked out, then shown, then written."""

import codecs
import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ctxleft.codex.config import Table, config_path
from ctxleft.codex.toml_text import parse_toml, place_of
from ctxleft.errors import CtxleftError
from ctxleft.setup.rewrite import remove_file, rewrite_file
from ctxleft.setup.toml_edit import (
    EditError,
    Edits,
    Key,
    added_tables,
    assignment,
    dotted,
    edited,
    removed_tables,
    same_value,
    table_lines,
    value_at,
)
from ctxleft.store.files import data_directory, write_atomically


@dataclass(frozen=True)
class ConfigFile:
    """A config.toml or a hooks.json, as it was at one moment."""

    path: Path
    content: bytes | None
    """The content is None where there is no file."""
    table: Table

    @classmethod
    def read(cls, path: Path | None = None) -> "ConfigFile":
        path = path or config_path()
        return cls.of(path, content_of(path))

    @classmethod
    def of(cls, path: Path, content: bytes | None) -> "ConfigFile":
        parse = _parse_json if path.suffix == ".json" else parse_toml
        return cls(path, content, parse(path, content) if content is not None else {})

    @property
    def text(self) -> str:
        return (self.content or b"").decode("utf-8-sig")

    def encoded(self, text: str) -> bytes:
        has_mark = (self.content or b"").startswith(codecs.BOM_UTF8)
        return text.encode("utf-8-sig" if has_mark else "utf-8")

    def change(self, edits: Edits, spellings: Mapping[Key, str] | None = None) -> "ConfigChange":
        """Plans `edits` to a TOML file. Those that are already in place drop out."""
        edits = {k: v for k, v in edits.items() if not same_value(value_at(self.table, k), v)}
        try:
            return ConfigChange(self, edits, self.encoded(edited(self.text, edits, spellings)))
        except EditError as error:
            raise CtxleftError(f"cannot edit {self.place_of(error.key)}: {error}") from error
        except UnicodeError as error:
            raise CtxleftError(f"cannot edit {self.path}: {error}") from error

    def place_of(self, key: Key) -> str:
        return place_of(self.path, key) if self.path.suffix == ".toml" else str(self.path)

    def earlier_versions(self) -> Iterator["ConfigFile"]:
        """Yields the backups from which our writes alone have led to this content, newest first."""
        content = self.content
        with suppress(OSError, CtxleftError):
            for backup in sorted(_backup_directory().glob(f"*{self.path.suffix}"), reverse=True):
                if backup.stem.endswith(_mark(self.path, content)):
                    content = backup.read_bytes()
                    yield ConfigFile.of(self.path, content)


@dataclass(frozen=True)
class ConfigChange:
    before: ConfigFile
    edits: Edits
    content: bytes | None
    """A content of None deletes the file."""
    summary: list[str] | None = None
    """A summary is shown in place of the lines that the edits would give."""

    def after(self) -> ConfigFile:
        return ConfigFile.of(self.before.path, self.content)

    def then(self, later: "ConfigChange") -> "ConfigChange":
        """Joins a change that was planned on this one's result, so that both are one write."""
        edits = {**self.edits, **later.edits}
        return ConfigChange(self.before, edits, later.content, self.lines() + later.lines())

    def restoring(self) -> "ConfigChange":
        """Takes the result's bytes from a backup that says the same, if the file is as we left it.

        Only the old file knows how it was spaced, where a removed line stood, and its comment.
        """
        if self.content is None:
            return self
        table = self.after().table
        same = [old for old in self.before.earlier_versions() if same_value(old.table, table)]
        return replace(self, content=same[-1].content) if same else self

    def lines(self) -> list[str]:
        """Describes the edits without quoting the file, where the same line may hold a secret.

        For the same reason, a table that goes is only named.
        """
        if self.summary is not None:
            return self.summary
        lines: list[str] = []
        section: Key = ()
        removed = [key for key, new in self.edits.items() if new is None]
        for key, new in self.edits.items():
            old = value_at(self.before.table, key)
            if tables := added_tables(old, new):
                lines += [f"+ {line}" for line in table_lines(key, tables)]
                continue
            if places := removed_tables(old, new):
                lines += [f"- {line}" for line in table_lines(key, [old[p] for p in places])]
                continue
            if new is None and isinstance(old, dict):
                if not any(inner[:-1] == key for inner in removed):
                    lines.append(f"- [{dotted(key)}]  (the whole table)")
                    section = key
                continue
            if key[:-1] != section:
                section = key[:-1]
                is_new = value_at(self.before.table, section) is None
                sign = "+" if is_new else "-" if section in removed else " "
                lines.append(f"{sign} [{dotted(section)}]" if section else "")
            for sign, value in (("-", old), ("+", new)):
                if value is not None:
                    lines.append(f"{sign} {assignment(key[-1:], value)}")
        return lines

    def require_writable(self) -> None:
        path = self.before.path
        if content_of(path) != self.before.content:
            raise CtxleftError(f"{path} has just changed, so it was left alone: run this again")
        # A rename would go through where the file itself is protected.
        if self.before.content is not None and not os.access(path, os.W_OK):
            raise CtxleftError(f"{os.path.realpath(path)} is read-only: make these changes by hand")

    def apply(self) -> Path | None:
        """Returns the backup, if there was a file to back up."""
        self.require_writable()
        path, original = self.before.path, self.before.content
        target = Path(os.path.realpath(path))  # Replacing a symlink would cut it.
        backup = None
        if original is not None:
            moment = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
            name = f"{path.stem}-{moment}-{_mark(path, self.content)}{path.suffix}"
            backup = _backup_directory() / name
            write_atomically(backup, original)
        try:
            if self.content is None:
                remove_file(target)
            else:
                rewrite_file(target, self.content)
        except OSError as error:
            is_intact = backup is None or content_of(path) == original
            state = "It is unchanged" if is_intact else f"Restore it from {backup}"
            raise CtxleftError(f"cannot write {path}: {error.strerror}. {state}.") from error
        return backup


def _backup_directory() -> Path:
    return data_directory() / "backups"


def _mark(path: Path, content: bytes | None) -> str:
    """A backup's name ends in this mark of the file that took its place."""
    return hashlib.sha256(os.fsencode(os.path.realpath(path)) + (content or b"")).hexdigest()[:12]


def _parse_json(path: Path, content: bytes) -> Table:
    try:
        return msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=Table)
    except (ValueError, RecursionError) as error:
        raise CtxleftError(f"{path} is not a JSON object, so correct it first: {error}") from error


def content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CtxleftError(f"cannot read {path}: {error.strerror or error}") from error
