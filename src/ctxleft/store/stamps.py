"""A stamp tells cheaply whether a file has changed. `status` needs them before anything loads."""

import os
import sys
import zlib
from collections.abc import Iterable
from functools import cache

from ctxleft import version

Stamp = tuple[int, ...] | None
Stamps = dict[bytes, Stamp]

_OWN_CODE = os.path.dirname(version.__file__)  # noqa: PTH120


def stamp(path: bytes | str | os.PathLike[str]) -> Stamp:
    """A stamp changes whenever the file is written or replaced. A missing file has none."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def stamps(paths: Iterable[str | os.PathLike[str]]) -> Stamps:
    """Take them before reading the files."""
    return {os.fsencode(path): stamp(path) for path in paths}


def are_current(taken: Stamps) -> bool:
    return all(stamp(path) == then for path, then in taken.items())


@cache
def rules() -> int:
    """A clone's rules change without a release, so their version is that of the code itself.

    A process looks once, since it goes on running the code that it started with.
    """
    found = sorted(
        f"{name} {stamp(f'{folder}/{name}')}"
        for folder, _, names in os.walk(_OWN_CODE)
        for name in names
        if name.endswith(".py")
    )
    return zlib.crc32(ascii([version.__version__, found]).encode())


def index_path() -> str:
    """The cache is where platformdirs would put it, which takes as long to load as Python does."""
    if home := os.environ.get("CTXLEFT_HOME"):
        folders = [home, "cache"]
    elif sys.platform == "win32":
        folders = [os.environ.get("LOCALAPPDATA") or "~/AppData/Local", "ctxleft", "Cache"]
    else:
        usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
        folders = [os.environ.get("XDG_CACHE_HOME", "").strip() or usual, "ctxleft"]
    return os.path.expanduser(os.path.join(*folders, "index.sqlite3"))  # noqa: PTH111, PTH118
