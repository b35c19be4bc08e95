"""Paint the footer, in a process that `footer_worker` starts."""

import gc
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from ctxleft.codex.home import git_branch
from ctxleft.codex.statusline import Context, State, Thread, Usage
from ctxleft.index.follow import BackgroundFollower
from ctxleft.index.record import Heading
from ctxleft.queries.gauge import Gauge
from ctxleft.quota.alert import LimitAlert
from ctxleft.tokens.pieces import object_of
from ctxleft.views.footer import Tree, footer

# The wait ends before the server's deadline, so the user's items stay up during a long read.
PATIENCE_SECONDS = 0.4
_THREADS_KEPT = 4
_LOOK = [sys.executable, "-P", "-m", "ctxleft.live.look"]
_LONGEST_LOOK_SECONDS = 600


class Painter:
    def __init__(self) -> None:
        self._follower = lru_cache(maxsize=_THREADS_KEPT)(BackgroundFollower)
        self._limits = _LimitWatch()

    def paint(self, snapshot: object) -> Tree:
        state = _state(snapshot)
        thread, reading, branch, limit = state.thread, None, None, None
        with suppress(Exception):
            if thread.id:
                codex_total = thread.usage.context.used_tokens
                followed = self._follower(thread.id).snapshot(PATIENCE_SECONDS, codex_total)
                reading = followed.reading if followed else None
            if thread.workspace.cwd and "git-branch" in state.config.statusline_items:
                branch = git_branch(Path(thread.workspace.cwd))
            if thread.id and (heading := self._follower(thread.id).heading):
                limit = self._limits.alert(heading)
        return footer(state, reading, branch, limit)


class _LimitWatch:
    """Until a reading, the board or the minute changes, a poll costs one `stat` at most."""

    def __init__(self) -> None:
        self._last: tuple[Heading, Gauge, float, LimitAlert | None] | None = None
        self._look: threading.Thread | None = None

    def alert(self, heading: Heading) -> LimitAlert | None:
        last = self._last
        if not (last and last[0] is heading and last[1].is_current(last[2])):
            gauge = Gauge(heading)
            if not (self._look and self._look.is_alive()) and gauge.claim_look():
                self._look = threading.Thread(target=_look, args=[heading], daemon=True)
                self._look.start()
            self._last = last = heading, gauge, gauge.holds_until(), gauge.alert()
        return last[3]


def _look(heading: Heading) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(
            [*_LOOK, heading.session.path],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LONGEST_LOOK_SECONDS,
        )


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
