"""A period's consumers are added up into rows, and a row is traced back to its sessions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from heapq import nlargest

import msgspec

from ctxleft.costs.causes import Cause, Consumed, ConsumerKey, ConsumerKind, Costs
from ctxleft.errors import CtxleftError
from ctxleft.window.parts import Activity

_MOST_OF_A_KIND = 20

_Shares = list[tuple[str, Consumed]]
"""Each share of a row comes with its session's id."""


class UsageConsumer(msgspec.Struct, frozen=True, kw_only=True):
    cause: Cause
    kind: ConsumerKind
    name: str
    project: str | None
    """Only a file has one."""
    activity: Activity | None = None
    """Where there is one, the row holds only the results of that activity."""
    times: int
    """It counts runs, polls, misses or a project's requests, or times that a part was set up."""
    sessions: int
    tokens: int
    """These are its share of its cause's, which has none of the requests that only waited."""
    carried_tokens: int
    """A result or a fixed part was re-sent this many, in requests of any kind."""
    cost_usd: float | None
    """It is null where only unpriced requests held it."""
    share: float
    """It is a share of the whole, as a cause's is."""


class PartSession(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    parent_id: str | None
    tokens: int
    cost_usd: float | None
    share: float


class UsagePart(msgspec.Struct, frozen=True, kw_only=True):
    """The rows that match a text never overlap, and the sessions add up to the same as they do."""

    text: str
    rows: list[UsageConsumer]
    sessions: list[PartSession]


class Consumers:
    def __init__(self, costs: list[Costs], share: Callable[[float, int], float]) -> None:
        """`share` says how much of the whole a cost and its tokens are."""
        self._costs, self._share = costs, share
        self._shares: dict[ConsumerKey, _Shares] = defaultdict(list)
        for each in costs:
            for consumed in (*each.consumers, *_projects(each)):
                self._shares[consumed.key].append((each.session_id, consumed))

    def costliest(self) -> list[UsageConsumer]:
        return self._rows(self._merged(_whole), _MOST_OF_A_KIND)

    def named(self, names: set[str]) -> list[UsageConsumer]:
        return self._rows(self._merged(lambda key: _whole(key) if key[2] in names else None))

    def by_activity(self) -> list[UsageConsumer]:
        """A result that has no activity, such as a web search's, stands beside the activities."""
        activities = self._rows(self._merged(_activity))
        within = {key: shares for key, shares in self._shares.items() if key[4]}
        return activities + self._rows(within, _MOST_OF_A_KIND)

    def part(self, text: str, name_of: Callable[[ConsumerKey], str]) -> UsagePart:
        """Whole names match before stretches of them. Raises `CtxleftError` if none does."""
        wanted = _plain(text)

        @cache
        def names(key: ConsumerKey) -> list[str]:
            return [_plain(name_of(key)), _plain(key[2])]

        found = self._matching(lambda key: wanted in names(key)) or self._matching(
            lambda key: any(wanted in name for name in names(key))
        )
        rows = self._rows(found)
        if not wanted or (self._shares and not rows):
            raise CtxleftError(f'no row of `ctxleft usage` matches "{text}" in this period')
        return UsagePart(text=text, rows=rows, sessions=self._sessions(found))

    def _matching(self, matches: Callable[[ConsumerKey], bool]) -> dict[ConsumerKey, _Shares]:
        """A row that matches takes in those under it. Projects overlap the rest, so come last."""
        causes = [cause for cause in Cause if matches(_cause(cause))]

        def row_of(key: ConsumerKey) -> ConsumerKey | None:
            if key[1] is ConsumerKind.PROJECT:  # The projects hold the whole of a cause.
                return _cause(key[0]) if key[0] in causes else None
            rows = [] if key[0] in causes else [_activity(key), _whole(key), key]
            return next((row for row in rows if row and matches(row)), None)

        return self._merged(row_of) or self._merged(lambda key: key if matches(key) else None)

    def _merged(
        self, row_of: Callable[[ConsumerKey], ConsumerKey | None]
    ) -> dict[ConsumerKey, _Shares]:
        rows: dict[ConsumerKey, _Shares] = defaultdict(list)
        for key, shares in self._shares.items():
            if row := row_of(key):
                rows[row] += shares
        return rows

    def _rows(
        self, rows: dict[ConsumerKey, _Shares], most: int | None = None
    ) -> list[UsageConsumer]:
        """Keeps `most` of each kind under each heading. The costliest come first."""
        sizes = {key: _size(shares) for key, shares in rows.items()}

        def rank(key: ConsumerKey) -> tuple[float, int, str, str]:
            return round(sizes[key][0], 9), sizes[key][1], key[2], key[3] or ""

        kinds = defaultdict(list)
        for key, (cost, tokens) in sizes.items():
            if cost > 0 or tokens > 0:
                kinds[key[0], key[1], key[4]].append(key)
        kept = (key for keys in kinds.values() for key in nlargest(most or len(keys), keys, rank))
        return [self._row(key, rows[key]) for key in sorted(kept, key=rank, reverse=True)]

    def _row(self, key: ConsumerKey, shares: _Shares) -> UsageConsumer:
        (cause, kind, name, project, activity), (cost, tokens) = key, _size(shares)
        return UsageConsumer(
            cause=cause,
            kind=kind,
            name=str(name),
            project=project,
            activity=activity,
            times=sum(consumed.times for _, consumed in shares),
            sessions=len({session_id for session_id, _ in shares}),
            carried_tokens=sum(consumed.carried_tokens for _, consumed in shares),
            tokens=tokens,
            cost_usd=cost or None,
            share=self._share(cost, tokens),
        )

    def _sessions(self, rows: dict[ConsumerKey, _Shares]) -> list[PartSession]:
        parents = {day.session_id: day.parent_id for each in self._costs for day in each.days}
        by_session: dict[str, _Shares] = defaultdict(list)
        for shares in rows.values():
            for share in shares:
                by_session[share[0]].append(share)
        sizes = sorted(((_size(own), key) for key, own in by_session.items()), reverse=True)
        return [
            PartSession(
                id=session_id,
                parent_id=parents.get(session_id),
                tokens=tokens,
                cost_usd=cost or None,
                share=self._share(cost, tokens),
            )
            for (cost, tokens), session_id in sizes
            if cost or tokens
        ]


def _projects(costs: Costs) -> Iterator[Consumed]:
    for each in costs.days:
        for cause, amount in each.amounts():
            if amount.requests or amount.cost:
                key = cause, ConsumerKind.PROJECT, each.project or "unknown", None, None
                tokens = amount.input_tokens + amount.output_tokens
                yield Consumed(key, amount.cost, tokens, 0, amount.requests)


def _cause(cause: Cause) -> ConsumerKey:
    return cause, ConsumerKind.CAUSE, cause, None, None


def _activity(key: ConsumerKey) -> ConsumerKey | None:
    cause, kind, _, _, activity = key
    if cause is not Cause.TOOL_RESULTS or kind is ConsumerKind.PROJECT:
        return None
    return (cause, ConsumerKind.ACTIVITY, activity, None, None) if activity else key


def _whole(key: ConsumerKey) -> ConsumerKey:
    return *key[:4], None


def _size(shares: Iterable[tuple[str, Consumed]]) -> tuple[float, int]:
    cost, tokens = 0.0, 0
    for _, consumed in shares:
        cost += consumed.cost
        tokens += consumed.tokens
    return cost, tokens


def _plain(name: str) -> str:
    """A name that was wrapped on the screen may be pasted with spaces in it."""
    return "".join(name.casefold().replace("_", "").split())
