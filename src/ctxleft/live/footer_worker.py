"""The footer is painted in another process, so that no reply waits on the work.

Imports, the tokenizer and a long line each hold the interpreter's lock, and a native parser can
crash. This side therefore loads only the standard library, and never waits past its deadline.
"""

import json
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

# Codex waits five seconds, once. The rest of a second is left for a machine under load.
DEADLINE_SECONDS = 0.5
# -P keeps the user's project, which is the working directory, off the import path.
COMMAND = [sys.executable, "-P", "-m", "ctxleft.live.footer"]
FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 300.0
STUCK_SECONDS = 60.0


class FooterWorker:
    """The worker is sent one line of state at a time, and answers with one line of tree.

    The worker ends when its input does, which the system sees to even if this process is killed.
    """

    def __init__(self) -> None:
        self._states: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._is_free = threading.Event()
        self._is_free.set()
        self._asked_at = 0.0
        self._painted: tuple[object, object] | None = None
        """The latest tree comes after its subject."""
        self._process: subprocess.Popen[bytes] | None = None
        self._is_closed = False
        threading.Thread(target=self._keep_running, daemon=True).start()

    def paint(self, state: object) -> object:
        """A late worker's last tree serves while the thread and its count are the same."""
        if self._is_free.is_set():
            self._is_free.clear()
            self._asked_at = time.monotonic()
            self._states.put(state)
            self._is_free.wait(DEADLINE_SECONDS)
        elif time.monotonic() - self._asked_at > STUCK_SECONDS:
            self._kill()
        painted = self._painted
        return painted[1] if painted and painted[0] == _subject(state) else _stand_in(state)

    def close(self) -> None:
        self._is_closed = True
        self._states.put(None)
        self._kill()

    def _kill(self) -> None:
        if process := self._process:
            process.kill()

    def _keep_running(self) -> None:
        """Each early death doubles the pause, since the same rollout may kill the next worker."""
        pause = FIRST_PAUSE_SECONDS
        while not self._is_closed:
            began = time.monotonic()
            with suppress(OSError, ValueError):
                self._run_until_it_dies()
            self._painted = None
            if time.monotonic() - began > _LONGEST_PAUSE_SECONDS:
                pause = FIRST_PAUSE_SECONDS
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            self._is_free.set()

    def _run_until_it_dies(self) -> None:
        state = self._states.get()
        if self._is_closed:
            return
        with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin
            assert process.stdout
            self._process = process
            try:
                while not self._is_closed:
                    process.stdin.write(json.dumps(state).encode() + b"\n")
                    process.stdin.flush()
                    tree = json.loads(process.stdout.readline())
                    self._painted = (_subject(state), tree) if tree else None
                    self._is_free.set()
                    state = self._states.get()
            finally:
                process.kill()


def _subject(state: object) -> object:
    return _at(state, "thread", "id"), _at(state, "thread", "usage", "context")


def _stand_in(state: object) -> object:
    """The words are those of `views.footer` without a reading, which is too slow to import."""
    context = _at(state, "thread", "usage", "context")
    used = _at(context, "used_percentage")
    is_known = isinstance(used, int | float) and _at(context, "used_tokens")
    text = f"{100 - used:.0f}% left (Codex's)" if is_known else "no reading yet"
    figure = {"type": "text", "props": {"color": "status-usage"}, "children": [text]}
    return {"type": "text", "props": {"maxLines": 1}, "children": [figure]}


def _at(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
