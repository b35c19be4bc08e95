"""Where Codex keeps its files."""

import os
from pathlib import Path


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()


def repository_root(directory: Path) -> Path | None:
    """Codex takes a project to end at the nearest `.git`."""
    return next((d for d in (directory, *directory.parents) if (d / ".git").exists()), None)


def project_folders(directory: Path) -> list[Path]:
    """From the repository's root down to `directory`: where Codex looks for a project's files."""
    root = repository_root(directory) or directory
    return [*reversed(directory.parents), directory][len(root.parents) :]


def git_branch(directory: Path) -> str | None:
    root = repository_root(directory)
    if root is None:
        return None
    git = root / ".git"
    if git.is_file():  # a worktree
        git = root / git.read_text(encoding="utf-8").removeprefix("gitdir:").strip()
    head = (git / "HEAD").read_text(encoding="utf-8").strip()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]
