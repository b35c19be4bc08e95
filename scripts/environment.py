"""Make or update the project's virtual environment: python scripts/environment.py [EXTRA ...]"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / os.environ.get("CTXLEFT_VENV", ".venv")
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def prepare(*extras):
    """Install the project unless this very pyproject.toml was installed already."""
    pyproject = (ROOT / "pyproject.toml").read_bytes()
    stamps = [VENV / f"installed-{name}.toml" for name in ("base", *extras)]
    if all(stamp.exists() and stamp.read_bytes() == pyproject for stamp in stamps):
        return
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs on whatever Python the user has)
        sys.exit("ctxleft needs Python 3.11 or later")
    print(f"Installing into {VENV}", file=sys.stderr)
    if not PYTHON.with_stem("pip").exists():  # the last thing that venv makes
        _set_up(sys.executable, "-m", "venv", VENV)
    project = f".[{','.join(extras)}]" if extras else "."
    _set_up(PYTHON, "-m", "pip", "install", "--quiet", "-e", project)
    for stamp in stamps:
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


if __name__ == "__main__":
    prepare(*sys.argv[1:])
