"""A period's consumers are added up into rows, and a row is traced back to its sessions."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from heapq import nlargest
from itertools import compress, product
from operator import attrgetter

import msgspec

from ctxleft.costs.causes import Cause, ConsumerKey, ConsumerKind, DailyCost
from ctxleft.costs.period import Spending
from ctxleft.costs.shares import Shares
from ctxleft.errors import CtxleftError
from ctxleft.window.parts import Activity

_MOST_OF_A_KIND = 20


class UsageConsumer(msgspec.Struct, frozen=True, kw_only=True):
    cause: Cause
    kind: ConsumerKind
    name: str
    project: str | None
    """Only a file has one."""
    activity: Activity | None = None
    """Where there is one, the row holds only the results of that activity."""
    times: int
    """The number of runs, polls, misses or a project's requests, or of times a part was set up."""
    sessions: int
    tokens: int
    """The consumer's share of its cause's tokens, which leave out the requests that only waited."""
    carried_tokens: int
    """The tokens of a result or a fixed part that were re-sent, in requests of any kind."""
    cost_usd: float | None
    """The cost is null where only unpriced requests held the consumer."""
    share: float
    """The share is of the whole, as a cause's is."""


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
    def __init__(self, spending: Spending, share: Callable[[float, int], float]) -> None:
        """`share` says how much of the whole a cost and its tokens are."""
        self._spending, self._share = spending, share
        self._shares = spending.consumers | dict(_projects(spending))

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

    def _matching(self, matches: Callable[[ConsumerKey], bool]) -> dict[ConsumerKey, Shares]:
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
    ) -> dict[ConsumerKey, Shares]:
        rows: dict[ConsumerKey, Shares] = defaultdict(Shares)
        for key, shares in self._shares.items():
            if row := row_of(key):
                rows[row].extend(shares)
        return rows

    def _rows(
        self, rows: dict[ConsumerKey, Shares], most: int | None = None
    ) -> list[UsageConsumer]:
        """Keeps `most` of each kind under each heading. The costliest come first."""
        sizes = {key: shares.size() for key, shares in rows.items()}

        def rank(key: ConsumerKey) -> tuple[float, int, str, str, str, str, str]:
            (cause, kind, name, project, activity), (cost, tokens) = key, sizes[key]
            return round(cost, 9), tokens, name, project or "", cause, kind, activity or ""

        kinds = defaultdict(list)
        for key, (cost, tokens) in sizes.items():
            if cost > 0 or tokens > 0:
                kinds[key[0], key[1], key[4]].append(key)
        kept = (key for keys in kinds.values() for key in nlargest(most or len(keys), keys, rank))
        return [self._row(key, rows[key]) for key in sorted(kept, key=rank, reverse=True)]

    def _row(self, key: ConsumerKey, shares: Shares) -> UsageConsumer:
        (cause, kind, name, project, activity), (cost, tokens) = key, shares.size()
        return UsageConsumer(
            cause=cause,
            kind=kind,
            name=str(name),
            project=project,
            activity=activity,
            times=sum(shares.times),
            sessions=len(set(shares.sessions)),
            carried_tokens=sum(shares.carried_tokens),
            tokens=tokens,
            cost_usd=cost or None,
            share=self._share(cost, tokens),
        )

    def _sessions(self, rows: dict[ConsumerKey, Shares]) -> list[PartSession]:
        parents = {day.session_id: day.parent_id for day in self._spending.days}
        ids = {number: key for key, number in self._spending.session_numbers.items()}
        by_session: dict[str, Shares] = defaultdict(Shares)
        for each in rows.values():
            for number, cost, tokens in zip(each.sessions, each.costs, each.tokens, strict=True):
                by_session[ids[number]].costs.append(cost)
                by_session[ids[number]].tokens.append(tokens)
        sizes = sorted(((own.size(), key) for key, own in by_session.items()), reverse=True)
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


def _projects(spending: Spending) -> Iterator[tuple[ConsumerKey, Shares]]:
    by_project: dict[str, list[DailyCost]] = defaultdict(list)
    for day in spending.days:
        by_project[day.project or "unknown"].append(day)
    for (project, days), cause in product(by_project.items(), Cause):
        amounts = list(map(attrgetter(cause), days))
        has_share = [bool(each.requests or each.cost) for each in amounts]
        if amounts := list(compress(amounts, has_share)):
            shares = Shares(
                sessions=[
                    spending.session_numbers[d.session_id] for d in compress(days, has_share)
                ],
                costs=[each.cost for each in amounts],
                tokens=[each.input_tokens + each.output_tokens for each in amounts],
                carried_tokens=[0] * len(amounts),
                times=[each.requests for each in amounts],
            )
            yield (cause, ConsumerKind.PROJECT, project, None, None), shares


def _cause(cause: Cause) -> ConsumerKey:
    return cause, ConsumerKind.CAUSE, cause, None, None


def _activity(key: ConsumerKey) -> ConsumerKey | None:
    cause, kind, _, _, activity = key
    if cause is not Cause.TOOL_RESULTS or kind is ConsumerKind.PROJECT:
        return None
    return (cause, ConsumerKind.ACTIVITY, activity, None, None) if activity else key


def _whole(key: ConsumerKey) -> ConsumerKey:
    return *key[:4], None


def _plain(name: str) -> str:
    """A name that was wrapped on the screen may be pasted with spaces in it."""
    return "".join(name.casefold().replace("_", "").split())
