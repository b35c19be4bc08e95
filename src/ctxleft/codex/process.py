"""Finds the Codex program, and runs it so that nothing it starts outlives its use."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ctxleft.codex.home import codex_home, for_codex
from ctxleft.errors import CtxleftError
from ctxleft.ownership import left_to_its_user

TIMEOUT_SECONDS = 30.0
VERSION_TIMEOUT_SECONDS = 10.0

_VERSION_LINE = re.compile(r"^codex\S* v?(\d+\.\d+\.\d+[\w.+-]*)", re.MULTILINE)
# On Windows npm installs a batch file, and cmd.exe acts on these even inside an argument.
_BATCH_SUFFIXES = (".cmd", ".bat")
_READ_BY_CMD = re.compile(r"[%&|<>^\r\n]")
_BEHIND_BATCH_FILE = "node_modules/@openai/codex/node_modules/@openai/*/vendor/*/bin/codex.exe"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ERROR = re.compile(r"^error\b:?(.*)", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_CAUSE = re.compile(r"\s*(?:^Caused by:(?:\s+0:)?|^ +\d+:)\s*", re.MULTILINE)
# Codex quotes the line of config.toml that it cannot parse, and that may hold a key.
_QUOTED_SOURCE = re.compile(r"^\s*\d* *\|.*\n?", re.MULTILINE)
_REASON_CHARACTERS = 300
_GRACE_SECONDS = 0.5


def find_codex(given: str | None = None) -> Path:
    """`given` is the value of --codex: a path, or a name on PATH."""
    found = shutil.which(given or "codex")
    if found:
        path = Path(found).absolute()
        is_batch_file = path.suffix.lower() in _BATCH_SUFFIXES
        return next(path.parent.glob(_BEHIND_BATCH_FILE), path) if is_batch_file else path
    if given:
        raise CtxleftError(f"{given} is not a program that can be run")
    raise CtxleftError("codex is not on PATH: say where it is with --codex PATH")


def command_for(binary: Path, arguments: Sequence[str]) -> list[str]:
    if binary.suffix.lower() in _BATCH_SUFFIXES and any(map(_READ_BY_CMD.search, arguments)):
        raise CtxleftError(f"{binary} would garble these arguments: name codex.exe with --codex")
    return [str(binary), *arguments]


def ask(binary: Path, *arguments: str, timeout: float = TIMEOUT_SECONDS) -> str:
    """Returns both outputs. Never show them: `login status` quotes part of the key."""
    with started(command_for(binary, arguments)) as child:
        if not child.ends_within(timeout):
            raise CtxleftError(f"{binary} gave no answer in {timeout:g} seconds")
        return f"{child.output()}\n{_text_of(child.stderr)}"


def codex_version(binary: Path) -> str:
    return version_in(ask(binary, "--version", timeout=VERSION_TIMEOUT_SECONDS), binary)


def version_in(answer: str, binary: Path) -> str:
    match = _VERSION_LINE.search(answer)
    if not match:
        raise CtxleftError(f"{binary} --version does not name a version of Codex")
    return match[1]


@dataclass
class Child:
    process: "subprocess.Popen[bytes]"
    stdout: IO[bytes]
    stderr: IO[bytes]

    def ends_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(seconds, 0))
        return self.process.returncode is not None

    def output(self) -> str:
        return _text_of(self.stdout)

    def reason(self) -> str:
        """Says why Codex failed, in its own words and on one line."""
        log = _COLOUR.sub("", _text_of(self.stderr))
        log = _QUOTED_SOURCE.sub("", log.partition("Stack backtrace:")[0]).strip()
        error = _ERROR.search(log)
        text = _CAUSE.sub(": ", error[1]) if error else log.rpartition("\n")[2]
        lines = dict.fromkeys(text.splitlines())
        return " ".join(" ".join(lines).split())[:_REASON_CHARACTERS] or "it gave no reason"


@contextmanager
def started(
    command: Sequence[str],
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    *,
    converses: bool = False,
) -> Iterator[Child]:
    """A child that `converses` has unbuffered pipes for its standard input and output."""
    with (
        left_to_its_user(codex_home()),  # Even `--version` makes folders there.
        # The outputs go to files, since a grandchild could hold a pipe open.
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        try:
            process = subprocess.Popen(
                command,
                env=for_codex(env),
                cwd=cwd,
                bufsize=0,
                stdin=subprocess.PIPE if converses else subprocess.DEVNULL,
                stdout=subprocess.PIPE if converses else stdout,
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


def _text_of(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read().decode(errors="replace")


def _session_leader(pid: int) -> int:
    """Windows has no sessions, so there each process stands for itself."""
    if sys.platform == "win32":
        return pid
    return os.getsid(pid)


def _end_family(process: "subprocess.Popen[bytes]") -> None:
    """Codex gives each MCP server a process group of its own, so one signal is not enough."""
    import psutil

    def family_with(known: set[psutil.Process]) -> set[psutil.Process]:
        """Returns those alive among `known`, Codex's session, and the descendants of either."""
        found = set()
        for each in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                is_member = _session_leader(each.pid) == process.pid or each in known
                if is_member and each.status() != psutil.STATUS_ZOMBIE:
                    found |= {each, *each.children(recursive=True)}
        return found

    def tell_all(order: Callable[[psutil.Process], None]) -> None:
        for member in family:
            with suppress(psutil.Error):
                order(member)

    family: set[psutil.Process] = set()
    try:
        family = family_with(family)
        tell_all(psutil.Process.suspend)  # Otherwise they could start more while we look.
        family = family_with(family)
        tell_all(psutil.Process.terminate)
        tell_all(psutil.Process.resume)
        deadline = time.monotonic() + _GRACE_SECONDS
        while family and time.monotonic() < deadline:
            time.sleep(0.01)
            family = family_with(family)
    finally:  # A second Ctrl-C must not leave them running.
        tell_all(psutil.Process.kill)
        process.kill()
