"""A follower reads a thread while Codex writes it."""

import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ctxleft.codex.catalog import newest_folder
from ctxleft.errors import SessionWarning
from ctxleft.index.index import Index
from ctxleft.index.locate import Located, thread_path
from ctxleft.index.record import Depth, Heading
from ctxleft.index.session import Session
from ctxleft.index.snapshot import Snapshot
from ctxleft.index.sources import Surroundings
from ctxleft.store.stamps import Stamp, stamp
from ctxleft.window.reading import BaselineBasis

# A parent can return to any folder, so only a search finds it.
PARENT_SEARCH_SECONDS = 2.0


class Follower:
    """Reads only what was appended, and starts again when the file moves or is replaced."""

    def __init__(
        self,
        find: Callable[[], Path | Located],
        cap: BaselineBasis = BaselineBasis.COMPLETE,
        *,
        with_parts: bool = True,
    ) -> None:
        self.snapshot: Snapshot | None = None
        self.heading: Heading | None = None
        self._find = find
        self._cap = cap
        self._with_parts = with_parts
        self._session: Session | None = None
        self._folders: list[Stamp] = []
        self._search_warnings: list[SessionWarning] = []
        self._refreshed_at = 0.0

    def is_current(self) -> bool:
        """The check takes a few `stat` calls. With a parent missing, a snapshot soon expires."""
        is_whole = self._session is not None and self._session.reader.is_whole
        is_recent = time.monotonic() - self._refreshed_at < PARENT_SEARCH_SECONDS
        return (is_whole or is_recent) and self.files_are_unchanged()

    def files_are_unchanged(self) -> bool:
        session = self._session
        return bool(
            session and _is_unchanged(session) and _folder_stamps(session.path) == self._folders
        )

    def refresh(self, *, look_again: bool = False) -> Snapshot:
        """Raises `CtxleftError` while the thread cannot be found or read."""
        session, snapshot = self._session, self.snapshot
        self._session = self.snapshot = None
        # A revert begins a new file, and archiving moves this one: both change a folder.
        folders = _folder_stamps(session.path) if session else []
        moved = folders != self._folders
        path = session.path if session and not (moved or look_again) else self._search()
        if not (
            session and session.path == path and session.sources.is_whole and _is_unchanged(session)
        ):
            index, snapshot = Index(self._cap), None
            if not (session and session.path == path and session.can_continue()):
                folders, session = _folder_stamps(path), index.fold(str(path), Depth.WINDOW)
            session.catch_up()
            self.heading = session.heading()
            index.keep_latest(self.heading)
        self.snapshot = snapshot or session.snapshot(with_parts=self._with_parts)
        self._session, self._folders = session, folders
        self._refreshed_at = time.monotonic()
        return self.snapshot.warned_of(self._search_warnings)

    def _search(self) -> Path:
        found = self._find()
        located = found if isinstance(found, Located) else Located(found)
        self._search_warnings = located.warnings
        return located.path.absolute()


class BackgroundFollower:
    """A caller that must answer on time reads in the background, however long that takes."""

    def __init__(self, thread_id: str) -> None:
        self._follower = Follower(partial(thread_path, thread_id), with_parts=False)
        self._work: threading.Thread | None = None
        self._failed_at: object = None
        self._meanwhile: Snapshot | None = None

    def snapshot(self, patience_seconds: float, codex_total: int | None) -> Snapshot | None:
        """There is none while it catches up, or when the thread cannot be read.

        A thread has no file before its first turn. After a failure it is looked for again only
        once Codex's total or its newest folder has moved.
        """
        if not self._is_reading() and not self._follower.is_current():
            circumstances = codex_total, stamp(newest_folder())
            if circumstances != self._failed_at:
                # A search for a missing parent is no reason to take the reading down.
                still_holds = self._follower.files_are_unchanged()
                self._meanwhile = self._follower.snapshot if still_holds else None
                self._work = threading.Thread(target=self._read, args=[circumstances], daemon=True)
                self._work.start()
                self._work.join(patience_seconds)
        return self._meanwhile if self._is_reading() else self._follower.snapshot

    @property
    def heading(self) -> Heading | None:
        """The last heading stays while the follower catches up."""
        return self._follower.heading

    def _is_reading(self) -> bool:
        return self._work is not None and self._work.is_alive()

    def _read(self, circumstances: object) -> None:
        try:
            self._follower.refresh()
            self._failed_at = None
        except Exception:  # A failure costs the figures, and Codex carries on.
            self._failed_at = circumstances


def _is_unchanged(session: Session) -> bool:
    sources = session.sources
    return sources.rollout == stamp(session.path) and Surroundings().look_unchanged(sources)


def _folder_stamps(path: Path) -> list[Stamp]:
    return [stamp(path.parent), stamp(newest_folder())]
