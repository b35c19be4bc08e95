"""Runs Codex so that neither it nor anything it starts outlives its use."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec

from ctxleft.codex.binary import command_for, version_in
from ctxleft.codex.config import Table
from ctxleft.codex.dry_run import require_unmanaged
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import object_of

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ERROR = re.compile(r"^error\b:?(.*)", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_CAUSE = re.compile(r"\s*(?:^Caused by:(?:\s+0:)?|^ +\d+:)\s*", re.MULTILINE)
# Codex quotes the line of config.toml that it cannot parse, and that may hold a key.
_QUOTED_SOURCE = re.compile(r"^\s*\d* *\|.*\n?", re.MULTILINE)
_REASON_CHARACTERS = 300
_GRACE_SECONDS = 0.5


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

    def reason(self) -> str:
        """Why it failed, in its own words and on one line."""
        self.stderr.seek(0)
        log = _COLOUR.sub("", self.stderr.read().decode(errors="replace"))
        log = _QUOTED_SOURCE.sub("", log.partition("Stack backtrace:")[0]).strip()
        error = _ERROR.search(log)
        text = _CAUSE.sub(": ", error[1]) if error else log.rpartition("\n")[2]
        lines = dict.fromkeys(text.splitlines())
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
        family = _family(process.pid)
        try:
            _signal(family, signal.SIGTERM)
            _signal(family, signal.SIGCONT)
            deadline = time.monotonic() + _GRACE_SECONDS
            while family and time.monotonic() < deadline:
                time.sleep(0.01)
                family = (family & dict(_parents()).keys()) | _family(process.pid)
        finally:  # also on a second Ctrl-C
            _signal(family, signal.SIGKILL)
            process.kill()

    def _signal(pids: set[int], number: int) -> None:
        for pid in pids:
            with suppress(OSError):
                os.kill(pid, number)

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
        """Every process and its parent, but for those that only wait to be reaped."""
        if sys.platform == "linux":  # where `ps` may not be installed
            for stat in Path("/proc").glob("[0-9]*"):
                with suppress(OSError, IndexError):
                    fields = (stat / "stat").read_bytes().rpartition(b")")[2].split()
                    if fields[0] != b"Z":
                        yield int(stat.name), int(fields[1])
        else:
            with suppress(OSError):
                command = ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "state="]
                table = subprocess.run(command, capture_output=True).stdout
                for fields in map(bytes.split, table.splitlines()):
                    if not fields[-1].startswith(b"Z"):
                        yield int(fields[0]), int(fields[1])


_UNKNOWN_OPTION_STATUS = 2


class Survey(msgspec.Struct, frozen=True):
    version: str
    servers: list[str]
    """The enabled ones, plugins' included."""


class _Server(msgspec.Struct):
    name: str
    enabled: bool = True


def survey(binary: Path, config_options: Sequence[str], timeout: float) -> Survey:
    """The questions run side by side. Raises `CtxleftError` where a dry run would not be safe."""
    deadline = time.monotonic() + timeout
    with ExitStack() as stack:
        listing, startup, version = (
            stack.enter_context(started(command_for(binary, words)))
            for words in (
                [*config_options, "mcp", "list", "--json"],
                ["app-server", "--print-startup-config"],
                ["--version"],
            )
        )
        for child in (version, listing, startup):
            if not child.ends_within(deadline - time.monotonic()):
                raise CtxleftError(f"{binary} gave no answer in {timeout:g} s; see --timeout")
        found = Survey(
            version_in(version.output().decode(errors="replace"), binary), _servers(listing)
        )
        require_unmanaged(_requirements(startup))
    return found


def _servers(child: Child) -> list[str]:
    if child.process.returncode:
        raise CtxleftError(f"Codex failed: {child.reason()}")
    try:
        return [
            s.name for s in msgspec.json.decode(child.output(), type=list[_Server]) if s.enabled
        ]
    except (ValueError, msgspec.DecodeError) as error:
        raise CtxleftError(f"cannot read Codex's list of MCP servers: {error}") from error


def _requirements(child: Child) -> Table:
    if child.process.returncode == _UNKNOWN_OPTION_STATUS:
        return {}  # an older Codex
    try:
        startup = msgspec.json.decode(child.output(), type=Table)
    except (ValueError, msgspec.DecodeError) as error:
        raise CtxleftError(f"Codex failed: {child.reason()}") from error
    return object_of(object_of(startup.get("configRequirements")).get("requirements"))
