"""A stamp tells cheaply whether a file has changed, and an extent whether it has only grown."""

import os
import zlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

Stamp = tuple[int, ...] | None
Stamps = dict[bytes, Stamp]

_BLOCK_BYTES = 1024 * 1024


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
