"""A period's consumers are kept by name, so that adding one up takes no step for each session."""

import math
from collections.abc import Callable, Iterable
from itertools import compress, count

import msgspec

from ctxleft.codex.projects import Start
from ctxleft.costs.causes import Consumed, ConsumerKey


class Shares(msgspec.Struct, array_like=True, gc=False):
    """Each share of a consumer has one position in all of these lists."""

    sessions: list[int] = []
    """A table numbers its sessions."""
    costs: list[float] = []
    tokens: list[int] = []
    carried_tokens: list[int] = []
    times: list[int] = []

    def add(self, session: int, consumed: Consumed) -> None:
        self.sessions.append(session)
        self.costs.append(consumed.cost)
        self.tokens.append(consumed.tokens)
        self.carried_tokens.append(consumed.carried_tokens)
        self.times.append(consumed.times)

    def extend(self, other: "Shares") -> None:
        for own, more in zip(_columns(self), _columns(other), strict=True):
            own += more

    def without(self, sessions: set[int]) -> "Shares":
        if sessions.isdisjoint(self.sessions):
            return self
        stays = [each not in sessions for each in self.sessions]
        return Shares(*(list(compress(column, stays)) for column in _columns(self)))

    def size(self) -> tuple[float, int]:
        """Returns the cost and the tokens, which the order of the shares does not change."""
        return math.fsum(self.costs), sum(self.tokens)


_columns = msgspec.structs.astuple

Versions = list[int | None]
"""A session's rollouts have these headings. One that counts only in part has None."""


class Row(msgspec.Struct, frozen=True, array_like=True, gc=False):
    key: ConsumerKey
    start: Start | None
    """A file's project depends on where its session began."""
    is_public: bool


class ShareTable(msgspec.Struct, array_like=True):
    pricing: str
    numbers: dict[str, int] = {}
    versions: dict[str, Versions] = {}
    rows: dict[Row, Shares] = {}

    def update(
        self,
        sessions: dict[str, Versions],
        read: Callable[[str], Iterable[tuple[Start, Consumed]]],
    ) -> int:
        """Makes the table that of these sessions, and returns how many it dropped or read."""
        gone = [s for s, then in self.versions.items() if None in then or sessions.get(s) != then]
        if dropped := {self.numbers.pop(session) for session in gone}:
            left = ((row, shares.without(dropped)) for row, shares in self.rows.items())
            self.rows = {row: shares for row, shares in left if shares.sessions}
        last = max(self.numbers.values(), default=0)
        new = [session for session in sessions if session not in self.numbers]
        for session, number in zip(new, count(last + 1), strict=False):
            self.numbers[session] = number
            for start, consumed in read(session):
                row = Row(consumed.key, start if consumed.key[3] else None, consumed.is_public)
                (self.rows.get(row) or self.rows.setdefault(row, Shares())).add(number, consumed)
        self.versions = sessions
        return len({*gone, *new})
