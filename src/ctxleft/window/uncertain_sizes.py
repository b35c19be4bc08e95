"""A doubt is something that a file leaves open, and that the next report settles.

A doubt takes a gap only if the gap is of the size that it could have caused.
"""

from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import Basis

_SMALLEST_MARGIN = 10


class Doubts:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._sizes: dict[Entry, range] = {}
        self._presence: list[Entry] = []

    def __bool__(self) -> bool:
        return bool(self._sizes or self._presence)

    def about_size(self, entry: Entry, less: int, more: int) -> None:
        """The entry may be this much smaller or larger."""
        self._sizes[entry] = range(-less, more + 1)

    def about_presence(self, entries: list[Entry]) -> None:
        """The server has kept all of these entries or none, whichever the ledger says."""
        self._presence += [e for e in entries if e in self._ledger and e not in self._presence]

    def settle(self, gap: int) -> int:
        """Book as much of `gap` as the doubts explain, and return the rest."""
        ledger, sizes, presence = self._ledger, self._sizes, self._presence
        self._sizes, self._presence = {}, []
        kept = [entry for entry in presence if entry in ledger]
        change = -sum(e.tokens for e in kept) if kept else sum(e.tokens for e in presence)
        if abs(gap - change) < min(abs(gap), max(_SMALLEST_MARGIN, abs(change) // 10)):
            if kept:
                ledger.remove(kept)
            else:
                ledger.add(presence)
            gap -= change
        for entry, possible in sizes.items():
            if gap and gap in possible and entry in ledger and entry.tokens + gap >= 0:
                ledger.revise(entry, entry.tokens + gap, Basis.DERIVED)
                return 0
        return gap


class HeldBack:
    """A response will cost these tokens as input, but its own report does not hold them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._held: tuple[Entry, int] | None = None

    def hold(self, entry: Entry, tokens: int) -> None:
        if tokens and tokens <= entry.tokens:
            self._held = entry, tokens
            self._ledger.revise(entry, entry.tokens - tokens, entry.basis)

    def release(self) -> None:
        if self._held and self._held[0] in self._ledger:
            entry, tokens = self._held
            self._ledger.revise(entry, entry.tokens + tokens, entry.basis)
        self._held = None
