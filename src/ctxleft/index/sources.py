"""A fold's result depends on more than its rollout, and holds only while none of that changes.

Stamps are the quick test. Codex rewrites its config all day, though, so where a stamp has moved it
is what the files say that decides.
"""

import os
import zlib
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.store.files import recordings_path
from ctxleft.store.stamps import Stamp, Stamps, stamp, stamps
from ctxleft.window.reading import Configured

if TYPE_CHECKING:
    from ctxleft.codex.config import Settings

_BLOCK_BYTES = 1024 * 1024


class Extent(msgspec.Struct, frozen=True, array_like=True):
    """A file's first `size` bytes had this checksum."""

    path: bytes
    stamp: Stamp = None
    size: int = 0
    checksum: int = 0

    def grown_to(self, size: int) -> "Extent":
        """Reads only the bytes that the extent gains."""
        now, checksum = stamp(self.path), self.checksum
        try:
            with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123
                file.seek(self.size)
                for start in range(self.size, size, _BLOCK_BYTES):
                    if not (block := file.read(min(_BLOCK_BYTES, size - start))):
                        break
                    checksum = zlib.crc32(block, checksum)
        except OSError:
            checksum = -1
        return Extent(self.path, now, size, checksum)

    def is_intact(self) -> bool:
        if self.stamp == stamp(self.path):
            return True
        return Extent(self.path).grown_to(self.size).checksum == self.checksum != -1


class Checksums(NamedTuple):
    names: int = 0
    """The checksum of names covers AGENTS.md, and which media each model takes."""
    recordings: int = 0
    settings: int = 0
    """Settings bear on a reading, but on no count of the past."""


class Sources(msgspec.Struct, array_like=True):
    rollout: Stamp
    parents: list[Extent] = []
    thread_ids: list[str] = []
    directories: list[str | None] = []
    setups: list[Configured] = []
    stamps: Stamps = {}
    """The stamps are of the config, AGENTS.md and the recordings."""
    checksums: Checksums = Checksums()
    is_whole: bool = True
    """A parent that is lost may come back at any time, and in any folder."""

    def all_stamps(self, rollout: str) -> Stamps:
        parents = {parent.path: parent.stamp for parent in self.parents}
        return self.stamps | parents | {os.fsencode(rollout): self.rollout}


class Project(NamedTuple):
    settings: "Settings"
    warnings: list[SessionWarning]
    config_stamps: Stamps
    agents_md_stamps: Stamps


class Surroundings:
    """Surroundings read each config, and each file's stamp, once for any number of rollouts."""

    def __init__(self) -> None:
        self.project = cache(_read_project)
        self._stamp = cache(stamp)

    def look_unchanged(self, sources: Sources) -> bool:
        return all(self._stamp(path) == then for path, then in sources.stamps.items()) and all(
            self._stamp(parent.path) == parent.stamp for parent in sources.parents
        )

    def described(self, sources: Sources) -> Sources:
        """Returns `sources` with the stamps and checksums that its files have now."""
        from ctxleft.codex.compaction import CodexPolicy

        if not sources.directories:
            return sources  # The fold read no config, and counted nothing.
        projects = [self.project(directory) for directory in sources.directories]
        found, latest = self._recordings
        for project in projects:
            found = found | project.config_stamps | project.agents_md_stamps
        media = [
            CodexPolicy(project.settings).input_modalities(setup)
            for project in projects
            for setup in sources.setups
        ]
        checksums = Checksums(
            _checksum([*(project.agents_md_stamps for project in projects), media]),
            _checksum([latest.get(key) for key in ("", *sources.thread_ids)]),
            _checksum([(project.settings, project.warnings) for project in projects]),
        )
        return msgspec.structs.replace(sources, stamps=found, checksums=checksums)

    def may_have_recordings(self, thread_ids: Iterable[str]) -> bool:
        return any(key in self._recordings[1] for key in ("", *thread_ids))

    @cached_property
    def _recordings(self) -> tuple[Stamps, dict[str, object]]:
        """Gives each thread's latest recording. A fault, which bears on all, has the empty key."""
        path = recordings_path()
        found = stamps([path, Path(f"{path}-wal")])
        try:
            path.stat()
        except PermissionError:
            found |= stamps([path.parent])  # A folder that is opened to us changes only this.
        except OSError:
            return found, {}
        from ctxleft.store.recordings import latest_recordings

        try:
            return found, dict(latest_recordings())
        except CtxleftError as error:
            return found, {"": str(error)}


def _read_project(directory: str | None) -> Project:
    from ctxleft.codex.config import config_files, read_settings
    from ctxleft.naming.agents_md import possible_files

    config_stamps = stamps(config_files(directory))
    return Project(*read_settings(directory), config_stamps, stamps(possible_files(directory)))


def _checksum(value: object) -> int:
    return zlib.crc32(ascii(value).encode())
