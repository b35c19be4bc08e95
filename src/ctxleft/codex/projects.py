"""A project is a repository: its remote's URL, else its main checkout, else its directory.

A rollout records only the remote of the directory that it began in. The disk tells the rest, and
where a checkout is gone or was on another machine, its path and the other sessions do.
"""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.codex.home import git_folder, main_checkout

_SCHEME = r"[a-z][a-z0-9+]+://"
_REMOTE = (
    r"(?:ssh\.|altssh\.|www\.)?([\w.-]+)(?::\d+(?=/))?[:/](?:v3/|scm/)?([\w.~%+/ -]+)(?:[?#].*)?"
)
_ORIGIN = r'(?m)^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)'
# The Codex app runs each thread in $CODEX_HOME/worktrees/ID/NAME, and deletes the old ones.
_APP_WORKTREE = r"(?:\.codex/worktrees/[^/]+|/[^./][^/]*/worktrees/[0-9a-f]{4})/[^/]+$"
_NESTED_WORKTREE = r"/\.(?:[^/]+/)?worktrees/[^/]+$"
_IGNORES_CASE = re.compile(r"[A-Za-z]:|//|/mnt/[a-z](?=/|$)|/Users/|~")
_HOME = r"^(?:/home|/users|[a-z]:/users)/[^/]+"
_ROOTED = r"[/~…$]|[A-Za-z]:"


class Start(msgspec.Struct, frozen=True, gc=False):
    """A session began in this directory, whose remote is as `remote_name` gives it."""

    directory: str | None
    remote: str | None = None


class Site(msgspec.Struct, frozen=True, gc=False):
    """A directory lies in this project, at this folder from the root of its checkout."""

    project: str
    root: str
    folder: str
    is_repository: bool


def remote_name(url: object) -> str | None:
    """Gives all of a repository's URLs one spelling, which holds no credentials."""
    if not isinstance(url, str):
        return None
    text = url.strip().removeprefix("file://")
    if re.match(r"/|[A-Za-z]:[/\\]", text) and "@" not in text:
        return text.rstrip("/\\").removesuffix(".git").rstrip("/\\") or None
    found = re.fullmatch(_REMOTE, re.sub(_SCHEME, "", text.lower()).rpartition("@")[2])
    if not found or ":" not in text:
        return None
    path = found[2].strip("/").removesuffix(".git").replace("/_git/", "/").strip("/.")
    return f"{found[1]}/{path}" if path else None


def short_names(projects: Iterable[str]) -> dict[str, str]:
    """Names each project by as little of its end as tells it from the others."""
    endings = {project: _endings(project) for project in sorted(set(projects))}
    uses = Counter(each.lower() for own in endings.values() for each in own)
    return {
        project: next((each for each in own if uses[each.lower()] == 1), project)
        for project, own in endings.items()
    }


def projects_named(name: str, projects: Iterable[str]) -> list[str]:
    """Takes a project's short name, any longer end of it, or its remote's URL."""
    wanted, known = _slashed(remote_name(name) or name).lower(), sorted(set(projects))
    exact = [each for each in known if each == name or _key(each) == _key(name)]
    return exact or [
        each for each in known if wanted in map(str.lower, [_slashed(each), *_endings(each)])
    ]


class Projects:
    """Projects look at each directory once, so make others for the next question."""

    def __init__(self, starts: Iterable[Start]) -> None:
        self._starts = sorted({(s.directory, s.remote or "") for s in starts if s.directory})
        self._remotes = {_key(place): remote for place, remote in self._starts if remote}
        self._spellings = {_key(place): place for place, _ in reversed(self._starts)}
        self._site, self._has_git = cache(self._find), cache(_has_git)
        self._repository_on_disk = cache(_repository_on_disk)
        self.file = cache(self._file)

    def site(self, directory: str, start: Start | None = None) -> Site:
        """`start` is that of the session which ran a turn in `directory`."""
        if not (start and start.directory):
            return self._site(directory, "")
        first = self._site(start.directory, start.remote or "")
        if directory == start.directory:
            return first
        there = self._site(directory, "")
        is_nested = there.is_repository and len(there.root) > len(first.root)
        if first.is_repository and is_within(directory, first.root) and not is_nested:
            return replace(first, folder=_from(first.root, directory))
        return there

    def _file(self, name: str, project: str, folder: str) -> tuple[str, str | None]:
        """Takes a file as named from a project's folder, and names it from its project's root."""
        path = _slashed(name)
        if not re.match(_ROOTED, path):
            return posixpath.normpath(posixpath.join(folder, path)), project
        for root in _folders(path):
            if owner := self._by_root.get(_key(root)):
                return _from(root, path) or ".", owner
        return name, None

    @cached_property
    def _by_root(self) -> dict[str, str]:
        """A file's label has ~ for the home folder, which is no one project's."""
        sites = (self._site(place, remote) for place, remote in self._starts)
        roots = {_key(site.root): site.project for site in sites if site.is_repository}
        short = {re.sub(_HOME, "~", root).lower(): project for root, project in roots.items()}
        return {root: project for root, project in (short | roots).items() if root != "~"}

    def _find(self, directory: str, remote: str) -> Site:
        folders = list(_folders(directory))
        # What lies above a deleted checkout may be another repository.
        asks_disk = not remote or os.path.isdir(directory)  # noqa: PTH112
        root = next((each for each in folders if self._is_root(each, asks_disk)), None)
        if root:
            project = remote or self._project_at(root) or self._project_by_name(root)
            return Site(project, root, _from(root, directory), is_repository=True)
        remote = remote or next(filter(None, map(self._remotes.get, map(_key, folders))), "")
        if not remote:
            spelling = self._spellings.setdefault(_key(directory), directory)
            return Site(spelling, folders[0], "", is_repository=False)
        begun_in = [each for each in folders if self._remotes.get(_key(each)) == remote]
        above = _folders(begun_in[-1] if begun_in else directory)
        root = next((each for each in above if _name(each) == _name(remote)), None)
        root = root or (begun_in[-1] if begun_in else folders[0])
        return Site(remote, root, _from(root, directory), is_repository=True)

    def _is_root(self, folder: str, asks_disk: bool) -> bool:
        is_worktree = "worktrees/" in folder and (
            re.search(_APP_WORKTREE, folder) or self._host(folder)
        )
        return bool(is_worktree) or (asks_disk and self._has_git(folder))

    def _host(self, folder: str) -> str | None:
        """Returns the checkout that keeps this worktree in a hidden folder of its own."""
        host, is_nested = re.subn(_NESTED_WORKTREE, "", folder)
        return host if is_nested and (_key(host) in self._remotes or self._has_git(host)) else None

    def _project_at(self, root: str) -> str | None:
        if self._has_git(root):
            main, remote = self._repository_on_disk(root)
            spelling = self._spellings.setdefault(_key(main), main)
            return remote or self._remotes.get(_key(main)) or spelling
        host = self._host(root)
        return self._remotes.get(_key(root)) or (host and self._project_at(host))

    def _project_by_name(self, worktree: str) -> str:
        """The app names a worktree after its checkout, which is enough if only one has the name."""
        namesakes = self._namesakes.get(_name(worktree), set())
        if len(namesakes) == 1:
            return next(iter(namesakes))
        worktrees, _, name = worktree.rsplit("/", 2)
        return f"{worktrees}/*/{name}"

    @cached_property
    def _namesakes(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for place, remote in self._starts:
            folders = _folders(place)
            if root := next((each for each in folders if re.search(_APP_WORKTREE, each)), None):
                project = remote or self._project_at(root)
            else:
                site = self._site(place, remote)
                project, root = site.project, site.root
            found.setdefault(_name(root), set()).update(filter(None, [project]))
        return found


def is_within(path: str, folder: str) -> bool:
    """Both paths are absolute, or both start from the root of a checkout."""
    return not folder or f"{_key(path)}/".startswith(_key(folder).rstrip("/") + "/")


def _has_git(folder: str) -> bool:
    return os.path.isabs(folder) and os.path.exists(f"{folder}/.git")  # noqa: PTH110, PTH117


def _repository_on_disk(root: str) -> tuple[str, str | None]:
    """Returns the main checkout and its remote. Git's own files say both, and far sooner."""
    main = Path(root)
    try:
        main = Path(os.path.realpath(main_checkout(main)))
        git = git_folder(main)
        if (git / "commondir").is_file():  # A bare repository has worktrees, but no checkout.
            main = git = Path(os.path.realpath(git)).parents[1]
        config = (git / "config").read_text(encoding="utf-8", errors="replace")
    except (OSError, ValueError, IndexError):
        return str(main), None
    origin = re.search(_ORIGIN, config)
    return str(main), remote_name(origin and origin[1])


def _slashed(path: str) -> str:
    return path.replace("\\", "/").rstrip("/") or "/"


def _key(path: str) -> str:
    """Spells a folder one way. Windows and macOS ignore case, and WSL has C: at /mnt/c."""
    path = _slashed(path)
    if not _IGNORES_CASE.match(path):
        return path
    return re.sub(r"^/mnt/([a-z])(?=/|$)", r"\1:", path.lower())


def _folders(path: str) -> Iterator[str]:
    """Yields the path, and then each folder above it."""
    path = _slashed(path)
    while path:
        yield path
        path = path.rpartition("/")[0]


def _from(root: str, path: str) -> str:
    depth = 0 if path == root else _key(path).count("/") - _key(root).count("/")
    return "/".join(_slashed(path).split("/")[-depth:]) if depth > 0 else ""


def _name(path: str) -> str:
    return _slashed(path).rpartition("/")[2].lower()


def _endings(project: str) -> list[str]:
    names = _slashed(project).strip("/").split("/")
    return ["/".join(names[-count:]) or project for count in range(1, len(names) + 1)]
