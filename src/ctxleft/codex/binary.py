"""Finds the Codex program, and puts questions to it."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ctxleft.errors import CtxleftError

TIMEOUT_SECONDS = 30.0
VERSION_TIMEOUT_SECONDS = 10.0

_VERSION_LINE = re.compile(r"^codex\S* v?(\d+\.\d+\.\d+[\w.+-]*)", re.MULTILINE)
# On Windows npm installs a batch file, and cmd.exe acts on these even inside an argument.
_BATCH_SUFFIXES = (".cmd", ".bat")
_READ_BY_CMD = re.compile(r"[%&|<>^\r\n]")
_BEHIND_BATCH_FILE = "node_modules/@openai/codex/node_modules/@openai/*/vendor/*/bin/codex.exe"


def find_codex(given: str | None = None) -> Path:
    """`given` is the value of --codex: a path, or a name on PATH."""
    found = shutil.which(given or "codex")
    if found:
        path = Path(found).absolute()
        return next(path.parent.glob(_BEHIND_BATCH_FILE), path) if _is_batch_file(path) else path
    if given:
        raise CtxleftError(f"{given} is not a program that can be run")
    raise CtxleftError("codex is not on PATH: say where it is with --codex PATH")


def command_for(binary: Path, arguments: Sequence[str]) -> list[str]:
    if _is_batch_file(binary) and any(map(_READ_BY_CMD.search, arguments)):
        raise CtxleftError(f"{binary} would garble these arguments: name codex.exe with --codex")
    return [str(binary), *arguments]


def ask(binary: Path, *arguments: str, timeout: float = TIMEOUT_SECONDS) -> str:
    """Both of its outputs. Never show them: `login status` quotes part of the key."""
    # A file and not a pipe: the child of npm's launcher would hold a pipe open past the time-out.
    with tempfile.TemporaryFile() as output:
        try:
            subprocess.run(
                command_for(binary, arguments),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired as error:
            raise CtxleftError(f"{binary} gave no answer in {timeout:g} seconds") from error
        except OSError as error:
            raise CtxleftError(f"cannot run {binary}: {error.strerror or error}") from error
        output.seek(0)
        return output.read().decode(errors="replace")


def codex_version(binary: Path) -> str:
    return version_in(ask(binary, "--version", timeout=VERSION_TIMEOUT_SECONDS), binary)


def version_in(answer: str, binary: Path) -> str:
    match = _VERSION_LINE.search(answer)
    if not match:
        raise CtxleftError(f"{binary} --version does not name a version of Codex")
    return match[1]


def _is_batch_file(path: Path) -> bool:
    return path.suffix.lower() in _BATCH_SUFFIXES
