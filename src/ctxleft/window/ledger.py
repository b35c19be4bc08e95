"""A ledger holds a window's tokens entry by entry, and keeps their sums up to date."""

from collections.abc import Iterable, Iterator

import msgspec

from ctxleft.window.parts import (
    FIXED_CATEGORIES,
    UNEXPLAINED,
    Account,
    Balances,
    Basis,
    Place,
    Source,
)


class Entry(msgspec.Struct, eq=False):
    """An entry is one item's tokens from one source. Only its ledger may change it."""

    source: Source
    tokens: int
    basis: Basis
    turn: int = 0
    """The user's turn that brought the entry, or 0 for what no rollback can take away."""
    stale_since: int | None = None
    """The turn that superseded the entry."""
    place: Place | None = None
    """Where the entry's item can be read again."""

    @property
    def stale(self) -> bool:
        return self.stale_since is not None

    @property
    def account(self) -> Account:
        return Account(self.source, self.basis, self.stale_since is not None)

    @property
    def fixed(self) -> bool:
        return self.source.category in FIXED_CATEGORIES


class Ledger:
    def __init__(self) -> None:
        self.total = 0
        self.fixed_total = 0
        self.unexplained = 0
        self._entries: dict[Entry, None] = {}
        self._current: dict[str, list[Entry]] = {}
        self._moved: dict[Entry, None] | None = None

    def __iter__(self) -> Iterator[Entry]:
        return iter(list(self._entries))

    def __contains__(self, entry: Entry) -> bool:
        return entry in self._entries

    @property
    def balances(self) -> Balances:
        balances: Balances = {}
        for entry in self._entries:
            tokens, count = balances.get(account := entry.account, (0, 0))
            balances[account] = tokens + entry.tokens, count + 1
        return balances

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

    def take_moved(self) -> list[Entry]:
        """Returns the entries that came, went or changed since it was last asked, if it was."""
        moved, self._moved = self._moved, {}
        return list(self._entries if moved is None else moved)

    def _set_stale(self, entry: Entry, since: int | None) -> None:
        self._book(entry, -1)
        entry.stale_since = since
        self._book(entry, 1)

    def _book(self, entry: Entry, sign: int) -> None:
        if self._moved is not None:
            self._moved[entry] = None
        self.total += sign * entry.tokens
        if entry.fixed:
            self.fixed_total += sign * entry.tokens
        elif entry.source == UNEXPLAINED:
            self.unexplained += sign * entry.tokens
