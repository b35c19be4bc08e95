"""Runs ctxleft in the environment and project of a `support.codex.Codex`."""

import os
import time
from pathlib import Path


def enter(codex, monkeypatch):
    """After this, `support.cli.run` and `Prober` see what that Codex sees, and nothing more."""
    for name in [name for name in os.environ if not name.startswith("PYTEST")]:
        monkeypatch.delenv(name)
    for name, value in codex.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(codex.project)


def has_ended(pid_file):
    """A killed process takes a moment to go, and in a container may never be reaped."""
    pid = int(pid_file.read_text())
    for _ in range(100):
        try:
            os.kill(pid, 0)
            if Path("/proc").is_dir() and b") Z " in Path(f"/proc/{pid}/stat").read_bytes():
                return True
        except (ProcessLookupError, FileNotFoundError):
            return True
        time.sleep(0.02)
    return False
