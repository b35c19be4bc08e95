"""Shows a test all that the index holds, which is packed."""

import sqlite3
import zlib
from contextlib import closing

from ctxleft.store.files import cache_directory


def everything_stored():
    """Returns the cache's files as they are, and then each of the index's values unpacked."""
    stored = [path.read_bytes() for path in cache_directory().rglob("*") if path.is_file()]
    with closing(sqlite3.connect(cache_directory() / "index.sqlite3")) as db:
        stored += [
            zlib.decompress(value) for (value,) in db.execute("SELECT value FROM known") if value
        ]
    return b"".join(stored)
