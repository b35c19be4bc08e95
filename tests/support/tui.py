"""The real Codex TUI, in a tmux server of its own."""

import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support.codex import TIMEOUT_SECONDS
from support.tools import require_program

POLL_SECONDS = 0.05
PROMPT = "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"
RULE = "\N{BOX DRAWINGS LIGHT HORIZONTAL}"


class Tui:
    """Runs `codex *arguments` while it is entered as a context manager."""

    def __init__(self, codex, *arguments, columns=120, rows=40):
        self.codex = codex
        self._arguments = arguments
        self._size = ("-x", columns, "-y", rows)
        self._program = require_program("tmux")

    def __enter__(self):
        # pytest's directories can be too long a path for a socket.
        self._directory = Path(tempfile.mkdtemp(prefix="tui"))
        command = (self.codex.binary, "--no-daemon", *self._arguments)
        self._tmux(
            *("start-server", ";", "set", "-g", "remain-on-exit", "on", ";"),
            *("new-session", "-d", *self._size, "-c", self.codex.project, *command),
        )
        return self

    def __exit__(self, *exc_info):
        self._tmux("kill-server")
        shutil.rmtree(self._directory)

    def screen(self):
        return self._tmux("capture-pane", "-p").rstrip()

    def transcript(self):
        """The screen, and what has scrolled off it."""
        return self._tmux("capture-pane", "-p", "-S", "-").rstrip()

    def footer(self):
        """The first line under the box where the user types."""
        return self.screen().rpartition(RULE)[2].strip().partition("\n")[0]

    def turns_ended(self):
        return sum(path.read_bytes().count(b'"task_complete"') for path in self.codex.rollouts())

    def resize(self, columns):
        self._tmux("resize-window", "-x", columns)

    def submit(self, text, key="Enter"):
        """Type a message or a slash command, and send it."""
        self.wait_until(self._typed, "the prompt")
        # Codex takes an Enter that follows fast typing for part of a paste, but not one that
        # follows a real paste.
        self._tmux("set-buffer", text, ";", "paste-buffer", "-p")
        self.wait_until(lambda: self._typed() == text, f"{text!r} to be typed")
        self.press(key)

    def press(self, key):
        self._tmux("send-keys", key)

    def take_turn(self, text, *replies, may_stop_early=False):
        """Send `text`, and wait until Codex has used up `replies` and is idle again."""
        ended = self.turns_ended()
        self.codex.backend.script(*replies)
        self.submit(text)

        def turn_has_ended():
            # Codex drops an Enter while a thread is starting. One too many does nothing.
            if self._typed() == text:
                self.press("Enter")
            return self.turns_ended() > ended

        self.wait_until(turn_has_ended, "the turn to end")
        assert may_stop_early or not self.codex.backend.unused_replies, self.screen()

    def send_for(self, text, *expected):
        """Send `text`, and return the first of `expected` that is then shown once more."""
        before = self.transcript()
        self.submit(text)

        def shown():
            if self._typed() == text:
                self.press("Enter")
            return self._first_new(expected, before)

        return self.wait_until(shown, repr(expected))

    def choose(self, option):
        """Answer a question of Codex's, which drops the keys that come as it opens."""
        self.wait_for_text(option)

        def is_answered():
            screen = self.screen()
            if option in screen:
                is_marked = re.search(rf"{PROMPT} \d\. {re.escape(option)}", screen)
                self.press("Enter" if is_marked else "Down")
                time.sleep(0.3)
            return option not in screen

        self.wait_until(is_answered, f"{option!r} to be chosen")

    def wait_for_text(self, *texts):
        """Returns the first that is shown."""
        return self.wait_until(lambda: self._first_new(texts), repr(texts))

    def wait_for_footer(self, pattern):
        """Returns the match."""
        return self.wait_until(lambda: re.search(pattern, self.footer()), f"footer {pattern!r}")

    def wait_until(self, condition, what):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (result := condition()):
            assert time.monotonic() < deadline, f"waited in vain for {what}:\n{self.screen()}"
            time.sleep(POLL_SECONDS)
        return result

    def _typed(self):
        boxes = re.findall(f"{RULE}\n{PROMPT} (.*)", self.screen())
        return boxes[-1] if boxes else None

    def _first_new(self, texts, before=""):
        now = self.transcript()
        return next((text for text in texts if now.count(text) > before.count(text)), None)

    def _tmux(self, *arguments):
        own_server = ("-S", self._directory / "socket", "-f", "/dev/null", "-u")
        return subprocess.run(
            [self._program, *map(str, (*own_server, *arguments))],
            env=self.codex.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
            check=True,
        ).stdout
