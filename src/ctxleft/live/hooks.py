"""Codex's hooks are answered here: a keyword with its screen, other events with new notices.

The footer's server calls this, so all real work is done by other processes and all waiting by
other threads. An answer has only fields that Codex keeps from the model.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from ctxleft.live.keyword import TypedCommand, command_in

Answer = dict[str, str]

TOOL = {
    "name": "hook",
    "description": "Answers the hooks that `ctxleft install --hooks` adds.",
    "inputSchema": {"type": "object"},
    "_meta": {"ui": {"visibility": ["app"]}},  # The model does not see it.
}
# An event's waits end before the hook's own timeout, after which Codex would send the keyword on.
SCREEN_WAIT_SECONDS = 3.0
NOTICE_WAIT_SECONDS = 1.5
MID_TURN_INTERVAL_SECONDS = 10.0
LATE_SCREEN_SECONDS = 600.0
"""A screen that was not ready in time is kept for this long, unless the session moves on."""
NEW_TURN_SECONDS = 5.0

_LONGEST_RUN_SECONDS = 600
_REFUSED = 2  # With this status, a command has said what was wrong in one line.
_NO_ROLLOUT = (
    "Codex has saved nothing of this session: it is ephemeral, or has not begun. "
    "Try `ctxleft usage` here, or `ctxleft probe` in a terminal for a new session's fixed cost."
)
_NOT_HERE = (
    "That command works only in a terminal, so nothing was run or sent to the model.\n"
    "If your words were meant for the model, begin them with another word."
)
_ASK_AGAIN = "ctxleft is still reading, and carries on. Send the same words again shortly."
_WILL_FOLLOW = "ctxleft is still reading. Its answer follows by itself, so do not ask again."
_SENT_ON = (
    "Holding your words back could have ended a turn, so they went on to the model.\n"
    "To wait for a turn's end, send them with Tab."
)
# Codex indents an answer by four columns.
_ENVIRONMENT = {"COLUMNS": "76", "PYTHONIOENCODING": "utf-8"}


class Hooks:
    """One instance serves a server's whole life. Codex starts a server for each thread."""

    def __init__(self) -> None:
        self._screens: dict[tuple[str, ...], _Run] = {}
        self._screens_are_of = b""
        """The screens were asked for when this was the rollout's latest change."""
        self._owed: _Run | None = None
        """This screen was asked for in mid-turn, and was not ready in time."""
        self._working_turn: str | None = None
        """The last prompt that went on to the model was in this turn."""
        self._stopped_after: bytes | None = None
        """The model last finished its work when this was the rollout's latest change."""
        self._notices: deque[tuple[Path, int, list[str]]] = deque()
        """Each check leaves its rollout, the size of that when it began, and its notices."""
        self._check: _Run | None = None

    def call(self, params: dict[str, Any]) -> dict[str, Any]:
        """Returns the tool's result, within a few seconds. With no content, Codex carries on."""
        try:
            answer = self._answer(params["arguments"], params.get("_meta", {}).get("threadId"))
        except Exception:  # Codex would wait for an answer, and the words of an error are no JSON.
            answer = {}
        return {"content": [{"type": "text", "text": json.dumps(answer)}] if answer else []}

    def _answer(self, event: dict[str, Any], thread_id: object) -> Answer:
        from ctxleft.codex.rollout import tail

        # A sub-agent's events carry its parent's session. It has no user to type or to read.
        if thread_id not in (None, event.get("session_id")):
            return {}
        name, rollout = event.get("hook_event_name"), event.get("transcript_path")
        if name == "UserPromptSubmit":
            command = command_in(event["prompt"])
            path = Path(rollout) if rollout and Path(rollout).exists() else None
            if command and self._is_between_turns(path, event.get("turn_id")):
                return {"decision": "block", "reason": self._screen(command, path, event["cwd"])}
            self._working_turn, self._stopped_after = event.get("turn_id"), None
            if command and command.is_offered:
                screen = self._screen(command, path, event["cwd"], is_mid_turn=True)
                return {"systemMessage": f"{screen}\n\n{_SENT_ON}"}
        elif rollout and name == "Stop":
            self._stopped_after = tail.latest_change(Path(rollout))
            self._start_check(rollout).ends_within(NOTICE_WAIT_SECONDS)
            if self._owed:
                self._owed.ends_within(NOTICE_WAIT_SECONDS)
        elif rollout and self._is_check_due():
            self._start_check(rollout)  # What it finds goes out with a later event.
        self._screens.clear()
        lines = [*self._owed_screen(), *self._waiting_notices()]
        return {"systemMessage": "\n".join(lines)} if lines else {}

    def _is_between_turns(self, rollout: Path | None, turn_id: str | None) -> bool:
        """Codex ends a running turn along with a prompt that is blocked, so any doubt means no.

        Hooks that an earlier release installed do not name the turn.
        """
        from ctxleft.codex.rollout import tail

        # The answer is on the screen while the Stop hooks run. One that goes on writes a prompt.
        if rollout and self._stopped_after == tail.latest_change(rollout):
            return True
        if turn_id and turn_id == self._working_turn:
            return False
        if rollout:
            return not tail.is_mid_turn(rollout)
        # An older turn may have begun with no prompt, or before this server did.
        return turn_id is not None and abs(time.time() - _began_at(turn_id)) < NEW_TURN_SECONDS

    def _screen(
        self, command: TypedCommand, rollout: Path | None, directory: str, is_mid_turn: bool = False
    ) -> str:
        from ctxleft.codex.rollout import tail

        self._owed = None
        if not command.is_offered:
            return _NOT_HERE
        name, *arguments = command.arguments
        if command.needs_this_session:
            if not rollout:
                return _NO_ROLLOUT
            arguments.insert(0, str(rollout))
        if rollout and (change := tail.latest_change(rollout)) != self._screens_are_of:
            self._screens, self._screens_are_of = {}, change
        key = (directory, name, *arguments)
        earlier = self._screens.pop(key, None)
        if earlier and earlier.age() > LATE_SCREEN_SECONDS:
            earlier = None
        run = earlier or _Run([name, *arguments], directory)
        if run.ends_within(SCREEN_WAIT_SECONDS):
            return run.dated_screen() if earlier else run.screen
        if is_mid_turn:  # To ask again would send the model the same words again.
            self._owed = run
            return _WILL_FOLLOW
        self._screens[key] = run
        return _ASK_AGAIN

    def _owed_screen(self) -> list[str]:
        run = self._owed
        if not run or not run.ends_within(0):
            return []
        self._owed = None
        return [run.dated_screen()] if run.age() <= LATE_SCREEN_SECONDS else []

    def _is_check_due(self) -> bool:
        last = self._check
        return last is None or (last.ends_within(0) and last.age() >= MID_TURN_INTERVAL_SECONDS)

    def _start_check(self, rollout: str) -> "_Run":
        path = Path(rollout)
        size = path.stat().st_size

        def deliver(lines: list[str]) -> None:
            if lines:
                self._notices.append((path, size, lines))

        self._check = _Run(["notices", rollout], after=self._check, deliver=deliver)
        return self._check

    def _waiting_notices(self) -> list[str]:
        """A notice from before a compaction would tell the user to compact again."""
        from ctxleft.codex.rollout import tail

        lines: list[str] = []
        with suppress(IndexError):
            while True:
                path, size, found = self._notices.popleft()
                of_window = len(list(takewhile(bool, found)))  # A limit's notices follow a gap.
                lines += filter(
                    None, found[of_window:] if tail.has_compacted(path, size) else found
                )
        return lines


def _began_at(turn_id: str) -> float:
    """A turn's id is a UUIDv7, which opens with the time in milliseconds."""
    return int(turn_id.replace("-", "")[:12], 16) / 1000


class _Run:
    """Runs a command of ctxleft's in the background, once the run `after` has ended."""

    def __init__(
        self,
        arguments: Sequence[str],
        directory: str | None = None,
        *,
        after: "_Run | None" = None,
        deliver: Callable[[list[str]], None] | None = None,
    ) -> None:
        self.screen = "ctxleft failed. Run the same command in a terminal to see why."
        self._began = time.monotonic()
        self._arguments, self._directory = arguments, directory
        self._thread = threading.Thread(target=self._work, args=(after, deliver), daemon=True)
        self._thread.start()

    def age(self) -> float:
        return time.monotonic() - self._began

    def dated_screen(self) -> str:
        return f"As of {self.age():.0f} seconds ago, when you first asked:\n{self.screen}"

    def ends_within(self, seconds: float | None) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _work(self, after: "_Run | None", deliver: Callable[[list[str]], None] | None) -> None:
        if after:
            after.ends_within(None)
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            result = subprocess.run(
                # -P, or a click.py in the user's project would be imported.
                [sys.executable, "-P", "-m", "ctxleft", *self._arguments],
                cwd=self._directory,
                env=os.environ | _ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_LONGEST_RUN_SECONDS,
            )
            if result.returncode in (0, _REFUSED):
                self.screen = (result.stdout + result.stderr).rstrip() or self.screen
            if deliver and result.returncode == 0:
                deliver(result.stdout.splitlines())
