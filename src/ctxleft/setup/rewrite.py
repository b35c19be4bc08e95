"""A user's file gets new content, and keeps its owner, its permissions and its other names.

A whole new file takes its place where that loses none of those. Otherwise it is written in place.
"""

import errno
import os
import shutil
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path

from ctxleft.store.files import replacing, write_atomically

# The file is a mount point, or its folder takes no new file, or its owner is not ours to give.
_IRREPLACEABLE = (errno.EBUSY, errno.EXDEV, errno.EROFS, errno.EACCES, errno.EPERM, errno.EINVAL)


def rewrite_file(path: Path, content: bytes) -> None:
    """`path` is no symlink, and holds TOML or JSON."""
    if not path.exists():
        write_atomically(path, content)
    elif path.stat().st_nlink > 1:
        _overwrite(path, content)
    else:
        try:
            _replace(path, content)
        except OSError as error:
            if error.errno not in _IRREPLACEABLE:
                raise
            _overwrite(path, content)


def remove_file(path: Path) -> None:
    """A file that lives on under another name, or cannot be removed, is emptied."""
    if not path.exists():
        return
    if path.stat().st_nlink > 1:
        _overwrite(path, b"")
    try:
        path.unlink()
    except OSError as error:
        if error.errno not in _IRREPLACEABLE:
            raise
        _overwrite(path, b"")


def _replace(path: Path, content: bytes) -> None:
    old = path.stat()
    with replacing(path) as draft:
        if sys.platform != "win32":
            new = os.fstat(draft.fileno())
            if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
                os.fchown(draft.fileno(), old.st_uid, old.st_gid)
        # copystat brings access lists along on Linux, but the old time too, so the write follows.
        shutil.copystat(path, draft.name)
        draft.write(content)


def _overwrite(path: Path, content: bytes) -> None:
    """After each step the file means what it did or what it will, since spaces at its end are idle.

    The room is taken first, so that a full disk is met while the old content still stands.
    """
    with FileIO(path, "r+") as file:
        old = file.readall()
        try:
            _write(file, len(old), b" " * (len(content) - len(old)))
        except OSError:
            file.truncate(len(old))
            raise
        try:
            _write(file, 0, content.ljust(len(old)))
        except OSError:  # A file system that copies on writing can still run out of room here.
            with suppress(OSError):
                file.truncate(len(old))
                _write(file, 0, old)
            raise
        file.truncate(len(content))
        os.fsync(file.fileno())


def _write(file: FileIO, offset: int, data: bytes) -> None:
    file.seek(offset)
    while data:
        data = data[file.write(data) :]
    os.fsync(file.fileno())
