"""The tokens in a window, entry by entry, with their sums kept up to date."""

from collections.abc import Iterable, Iterator

import msgspec

from ctxleft.window.parts import FIXED_CATEGORIES, Basis, Category, Part, in_order
from ctxleft.window.sources import Source

STALE = " (stale)"

_PartKey = tuple[Category, str, str | None, Basis]


class Entry(msgspec.Struct, eq=False):
    """Tokens of one item from one source. Once in a ledger, it changes only through it."""

    source: Source
    tokens: int
    basis: Basis
    turn: int = 0
    """The user's turn that brought it, or 0 for what no rollback can take away."""
    stale_since: int | None = None
    """The turn that superseded it."""

    @property
    def stale(self) -> bool:
        return self.stale_since is not None

    @property
    def fixed(self) -> bool:
        return self.source.category in FIXED_CATEGORIES


class Ledger:
    def __init__(self) -> None:
        self.total = 0
        self.fixed_total = 0
        self._entries: dict[Entry, None] = {}
        self._sums: dict[_PartKey, tuple[int, int]] = {}
        self._current: dict[str, list[Entry]] = {}

    def __iter__(self) -> Iterator[Entry]:
        return iter(list(self._entries))

    def __contains__(self, entry: Entry) -> bool:
        return entry in self._entries

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._entries[entry] = None
            self._book(entry, 1)
            if entry.source.topic:
                self._current.setdefault(entry.source.topic, []).append(entry)

    def remove(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry in self._entries:
                del self._entries[entry]
                self._book(entry, -1)

    def revise(self, entry: Entry, tokens: int, basis: Basis) -> None:
        self._book(entry, -1)
        entry.tokens, entry.basis = tokens, basis
        self._book(entry, 1)

    def retire(self, topic: str, turn: int) -> None:
        """Mark what is on `topic` as stale. It still costs its tokens."""
        is_prefix = topic.endswith(".")
        for match in [t for t in self._current if t.startswith(topic)] if is_prefix else [topic]:
            for entry in self._current.pop(match, ()):
                if entry in self._entries:
                    self._set_stale(entry, turn)

    def roll_back(self, turn: int) -> None:
        """Remove what later turns brought, and revive what they had made stale."""
        for entry in self:
            if entry.turn > turn:
                self.remove([entry])
            elif entry.stale_since is not None and entry.stale_since > turn:
                self._set_stale(entry, None)
                self._current.setdefault(entry.source.topic, []).append(entry)

    def parts(self) -> list[Part]:
        return in_order(
            Part(category, label, tokens, category in FIXED_CATEGORIES, basis, group, count)
            for (category, label, group, basis), (tokens, count) in self._sums.items()
        )

    def _set_stale(self, entry: Entry, since: int | None) -> None:
        self._book(entry, -1)
        entry.stale_since = since
        self._book(entry, 1)

    def _book(self, entry: Entry, sign: int) -> None:
        source = entry.source
        label = source.label + STALE if entry.stale else source.label
        key = (source.category, label, source.group, entry.basis)
        tokens, count = self._sums.get(key, (0, 0))
        if count + sign:
            self._sums[key] = (tokens + sign * entry.tokens, count + sign)
        else:
            del self._sums[key]
        self.total += sign * entry.tokens
        if source.category in FIXED_CATEGORIES:
            self.fixed_total += sign * entry.tokens
