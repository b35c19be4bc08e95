"""Puts a question to the Codex program."""

import subprocess
import tempfile
from pathlib import Path

from ctxleft.errors import CtxleftError

TIMEOUT_SECONDS = 30.0


def ask(binary: Path, *arguments: str) -> str:
    """Both of its outputs. Never show them: `login status` quotes part of the key."""
    # A file and not a pipe: the child of npm's launcher would hold a pipe open past the time-out.
    with tempfile.TemporaryFile() as output:
        try:
            subprocess.run(
                [binary, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise CtxleftError(f"{binary} gave no answer in {TIMEOUT_SECONDS:g} seconds") from error
        except OSError as error:
            raise CtxleftError(f"cannot run {binary}: {error.strerror or error}") from error
        output.seek(0)
        return output.read().decode(errors="replace")
