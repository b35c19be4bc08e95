"""A notice tells a user what has just happened in a session, where they can act on it.

Only the latest turn is news, and of that only what follows its last compaction.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterator
from enum import StrEnum
from operator import attrgetter
from pathlib import Path

import msgspec

from ctxleft.costs.misses import MissReason, miss_between
from ctxleft.costs.rates import Rates
from ctxleft.index.index import Index
from ctxleft.index.record import Depth, Item, Record
from ctxleft.window.forecast import Pace
from ctxleft.window.parts import WEB_SEARCH, Basis, server_group
from ctxleft.window.reading import BaselineBasis, Mark, Request

# benchmarks/notices.py prints how often each of these is passed in real sessions.
NEAR_COMPACTION_SHARE = 0.15
SHARE_OF_TURNS_THAT_WOULD_COMPACT = 0.25
LARGE_RESULT_SHARE = 0.08
MANY_POLLS = 25
LARGE_MISS_TOKENS = 100_000
LARGE_GROWTH_TOKENS = 2_000

_ARRIVAL = attrgetter("arrived")
# After one of these the fixed cost is expected to move.
_NEW_SETUP = frozenset({Mark.COMPACTION, Mark.ROLLBACK, Mark.MODEL_SWITCH, Mark.WROTE_SUMMARY})


class NoticeKind(StrEnum):
    """The kinds are also the keys of the user's settings."""

    COMPACTION = "compaction"
    LARGE_RESULT = "large_result"
    POLLING = "polling"
    CACHE_MISS = "cache_miss"
    FIXED_COST = "fixed_cost"
    LIMIT = "limit"
    CREDITS = "credits"


class Notice(msgspec.Struct, frozen=True):
    kind: NoticeKind
    tokens: int
    """The tokens left before compaction, or those taken, spent, missed or added."""
    name: str = ""
    """The result, the command or the fixed part. Growth that no file explains has no name."""
    share: float = 0
    polls: int = 0
    cost_usd: float | None = None
    miss_reason: MissReason | None = None
    is_estimate: bool = False


def take_notices(
    index: Index, path: Path, wanted: Container[NoticeKind] = tuple(NoticeKind)
) -> list[Notice]:
    """Returns the largest notice of each kind that no call has yet given for this window."""
    record = index.record(name := str(path.absolute()), Depth.WINDOW)
    taken: dict[NoticeKind, Notice] = {}
    for notice in sorted(_Lookout(record).notices(), key=lambda notice: -notice.tokens):
        cause = f"{len(record.compactions)} {notice.kind} {notice.miss_reason or notice.name}"
        if notice.kind in wanted and notice.kind not in taken and index.database.claim(name, cause):
            taken[notice.kind] = notice
    return [taken[kind] for kind in NoticeKind if kind in taken]


class _Lookout:
    def __init__(self, record: Record) -> None:
        last = record.compactions[-1] if record.compactions else None
        in_window = record.requests[last.after_request if last else 0 :]
        self._requests = [request for request in in_window if not request.inherited]
        self._items = record.items[last.items_before if last else 0 :]
        self._record = record
        # With a broken table every model is unpriced. `usage` says what is wrong with it.
        self._rates, _ = Rates.load_or_warn()

    def notices(self) -> Iterator[Notice]:
        record = self._record
        news = [request for request in self._requests if request.turn == len(record.turns)]
        for request in news:
            yield from self._large_results(request)
            if request.index > 1:
                previous = record.requests[request.index - 2]
                yield from self._cache_miss(previous, request)
                yield from self._growth(previous, request)
        for command in {request.poll.command for request in news if request.poll}:
            yield from self._polling(command)
        yield from self._compaction()

    def _compaction(self) -> Iterator[Notice]:
        reading, pace = self._record.heading.reading, Pace(self._record.turn_growth)
        if not reading or not reading.compacts_at:
            return
        left = reading.tokens_until_compaction or 0
        is_near = left <= NEAR_COMPACTION_SHARE * reading.compacts_at
        is_in_reach = pace.share_of_turns_using(left) >= SHARE_OF_TURNS_THAT_WOULD_COMPACT
        if not left or (is_near and is_in_reach):
            yield Notice(NoticeKind.COMPACTION, left)

    def _large_results(self, request: Request) -> Iterator[Notice]:
        if not request.reading or not request.reading.window:
            return
        for item in self._arrived_with(request):
            label, share = self._record.labels[item.label], item.added / request.reading.window
            # The server drops a search's results by itself.
            if (
                share >= LARGE_RESULT_SHARE
                and label.source.is_result
                and label.source != WEB_SEARCH
            ):
                name, is_estimate = label.source.name, label.basis is Basis.ESTIMATED
                yield Notice(
                    NoticeKind.LARGE_RESULT, item.added, name, share, is_estimate=is_estimate
                )

    def _polling(self, command: str) -> Iterator[Notice]:
        polls = [each for each in self._requests if each.poll and each.poll.command == command]
        if len(polls) >= MANY_POLLS:
            costs = list(map(self._rates.cost_of, polls))
            cost = None if None in costs else sum(filter(None, costs))
            tokens = sum(each.usage.total_tokens for each in polls)
            yield Notice(NoticeKind.POLLING, tokens, command, polls=len(polls), cost_usd=cost)

    def _cache_miss(self, previous: Request, request: Request) -> Iterator[Notice]:
        miss, usage = miss_between(previous, request), request.usage
        if not miss or miss.tokens < LARGE_MISS_TOKENS:
            return
        # Some providers have no cache, or do not report on it.
        if previous.usage.cached_input_tokens or usage.cached_input_tokens:
            rate = self._rates.of(request)
            extra = miss.tokens * (rate.input - rate.cached) if rate else None
            reason = miss.likely_reason
            yield Notice(NoticeKind.CACHE_MISS, miss.tokens, cost_usd=extra, miss_reason=reason)

    def _growth(self, previous: Request, request: Request) -> Iterator[Notice]:
        was_known = previous.reading and previous.reading.baseline_basis is BaselineBasis.COMPLETE
        if not was_known or _NEW_SETUP.intersection(request.marks):
            return
        if (growth := request.fixed_tokens - previous.fixed_tokens) >= LARGE_GROWTH_TOKENS:
            added: Counter[str] = Counter()
            for item in self._arrived_with(request):
                if (source := self._record.labels[item.label].source).is_fixed:
                    added[server_group(source.server) if source.server else source.name] += (
                        item.added
                    )
            yield Notice(
                NoticeKind.FIXED_COST, growth, added.most_common(1)[0][0], is_estimate=True
            )
        elif request.predictable and request.predicted_input_tokens:
            # A classic model's tools are in no rollout, so only the count shows a new server.
            jump = request.usage.input_tokens - request.predicted_input_tokens
            if jump >= LARGE_GROWTH_TOKENS:
                yield Notice(NoticeKind.FIXED_COST, jump, is_estimate=True)

    def _arrived_with(self, request: Request) -> list[Item]:
        start, end = (bisect_left(self._items, request.index + n, key=_ARRIVAL) for n in (0, 1))
        return self._items[start:end]
