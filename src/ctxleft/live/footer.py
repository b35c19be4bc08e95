"""Answers each poll on time, however long the reading takes."""

import threading
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import msgspec

from ctxleft.codex.catalog import newest_folder
from ctxleft.codex.home import git_branch
from ctxleft.codex.statusline import Context, State, Thread, Usage
from ctxleft.session.follow import Follower
from ctxleft.session.locate import thread_path
from ctxleft.store.cache import stamp
from ctxleft.tokens.pieces import object_of
from ctxleft.views.footer import Tree, footer
from ctxleft.window.reading import Reading

# Codex waits five seconds. A footer that lags by more than this is worse than its own figure.
PATIENCE_SECONDS = 1.0
_THREADS_KEPT = 4


class Painter:
    def __init__(self) -> None:
        self._watcher = lru_cache(maxsize=_THREADS_KEPT)(_Watcher)

    def paint(self, snapshot: object) -> Tree:
        state = _state(snapshot)
        thread, reading, branch = state.thread, None, None
        with suppress(Exception):
            if thread.id:
                reading = self._watcher(thread.id).reading(thread.usage.context.used_tokens)
            if thread.workspace.cwd and "git-branch" in state.config.statusline_items:
                branch = git_branch(Path(thread.workspace.cwd))
        return footer(state, reading, branch)


class _Watcher:
    """One thread, read in the background."""

    def __init__(self, thread_id: str) -> None:
        self._follower = Follower(partial(thread_path, thread_id))
        self._work: threading.Thread | None = None
        self._failed_at: object = None

    def reading(self, codex_total: int | None) -> Reading | None:
        """None while it catches up, or when the thread cannot be read."""
        if not (self._work and self._work.is_alive()) and not self._follower.is_current():
            # A thread has no file before its first turn. Search again only once something moved.
            circumstances = codex_total, stamp(newest_folder())
            if circumstances != self._failed_at:
                self._work = threading.Thread(target=self._read, args=[circumstances], daemon=True)
                self._work.start()
                self._work.join(PATIENCE_SECONDS)
        snapshot = self._follower.snapshot
        return None if not snapshot or (self._work and self._work.is_alive()) else snapshot.reading

    def _read(self, circumstances: object) -> None:
        try:
            self._follower.refresh()
            self._failed_at = None
        except Exception:
            self._failed_at = circumstances


def _state(snapshot: object) -> State:
    try:
        return msgspec.convert(snapshot, State)
    except msgspec.ValidationError:
        # A later Codex changed some item. The percentage needs only these two.
        thread = object_of(object_of(snapshot).get("thread"))
        context = msgspec.convert(object_of(thread.get("usage")).get("context") or {}, Context)
        return State(Thread(id=str(thread.get("id") or ""), usage=Usage(context)))
