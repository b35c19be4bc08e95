"""Where we lack a model's tokenizer, the differences between its counts size the parts.

Our own count is only a weight here. Its error depends on the text, so no one ratio would correct
it, but each reported increase belongs to the few items that arrived with it.
"""

from collections.abc import Iterable

from ctxleft.baseline.meter import TokenUsage
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import DROPPED, REASONING, Basis, Category

Changes = dict[Entry, int]
"""Each entry gains or loses this many tokens."""

# We take no tokenizer to be more than this many times as frugal as ours.
_MOST_FRUGAL = 2
# A template's own layout can account for a smaller shortfall.
_SMALLEST_DROP = 256
# Some templates leave out the developer messages that these travel in.
_OPTIONAL = (Category.INJECTED, Category.LOADED_TOOLS)


class Divider:
    """A divider follows one history."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._own_counts: dict[Entry, int] = {}
        self._response: list[Entry] = []
        self._reasoning: dict[Entry, None] = {}
        self._drops: list[Entry] = []

    @property
    def dropped_tokens(self) -> int:
        return -_tokens(entry for entry in self._drops if entry in self._ledger)

    def own_count(self, entry: Entry) -> int:
        return self._own_counts.get(entry, entry.tokens)

    def size_response(self, entries: list[Entry], usage: TokenUsage) -> None:
        """Divide the reported output among a response, apart from reasoning with its own count."""
        self._response = [entry for entry in entries if entry.basis is not Basis.REPORTED]
        self._reasoning |= dict.fromkeys(entry for entry in entries if entry.source == REASONING)
        reported = _tokens(entries) - _tokens(self._response)
        if (rest := usage.output_tokens - reported) > 0:
            for entry, change in self.share(self._response, rest).items():
                self._ledger.revise(entry, entry.tokens + change, Basis.DERIVED)

    def divide(self, arrived: list[Entry], gap: int, turn: int) -> Changes:
        """Say where the gap goes. A fixed entry keeps its estimate, to outlive a compaction."""
        arrived = [entry for entry in arrived if entry.basis is Basis.ESTIMATED]
        sharers = [entry for entry in arrived if not entry.fixed]
        expected = _tokens(sharers)
        changes: Changes = {}
        if _MOST_FRUGAL * (expected + gap) < expected:
            changes = self._unreplayed(-gap)
        elif gap > expected and _MOST_FRUGAL * gap > self.dropped_tokens > 0:
            # The server has been given room, and takes the whole history again.
            changes = {drop: -drop.tokens for drop in self._drops if drop in self._ledger}
        gap -= sum(changes.values())
        optional = _tokens(e for e in arrived if e.fixed or e.source.category in _OPTIONAL)
        shortfall = -gap - optional
        if shortfall >= _SMALLEST_DROP and (
            _MOST_FRUGAL * shortfall > expected or self.dropped_tokens
        ):
            return changes | {self._new_drop(turn): gap}
        if expected + gap > 0:
            changes |= self.share(sharers, expected + gap)
        return changes

    def divide_all(self, gap: int, turn: int) -> Changes:
        """A first count that is below ours even without tools is an increase from nothing."""
        sharers = [e for e in self._ledger if e.tokens > 0 and e.basis is not Basis.REPORTED]
        expected = _tokens(sharers)
        if -gap >= _SMALLEST_DROP and _MOST_FRUGAL * -gap > expected:
            return {self._new_drop(turn): gap}
        return self.share(sharers, max(0, expected + gap))

    def share(self, entries: list[Entry], tokens: int) -> Changes:
        """Make `entries` add up to `tokens`, each in proportion to our own count of it."""
        weights = [max(1, self._own_counts.setdefault(entry, entry.tokens)) for entry in entries]
        changes, remaining_weight = {}, sum(weights)
        for entry, weight in zip(entries, weights, strict=True):
            portion = round(tokens * weight / remaining_weight)
            changes[entry] = portion - entry.tokens
            tokens, remaining_weight = tokens - portion, remaining_weight - weight
        return changes

    def _unreplayed(self, shortfall: int) -> Changes:
        """Templates leave out old reasoning, and output can hold more than its items show."""
        self._reasoning = {e: None for e in self._reasoning if e.tokens and e in self._ledger}
        spare = {entry: entry.tokens for entry in reversed(self._reasoning)}
        for entry in (each for each in self._response if each in self._ledger):
            spare.setdefault(entry, entry.tokens - self.own_count(entry))
        changes = {}
        for entry, tokens in spare.items():
            if (taken := min(tokens, shortfall)) > 0:
                changes[entry] = -taken
                shortfall -= taken
        return changes

    def _new_drop(self, turn: int) -> Entry:
        self._drops.append(Entry(DROPPED, 0, Basis.ESTIMATED, turn))
        self._ledger.add(self._drops[-1:])
        return self._drops[-1]


def _tokens(entries: Iterable[Entry]) -> int:
    return sum(entry.tokens for entry in entries)
