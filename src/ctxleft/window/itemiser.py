"""An item becomes ledger entries here: a counter says how many tokens, and a labeller whose."""

from typing import Protocol

import msgspec

from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.pieces import Json, Kind, Piece, TokenCounter
from ctxleft.window.events import Ran
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import Basis, Place, Source


class Label(msgspec.Struct, frozen=True):
    """A label gives the source of one piece, and of any stretches that deserve a part each."""

    source: Source
    sections: list[tuple[Source, str]] = []
    retires: list[str] = []
    """The topics that the piece makes stale. One that ends in a dot is a prefix."""
    opens_turn: bool = False


class Labeller(Protocol):
    """Telling where tokens come from takes knowledge of Codex, which this layer lacks."""

    def label(self, item: Json, pieces: list[Piece], place: Place) -> list[Label]:
        """Labels each piece. Items come in order, so a result can take its call's label."""

    def note_command(self, event: Ran) -> None:
        """Hears of a command whose output a later result may hold."""


class ItemCost(msgspec.Struct):
    """What one item does to a window."""

    entries: list[Entry]
    dropped: list[Entry] = []
    doubtful: list[Entry] = []
    retired: list[str] = []
    caveats: list[str] = []
    opens_turn: bool = False
    stretches: list[tuple[int, Entry]] = []
    """Each text or section has its slot in the item here, with the entry that took its tokens."""

    @property
    def tokens(self) -> int:
        return sum(entry.tokens for entry in self.entries)

    def book(self, ledger: Ledger) -> None:
        ledger.remove(self.dropped)
        for topic in self.retired:
            ledger.retire(topic, self.entries[0].turn)
        ledger.add(self.entries)


class Itemiser:
    """An itemiser follows one history from its first item."""

    def __init__(self, model: str, count: TokenCounter, labeller: Labeller) -> None:
        self.counter = RequestCounter(model, count)
        self._model = model
        self._count = count
        self.labeller = labeller
        self._entry_of: dict[Piece, Entry] = {}

    def itemise(self, item: Json, place: Place, reasoning_tokens: int | None = None) -> ItemCost:
        counted = self.counter.add(item, reasoning_tokens)
        cost = self.itemise_pieces(item, counted.added, place)
        entry_of = self._entry_of
        cost.dropped = [entry_of[piece] for piece in counted.dropped if piece in entry_of]
        cost.doubtful = [entry_of[piece] for piece in counted.doubtful if piece in entry_of]
        for piece in set(counted.dropped).difference(counted.doubtful):
            entry_of.pop(piece, None)
        return cost

    def itemise_pieces(self, item: Json, pieces: list[Piece], place: Place) -> ItemCost:
        cost = ItemCost([])
        merged: dict[tuple[Source, Basis], Entry] = {}
        for piece, label in zip(pieces, self.labeller.label(item, pieces, place), strict=True):
            basis = Basis.ESTIMATED if piece.estimated else Basis.COUNTED
            for source, tokens in self._shares(piece, label):
                merged.setdefault(
                    (source, basis), Entry(source, 0, basis, place=place)
                ).tokens += tokens
                cost.stretches.append((piece.slot, merged[source, basis]))
            if piece.kind in (Kind.REASONING, Kind.TOOL):  # The server drops only these.
                self._entry_of[piece] = merged[label.source, basis]
            cost.retired += label.retires
            cost.opens_turn |= label.opens_turn
            if piece.caveat:
                cost.caveats.append(piece.caveat)
        cost.entries = list(merged.values())
        cost.retired += [source.topic for source, _ in merged if source.topic]
        return cost

    def guess(self, item: Json) -> int:
        """Returns what an item would cost by itself, with nothing reported about it."""
        alone = RequestCounter(self._model, self._count).add(item)
        return sum(piece.tokens for piece in alone.added)

    def _shares(self, piece: Piece, label: Label) -> list[tuple[Source, int]]:
        if not label.sections:
            return [(label.source, piece.tokens)]
        count = self.counter.description_tokens if piece.kind is Kind.TOOL else self._count
        sections = [(source, count(text)) for source, text in label.sections]
        return [(label.source, piece.tokens - sum(tokens for _, tokens in sections)), *sections]
