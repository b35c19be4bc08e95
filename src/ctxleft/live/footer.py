"""Answers each poll on time, however long the reading takes."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from ctxleft.codex.home import git_branch
from ctxleft.codex.statusline import Context, State, Thread, Usage
from ctxleft.session.follow import BackgroundFollower
from ctxleft.tokens.pieces import object_of
from ctxleft.views.footer import Tree, footer

# Codex waits five seconds. A footer that lags by more than this is worse than its own figure.
PATIENCE_SECONDS = 1.0
_THREADS_KEPT = 4


class Painter:
    def __init__(self) -> None:
        self._follower = lru_cache(maxsize=_THREADS_KEPT)(BackgroundFollower)

    def paint(self, snapshot: object) -> Tree:
        state = _state(snapshot)
        thread, reading, branch = state.thread, None, None
        with suppress(Exception):
            if thread.id:
                codex_total = thread.usage.context.used_tokens
                followed = self._follower(thread.id).snapshot(PATIENCE_SECONDS, codex_total)
                reading = followed.reading if followed else None
            if thread.workspace.cwd and "git-branch" in state.config.statusline_items:
                branch = git_branch(Path(thread.workspace.cwd))
        return footer(state, reading, branch)


def _state(snapshot: object) -> State:
    try:
        return msgspec.convert(snapshot, State)
    except msgspec.ValidationError:
        # A later Codex changed some item. The percentage needs only these two.
        thread = object_of(object_of(snapshot).get("thread"))
        context = msgspec.convert(object_of(thread.get("usage")).get("context") or {}, Context)
        return State(Thread(id=str(thread.get("id") or ""), usage=Usage(context)))
