"""Finds Codex's files, and sees a project as Codex does."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from ctxleft.errors import CtxleftError

ROOT_MARKERS = (".git",)


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()


def working_directory() -> Path:
    """A deleted directory keeps the name that the shell has for it, and so its sessions."""
    try:
        return Path.cwd()
    except OSError as error:
        if (named := Path(os.environ.get("PWD", ""))).is_absolute():
            return named
        raise CtxleftError("the current directory no longer exists") from error


def repository_root(directory: Path, markers: Sequence[str] = ROOT_MARKERS) -> Path | None:
    """Codex takes a project to end at the nearest folder that holds one of `markers`."""
    for folder in (directory, *directory.parents):
        # `Path` would raise in a folder that may not be searched.
        if any(os.path.exists(folder / marker) for marker in markers):  # noqa: PTH110
            return folder
    return None


def project_folders(directory: Path, markers: Sequence[str] = ROOT_MARKERS) -> list[Path]:
    """Codex looks for a project's files from the repository's root down to `directory`."""
    root = repository_root(directory, markers) or directory
    return [*reversed(directory.parents), directory][len(root.parents) :]


def git_branch(directory: Path) -> str | None:
    root = repository_root(directory)
    if root is None:
        return None
    head = (_git_folder(root) / "HEAD").read_text(encoding="utf-8").strip()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]


def main_checkout(root: Path) -> Path:
    """Returns the repository that `root` is a linked worktree of, or else `root`."""
    git = Path(os.path.realpath(_git_folder(root)))  # `resolve` raises for a loop of links
    return git.parents[2] if git.match(".git/worktrees/*") else root


def _git_folder(root: Path) -> Path:
    git = root / ".git"
    if not os.path.isfile(git):  # noqa: PTH113
        return git
    return root / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()


def ordinary_path(path: str) -> str:
    r"""Drops the `\\?\` that Rust puts before a resolved path on Windows."""
    return path.replace("\\\\?\\UNC\\", "\\\\", 1).removeprefix("\\\\?\\")


@lru_cache(maxsize=64)  # Every item of a rollout asks.
def version_numbers(name: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d{1,9}", name)[:3])


def is_at_least(version: str, oldest: str) -> bool:
    numbers = version_numbers(version)
    built_from_source = numbers == (0, 0, 0)
    return built_from_source or numbers >= version_numbers(oldest)
