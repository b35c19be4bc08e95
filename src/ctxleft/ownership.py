"""What root makes in a user's home, as under `sudo -E`, must not lock that user out."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def give_to_folders_owner(path: Path, descriptor: int | None = None) -> None:
    """With a descriptor, the open file that will become `path` is given."""
    if sys.platform != "win32" and os.geteuid() == 0:
        with suppress(OSError):  # Some file systems have no owners to give.
            folder = path.parent.stat()
            if descriptor is None:
                os.lchown(path, folder.st_uid, folder.st_gid)
            else:
                os.fchown(descriptor, folder.st_uid, folder.st_gid)


@contextmanager
def left_to_its_user(folder: Path) -> Iterator[None]:
    """Gives away what another program makes in `folder` meanwhile. What was root's stays so."""
    is_root = sys.platform != "win32" and os.geteuid() == 0
    if not (is_root and (_owner_of(Path(os.path.realpath(folder))) or _owner_of(folder.parent))):
        yield
        return
    before = _owned_by_root(folder)
    try:
        yield
    finally:
        for path in sorted(_owned_by_root(folder) - before):  # A folder comes before its files.
            give_to_folders_owner(path)


def _owned_by_root(folder: Path) -> set[Path]:
    # Unlike rglob, this walk bears folders that vanish while it goes.
    inner = (Path(top, name) for top, folders, files in os.walk(folder) for name in folders + files)
    return {path for path in (folder, *inner) if _owner_of(path) == 0}


def _owner_of(path: Path) -> int | None:
    try:
        return path.lstat().st_uid
    except OSError:
        return None
