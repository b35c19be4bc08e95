"""Codex's picker gives a session its name as a title, or else its first message.

A title is the user's words, so it is read each time and never cached. Codex 0.177.3 writes a name
to its state database and to an index. We read the index, since even a reader of that database
leaves files beside it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

import msgspec

from ctxleft.codex.catalog import Catalog
from ctxleft.codex.home import codex_homes
from ctxleft.codex.messages import find_prompt
from ctxleft.codex.rollout.items import load_item
from ctxleft.codex.rollout.lines import LineReader
from ctxleft.codex.rollout.records import (
    UNDECODABLE,
    HistoryBase,
    Line,
    decode_item_line,
    decode_session_meta,
)
from ctxleft.errors import CtxleftError
from ctxleft.index.digest import Digest
from ctxleft.index.index import Index
from ctxleft.index.record import Depth, Heading
from ctxleft.naming.quoting import as_typed, title_words
from ctxleft.naming.words import HIDDEN
from ctxleft.tokens.pieces import object_of, text_of

_NAMES_FILE = "session_index.jsonl"
_MOST_LINES = 200  # A goal's session may never have a message, and is not read to its end for one.
_MOST_FORKS = 100
_NEAR_BYTES = 4096
_COPIED_CHARACTERS = 24
_LONGEST_NAME = 400
_LINK_ADDRESS = re.compile(r"\]\([^()]*\)")
_WRITING_DELAY = timedelta(minutes=1)  # A message may reach its rollout after the name is saved.


class _Naming(msgspec.Struct):
    id: str
    thread_name: str
    updated_at: object = None


class _Spelling(msgspec.Struct, array_like=True, gc=False):
    """A title is made of these stretches of its rollout, from `offset` on, and these separators."""

    offset: int
    pieces: list[tuple[int, int] | str] = []

    @classmethod
    def of(cls, title: str, path: str, offset: int) -> "_Spelling":
        """There are no pieces if a word is not there as it is, as in a compressed file."""
        near, spelling = _read_near(path, offset), cls(offset)
        for piece in re.findall(f"[ {HIDDEN}]+|[^ {HIDDEN}]+", title):
            if piece[0] in (" ", HIDDEN):
                spelling.pieces.append(piece)
            elif (start := near.find(word := piece.encode(errors="surrogatepass"))) >= 0:
                spelling.pieces.append((start, start + len(word)))
            else:
                return cls(offset)
        return spelling

    def read(self, path: str) -> str:
        near = _read_near(path, self.offset) if self.pieces else b""
        pieces = [p.encode() if isinstance(p, str) else near[p[0] : p[1]] for p in self.pieces]
        return b"".join(pieces).decode(errors="replace") if near else ""


def _read_near(path: str, offset: int) -> bytes:
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        file.seek(offset)
        return file.read(_NEAR_BYTES)
    return b""


class Titles:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._inherited: dict[tuple[str, int | None], str | None] = {}

    def of(self, thread_id: str, path: Path) -> str | None:
        return self._name(thread_id) or self._first_message(LineReader(path))

    def of_many(self, index: Index, thread_ids: dict[str, str]) -> dict[str, str | None]:
        """Takes the ids by path. The index keeps where a title's words are, to save parsing."""

        @cache
        def parsed(path: str, offset: int) -> str | None:
            return self._first_message(LineReader(Path(path), offset))

        def spell(path: str, heading: Heading) -> _Spelling:
            offset = heading.title_offset
            return _Spelling.of(parsed(path, offset) or "", path, offset)

        spellings, _ = Digest(index, list(thread_ids), Depth.FIXED_COST, _Spelling).read(spell)
        return {
            path: self._name(thread_ids[path]) or each.read(path) or parsed(path, each.offset)
            for path, each in spellings.items()
        }

    def of_id(self, thread_id: str) -> str | None:
        """A sub-agent goes by its name, since its first message is often its parent's."""
        if (file := self._catalog.by_thread.get(thread_id)) is None:
            return None
        if (origin := file.read_origin()) and not origin.is_users:
            return f"sub-agent {origin.agent_name or ''}".rstrip()
        return self.of(thread_id, file.path)

    def for_page(self, thread_id: str, path: Path, *, messages: bool) -> list[str]:
        """Returns a session's name, branch and start. Only `messages` lets a message name it."""
        name = branch = started = None
        with suppress(CtxleftError, ValueError, OverflowError, *UNDECODABLE):
            for line, text in islice(LineReader(path), 1):
                meta = decode_session_meta(text)
                branch = text_of(object_of(meta.git).get("branch"))
                if not meta.is_users:
                    name = f"sub-agent {meta.agent_name or ''}".rstrip()
                else:
                    name = self.of(thread_id, path) if messages else self._own_name(thread_id, path)
                start = datetime.fromisoformat(line.timestamp or "").astimezone()
                started = f"started {start:%Y-%m-%d %H:%M}"
        return [fact for fact in (name, branch and f"branch {branch}", started) if fact]

    def _name(self, thread_id: str) -> str | None:
        naming = self._names.get(thread_id)
        return title_words(naming.thread_name) if naming else None

    def _own_name(self, thread_id: str, path: Path) -> str | None:
        """A name can be the start of a message, so it is shown only once it is seen not to be."""
        if (naming := self._names.get(thread_id)) is None:
            return None
        copies = [_is_copy(naming.thread_name, text) for text in _messages_until(naming, path)]
        return title_words(naming.thread_name) if copies and not any(copies) else None

    @cached_property
    def _names(self) -> dict[str, _Naming]:
        each_home = (_read_names(home / _NAMES_FILE) for home in reversed(codex_homes()))
        return {id: naming for names in each_home for id, naming in names.items()}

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
                if words := _is_prompt(line) and title_words(_typed(text)):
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


def _is_prompt(line: Line) -> bool:
    return line.type == "response_item" and line.payload.role == "user"


def _typed(line: bytes) -> str:
    return as_typed(find_prompt(load_item(line)).text)


def _messages_until(naming: _Naming, path: Path) -> Iterator[str]:
    """Yields the messages that a name can have come from: the first, and any others before it."""
    from ctxleft.codex.rollout.reader import RolloutReader

    latest = None
    with suppress(ValueError, OverflowError):
        named_at = datetime.fromisoformat(text_of(naming.updated_at))
        latest = (named_at + _WRITING_DELAY).astimezone(UTC).isoformat()
    for file in RolloutReader(path).files():
        has_begun = False
        for line, text in LineReader(file):
            if has_begun and latest and (line.timestamp or "") > latest:
                break
            if _is_prompt(line) and (typed := _typed(text)):
                has_begun = True
                yield typed
            elif b'"user_facing_hint"' in text:  # What was typed after /review is no message.
                event = decode_item_line(text).payload
                yield text_of(object_of(event.get("item", event)).get("user_facing_hint"))


def _is_copy(name: str, message: str) -> bool:
    """A copy may be cut short, lack a link's address, or differ in case and punctuation."""
    texts = name, message, _LINK_ADDRESS.sub(" ", message)
    name, *forms = (" ".join(re.findall(r"\w+", each.casefold())) for each in texts)
    starts = range(min(len(name), _LONGEST_NAME) - _COPIED_CHARACTERS + 1)
    stretches = [name[at:][:_COPIED_CHARACTERS] for at in starts]
    return any(
        form.startswith(name) or name.startswith(f"{form} ") or any(s in form for s in stretches)
        for form in forms
    )


def _read_names(index: Path) -> dict[str, _Naming]:
    """Codex appends a line for each renaming, so the last one holds."""
    names, decode = {}, msgspec.json.Decoder(_Naming).decode
    with suppress(OSError):
        for line in index.read_text(encoding="utf-8-sig", errors="replace").split("\n"):
            with suppress(*UNDECODABLE):
                naming = decode(line)
                names[naming.id] = naming
    return names
