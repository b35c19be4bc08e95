"""Finds Codex's files, and sees a project as Codex does."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from ctxleft.errors import CtxleftError

ROOT_MARKERS = (".git",)


def codex_homes() -> list[Path]:
    """CODEX_HOME may list several with commas. A folder that exists keeps the commas it has."""
    value = os.environ.get("CODEX_HOME") or "~/.codex"
    if "," not in value:
        return [Path(value).expanduser()]
    names, homes = value.split(","), []
    while names:
        runs = {",".join(names[:count]): count for count in range(len(names), 0, -1)}
        name = next((run for run in runs if os.path.isdir(_folder_named(run))), names[0])  # noqa: PTH112
        homes += [_folder_named(name)] if name.strip() else []
        del names[: runs[name]]
    return list(dict.fromkeys(homes)) or [_folder_named("~/.codex")]


def _folder_named(name: str) -> Path:
    return Path(os.path.expanduser(name.strip())).absolute()  # noqa: PTH111


def codex_home() -> Path:
    """Codex itself takes one home, so its config is that of the first which exists."""
    first, *others = homes = codex_homes()
    return next(filter(os.path.isdir, homes), first) if others else first


def for_codex(environment: Mapping[str, str] | None = None) -> dict[str, str]:
    """Returns the environment, ours by default, with one home in place of a list."""
    found, ours = dict(environment or os.environ), os.environ.get("CODEX_HOME", "")
    is_list = "," in ours and found.get("CODEX_HOME") == ours
    return found | {"CODEX_HOME": str(codex_home())} if is_list else found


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
    head = (git_folder(root) / "HEAD").read_text(encoding="utf-8").strip()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]


def main_checkout(root: Path) -> Path:
    """Returns the repository that `root` is a linked worktree of, or else `root`."""
    git = Path(os.path.realpath(git_folder(root)))  # `resolve` raises for a loop of links
    return git.parents[2] if git.match(".git/worktrees/*") else root


def git_folder(root: Path) -> Path:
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
