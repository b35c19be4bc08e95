"""Gives the gap between the provider's count and ours to its cause."""

from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import Basis, Category
from ctxleft.window.source import UNEXPLAINED

# When several estimated parts arrive together, the one we know least about takes the gap.
_LEAST_KNOWN_FIRST = (Category.SUMMARY, Category.TOOL_RESULTS, Category.IMAGES)


class Reconciliation:
    """The corrections made for one report. They can be taken back."""

    def __init__(self, ledger: Ledger, gap: int, turn: int) -> None:
        self._ledger = ledger
        self._gap = gap
        self._turn = turn
        self._before: list[tuple[Entry, int, Basis]] = []

    def anchor(self, hidden: Entry) -> None:
        """Everything that we cannot count is hidden, and nothing is unexplained."""
        for entry in self._ledger:
            if entry.source == UNEXPLAINED:
                self._take(entry, -entry.tokens, entry.basis)
        guessed = any(entry.basis is Basis.ESTIMATED for entry in self._ledger)
        self._take(hidden, self._gap, Basis.ESTIMATED if guessed else Basis.DERIVED)

    def blame_tools(self, hidden: Entry, guesses: list[Entry]) -> None:
        self._take(hidden, self._gap, Basis.ESTIMATED if guesses else hidden.basis)

    def correct(self, guesses: list[Entry]) -> None:
        if guesses:
            entry = min(guesses, key=_how_well_known)
            self._take(entry, max(self._gap, -entry.tokens), Basis.DERIVED)

    def release(self, entries: list[Entry]) -> None:
        """Parts that the server drops without notice account for a count that fell."""
        held = sum(entry.tokens for entry in entries)
        if abs(self._gap + held) < abs(self._gap):
            for entry in entries:
                self._take(entry, max(self._gap, -entry.tokens), entry.basis)

    def close(self) -> None:
        if self._gap:
            self._ledger.add([Entry(UNEXPLAINED, self._gap, Basis.DERIVED, self._turn)])

    def undo(self) -> None:
        for entry, tokens, basis in reversed(self._before):
            self._ledger.revise(entry, tokens, basis)
        self._before = []

    def _take(self, entry: Entry, tokens: int, basis: Basis) -> None:
        self._before.append((entry, entry.tokens, entry.basis))
        self._ledger.revise(entry, entry.tokens + tokens, basis)
        self._gap -= tokens


def _how_well_known(entry: Entry) -> tuple[int, int]:
    category = entry.source.category
    known = category not in _LEAST_KNOWN_FIRST
    return len(_LEAST_KNOWN_FIRST) if known else _LEAST_KNOWN_FIRST.index(category), -entry.tokens
