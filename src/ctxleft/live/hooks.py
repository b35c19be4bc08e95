"""Codex's hooks are answered here: a keyword with its screen, other events with new notices.

The footer's server calls this, so all real work is done by other processes and all waiting by
other threads. An answer has only fields that Codex keeps from the model.
"""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

Answer = dict[str, str]

TOOL = {
    "name": "hook",
    "description": "Answers the hooks that `ctxleft install --hooks` adds.",
    "inputSchema": {"type": "object"},
    "_meta": {"ui": {"visibility": ["app"]}},  # The model does not see it.
}
KEYWORD = "ctxleft"
# These waits end before the hook's own timeout, after which Codex would send the keyword on.
SCREEN_WAIT_SECONDS = 3.0
NOTICE_WAIT_SECONDS = 1.5
MID_TURN_INTERVAL_SECONDS = 10.0
LATE_SCREEN_SECONDS = 600.0
"""A screen that was not ready in time is kept for this long."""

# Each command's options say whether they take a value. None of them changes anything.
_OFFERED = {
    "show": {"--all": False, "--request": True},
    "explain": {"--all": False, "--part": True, "--compaction": True},
    "timeline": {},
    "usage": {"--all": False, "--here": False, "--since": True, "--until": True, "--by": True},
    "advise": {"--since": True},
}
_ABOUT_THIS_SESSION = ("show", "explain", "timeline")
_LONGEST_COMMAND = 200
_LONGEST_RUN_SECONDS = 600
_REFUSED = 2  # With this status, a command has said what was wrong in one line.
_NO_ROLLOUT = (
    "Codex has saved nothing of this session: it is ephemeral, or has not begun. "
    "Try `ctxleft usage` here, or `ctxleft probe` in a terminal for a new session's fixed cost."
)
_SENT_ON = (
    "Holding your words back would have ended this turn, so they went on to the model.\n"
    "To wait for a turn's end, send them with Tab."
)
# Codex indents an answer by four columns.
_ENVIRONMENT = {"COLUMNS": "76", "PYTHONIOENCODING": "utf-8"}


def command_in(prompt: str) -> list[str] | None:
    """Returns the arguments, if the whole prompt is a command that is offered."""
    prompt = prompt.strip()
    if len(prompt) > _LONGEST_COMMAND or "\n" in prompt:
        return None
    try:
        keyword, *words = shlex.split(prompt)
    except ValueError:
        return None
    if keyword != KEYWORD or not prompt.startswith(KEYWORD):
        return None
    command = words.pop(0) if words and words[0] in _OFFERED else "show"
    takes_value = False
    for word in words:
        option, equals, _ = word.partition("=")
        if option in _OFFERED[command]:
            takes_value = _OFFERED[command][option] and not equals
        elif takes_value and not word.startswith("-"):
            takes_value = False
        else:
            return None
    return [command, *words]


class Hooks:
    """One of these serves a server's whole life. Codex starts a server for each thread."""

    def __init__(self) -> None:
        self._screens: dict[tuple[str, ...], _Run] = {}
        self._notices: deque[str] = deque()
        self._check: _Run | None = None

    def call(self, params: dict[str, Any]) -> dict[str, Any]:
        """Returns the tool's result, within a few seconds. With no content, Codex carries on."""
        try:
            answer = self._answer(params["arguments"], params.get("_meta", {}).get("threadId"))
        except Exception:  # Codex would wait for an answer, and the words of an error are no JSON.
            answer = {}
        return {"content": [{"type": "text", "text": json.dumps(answer)}] if answer else []}

    def _answer(self, event: dict[str, Any], thread_id: object) -> Answer:
        # A sub-agent's events carry its parent's session. It has no user to type or to read.
        if thread_id not in (None, event.get("session_id")):
            return {}
        name, rollout = event.get("hook_event_name"), event.get("transcript_path")
        if name == "UserPromptSubmit":
            if command := command_in(event["prompt"]):
                return self._answer_keyword(command, rollout, event["cwd"])
        elif rollout and name == "Stop":
            self._start_check(rollout).ends_within(NOTICE_WAIT_SECONDS)
        elif rollout and self._is_check_due():
            self._start_check(rollout)  # What it finds goes out with a later event.
        return self._waiting_notices()

    def _answer_keyword(self, command: list[str], rollout: str | None, directory: str) -> Answer:
        from ctxleft.codex.rollout.ending import is_mid_turn

        rollout = rollout if rollout and Path(rollout).exists() else None
        screen = self._screen(command, rollout, directory)
        # Codex would end the running turn along with a prompt that is blocked.
        if rollout and is_mid_turn(Path(rollout)):
            return {"systemMessage": f"{screen}\n\n{_SENT_ON}"}
        return {"decision": "block", "reason": screen}

    def _screen(self, command: list[str], rollout: str | None, directory: str) -> str:
        if command[0] in _ABOUT_THIS_SESSION:
            if not rollout:
                return _NO_ROLLOUT
            command = [command[0], rollout, *command[1:]]
        key = (directory, *command)
        earlier = self._screens.pop(key, None)
        if earlier and earlier.age() > LATE_SCREEN_SECONDS:
            earlier = None
        run = earlier or _Run(command, directory)
        if not run.ends_within(SCREEN_WAIT_SECONDS):
            self._screens[key] = run
            return "ctxleft is still reading, and carries on. Send the same words again shortly."
        heading = f"As of {run.age():.0f} seconds ago, when you first asked:\n" if earlier else ""
        return heading + run.screen

    def _is_check_due(self) -> bool:
        last = self._check
        return last is None or (last.ends_within(0) and last.age() >= MID_TURN_INTERVAL_SECONDS)

    def _start_check(self, rollout: str) -> "_Run":
        self._check = _Run(["notices", rollout], after=self._check, deliver=self._notices.extend)
        return self._check

    def _waiting_notices(self) -> Answer:
        lines = []
        with suppress(IndexError):
            while True:
                lines.append(self._notices.popleft())
        return {"systemMessage": "\n".join(lines)} if lines else {}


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
        work = (arguments, directory, after, deliver)
        self._thread = threading.Thread(target=self._work, args=work, daemon=True)
        self._thread.start()

    def age(self) -> float:
        return time.monotonic() - self._began

    def ends_within(self, seconds: float | None) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _work(
        self,
        arguments: Sequence[str],
        directory: str | None,
        after: "_Run | None",
        deliver: Callable[[list[str]], None] | None,
    ) -> None:
        if after:
            after.ends_within(None)
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            result = subprocess.run(
                # -P, or a click.py in the user's project would be imported.
                [sys.executable, "-P", "-m", "ctxleft", *arguments],
                cwd=directory,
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
