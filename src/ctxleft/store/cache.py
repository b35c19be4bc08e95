"""Results worth keeping until the files that they were computed from change.

The cache never fails: an entry that cannot be read or written is a miss.
"""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from ctxleft import version
from ctxleft.store.files import cache_directory

T = TypeVar("T")

Stamp = tuple[int, ...] | None
Stamps = dict[bytes, Stamp]

_MAX_ENTRIES = 500
_EDGE_BYTES = 16 * 1024
_OWN_CODE = Path(version.__file__).parent


class _Entry(msgspec.Struct, Generic[T]):
    key: bytes
    stamps: Stamps
    value: T


def stamp(path: bytes | str | Path) -> Stamp:
    """Changes whenever the file is written or replaced. None where there is no file."""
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
    """A file at one moment, with enough of it to tell later whether it has only grown."""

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
    """A checksum of the first and last stretch of the file's first `size` bytes."""
    length = min(size, _EDGE_BYTES)
    try:
        with path.open("rb", buffering=0) as file:
            opening = file.read(length)
            file.seek(size - length)
            return _checksum(opening + file.read(length))
    except OSError:
        return b""


def load(key: str, kind: type[T]) -> T | None:
    try:
        stored = _path(key).read_bytes()
        if stored[:4] != _checksum(stored[4:]):
            return None
        entry: _Entry[T] = msgspec.msgpack.decode(stored[4:], type=_Entry[kind])  # type: ignore[valid-type]
    except (OSError, ValueError):
        return None
    return entry.value if are_current(entry.stamps) and entry.key == _qualified(key) else None


def save(key: str, sources: Stamps, value: object) -> None:
    from ctxleft.store.files import write_atomically

    with suppress(OSError, ValueError, OverflowError):
        sources = sources | stamps(_OWN_CODE.rglob("*.py"))  # a clone changes without a release
        data = msgspec.msgpack.encode(_Entry(_qualified(key), sources, value))
        path = _path(key)
        write_atomically(path, _checksum(data) + data, durable=False)
        if len(entries := list(path.parent.iterdir())) > _MAX_ENTRIES:
            for old in sorted(entries, key=os.path.getmtime)[: _MAX_ENTRIES // 2]:
                old.unlink()


def _qualified(key: str) -> bytes:
    return os.fsencode(f"{version.__version__} {version.__file__} {key}")


def _path(key: str) -> Path:
    return cache_directory() / "results" / _checksum(_qualified(key)).hex()


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
