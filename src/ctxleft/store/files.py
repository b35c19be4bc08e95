"""Our files live in two folders, and are written so that no reader or crash sees half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from ctxleft.errors import CtxleftError
from ctxleft.ownership import give_to_folders_owner
from ctxleft.store.stamps import index_path

_PRIVATE = 0o600
_Record = TypeVar("_Record")


def data_directory() -> Path:
    """The data belongs to the user, and must survive."""
    if home := os.environ.get("CTXLEFT_HOME"):
        return Path(home).expanduser()
    from platformdirs import user_data_path

    return user_data_path("ctxleft", appauthor=False)


def cache_directory() -> Path:
    """The cache can be deleted at any time."""
    return Path(index_path()).parent


def recordings_path() -> Path:
    return data_directory() / "recordings.sqlite3"


def read_versioned(path: Path, record: type[_Record], format_version: int) -> _Record:
    """Reads a JSON file of ours, and refuses one of a later format."""
    import msgspec

    document = msgspec.json.decode(path.read_bytes(), type=dict)
    if msgspec.convert(document.get("format_version", 0), int) > format_version:
        raise CtxleftError(f"a newer ctxleft wrote {path}: upgrade, or move that file away")
    return msgspec.convert(document, record)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Only the owner of the folder can read the file."""
    make_folder(path.parent)
    with replacing(path, durable=durable) as draft:
        give_to_folders_owner(path, draft.fileno())
        draft.write(data)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yields a private draft, which takes the place of `path` once it is whole."""
    name = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        with open(name, "xb", opener=lambda file, flags: os.open(file, flags, _PRIVATE)) as draft:
            yield draft
            if durable:
                draft.flush()
                os.fsync(draft.fileno())
        name.replace(path)
    except OSError as error:  # A full disk names no file, and the draft's name would mean nothing.
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            name.unlink()


def make_folder(folder: Path, mode: int = 0o700) -> None:
    """Only the innermost folder is private, since other programs share those around it."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_folder(folder.parent, 0o777)
        folder.mkdir(mode, exist_ok=True)
        give_to_folders_owner(folder)
