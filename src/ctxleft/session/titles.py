"""Codex's picker gives a session its name as a title, or else its first message.

A title is the user's words, so it is read each time and never cached. Codex 0.177.3 writes a name
to its state database and to an index. We read the index, since even a reader of that database
leaves files beside it.
"""

from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

import msgspec

from ctxleft.codex.catalog import Catalog
from ctxleft.codex.home import codex_home
from ctxleft.codex.rollout.items import load_item
from ctxleft.codex.rollout.lines import LineReader
from ctxleft.codex.rollout.records import UNDECODABLE, HistoryBase, decode_session_meta
from ctxleft.errors import CtxleftError
from ctxleft.session.turns import find_prompt, quotable

_NAMES_FILE = "session_index.jsonl"
_MOST_LINES = 200  # A goal's session may never have a message, and is not read to its end for one.
_MOST_FORKS = 100


class _Naming(msgspec.Struct):
    id: str
    thread_name: str


class Titles:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._inherited: dict[tuple[str, int | None], str | None] = {}

    def of(self, thread_id: str, path: Path, offset: int = 0) -> str | None:
        """A caller that has kept `offset_in(path)` saves reading the set-up before it."""
        if thread_id in self._names and (name := quotable(self._names[thread_id])):
            return name
        return self._first_message(LineReader(path, offset))

    def offset_in(self, path: Path) -> int:
        """Returns where the search for the first message may start. This much can be cached."""
        lines = LineReader(path)
        return lines.line_offset if self._first_message(lines) else 0

    def of_id(self, thread_id: str) -> str | None:
        """A sub-agent goes by its name, since its first message is often its parent's."""
        if (file := self._catalog.by_thread.get(thread_id)) is None:
            return None
        if (origin := file.read_origin()) and not origin.is_users:
            return f"sub-agent {origin.agent_name or ''}".rstrip()
        return self.of(thread_id, file.path)

    @cached_property
    def _names(self) -> dict[str, str]:
        return _read_names(codex_home() / _NAMES_FILE)

    def _first_message(
        self, lines: LineReader, end: int | None = None, depth: int = 0
    ) -> str | None:
        with suppress(CtxleftError, *UNDECODABLE):
            for line, text in islice(lines, _MOST_LINES):
                if end is not None and lines.offset > end:
                    break
                if line.type == "session_meta" and not lines.line_offset:
                    base = decode_session_meta(text).history_base
                    if base and (inherited := self._first_inherited(base, depth + 1)):
                        return inherited
                is_prompt = line.type == "response_item" and line.payload.role == "user"
                if is_prompt and (words := quotable(find_prompt(load_item(text)).text)):
                    return words
        return None

    def _first_inherited(self, base: HistoryBase, depth: int) -> str | None:
        """A fork or a revert holds no copy of the messages that it continues."""
        key = base.thread_id, base.end_byte_offset
        if key not in self._inherited and depth <= _MOST_FORKS:
            path = self._catalog.rollout(base.thread_id)
            self._inherited[key] = (
                self._first_message(LineReader(path), base.end_byte_offset, depth) if path else None
            )
        return self._inherited.get(key)


def _read_names(index: Path) -> dict[str, str]:
    """Codex appends a line for each renaming, so the last one holds."""
    names, decode = {}, msgspec.json.Decoder(_Naming).decode
    with suppress(OSError):
        for line in index.read_text(encoding="utf-8-sig", errors="replace").split("\n"):
            with suppress(*UNDECODABLE):
                naming = decode(line)
                names[naming.id] = naming.thread_name
    return names
