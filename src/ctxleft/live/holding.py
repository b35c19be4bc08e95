"""The hook of `hold-polls` keeps back the next request of a model that only waits.

A worker reads the rollout, since a script's parser is slow to load and can crash. This side only
watches the clock and two files, and on any doubt lets the request go.
"""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ctxleft.store.holds import Ending

EVENT = "PreModelRequest"
# -P keeps the user's project, which is the working directory, off the import path.
COMMAND = [sys.executable, "-P", "-m", "ctxleft.live.waiting"]
WORKER_SECONDS = 2.0
_GLANCE_SECONDS = 0.1
# Codex writes such a line when a command or a sub-agent ends.
_NEWS = b'"item_completed"'


class Holder:
    """One instance serves a server's whole life. Codex starts a server for each thread."""

    def __init__(self) -> None:
        self._worker = _Worker()
        self._history_size: int | None = None
        """The size of the TUI's history at the last request. A later message may be unsent."""

    def hold(self, event: dict[str, Any], cancelled: threading.Event) -> None:
        """Returns when the request may go."""
        with suppress(Exception):  # Codex would wait for an answer.
            self._hold(event, cancelled)

    def close(self) -> None:
        self._worker.close()

    def _hold(self, event: dict[str, Any], cancelled: threading.Event) -> None:
        from ctxleft.codex.home import codex_home
        from ctxleft.codex.rollout import tail
        from ctxleft.naming.polls import AGENT_POLL, may_poll

        began, history = time.time(), codex_home() / "history.jsonl"
        seen, self._history_size = self._history_size, _size_of(history)
        is_ordinary = event["kind"] == "sampling" and event["attempt_number"] == 1
        if seen is None or not is_ordinary or not event["transcript_path"]:
            return
        rollout = Path(event["transcript_path"])
        call = tail.latest_call(rollout) if event["thread_id"] in rollout.name else {}
        if not (may_poll(call) or call.get("name") == AGENT_POLL):
            return
        # A sub-agent's session is its parent's, and the user may type to either.
        typed = _Growth(history, seen, event["session_id"].encode(), event["thread_id"].encode())
        if not typed.has_news():
            seconds, read_to = self._worker.ask(rollout)
            if seconds > 0:
                from ctxleft.store.holds import Hold, note_hold

                ending = _wait(seconds, _Growth(rollout, read_to, _NEWS), typed, cancelled)
                length = round(time.time() - began, 1)
                note_hold(Hold(round(began, 1), length, ending, event["thread_id"]))


class _Growth:
    """Looks for any of `words` in what is added to a file past `size`."""

    def __init__(self, path: Path, size: int, *words: bytes) -> None:
        self._path, self._size, self._words = path, size, words

    def has_news(self) -> bool:
        """A file that has shrunk, as when Codex trims its history, can no longer be followed."""
        size = _size_of(self._path)
        if size < self._size:
            raise OSError(f"{self._path} has shrunk")
        if size == self._size:
            return False
        with self._path.open("rb") as file:
            file.seek(self._size)
            added = file.read()
        self._size += added.rfind(b"\n") + 1
        return any(word in added for word in self._words)


def _wait(seconds: float, rollout: _Growth, typed: _Growth, cancelled: threading.Event) -> "Ending":
    from ctxleft.store.holds import Ending

    # Only the wall clock runs while a laptop sleeps, and only the other is never set back.
    until, steady_until = time.time() + seconds, time.monotonic() + seconds
    with suppress(OSError):
        while time.time() < until and time.monotonic() < steady_until:
            if typed.has_news():
                return Ending.MESSAGE
            if rollout.has_news():
                return Ending.INTERRUPT if cancelled.is_set() else Ending.JOB_ENDED
            if cancelled.wait(_GLANCE_SECONDS):
                return Ending.INTERRUPT
        return Ending.TIME_UP
    return Ending.FAILURE


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


class _Worker:
    """The worker starts at the first poll, and ends when its input does."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._asking: threading.Thread | None = None

    def ask(self, rollout: Path) -> tuple[float, int]:
        """Returns how long to hold, and how much of the rollout that rests on."""
        answers: list[tuple[float, int]] = []
        if not (self._asking and self._asking.is_alive()):
            self._asking = threading.Thread(target=self._ask, args=(rollout, answers), daemon=True)
            self._asking.start()
            self._asking.join(WORKER_SECONDS)
        return answers[0] if answers else (0, 0)

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()

    def _ask(self, rollout: Path, answers: list[tuple[float, int]]) -> None:
        try:
            pipe = subprocess.PIPE
            self._process = process = self._process or subprocess.Popen(
                COMMAND, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
            )
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(str(rollout)).encode() + b"\n")
            process.stdin.flush()
            seconds, read_to = json.loads(process.stdout.readline())
            answers.append((seconds, read_to))
        except (OSError, ValueError):
            self.close()
