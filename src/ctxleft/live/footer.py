"""This process paints the footer, and `footer_worker` starts it."""

import gc
import json
import os
import signal
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from ctxleft.codex.home import git_branch
from ctxleft.codex.statusline import Context, State, Thread, Usage
from ctxleft.index.follow import BackgroundFollower
from ctxleft.tokens.pieces import object_of
from ctxleft.views.footer import Tree, footer

# This is within the server's deadline, so that the user's items stay up during a long read.
PATIENCE_SECONDS = 0.4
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


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server answers Ctrl-C.
    gc.set_threshold(100_000)  # Reading a rollout makes many objects and no cycles.
    painter = Painter()
    with suppress(OSError):  # The server has gone.
        for line in sys.stdin.buffer:
            try:
                tree = painter.paint(json.loads(line))
            except Exception:  # The server has a stand-in.
                tree = None
            print(json.dumps(tree), flush=True)
    os._exit(0)  # A read may be under way, and nobody is left to want it.


if __name__ == "__main__":
    main()
