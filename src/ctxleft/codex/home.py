"""Where Codex keeps its files."""

import os
from pathlib import Path


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()


def repository_root(directory: Path) -> Path | None:
    """Codex takes a project to end at the nearest `.git`."""
    return next((d for d in (directory, *directory.parents) if (d / ".git").exists()), None)
