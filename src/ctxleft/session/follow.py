"""Follows a thread while Codex writes it."""

from collections.abc import Callable
from pathlib import Path

from ctxleft.codex.catalog import newest_folder
from ctxleft.session import checkpoint
from ctxleft.session.reader import Session
from ctxleft.session.snapshot import Snapshot
from ctxleft.store.cache import Stamp, are_current, stamp
from ctxleft.window.reading import BaselineBasis


class Follower:
    """Reads only what was appended, and starts again when the file moves or is replaced."""

    def __init__(self, find: Callable[[], Path], cap: BaselineBasis = BaselineBasis.COMPLETE):
        self.snapshot: Snapshot | None = None
        self._find = find
        self._cap = cap
        self._session: Session | None = None
        self._folders: list[Stamp] = []

    def is_current(self) -> bool:
        """This takes a few `stat` calls."""
        session = self._session
        return (
            session is not None
            and are_current(session.sources)
            and _folder_stamps(session.path) == self._folders
        )

    def refresh(self, *, look_again: bool = False) -> Snapshot:
        """Raises `CtxleftError` while the thread cannot be found or read."""
        before, self._session = self._session, None
        try:
            self._session = session = self._continued_or_resumed(before, look_again)
            session.catch_up()
            if session is not before:
                checkpoint.save(session, self._cap)
            self.snapshot = session.snapshot(self._cap)
        except BaseException:
            self._session = self.snapshot = None
            raise
        return self.snapshot

    def _continued_or_resumed(self, session: Session | None, look_again: bool) -> Session:
        # A revert begins a new file, and archiving moves this one: both change a folder.
        folders = _folder_stamps(session.path) if session else []
        moved = session is None or look_again or folders != self._folders
        path = self._find().absolute() if moved or session is None else session.path
        if session and path == session.path and session.can_continue():
            self._folders = folders
            return session
        self.snapshot, self._folders = None, _folder_stamps(path)
        return checkpoint.resume(path, self._cap)


def _folder_stamps(path: Path) -> list[Stamp]:
    return [stamp(path.parent), stamp(newest_folder())]
