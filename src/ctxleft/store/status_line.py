"""A prompt runs `status` on every line, so the index keeps its output with what that depends on.

Reading it back loads only modules that are built into Python: any other takes longer than the work.
"""

import marshal
import os
import sqlite3
import time
import zlib
from contextlib import closing, suppress

from ctxleft.store.stamps import Stamps, are_current, index_path, rules, stamp

_VARIABLES = ("CODEX_HOME", "CODEX_THREAD_ID", "HOME", "PWD")
# Questions share this many places, so that visiting many directories does not fill the index.
_PLACES = 32


class StatusLine:
    """A status line is the output of `status` with these arguments, in this directory."""

    def __init__(self, arguments: list[str]) -> None:
        directory = None
        with suppress(OSError):  # A deleted directory goes by $PWD.
            directory = os.getcwd()  # noqa: PTH109
        self._question = ascii([arguments, directory, *map(os.environ.get, _VARIABLES)])
        self.kind = f"status {zlib.crc32(self._question.encode()) % _PLACES}"

    def packed(self, output: str, note: str, stamps: Stamps, expires: float) -> bytes:
        """The output holds while the stamps do, and until `expires`, in seconds since 1970."""
        return marshal.dumps((self._question, output, note, stamps, expires))

    def kept(self) -> tuple[str, str] | None:
        """Returns the output, and the note that went before it."""
        if not stamp(index_path()):
            return None
        query = "SELECT value FROM known WHERE rollout = x'' AND kind = ? AND rules = ?"
        with suppress(sqlite3.Error, zlib.error, ValueError, TypeError):
            with closing(sqlite3.connect(index_path(), timeout=0)) as connection:
                (value,) = connection.execute(query, (self.kind, rules())).fetchone()
            question, output, note, stamps, expires = marshal.loads(zlib.decompress(value))
            if question == self._question and time.time() < expires and are_current(stamps):
                return str(output), str(note)
        return None
