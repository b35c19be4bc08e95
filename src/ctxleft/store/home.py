"""Where ctxleft keeps its files. `CTXLEFT_HOME` moves all of them."""

import os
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
