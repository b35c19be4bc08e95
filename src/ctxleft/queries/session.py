"""A session's record gives its window, now or after any request, and its turns.

A record holds no message, so the words that name one are read from the rollout here.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.codex.messages import Opener, TurnPrompt, find_prompt
from ctxleft.codex.rollout.items import read_items
from ctxleft.errors import CtxleftError, warning_fields
from ctxleft.index.figures import Figures, balances_at, figures_of
from ctxleft.index.index import Index
from ctxleft.index.record import Depth, Record
from ctxleft.index.snapshot import Snapshot
from ctxleft.naming.quoting import quotable, read_opening_words
from ctxleft.window.parts import Account, Part, Place, parts_of


class Turn(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    """Turns count from 1 over the whole session, through compactions and rollbacks."""
    at: str | None
    opened_by: Opener
    opening_words: str | None
    """Only a turn that the user began with some text has them."""


def read_session(index: Index, path: Path, request: int | None = None) -> Snapshot:
    """Returns the window as it is, or as request number `request` (from 1) left it."""
    location = str(path.absolute())
    if request is not None:
        return NamedRecord(index.record(location, Depth.ITEMS)).snapshot(request)
    balances = dict(index.derived(location, Depth.WINDOW, "", _present_window, _Held).balances)
    heading = index.heading(location, Depth.WINDOW)
    return heading.snapshot(parts_of(balances, _read_words(balances)))


class _Held(msgspec.Struct):
    balances: list[tuple[Account, tuple[int, int]]]


def _present_window(record: Record) -> _Held:
    return _Held(list(balances_at(record).items()))


class NamedRecord:
    """A named record has words for each label. Without `quotes`, messages are numbered instead."""

    def __init__(self, record: Record, *, quotes: bool = True) -> None:
        self.record, self._quotes = record, quotes

    @cached_property
    def parts(self) -> list[Part]:
        """Each label has a part of no size here."""
        return [label.empty_part(self._all_words) for label in self.record.labels]

    @cached_property
    def names(self) -> list[str]:
        """Each label is shown so in a list that adds up what is stale with what is not."""
        return [p.relabelled(stale=False).label if p.stale else p.label for p in self.parts]

    @cached_property
    def figures(self) -> list[Figures]:
        return figures_of(self.record)

    def snapshot(self, number: int | None = None) -> Snapshot:
        record, made = self.record, len(self.record.requests)
        if number is not None and number not in range(1, made + 1):
            there_are = f"requests 1 to {made}" if made else "made none"
            raise CtxleftError(f"there is no request {number}: this session has {there_are}")
        balances = balances_at(record, number)
        words = _read_words(balances) if self._quotes else self._all_words
        now = record.heading.snapshot(parts_of(balances, words))
        if number is None:
            return now
        request = record.requests[int(number) - 1]
        then = replace(
            now.session,
            cwd=request.cwd,
            model=request.model or None,
            codex_version=request.setup.codex_version or None,
            updated_at=request.at,
            requests=request.index,
            inherited_requests=min(request.index, now.session.inherited_requests),
        )
        return replace(
            now,
            session=then,
            reading=request.reading,
            context_baseline=request.context_baseline,
            **warning_fields(record.heading.damage + request.warnings),
        )

    @cached_property
    def turns(self) -> list[Turn]:
        starts, places = self.record.turns, self.record.prompts
        edges = [0, *(start.prompts_before for start in starts), len(places)]
        openers: list[Place | None] = []
        for number, start in enumerate(starts):
            before, here, after = edges[number : number + 3]
            if start.follows_prompt and before < here:
                openers.append(places[here - 1])
            else:
                openers.append(places[here] if here < after else None)
        found = {place: find_prompt(item) for place, item in read_items(filter(None, openers))}
        prompts = (found[place] if place else TurnPrompt() for place in openers)
        return [
            Turn(
                number=number,
                at=start.at,
                opened_by=prompt.opener,
                opening_words=quotable(prompt.text) if self._quotes else None,
            )
            for number, (start, prompt) in enumerate(zip(starts, prompts, strict=True), 1)
        ]

    @cached_property
    def _all_words(self) -> Mapping[Place, str | int]:
        words = _read_words(self.record.labels)
        if self._quotes:
            return words
        numbers: dict[str, int] = {}
        return {place: numbers.setdefault(text, len(numbers) + 1) for place, text in words.items()}


def _read_words(labels: Iterable[Account]) -> dict[Place, str]:
    return read_opening_words(filter(None, (label.source.quoted_from for label in labels)))
