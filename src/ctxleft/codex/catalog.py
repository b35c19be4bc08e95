"""Which rollouts there are, and which thread each belongs to."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

import msgspec

from ctxleft.codex.home import codex_home
from ctxleft.codex.rollout.lines import LineReader
from ctxleft.codex.rollout.records import UNDECODABLE, SessionMeta, decode_session_meta
from ctxleft.errors import CtxleftError

FOLDERS = ("sessions", "archived_sessions")

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OPENING_LINES = 20
_OPENING_TYPES = frozenset({"session_meta", "response_item", "event_msg", "turn_context"})


class RolloutFile(msgspec.Struct, frozen=True):
    path: Path
    thread_id: str
    rollout_id: str
    """Differs from the thread's id in the file that a revert began."""
    modified_ns: int


def ids_in_name(name: str) -> tuple[str, str]:
    """The thread's id and the rollout's. A name that holds none stands for both."""
    found = _UUID.findall(name) or [name.removesuffix(".zst").removesuffix(".jsonl")]
    return found[0], found[-1]


def read_meta(path: Path) -> SessionMeta | None:
    """The file's own first record, or None if that is damaged. Refuses what is no rollout."""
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
    raise CtxleftError(f"{path} is not a Codex rollout, which is JSON Lines in UTF-8")


def newest_folder() -> Path:
    """Where Codex starts its next file, unless the day turns first."""
    folder = codex_home() / FOLDERS[0]
    for _ in ("year", "month", "day"):
        with suppress(OSError):
            folder /= max((p.name for p in folder.iterdir() if p.name.isdigit()), default="")
    return folder


class Catalog:
    """The rollouts under some folders, listed once and only when asked."""

    def __init__(self, trees: list[Path], beside: Path | None = None) -> None:
        self.trees = trees
        self._beside = beside

    @classmethod
    def at_home(cls) -> "Catalog":
        return cls([codex_home() / folder for folder in FOLDERS])

    @classmethod
    def around(cls, path: Path) -> "Catalog":
        """Where the relatives of a file may be: beside it, in its own home, and in the user's."""
        homes = [folder.parent for folder in path.absolute().parents if folder.name in FOLDERS]
        homes = list(dict.fromkeys([*homes[:1], codex_home()]))
        return cls([home / folder for home in homes for folder in FOLDERS], beside=path.parent)

    def rollout(self, rollout_id: str) -> Path | None:
        file = self._files.get(rollout_id)
        return file.path if file else None

    def threads(self) -> list[RolloutFile]:
        """Each thread's current file, the latest written first."""
        # Rollout ids sort by time, so the last revert's file replaces the others.
        in_order = sorted(
            self._files.values(), key=lambda f: (f.rollout_id != f.thread_id, f.rollout_id)
        )
        current = {file.thread_id: file for file in in_order}
        return sorted(current.values(), key=lambda f: (f.modified_ns, f.rollout_id), reverse=True)

    @cached_property
    def _files(self) -> dict[str, RolloutFile]:
        entries = list(_scan(self._beside, deep=False)) if self._beside else []
        entries += [entry for tree in self.trees for entry in _scan(tree, deep=True)]
        files: dict[str, RolloutFile] = {}
        # Resuming restores a plain file, so it is newer than its compressed twin.
        for entry in sorted(entries, key=lambda entry: entry.name.endswith(".zst")):
            path, (thread_id, rollout_id) = Path(entry), _ids_of(entry)
            try:
                # On Windows the entry's own `stat` lags behind a file that is still open.
                modified = path.stat().st_mtime_ns
            except OSError:
                continue  # archived since it was listed
            files.setdefault(rollout_id, RolloutFile(path, thread_id, rollout_id, modified))
        return files


def _ids_of(entry: os.DirEntry[str]) -> tuple[str, str]:
    if not _UUID.search(entry.name):  # someone renamed it
        with suppress(CtxleftError):
            if meta := read_meta(Path(entry)):
                return meta.id, meta.id
    return ids_in_name(entry.name)


def _scan(folder: Path, *, deep: bool) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        return
    for entry in entries:
        if entry.name.endswith((".jsonl", ".jsonl.zst")):
            yield entry
        elif deep and entry.is_dir(follow_symlinks=False):
            yield from _scan(Path(entry), deep=True)
