"""Writing a file so that no reader, and no crash, ever sees half of it."""

import os
import tempfile
from pathlib import Path


def data_directory() -> Path:
    """For what belongs to the user and must survive."""
    if home := os.environ.get("CTXLEFT_HOME"):
        return Path(home).expanduser()
    from platformdirs import user_data_path

    return user_data_path("ctxleft", appauthor=False)


def cache_directory() -> Path:
    """For what can be deleted at any time."""
    if os.environ.get("CTXLEFT_HOME"):
        return data_directory() / "cache"
    from platformdirs import user_cache_path

    return user_cache_path("ctxleft", appauthor=False)


def recordings_path() -> Path:
    return data_directory() / "recordings.sqlite3"


PRIVATE = 0o600


def write_atomically(path: Path, data: bytes, *, mode: int = PRIVATE, durable: bool = True) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(descriptor)
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
