"""One thread's events are read across all the files that its history is spread over."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import msgspec

from ctxleft.codex.catalog import Catalog, ids_in_name, read_meta
from ctxleft.codex.rollout.lines import LineReader
from ctxleft.codex.rollout.records import HistoryBase, SessionMeta
from ctxleft.codex.rollout.translator import Translator
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.window.events import Compacted, Event, Orphaned
from ctxleft.window.parts import Place

MAX_ANCESTORS = 1_000


class Bookmark(msgspec.Struct):
    """The reader stood so just after the line of a compaction."""

    start: int
    end: int
    damaged: int
    translator: Translator


class RolloutReader:
    """Each call of `events` gives what was appended since the last."""

    def __init__(
        self, path: Path, catalog: Catalog | None = None, *, gives_items: bool = True
    ) -> None:
        self.meta = read_meta(path)
        self.thread_id = self.meta.id if self.meta else ids_in_name(path.name)[0]
        self.lines = LineReader(path.absolute())
        self._translator = Translator(gives_items)
        self._lost: list[SessionWarning] = []
        self._ancestors = self._find_ancestors(path, catalog)
        self._unread = list(self._ancestors)
        self._damaged_in_ancestors = 0
        self._path = path.absolute()
        self._ordinal: int | None = None
        self.bookmark: Bookmark | None = None
        """The rollout's own last compaction is marked, if that replaced the whole history."""
        self.parents_read: list[tuple[Path, int]] = []
        """Each earlier file was read as far as this byte."""

    @property
    def timestamp(self) -> str | None:
        """The time on the last line read."""
        return self._translator.timestamp

    @property
    def started_at(self) -> str | None:
        """A revert begins a new file, but not a new session."""
        return self._translator.started_at.get(self.thread_id)

    def resume(self, bookmark: Bookmark) -> Event:
        """Goes to the bookmark. Returns its compaction, which says the same when read again."""
        self._translator, self._unread = deepcopy(bookmark.translator), []
        self.lines.offset, self.lines.damaged = bookmark.start, bookmark.damaged
        return next(self.events())

    def continue_in(self, fork: Path) -> bool:
        """Goes on into a fork of this rollout, if that inherits just what has been read."""
        meta, lines, translator = read_meta(fork), self.lines, self._translator
        if not (self.meta and meta and (base := meta.history_base) and self.is_whole):
            return False
        if self._ordinal is not None and base.end_ordinal_exclusive is not None:
            is_at_end = base.end_ordinal_exclusive == self._ordinal + 1
        else:
            is_at_end = base.end_byte_offset == lines.offset
        # After a revert, a copy or a join, not every earlier request is another thread's.
        threads = translator.started_at
        if not is_at_end or meta.id in threads or len(threads) != len(self._ancestors) + 1:
            return False
        self._ancestors.insert(0, (self._path, self.meta, base))
        self.parents_read.append((self._path, lines.offset))
        self._damaged_in_ancestors += lines.damaged
        self.meta, self.thread_id, self._path, self.bookmark = meta, meta.id, fork, None
        self.lines = LineReader(fork)
        translator.start_file(inherited=False)
        return True

    def events(self) -> Iterator[Event]:
        translator = self._translator
        if self._lost and not self.lines.offset:
            yield Orphaned()
        while self._unread:
            yield from self._ancestor_events(*self._unread.pop())
            translator.start_file(inherited=False)
        lines, path = self.lines, str(self._path)
        for line, text in lines:
            self._ordinal = line.ordinal
            events = translator.translate(line, text, Place(path, lines.line_offset))
            if not events:
                continue
            if isinstance(events[0], Compacted) and events[0].replaces_all:
                damaged = lines.damaged + self._damaged_in_ancestors
                self.bookmark = Bookmark(
                    lines.line_offset, lines.offset, damaged, deepcopy(translator)
                )
            yield from events

    @property
    def is_whole(self) -> bool:
        return not self._lost

    def thread_ids(self) -> list[str]:
        """The threads that made a request in this history."""
        metas = [self.meta, *(meta for _, meta, _ in self._ancestors)]
        ids = [i for meta in metas if meta for i in (meta.id, meta.forked_from_id) if i]
        return list(dict.fromkeys([self.thread_id, *ids]))

    def files(self) -> list[Path]:
        """The oldest comes first."""
        return [path for path, _, _ in self._ancestors[::-1]] + [self._path]

    def warnings(self, unreadable_items: int = 0) -> list[SessionWarning]:
        damaged = self.lines.damaged + self._damaged_in_ancestors + self._translator.damaged
        skipped = {"damaged": damaged + unreadable_items, "unknown": self._translator.unknown}
        return self._lost + [
            SessionWarning(
                f"{kind}_lines", f"Skipped {count:,} {kind} {'line' if count == 1 else 'lines'}."
            )
            for kind, count in skipped.items()
            if count
        ]

    def _ancestor_events(self, path: Path, meta: SessionMeta, base: HistoryBase) -> Iterator[Event]:
        self._translator.start_file(inherited=meta.id != self.thread_id, is_own=False)
        lines, name = LineReader(path), str(path.absolute())
        ordinal = None
        for line, text in lines:
            ordinal = line.ordinal
            # Ordinals survive a change of line ends; byte offsets do not.
            if ordinal is not None and base.end_ordinal_exclusive is not None:
                if ordinal >= base.end_ordinal_exclusive:
                    break
            elif base.end_byte_offset is not None and lines.offset > base.end_byte_offset:
                break
            yield from self._translator.translate(line, text, Place(name, lines.line_offset))
        self._damaged_in_ancestors += lines.damaged
        self.parents_read.append((path.absolute(), lines.offset))
        if ordinal is not None and base.end_ordinal_exclusive is not None:
            cut_short = ordinal + 1 < base.end_ordinal_exclusive
        else:
            cut_short = lines.offset < (base.end_byte_offset or 0)
        if cut_short:
            self._lose(base, "is cut short")
            yield Orphaned()

    def _lose(self, base: HistoryBase, cause: str) -> None:
        message = (
            f"This session continues {base.thread_id}, whose file {cause}: "
            "what it inherited shows as Unexplained."
        )
        self._lost.append(SessionWarning("parent_lost", message))

    def _find_ancestors(
        self, path: Path, catalog: Catalog | None
    ) -> list[tuple[Path, SessionMeta, HistoryBase]]:
        """The nearest comes first."""
        ancestors: list[tuple[Path, SessionMeta, HistoryBase]] = []
        seen = {ids_in_name(path.name)[1]}
        base = self.meta and self.meta.history_base
        while base:
            if base.thread_id in seen or len(seen) > MAX_ANCESTORS:
                raise CtxleftError(f"the parents of {path} form a loop or an endless chain")
            seen.add(base.thread_id)
            catalog = catalog or Catalog.around(path)
            parent = catalog.rollout(base.thread_id)
            try:
                meta = read_meta(parent) if parent else None
            except CtxleftError:
                meta = None
            if parent is None or meta is None:
                self._lose(base, "is missing or unreadable")
                break
            ancestors.append((parent.absolute(), meta, base))
            base = meta.history_base
        return ancestors
