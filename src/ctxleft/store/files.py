"""Says where our files live, and writes one so that no reader or crash ever sees half of it."""

import os
from pathlib import Path

PRIVATE = 0o600


def data_directory() -> Path:
    """What is kept here belongs to the user, and must survive."""
    if home := os.environ.get("CTXLEFT_HOME"):
        return Path(home).expanduser()
    from platformdirs import user_data_path

    return user_data_path("ctxleft", appauthor=False)


def cache_directory() -> Path:
    """What is kept here can be deleted at any time."""
    if os.environ.get("CTXLEFT_HOME"):
        return data_directory() / "cache"
    from platformdirs import user_cache_path

    return user_cache_path("ctxleft", appauthor=False)


def recordings_path() -> Path:
    return data_directory() / "recordings.sqlite3"


def write_atomically(path: Path, data: bytes, *, mode: int = PRIVATE, durable: bool = True) -> None:
    import tempfile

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
