"""Finds the Codex program, and asks it for its version."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from ctxleft.errors import CtxleftError

VERSION_TIMEOUT_SECONDS = 10.0
_VERSION_LINE = re.compile(rb"^codex\S* v?(\d+\.\d+\.\d+[\w.+-]*)", re.MULTILINE)


def find_codex(given: str | None = None) -> Path:
    """`given` is the value of --codex: a path, or a name on PATH."""
    found = shutil.which(given or "codex")
    if found:
        return Path(found).absolute()
    if given:
        raise CtxleftError(f"{given} is not a program that can be run")
    raise CtxleftError("codex is not on PATH: say where it is with --codex PATH")


def codex_version(binary: Path) -> str:
    # A file and not a pipe: the child of npm's launcher would hold a pipe open past the time-out.
    with tempfile.TemporaryFile() as output:
        try:
            subprocess.run(
                [binary, "--version"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                timeout=VERSION_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise CtxleftError(
                f"{binary} --version gave no answer in {VERSION_TIMEOUT_SECONDS:g} seconds"
            ) from error
        except OSError as error:
            raise CtxleftError(f"cannot run {binary}: {error.strerror or error}") from error
        output.seek(0)
        match = _VERSION_LINE.search(output.read(4096))
    if not match:
        raise CtxleftError(f"{binary} --version does not name a version of Codex")
    return match[1].decode()
