"""The index's file is a cache, so nothing here fails: what cannot be read or written is a miss.

A value is packed with its own checksum. The file therefore need not be synced, and damage of any
kind costs only time.
"""

import os
import sqlite3
import weakref
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ctxleft.ownership import give_to_folders_owner
from ctxleft.store.files import cache_directory, make_folder
from ctxleft.store.stamps import index_path, rules, stamp

T = TypeVar("T")

_BUSY_SECONDS = 2
_UNUSABLE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# What is deleted is overwritten, since the names in it may be private.
_SET_UP = """
PRAGMA synchronous = OFF;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS known (rollout BLOB, kind TEXT, rules INTEGER, value BLOB,
                                  UNIQUE (rollout, kind));
CREATE TABLE IF NOT EXISTS told (rollout BLOB, cause BLOB, UNIQUE (rollout, cause));
CREATE TABLE IF NOT EXISTS lineage (parent BLOB, rollout BLOB, UNIQUE (parent, rollout));
"""
_PATHS = "SELECT rollout FROM known UNION SELECT rollout FROM told UNION SELECT parent FROM lineage"
_WITH_HEIRS = """
WITH RECURSIVE heirs (path) AS (VALUES (?) UNION SELECT rollout FROM lineage, heirs
                                WHERE parent = path)
SELECT path FROM heirs
"""
# Earlier releases kept their caches here, and the first one's labels could hold secrets.
_OLD_FOLDERS = ("results", "entries", "usage", "notices", "notices-given")


class Database:
    """A database holds values by the path that they are about, and by their kind."""

    def __init__(self) -> None:
        self.path = Path(index_path())
        self._connection: sqlite3.Connection | None = None
        self._is_locked = False

    def load(self, rollout: str, kind: str, as_type: type[T]) -> T | None:
        query = "SELECT value FROM known WHERE rollout = ? AND kind = ? AND rules = ?"
        key = os.fsencode(rollout), kind, rules()
        for (value,) in self._run(query, [key]) or ():
            if isinstance(value, bytes) and value.endswith(_seal(key)):
                with suppress(zlib.error, ValueError, TypeError):
                    return msgspec.msgpack.decode(zlib.decompress(value), type=as_type)
        return None

    def save(self, values: Iterable[tuple[str, str, object]]) -> None:
        """Saves each value under its path and kind, all in one transaction. Bytes stay as is."""
        rows = []
        for rollout, kind, value in values:
            with suppress(ValueError, OverflowError):  # A name may hold bytes that are no text.
                packed = value if isinstance(value, bytes) else msgspec.msgpack.encode(value)
                key = os.fsencode(rollout), kind, rules()
                rows.append((*key, zlib.compress(packed, 1) + _seal(key)))
        if rows:
            self._run("INSERT OR REPLACE INTO known VALUES (?, ?, ?, ?)", rows)

    def note_lineage(self, files: Sequence[Path]) -> None:
        """Takes a history's files, oldest first. A fork's values hold its parents' names."""
        if rows := list(pairwise(map(os.fsencode, files))):
            self._run("INSERT OR IGNORE INTO lineage VALUES (?, ?)", rows)

    def claim(self, rollout: str, cause: str) -> bool:
        """Only the first process to claim a cause gets it, and none where nothing is written."""
        row = os.fsencode(rollout), os.fsencode(cause)
        return self._run("INSERT INTO told VALUES (?, ?)", [row]) is not None

    def is_writable(self) -> bool:
        return self._run("INSERT OR REPLACE INTO known VALUES (x'', '', 0, x'')", [()]) is not None

    def forget_deleted(self) -> None:
        """Removes what is known of paths that are gone, of their forks, and the listings."""
        paths = self._run(_PATHS, [()])
        if gone := [(path,) for (path,) in paths or () if path and not stamp(path)]:
            heirs = self._run(_WITH_HEIRS, gone) or gone
            self._run("DELETE FROM known WHERE rollout IN (?, x'')", heirs)
            self._run("DELETE FROM told WHERE rollout = ?", gone)
            self._run("DELETE FROM lineage WHERE ? IN (parent, rollout)", gone)
            # An earlier release may have noted no lineage.
            self._run("DELETE FROM known WHERE rules != ?", [(rules(),)])

    def close(self) -> None:
        """The next use opens the file again. A connection must not pass through a fork."""
        if self._connection:
            self._connection.close()
        self._connection = None

    def _run(self, statement: str, rows: Sequence[Sequence[object]]) -> list[Any] | None:
        """Returns what the statement selects, or None if it failed."""
        if self._is_locked:
            return None
        try:
            with self._connection or self._connect() as connection:
                return [found for row in rows for found in connection.execute(statement, row)]
        except (sqlite3.Error, OSError, ValueError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            # A process that is stopped with the lock held would otherwise delay every step.
            self._is_locked = code == sqlite3.SQLITE_BUSY
            if code in _UNUSABLE:
                self.close()
                with suppress(OSError):
                    self.path.unlink()
            return None

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            make_folder(self.path.parent)
            self.path.touch(mode=0o600)
            give_to_folders_owner(self.path)
            _remove_old_caches()
        connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, check_same_thread=False)
        weakref.finalize(self, connection.close)
        try:
            connection.executescript(_SET_UP)
        except sqlite3.Error:
            connection.close()  # Windows cannot delete a damaged file that is still open.
            raise
        self._connection = connection
        return connection


def _seal(key: tuple[bytes, str, int]) -> bytes:
    """A damaged file can give one key another's value, so a value ends with its key's checksum."""
    return zlib.crc32(repr(key).encode()).to_bytes(4)


def _remove_old_caches() -> None:
    import shutil

    for name in _OLD_FOLDERS:
        shutil.rmtree(cache_directory() / name, ignore_errors=True)
