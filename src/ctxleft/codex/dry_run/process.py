"""Runs Codex so that neither it nor anything it starts outlives its use."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ctxleft.errors import CtxleftError

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ERROR = re.compile(r"^error\b:?(.*(?:\n.*)?)", re.IGNORECASE | re.MULTILINE)
# Codex quotes the line of config.toml that it cannot parse, and that may hold a key.
_QUOTED_SOURCE = re.compile(r"^\s*\d* *\|.*\n?", re.MULTILINE)
_REASON_CHARACTERS = 300


@dataclass
class Child:
    process: "subprocess.Popen[bytes]"
    stdout: IO[bytes]
    stderr: IO[bytes]

    def ends_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(seconds, 0))
        return self.process.returncode is not None

    def output(self) -> bytes:
        self.stdout.seek(0)
        return self.stdout.read()

    def log(self) -> str:
        self.stderr.seek(0)
        return _COLOUR.sub("", self.stderr.read().decode(errors="replace"))

    def reason(self) -> str:
        """Why it failed, in its own words and on one line."""
        log = _QUOTED_SOURCE.sub("", self.log()).strip()
        error = _ERROR.search(log)
        lines = dict.fromkeys((error[1] if error else log.rpartition("\n")[2]).splitlines())
        return " ".join(" ".join(lines).split())[:_REASON_CHARACTERS] or "it gave no reason"


@contextmanager
def started(command: Sequence[str], env: Mapping[str, str] | None = None) -> Iterator[Child]:
    # Files and not pipes, which a grandchild could hold open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.Popen(
                command,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise CtxleftError(f"cannot run {command[0]}: {cause}") from error
        try:
            yield Child(process, stdout, stderr)
        finally:
            _end_family(process)
            process.wait()


if sys.platform == "win32":

    def _end_family(process: "subprocess.Popen[bytes]") -> None:
        if process.poll() is None:
            with suppress(OSError):
                command = ["taskkill", "/T", "/F", "/PID", str(process.pid)]
                subprocess.run(command, capture_output=True)
            process.kill()

else:

    def _end_family(process: "subprocess.Popen[bytes]") -> None:
        """Codex gives each MCP server a process group of its own, so one signal is not enough."""
        if process.poll() is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGSTOP)  # or it could start more while we look
        for pid in _family(process.pid):
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        process.kill()

    def _family(leader: int) -> set[int]:
        """The leader's session, and the descendants that have left it."""
        parents = dict(_parents())
        family = set()
        for pid in parents:
            with suppress(OSError):
                if os.getsid(pid) == leader:
                    family.add(pid)
        while children := {pid for pid, parent in parents.items() if parent in family} - family:
            family |= children
        return family

    def _parents() -> Iterator[tuple[int, int]]:
        if sys.platform == "linux":  # where `ps` may not be installed
            for stat in Path("/proc").glob("[0-9]*"):
                with suppress(OSError, IndexError):
                    fields = (stat / "stat").read_bytes().rpartition(b")")[2].split()
                    yield int(stat.name), int(fields[1])
        else:
            with suppress(OSError):
                table = subprocess.run(["ps", "-Ao", "pid=,ppid="], capture_output=True).stdout
                for pid, parent in map(bytes.split, table.splitlines()):
                    yield int(pid), int(parent)
