"""Gives the gap between the provider's count and ours to the first cause that applies."""

import msgspec

from ctxleft.window.estimated_sizes import Changes
from ctxleft.window.events import Configured, RecordedParts, Reported
from ctxleft.window.history import History
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import DROPPED, HIDDEN, UNEXPLAINED, Basis, Category, Source

# When several estimated parts arrive together, the one we know least about takes the gap.
_LEAST_KNOWN_FIRST = (Category.SUMMARY, Category.TOOL_RESULTS, Category.IMAGES)
# A count that falls by less has not lost the results of a search.
_SMALLEST_SEARCH = 200


class RecordedTools(msgspec.Struct):
    """The tools that recordings name keep their names until the set-up changes."""

    setup: Configured = Configured()
    parts: RecordedParts = RecordedParts()
    changes: int = 0
    """Two recordings in a row have shown different tools this many times."""

    def parts_in(self, report: Reported, setup: Configured) -> RecordedParts:
        if report.measurement:
            return report.measurement.parts
        return self.parts.presumed_next() if setup == self.setup else RecordedParts()

    def follow(self, report: Reported, setup: Configured) -> bool:
        """Move on to `report`. Returns whether the tools have to be named again."""
        before = self.parts, self.setup
        self.parts, self.setup = self.parts_in(report, setup), setup
        if (self.parts, setup) == before:
            return False
        self.changes += before[0].has_other_tools_than(self.parts)
        return True


ToolsEvidence = tuple[Configured, int]


class Anchor(msgspec.Struct):
    """An anchor is `hidden`, which outlives every compaction, and what it was measured on."""

    hidden: Entry = msgspec.field(default_factory=lambda: Entry(HIDDEN, 0, Basis.DERIVED))
    named: list[Entry] = []
    """A recording has named this share of what the rollout hides."""
    tools: ToolsEvidence | None = None
    is_provisional: bool = False
    """The anchor's count held search results too, so `hidden` is only an upper bound."""


class Reconciler:
    """A reconciler follows one history."""

    def __init__(self, anchor: Anchor) -> None:
        self.anchor = anchor
        self._searches: list[Entry] = []
        self._ledger = Ledger()
        self._gap = 0
        self._revised: list[tuple[Entry, int, Basis]] = []
        self._anchor_before = anchor.tools, anchor.is_provisional

    def settle(
        self, history: History, gap: int, setup: ToolsEvidence, searches: list[Entry]
    ) -> bool:
        """Book `gap`. Returns whether every token of the request could have been predicted."""
        self._ledger, self._gap = history.ledger, gap
        self.keep()
        self._searches = [entry for entry in self._searches + searches if entry in self._ledger]
        predictable = False
        if searches and self.anchor.tools is None and history.is_whole:
            self._set_anchor()
            self.anchor.tools, self.anchor.is_provisional = setup, True
        elif searches:
            # The count holds the results and more besides. The next one settles their size.
            self._correct(searches if self.anchor.tools == setup else [])
        elif history.is_whole:
            guesses = history.take_guesses()
            if self.anchor.tools is None:
                self._set_anchor()
            elif self.anchor.is_provisional and self._searches_are_gone(history.turn):
                self._anchor_without_searches(is_guess=bool(guesses))
            elif self.anchor.tools != setup:
                self._take(
                    self.anchor.hidden,
                    gap,
                    Basis.ESTIMATED if guesses else self.anchor.hidden.basis,
                )
            elif history.is_divided and not self._searches and not _has_image(guesses):
                self._divide(history, guesses)
            else:
                self._correct(guesses)
                predictable = not self._release_searches() and not guesses
            self.anchor.tools = setup
            if history.is_divided and self.anchor.hidden.tokens < 0:
                self._give_up_tools(history)
        if self.anchor.is_provisional and self._gap < -_SMALLEST_SEARCH:
            self._take(self.anchor.hidden, self._gap, Basis.ESTIMATED)
        if self._gap:
            self._ledger.add([Entry(UNEXPLAINED, self._gap, Basis.DERIVED, history.turn)])
        return predictable

    def name_tools(self, history: History, recorded: RecordedParts) -> None:
        """Tools that get a name leave `hidden`, and those that lose theirs return to it."""
        ledger = history.ledger
        named = [
            Entry(Source.of(part), part.tokens, part.basis, stale_since=0 if part.stale else None)
            for part in recorded.in_fields + (() if history.holds_tools else recorded.in_items)
        ]
        if self.anchor.tools is not None and not (named and self.anchor.named):
            shift = _tool_tokens(self.anchor.named) - _tool_tokens(named)
            ledger.revise(
                self.anchor.hidden, self.anchor.hidden.tokens + shift, self.anchor.hidden.basis
            )
        ledger.remove(self.anchor.named)
        ledger.add(named)
        self.anchor.named = named

    def keep(self) -> None:
        """A later report has come, so there is nothing to take back."""
        self._revised, self._anchor_before = [], (self.anchor.tools, self.anchor.is_provisional)

    def undo(self) -> None:
        """Take back what the last report changed."""
        for entry, tokens, basis in reversed(self._revised):
            if entry not in self._ledger:
                continue
            self._ledger.revise(entry, tokens, basis)
            if entry.source == DROPPED and not tokens:
                self._ledger.remove([entry])
        self._revised, (self.anchor.tools, self.anchor.is_provisional) = [], self._anchor_before

    def _set_anchor(self) -> None:
        """Everything that we cannot count is hidden, and nothing is unexplained."""
        for entry in self._ledger:
            if entry.source == UNEXPLAINED:
                self._take(entry, -entry.tokens, entry.basis)
        guessed = any(entry.basis is Basis.ESTIMATED for entry in self._ledger)
        self._take(self.anchor.hidden, self._gap, Basis.ESTIMATED if guessed else Basis.DERIVED)

    def _searches_are_gone(self, turn: int) -> bool:
        """Searches go with a compaction, and as a rule with their turn, when the count falls."""
        held = sum(entry.tokens for entry in self._searches)
        has_fallen = self._gap < -_SMALLEST_SEARCH and self._gap + held < _SMALLEST_SEARCH
        return all(entry.turn < turn and has_fallen for entry in self._searches)

    def _anchor_without_searches(self, *, is_guess: bool) -> None:
        for entry in self._searches:
            self._take(entry, -entry.tokens, Basis.DERIVED)
        self._take(self.anchor.hidden, self._gap, Basis.ESTIMATED if is_guess else Basis.DERIVED)
        self.anchor.is_provisional = False

    def _divide(self, history: History, arrived: list[Entry]) -> None:
        is_first = any(entry.source.category is Category.SUMMARY for entry in arrived)
        if is_first and self._gap < 0 and not self.anchor.hidden.tokens:
            self._change(history.divider.divide_all(self._gap, history.turn))
        else:
            self._change(history.divider.divide(arrived, self._gap, history.turn))

    def _give_up_tools(self, history: History) -> None:
        """The count has no room for every tool, and does not tell which the model was shown."""
        tools = [entry for entry in self._ledger if _is_unconfirmed_tool(entry)]
        self._ledger.remove(tools)
        self.anchor.named = [entry for entry in self.anchor.named if entry in self._ledger]
        self._gap += _tool_tokens(tools)
        self._take(
            self.anchor.hidden, max(self._gap, -self.anchor.hidden.tokens), self.anchor.hidden.basis
        )
        if self._gap < 0:
            self._change(history.divider.divide_all(self._gap, history.turn))

    def _change(self, changes: Changes) -> None:
        for entry, tokens in changes.items():
            is_drop = entry.source == DROPPED
            self._take(entry, tokens, entry.basis if is_drop else Basis.DERIVED)
            if is_drop and not entry.tokens:
                self._ledger.remove([entry])

    def _correct(self, guesses: list[Entry]) -> None:
        if guesses:
            entry = min(guesses, key=_how_well_known)
            self._take(entry, max(self._gap, -entry.tokens), Basis.DERIVED)

    def _release_searches(self) -> bool:
        """The server drops search results without notice: a count that fell as far shows it."""
        held = sum(entry.tokens for entry in self._searches)
        if abs(self._gap + held) >= abs(self._gap):
            return False
        for entry in self._searches:
            self._take(entry, max(self._gap, -entry.tokens), entry.basis)
        return True

    def _take(self, entry: Entry, tokens: int, basis: Basis) -> None:
        self._revised.append((entry, entry.tokens, entry.basis))
        self._ledger.revise(entry, entry.tokens + tokens, basis)
        self._gap -= tokens


def _tool_tokens(entries: list[Entry]) -> int:
    return sum(entry.tokens for entry in entries if entry.source.category is Category.TOOLS)


def _is_unconfirmed_tool(entry: Entry) -> bool:
    is_tool = entry.source.category is Category.TOOLS and not entry.source.deferred
    return is_tool and entry.basis is not Basis.REPORTED


def _has_image(entries: list[Entry]) -> bool:
    return any(entry.source.category is Category.IMAGES for entry in entries)


def _how_well_known(entry: Entry) -> tuple[int, int]:
    category = entry.source.category
    known = category not in _LEAST_KNOWN_FIRST
    return len(_LEAST_KNOWN_FIRST) if known else _LEAST_KNOWN_FIRST.index(category), -entry.tokens
