"""This module notes when each entry came into the window, and how long it stayed.

A timeline adds tokens up by part. To name one call, or one compaction's losses, takes the entries.
"""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from ctxleft.codex.rollout.items import read_items
from ctxleft.index.session import Session
from ctxleft.tokens.pieces import Json
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import Account, Basis, Category, Part, Place, Source
from ctxleft.window.reading import Mark, Request

_WRITTEN_BY_MODEL = frozenset({Category.ASSISTANT, Category.REASONING, Category.TOOL_CALLS})
_NOT_ITEMS = frozenset({Category.HIDDEN, Category.UNEXPLAINED})


class Stay(msgspec.Struct, eq=False, kw_only=True):
    """A stay is one entry's time in the window."""

    part: Part
    """It gives the names, and has no tokens of its own."""
    tokens: int
    place: Place | None
    request: int
    """This request wrote it, or was the first to be sent it."""
    first_sent: int
    last_sent: int | None = None
    """There is none while it is in the window."""
    compactions_before: int
    is_new: bool = True
    """What a compaction kept is not new."""

    def carried_by(self, requests: int) -> int:
        """Returns how many requests were sent it, in a session that made this many."""
        last = requests if self.last_sent is None else self.last_sent
        return max(0, last - self.first_sent + 1)


class Cut(msgspec.Struct, kw_only=True):
    """A cut holds the window on each side of a compaction, as parts with their tokens."""

    last_request: int
    before: list[tuple[Part, int]]
    after: list[tuple[Part, int]]


class StayTracker:
    """It follows a session that is paused at each request in turn, at the cost of what moved."""

    def __init__(self, session: Session) -> None:
        self.stays: list[Stay] = []
        self.cuts: list[Cut] = []
        self._session = session
        self._ledger: Ledger | None = None
        self._present: dict[Entry, Stay] = {}
        self._parts: dict[tuple[Source, Basis], Part] = {}
        self._requests = 0

    def record(self, request: Request) -> None:
        self._follow(was_compacted=Mark.COMPACTION in request.marks)
        self._requests += 1

    def finish(self) -> None:
        """Takes in what happened after the last request, such as a compaction."""
        self._follow(was_compacted=self._session.window.reading() is not None)

    def _follow(self, *, was_compacted: bool) -> None:
        old, self._ledger = self._ledger, self._session.window.ledger
        if old is None or old is self._ledger:
            self._take(self._ledger)
            return
        self._take(old)
        gone, self._present = self._present, {}
        for stay in gone.values():
            stay.last_sent = self._requests
        cut = Cut(last_request=self._requests, before=_sizes(list(gone.values())), after=[])
        if was_compacted:
            self.cuts.append(cut)
        self._take(self._ledger)
        summaries = (s for s in self._present.values() if s.part.category is Category.SUMMARY)
        compaction_lines = {_line(stay.place) for stay in summaries if stay.place}
        for entry, stay in self._present.items():
            listed = stay.place is not None and _line(stay.place) in compaction_lines
            was_kept = entry in gone or (listed and stay.part.category is not Category.SUMMARY)
            stay.is_new = not was_kept
        cut.after = _sizes([s for s in self._present.values() if s.first_sent == s.request])

    def _take(self, ledger: Ledger) -> None:
        request, arrived = self._requests + 1, []
        for entry in ledger.take_moved():
            stay = self._present.get(entry)
            if entry not in ledger:
                if stay:
                    self._present.pop(entry).last_sent = self._requests
            elif stay:
                stay.tokens, stay.part = entry.tokens, self._part(entry)
            else:
                self._present[entry] = Stay(
                    part=self._part(entry),
                    tokens=entry.tokens,
                    place=entry.place,
                    request=request,
                    first_sent=request,
                    compactions_before=len(self.cuts),
                )
                arrived.append(self._present[entry])
        # A response comes last, and only the next request is sent it.
        for stay in reversed(arrived):
            if stay.part.category in _WRITTEN_BY_MODEL:
                stay.first_sent += 1
            elif stay.part.category not in _NOT_ITEMS:
                break
        self.stays += arrived

    def _part(self, entry: Entry) -> Part:
        key = entry.source, entry.basis
        if key not in self._parts:
            account = Account(*key)
            self._parts[key] = account.empty_part(self._session.opening_words([account]))
        return self._parts[key]


def calls_and_results(stays: list[Stay]) -> Iterator[tuple[list[Stay], Place, Json]]:
    """Reads each call and each result again, in order, with the stays that share its tokens."""
    by_place: dict[Place, list[Stay]] = defaultdict(list)
    for stay in stays:
        if stay.part.activity and stay.place and stay.is_new:
            by_place[stay.place].append(stay)
    return ((by_place[place], place, item) for place, item in read_items(by_place))


def _sizes(stays: list[Stay]) -> list[tuple[Part, int]]:
    return [(stay.part, stay.tokens) for stay in stays]


def _line(place: Place) -> tuple[str, int]:
    return place.path, place.offset
