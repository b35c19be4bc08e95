"""A recording is user data: what a request's fixed parts cost, as counts and labels.

The store is one SQLite file in WAL mode, so that several processes can write and a kill loses only
the transaction under way. Its `user_version` is the format's.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import asdict

from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.errors import CtxleftError
from ctxleft.ownership import give_to_folders_owner
from ctxleft.store.files import make_folder, recordings_path
from ctxleft.window.events import Measurement, RecordedParts, ServerCounts
from ctxleft.window.parts import Basis, Category, NamedBy, Part

FORMAT_VERSION = 2

_BUSY_SECONDS = 10
# Format 1 had `server_answers` only once a server had answered.
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS setups (id INTEGER PRIMARY KEY, parts TEXT NOT NULL UNIQUE)",
    """CREATE TABLE IF NOT EXISTS requests (
        id INTEGER PRIMARY KEY,
        recorded_at INTEGER NOT NULL,
        thread_id TEXT NOT NULL,
        response_id TEXT NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        system_prompt_tokens INTEGER NOT NULL,
        tool_schema_tokens INTEGER NOT NULL,
        output_schema_tokens INTEGER NOT NULL,
        tool_count INTEGER NOT NULL,
        setup_id INTEGER NOT NULL REFERENCES setups
    )""",
    "CREATE INDEX IF NOT EXISTS requests_by_thread ON requests (thread_id, id)",
    """CREATE TABLE IF NOT EXISTS server_answers (
        request_id INTEGER PRIMARY KEY REFERENCES requests,
        window_tokens INTEGER,
        counts TEXT NOT NULL
    )""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Recording(msgspec.Struct, frozen=True):
    thread_id: str
    response_id: str
    input_tokens: int
    output_tokens: int
    measurement: Measurement


class _StoredPart(msgspec.Struct, frozen=True):
    """A stored part is not a `Part`, so that the format does not change with that class."""

    in_items: bool
    category: Category
    label: str
    group: str | None
    tokens: int
    basis: Basis
    # The first release wrote none of these.
    name: str = ""
    named_by: NamedBy = NamedBy.PROJECT
    server: str | None = None
    stale: bool = False


class RecordingWriter:
    """A writer opens the store at its first recording, and serves one thread at a time."""

    def __init__(self) -> None:
        self._path = recordings_path()
        self._connection: sqlite3.Connection | None = None

    def add(self, recording: Recording) -> None:
        parts = _encode(recording.measurement.parts)
        with _explained(self._path):
            self._connection = db = self._connection or _open_for_writing(self._path)
            with db:
                db.execute("BEGIN IMMEDIATE")
                if _format_version(db, self._path) < FORMAT_VERSION:
                    for statement in _SCHEMA:
                        db.execute(statement)
                db.execute("INSERT OR IGNORE INTO setups (parts) VALUES (?)", [parts])
                added = db.execute(
                    "INSERT INTO requests SELECT NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, id "
                    "FROM setups WHERE parts = ?",
                    [
                        int(time.time()),
                        *msgspec.structs.astuple(recording)[:4],
                        *msgspec.structs.astuple(recording.measurement.baseline),
                        parts,
                    ],
                )
                _add_answer(db, added.lastrowid, recording.measurement)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def read_recordings(thread_ids: Sequence[str], after: int = 0) -> dict[int, Recording]:
    """Returns those after row `after`, in order and by row number."""
    with _reading() as db:
        if db is None:
            return {}
        rows = db.execute(
            "SELECT id, thread_id, response_id, input_tokens, output_tokens, system_prompt_tokens,"
            " tool_schema_tokens, output_schema_tokens, tool_count, setup_id FROM requests"
            f" WHERE id > ? AND thread_id IN ({', '.join('?' * len(thread_ids))}) ORDER BY id",
            [after, *thread_ids],
        ).fetchall()

        @cache
        def setup(number: int) -> RecordedParts:
            (parts,) = db.execute("SELECT parts FROM setups WHERE id = ?", [number]).fetchone()
            return _decode(parts)

        # Only a writer migrates the file, since a reader may be in a read-only sandbox.
        has_answers = db.execute("PRAGMA table_info(server_answers)").fetchall()

        def measured(row: int, baseline: list[int], setup_id: int) -> Measurement:
            answer = _read_answer(db, row) if has_answers else (None, None)
            return Measurement(ContextBaseline(*baseline), setup(setup_id), *answer)

        return {
            row: Recording(thread, response, sent, got, measured(row, baseline, setup_id))
            for row, thread, response, sent, got, *baseline, setup_id in rows
        }


def latest_recordings() -> list[tuple[str, int]]:
    """Returns each recorded thread, with the row of its latest recording."""
    with _reading() as db:
        query = "SELECT thread_id, max(id) FROM requests GROUP BY thread_id"
        return db.execute(query).fetchall() if db else []


@contextmanager
def _reading() -> Iterator[sqlite3.Connection | None]:
    """Yields nothing but None for a file that has no tables yet."""
    path = recordings_path()
    with _explained(path):
        # With no log there is no writer, and this way needs no permission to write.
        mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        uri = f"{path.absolute().as_uri()}?{mode}"
        with closing(sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS)) as db:
            db.execute("BEGIN")  # A writer cannot come between our queries.
            yield db if _format_version(db, path) else None


def _add_answer(db: sqlite3.Connection, row: int | None, measurement: Measurement) -> None:
    window, counts = measurement.server_window, measurement.server_counts
    if window or counts:
        encoded = msgspec.json.encode(counts).decode()
        db.execute("INSERT INTO server_answers VALUES (?, ?, ?)", [row, window, encoded])


def _read_answer(db: sqlite3.Connection, row: int) -> tuple[int | None, ServerCounts | None]:
    query = "SELECT window_tokens, counts FROM server_answers WHERE request_id = ?"
    window, counts = db.execute(query, [row]).fetchone() or (None, "null")
    return window, msgspec.json.decode(counts, type=ServerCounts | None)


def _open_for_writing(path: Path) -> sqlite3.Connection:
    make_folder(path.parent)
    if not path.exists():
        path.touch(mode=0o600)  # SQLite gives its log the same mode and owner.
        give_to_folders_owner(path)
    db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        _format_version(db, path)
        _use_write_ahead_log(db)
        db.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        db.close()
        raise
    return db


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """When two processes make this switch at once, SQLite fails one without waiting."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _format_version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise CtxleftError(
            f"{path} is from a newer ctxleft (format {version}) and was left untouched; "
            "upgrade to use it"
        )
    return version


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, ValueError, TypeError, OverflowError) as error:
        raise CtxleftError(f"cannot use {path}: {error}") from error


def _encode(recorded: RecordedParts) -> str:
    stored = [
        msgspec.convert(asdict(part) | {"in_items": in_items}, _StoredPart)
        for in_items, parts in ((False, recorded.in_fields), (True, recorded.in_items))
        for part in parts
    ]
    return msgspec.json.encode(stored).decode()


def _decode(text: str) -> RecordedParts:
    parts: dict[bool, list[Part]] = {False: [], True: []}
    for p in msgspec.json.decode(text, type=list[_StoredPart]):
        parts[p.in_items].append(msgspec.convert(asdict(p) | {"fixed": True}, Part))
    return RecordedParts(in_fields=tuple(parts[False]), in_items=tuple(parts[True]))
