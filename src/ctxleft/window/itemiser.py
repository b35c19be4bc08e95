"""Turns an item into ledger entries: pricing says how many tokens, a labeller says whose."""

import msgspec

from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.pieces import Json, Kind, Piece, TokenCounter
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import Basis
from ctxleft.window.sources import Label, Labeller, Source


class Appraisal(msgspec.Struct):
    """What one item does to a window."""

    item: Json
    entries: list[Entry]
    dropped: list[Entry] = []
    retired: list[str] = []
    caveats: list[str] = []
    opens_turn: bool = False

    @property
    def tokens(self) -> int:
        return sum(entry.tokens for entry in self.entries)

    def book(self, ledger: Ledger) -> None:
        ledger.remove(self.dropped)
        for topic in self.retired:
            ledger.retire(topic, self.entries[0].turn)
        ledger.add(self.entries)


class Appraiser:
    """Follows one history from its first item."""

    def __init__(self, model: str, count: TokenCounter, labeller: Labeller) -> None:
        self.pricer = RequestCounter(model, count)
        self._model = model
        self._count = count
        self._labeller = labeller
        self._entry_of: dict[Piece, Entry] = {}

    def appraise(self, item: Json, reasoning_tokens: int | None = None) -> Appraisal:
        priced = self.pricer.add(item, reasoning_tokens)
        appraisal = self.appraise_pieces(item, priced.added)
        appraisal.dropped = [self._entry_of.pop(p) for p in priced.dropped if p in self._entry_of]
        return appraisal

    def appraise_pieces(self, item: Json, pieces: list[Piece]) -> Appraisal:
        appraisal = Appraisal(item, [])
        merged: dict[tuple[Source, Basis], Entry] = {}
        for piece, label in zip(pieces, self._labeller.label(item, pieces), strict=True):
            basis = Basis.ESTIMATED if piece.estimated else Basis.COUNTED
            for source, tokens in self._shares(piece, label):
                merged.setdefault((source, basis), Entry(source, 0, basis)).tokens += tokens
            self._entry_of[piece] = merged[label.source, basis]
            appraisal.retired += label.retires
            appraisal.opens_turn |= label.opens_turn
            if piece.caveat:
                appraisal.caveats.append(piece.caveat)
        appraisal.entries = list(merged.values())
        appraisal.retired += [source.topic for source, _ in merged if source.topic]
        return appraisal

    def guess(self, item: Json) -> int:
        """What an item would cost by itself, with nothing reported about it."""
        return sum(
            piece.tokens for piece in RequestCounter(self._model, self._count).add(item).added
        )

    def _shares(self, piece: Piece, label: Label) -> list[tuple[Source, int]]:
        count = self.pricer.description_tokens if piece.kind is Kind.TOOL else self._count
        sections = [(source, count(text)) for source, text in label.sections]
        return [(label.source, piece.tokens - sum(tokens for _, tokens in sections)), *sections]
