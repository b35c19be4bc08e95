"""Follows a thread while Codex writes it."""

from collections.abc import Callable
from pathlib import Path

from ctxleft.codex.catalog import newest_folder
from ctxleft.session.reader import Session
from ctxleft.session.snapshot import Snapshot
from ctxleft.store.cache import Stamp, stamp
from ctxleft.window.reading import BaselineBasis

_EDGE_BYTES = 256


class Follower:
    """Reads only what was appended, and starts again when the file moves or is replaced."""

    def __init__(self, find: Callable[[], Path], cap: BaselineBasis = BaselineBasis.COMPLETE):
        self.snapshot: Snapshot | None = None
        self._find = find
        self._cap = cap
        self._session: Session | None = None
        self._file: Stamp = None
        self._folders: list[Stamp] = []
        self._side_files: list[Stamp] = []
        self._edges = b""

    def is_current(self) -> bool:
        """A few `stat` calls."""
        session = self._session
        return (
            session is not None
            and stamp(session.path) == self._file
            and self._folder_stamps(session.path) == self._folders
            and self._side_stamps(session) == self._side_files
        )

    def refresh(self, *, look_again: bool = False) -> Snapshot:
        """Raises `CtxleftError` while the thread cannot be found or read."""
        session, self._session = self._session, None
        try:
            self._session = session = self._continued_or_new(session, look_again)
            self._file, self._side_files = stamp(session.path), self._side_stamps(session)
            session.read_config()
            session.catch_up()
            self._edges = _edges(session)
            self.snapshot = session.snapshot(self._cap)
        except BaseException:
            self._session = self.snapshot = None
            raise
        return self.snapshot

    def _continued_or_new(self, session: Session | None, look_again: bool) -> Session:
        # A revert begins a new file, and archiving moves this one: both change a folder.
        folders = self._folder_stamps(session.path) if session else []
        moved = session is None or look_again or folders != self._folders
        path = self._find().absolute() if moved or session is None else session.path
        if session and path == session.path and self._can_continue(session):
            self._folders = folders
            return session
        self.snapshot, self._folders = None, self._folder_stamps(path)
        return Session(path)

    def _can_continue(self, session: Session) -> bool:
        if session.recordings.came_too_late():
            return False
        if stamp(session.path) == self._file:
            return True
        return session.path.suffix != ".zst" and _edges(session) == self._edges

    @staticmethod
    def _folder_stamps(path: Path) -> list[Stamp]:
        return [stamp(path.parent), stamp(newest_folder())]

    @staticmethod
    def _side_stamps(session: Session) -> list[Stamp]:
        return [stamp(path) for path in session.config_files + session.recordings.files()]


def _edges(session: Session) -> bytes:
    """The first and last bytes read. A file that still has them in place has only grown."""
    end = session.reader.lines.offset
    try:
        with session.path.open("rb") as file:
            opening = file.read(min(end, _EDGE_BYTES))
            file.seek(max(0, end - _EDGE_BYTES))
            return opening + file.read(min(end, _EDGE_BYTES))
    except OSError:
        return b""
