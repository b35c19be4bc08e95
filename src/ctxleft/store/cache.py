"""Results are kept until the files that they were computed from change.

The cache never fails: an entry that cannot be read or written is a miss.
"""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from ctxleft import version
from ctxleft.store.files import cache_directory, make_folder, write_atomically

T = TypeVar("T")

Stamp = tuple[int, ...] | None
Stamps = dict[bytes, Stamp]

_MAIN_SECTION = "entries"
_MAX_ENTRIES = 500
_EDGE_BYTES = 16 * 1024
_OWN_CODE = Path(version.__file__).parent


class _Entry(msgspec.Struct, Generic[T]):
    key: bytes
    code: bytes
    stamps: Stamps
    value: T


def stamp(path: bytes | str | Path) -> Stamp:
    """A stamp changes whenever the file is written or replaced. A missing file has none."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def stamps(paths: Iterable[Path]) -> Stamps:
    """Take them before reading the files."""
    return {os.fsencode(path): stamp(path) for path in paths}


def are_current(taken: Stamps) -> bool:
    return all(stamp(path) == then for path, then in taken.items())


class Extent(msgspec.Struct, frozen=True):
    """This holds enough of a file to tell later whether it has only grown."""

    stamp: Stamp
    edges: bytes

    @classmethod
    def of(cls, path: Path) -> "Extent":
        now = stamp(path)
        return cls(now, _edges(path, now[0]) if now else b"")

    def is_start_of(self, path: Path) -> bool:
        then, now = self.stamp, stamp(path)
        if then == now or not (then and now):
            return then == now
        return now[0] > then[0] and _edges(path, then[0]) == self.edges


def _edges(path: Path, size: int) -> bytes:
    """Returns a checksum of the first and last stretch of the file's first `size` bytes."""
    length = min(size, _EDGE_BYTES)
    try:
        with path.open("rb", buffering=0) as file:
            opening = file.read(length)
            file.seek(size - length)
            return _checksum(opening + file.read(length))
    except OSError:
        return b""


class Section:
    """A section has a limit of its own, so that its many entries do not evict another's few.

    Make one for each batch of work: it looks at its folder's size only once.
    """

    def __init__(self, name: str, max_entries: int) -> None:
        _remove_first_release_entries()
        self._folder = cache_directory() / name
        self._max_entries = max_entries
        self._code = _code_checksum()
        self._room: int | None = None

    def load(self, key: str, kind: type[T]) -> T | None:
        try:
            stored = self._path(key).read_bytes()
            if stored[:4] != _checksum(stored[4:]):
                return None
            entry: _Entry[T] = msgspec.msgpack.decode(stored[4:], type=_Entry[kind])  # type: ignore[valid-type]
        except (OSError, ValueError):
            return None
        is_ours = entry.key == _qualified(key) and entry.code == self._code
        return entry.value if is_ours and are_current(entry.stamps) else None

    def save(self, key: str, sources: Stamps, value: object) -> None:
        with suppress(OSError, ValueError, OverflowError):
            data = msgspec.msgpack.encode(_Entry(_qualified(key), self._code, sources, value))
            path = self._path(key)
            is_new = not path.exists()
            write_atomically(path, _checksum(data) + data, durable=False)
            if is_new:
                self._room = self._room - 1 if self._room else self._make_room()

    def claim(self, key: str) -> bool:
        """Only the first process to claim `key` gets it, and none where nothing can be written."""
        try:
            make_folder(self._folder)
            self._path(key).touch(exist_ok=False)
        except OSError:
            return False
        with suppress(OSError):
            self._make_room()
        return True

    def _make_room(self) -> int:
        """Removes the oldest entries if there are too many, and says how many more will fit."""
        entries = list(os.scandir(self._folder))
        if len(entries) > self._max_entries:
            entries.sort(key=lambda entry: entry.stat().st_mtime_ns, reverse=True)
            while len(entries) > self._max_entries * 3 // 4:
                Path(entries.pop()).unlink(missing_ok=True)
        return self._max_entries - len(entries)

    def _path(self, key: str) -> Path:
        return self._folder / _checksum(_qualified(key)).hex()


def load(key: str, kind: type[T]) -> T | None:
    return Section(_MAIN_SECTION, _MAX_ENTRIES).load(key, kind)


def save(key: str, sources: Stamps, value: object) -> None:
    Section(_MAIN_SECTION, _MAX_ENTRIES).save(key, sources, value)


def _remove_first_release_entries() -> None:
    """The first release's labels could hold secrets. Only that release wrote to this folder."""
    if os.path.isdir(folder := cache_directory() / "results"):  # noqa: PTH112
        import shutil

        shutil.rmtree(folder, ignore_errors=True)


@cache
def _code_checksum() -> bytes:
    """A clone's code changes without a release, and then what it stored is out of date.

    A process looks once, since it goes on running the code that it started with.
    """
    found = [
        (name, stamp(f"{folder}/{name}"))
        for folder, _, names in os.walk(_OWN_CODE)
        for name in names
        if name.endswith(".py")
    ]
    return _checksum(repr(sorted(found, key=repr)).encode())


def _qualified(key: str) -> bytes:
    return os.fsencode(f"{version.__version__} {version.__file__} {key}")


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
