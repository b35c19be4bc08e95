"""What a config held before `install`, kept for `uninstall`. There is one for each config."""

import hashlib
import os
from pathlib import Path

import msgspec

from ctxleft.errors import CtxleftError
from ctxleft.store.files import write_atomically
from ctxleft.store.home import data_directory

FORMAT_VERSION = 1


class _Versioned(msgspec.Struct, frozen=True):
    format_version: int = FORMAT_VERSION


class Receipt(_Versioned, frozen=True):
    """The defaults are what `uninstall` assumes when the receipt is lost."""

    had_file: bool = True
    had_tables: list[str] = []
    feature: bool | None = None


def load_receipt(config: Path) -> Receipt | None:
    path = _path_for(config)
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=_Versioned).format_version > FORMAT_VERSION:
            raise CtxleftError(f"a newer ctxleft wrote {path}: upgrade, or delete that file")
        return msgspec.json.decode(content, type=Receipt)
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def save_receipt(config: Path, receipt: Receipt) -> None:
    write_atomically(_path_for(config), msgspec.json.encode(receipt))


def discard_receipt(config: Path) -> None:
    _path_for(config).unlink(missing_ok=True)


def _path_for(config: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(config))).hexdigest()[:16]
    return data_directory() / "installs" / f"{name}.json"
