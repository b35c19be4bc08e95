"""The project's virtual environment, made and kept up to date on demand."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / os.environ.get("CTXLEFT_VENV", ".venv")
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def prepare(extra=None):
    """Install the project unless this very pyproject.toml was installed already."""
    pyproject = (ROOT / "pyproject.toml").read_bytes()
    stamp = VENV / f"installed-{extra or 'base'}.toml"
    if stamp.exists() and stamp.read_bytes() == pyproject:
        return
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs on whatever Python the user has)
        sys.exit("ctxleft needs Python 3.11 or later")
    print(f"Installing into {VENV}", file=sys.stderr)
    if not PYTHON.with_stem("pip").exists():  # the last thing that venv makes
        _set_up(sys.executable, "-m", "venv", VENV)
    _set_up(PYTHON, "-m", "pip", "install", "--quiet", "-e", f".[{extra}]" if extra else ".")
    stamp.write_bytes(pyproject)


def hand_over(*command):
    """Become `command`, so that signals and the exit status are its own."""
    if os.name == "nt":  # where exec returns to the shell before the command ends
        sys.exit(subprocess.call(command))
    os.execvp(command[0], command)


def _set_up(*command):
    # stdout is kept for ctxleft's data.
    if status := subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
        sys.exit(status)
