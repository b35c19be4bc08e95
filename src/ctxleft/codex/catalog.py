"""The catalog knows which rollouts there are, and which thread each belongs to."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse, islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ctxleft.codex.home import codex_home, codex_homes
from ctxleft.codex.projects import Start
from ctxleft.errors import CtxleftError, SessionWarning

if TYPE_CHECKING:
    from ctxleft.codex.rollout.records import SessionMeta

TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
FOLDERS = ("sessions", "archived_sessions")

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OPENING_LINES = 20
_OPENING_TYPES = frozenset({"session_meta", "response_item", "event_msg", "turn_context"})
# The coarsest file systems keep times to two seconds, so a second change may hide behind a first.
_SETTLING_NS = 2_000_000_000


class Origin(msgspec.Struct, frozen=True, array_like=True):
    """Where a thread was started, and by whom. Appending to its rollout changes neither."""

    cwd: str | None
    is_users: bool
    parent_id: str | None = None
    agent_name: str | None = None
    remote: str | None = None

    @classmethod
    def of(cls, meta: "SessionMeta") -> "Origin":
        return cls(meta.cwd, meta.is_users, meta.parent_id, meta.agent_name, meta.remote)

    @property
    def start(self) -> Start:
        return Start(self.cwd, self.remote)


class Activity(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A rollout's end said this, while the file had this size and time."""

    size: int = 0
    modified_ns: int = 0
    last_line_at: float = 0.0
    """The time is in seconds since 1970. Copying or rewriting the file does not change it."""
    moved_to: str | None = None
    """The latest turn's directory, if the thread was started in another."""
    expanded_size: int | None = None


class RolloutFile(msgspec.Struct, array_like=True):
    location: str
    """The path is kept as text, because making thousands of `Path`s is slow."""
    thread_id: str
    rollout_id: str
    """A file that a revert began has an id other than its thread's."""
    origin: Origin | None = None
    """The origin is None until `read_origin` succeeds."""
    activity: Activity | None = None
    """What `read_activity` last found."""

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def absolute(self) -> str:
        return self.location if os.path.isabs(self.location) else str(self.path.absolute())  # noqa: PTH117

    @property
    def modified_ns(self) -> int:
        try:
            return os.stat(self.location).st_mtime_ns  # noqa: PTH116
        except OSError:
            return 0  # The file was archived after it was listed.

    def read_origin(self) -> Origin | None:
        if self.origin is None:
            with suppress(CtxleftError):
                if meta := read_meta(self.path):
                    self.origin = Origin.of(meta)
        return self.origin

    def read_activity(self) -> Activity:
        """Asks the file for its size and time, since resuming an old thread changes no folder."""
        try:
            status = os.stat(self.location)  # noqa: PTH116
        except OSError:
            return Activity()
        size, modified_ns, known = status.st_size, status.st_mtime_ns, self.activity
        if known and known.size == size and known.modified_ns == modified_ns:
            return known
        from ctxleft.codex.rollout.records import seconds_of
        from ctxleft.codex.rollout.tail import read_tail

        tail, origin = read_tail(self.path), self.read_origin()
        moved_to = None if origin and origin.cwd == tail.cwd else tail.cwd
        last_line_at = seconds_of(tail.timestamp) or 0.0
        self.activity = Activity(size, modified_ns, last_line_at, moved_to, tail.expanded_size)
        return self.activity

    def read_cwd(self) -> str | None:
        """Returns the directory that the thread is working in now."""
        return self.read_activity().moved_to or (self.origin.cwd if self.origin else None)


class Listing(msgspec.Struct, array_like=True):
    """One folder held these."""

    changed_ns: int | None = None
    """The time is None when the folder had changed too recently for it to be trusted."""
    files: list[RolloutFile] = []
    folders: list[str] = []


def ids_in_name(name: str) -> tuple[str, str]:
    """Returns the thread's id and the rollout's. A name that holds none stands for both."""
    found = _UUID.findall(name) or [name.removesuffix(".zst").removesuffix(".jsonl")]
    return found[0], found[-1]


def read_meta(path: Path) -> "SessionMeta | None":
    """Returns the file's first record, or None if that is damaged. Refuses what is no rollout."""
    from ctxleft.codex.rollout.lines import LineReader, lacks_envelopes
    from ctxleft.codex.rollout.records import UNDECODABLE, decode_session_meta

    if not path.is_file():
        cause = "is a folder, not a rollout" if path.is_dir() else "is not a file"
        raise CtxleftError(f"{path} {cause}" if path.exists() else f"no such file: {path}")
    lines = LineReader(path)
    for line, text in islice(lines, _OPENING_LINES):
        if line.type in _OPENING_TYPES:
            try:
                return decode_session_meta(text) if line.type == "session_meta" else None
            except UNDECODABLE:
                return None
    if not path.stat().st_size:
        raise CtxleftError(f"{path} is empty")
    if lacks_envelopes(path):
        raise CtxleftError(f"{path} is too old: ctxleft reads rollouts from Codex 0.45 and later")
    raise CtxleftError(f"{path} is not a Codex rollout, which is JSON Lines in UTF-8")


def newest_folder() -> Path:
    """Codex starts its next file in this folder, unless the day turns first."""
    folder = codex_home() / FOLDERS[0]
    for _ in ("year", "month", "day"):
        with suppress(OSError):
            folder /= max((p.name for p in folder.iterdir() if p.name.isdigit()), default="")
    return folder


def newest_first(files: Iterable[RolloutFile]) -> list[RolloutFile]:
    """Goes by each rollout's last line. The file's own time only breaks a tie."""

    def recency(file: RolloutFile) -> tuple[float, int, str]:
        activity = file.read_activity()
        return activity.last_line_at, activity.modified_ns, file.rollout_id

    return sorted(files, key=recency, reverse=True)


def _fullness(file: RolloutFile) -> tuple[float, bool, int, int]:
    """Compressing, archiving and syncing leave twins, and any of them may be stale or cut short.

    Of equals, the one with the shortest name is the one that Codex writes to.
    """
    activity = file.read_activity()
    size = activity.expanded_size or activity.size
    return activity.last_line_at, bool(file.read_origin()), size, -len(file.path.name)


class Catalog:
    """A catalog lists the rollouts under some folders, once and only when asked."""

    def __init__(self, trees: list[Path], beside: Path | None = None) -> None:
        self.trees = trees
        self.listings: dict[str, Listing] = {}
        """A caller may put an earlier catalog's here, to save listing the unchanged folders."""
        self.warnings: list[SessionWarning] = []
        """Once the folders are listed, this names each one that could not be read."""
        self._beside = beside

    @classmethod
    def at_home(cls) -> "Catalog":
        homes = codex_homes()
        catalog = cls([home / folder for home in homes for folder in FOLDERS])
        if len(homes) > 1:  # The others would pass for all.
            catalog.warnings += [
                SessionWarning("home_missing", f"Left out {home}: there is no such folder.")
                for home in filterfalse(os.path.isdir, homes)
            ]
        return catalog

    @classmethod
    def around(cls, path: Path) -> "Catalog":
        """A file's relatives may be beside it, in its own home, or in the user's."""
        homes = [folder.parent for folder in path.absolute().parents if folder.name in FOLDERS]
        beside = None if homes else path.parent
        homes = list(dict.fromkeys([*homes[:1], *codex_homes()]))
        return cls([home / folder for home in homes for folder in FOLDERS], beside)

    def rollout(self, rollout_id: str) -> Path | None:
        file = self._files.get(rollout_id)
        return file.path if file else None

    def rollouts(self) -> list[RolloutFile]:
        """Returns every rollout once, with those that a revert left behind."""
        return sorted(self._files.values(), key=lambda file: file.rollout_id)

    def threads(self) -> list[RolloutFile]:
        """Returns each thread's current file, the latest written first, and opens none."""
        files = self.by_thread.values()
        return sorted(files, key=lambda file: (file.modified_ns, file.rollout_id), reverse=True)

    @cached_property
    def by_thread(self) -> dict[str, RolloutFile]:
        """Rollout ids sort by time, so the file of a thread's last revert replaces the others."""
        files = self._files.values()
        reverts = [file for file in files if file.rollout_id != file.thread_id]
        reverts.sort(key=lambda file: file.rollout_id)
        return {file.thread_id: file for file in (*files, *reverts)}

    @cached_property
    def _files(self) -> dict[str, RolloutFile]:
        earlier, self.listings = self.listings, {}
        found: list[RolloutFile] = []
        if self._beside:
            with suppress(OSError):  # A parent that is lost this way has its own warning.
                found += _list_folder(str(self._beside), self._beside.stat(), Listing()).files
        for tree in self.trees:
            found += self._files_under(tree, earlier)
        files: dict[str, RolloutFile] = {}
        for file in found:
            twin = files.get(file.rollout_id)
            files[file.rollout_id] = max(twin, file, key=_fullness) if twin else file
        return files

    def _files_under(self, tree: Path, earlier: dict[str, Listing]) -> Iterator[RolloutFile]:
        """Follows links, but to no folder twice, and not up to one that holds the tree."""
        seen, waiting = set(_folders_above(tree)), [str(tree)]
        while waiting:
            folder = waiting.pop()
            try:
                # Going through the folder proves that its files can be reached.
                status = os.stat(folder + os.sep + os.curdir)  # noqa: PTH116
                if (identity := _identity(folder, status)) in seen:
                    continue
                seen.add(identity)
                listing = _list_folder(folder, status, earlier.get(folder) or Listing())
            except OSError as error:
                if not isinstance(error, FileNotFoundError) or os.path.lexists(folder):
                    message = f"Left out the folder {folder}: {error.strerror or error}."
                    self.warnings.append(SessionWarning("folder_unreadable", message))
                continue
            self.listings[folder] = listing
            yield from listing.files
            waiting += reversed(listing.folders)


def _identity(folder: str, status: os.stat_result) -> object:
    """Some network drives do not number their files."""
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)


def _folders_above(tree: Path) -> Iterator[object]:
    with suppress(OSError):
        for folder in Path(os.path.realpath(tree)).parents:
            yield _identity(str(folder), folder.stat())


def _list_folder(folder: str, status: os.stat_result, earlier: Listing) -> Listing:
    changed_ns = max(status.st_mtime_ns, status.st_ctime_ns)
    if changed_ns == earlier.changed_ns:
        return earlier
    listing = Listing(changed_ns if time.time_ns() - changed_ns > _SETTLING_NS else None)
    known = {file.location: file for file in earlier.files}
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        is_rollout = entry.name.endswith((".jsonl", ".jsonl.zst"))
        # A broken link may lead to a disk that is not mounted, so it is kept for a warning.
        is_folder = not is_rollout if _is_broken_link(entry) else entry.is_dir()
        if is_folder:
            listing.folders.append(entry.path)
        elif is_rollout:
            listing.files.append(known.get(entry.path) or RolloutFile(entry.path, *_ids(entry)))
    return listing


def _is_broken_link(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and not os.path.exists(entry)  # noqa: PTH110


def _ids(entry: os.DirEntry[str]) -> tuple[str, str]:
    if not _UUID.search(entry.name):  # Someone renamed the file.
        with suppress(CtxleftError):
            if meta := read_meta(Path(entry)):
                return meta.id, meta.id
    return ids_in_name(entry.name)
