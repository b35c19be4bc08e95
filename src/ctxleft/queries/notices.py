"""A notice tells a user what has just happened in a session, where they can act on it.

Only the latest turn is news, and of that only what follows its last compaction. All before it is
folded as quickly as for any reading.
"""

import pickle
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import msgspec

from ctxleft.costs.rates import Rates
from ctxleft.errors import CtxleftError
from ctxleft.index.checkpoint import unpickled_session
from ctxleft.index.recorder import is_result, polling_call
from ctxleft.store import cache
from ctxleft.window import events as ev
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.misses import MissReason, miss_between
from ctxleft.window.parts import FIXED_CATEGORIES, WEB_SEARCH, Basis, server_group
from ctxleft.window.reading import Mark, Request
from ctxleft.window.skipping import apply_skipping_compacted

# benchmarks/notices.py prints how often each of these is passed in real sessions.
NEAR_COMPACTION_SHARE = 0.15
SHARE_OF_TURNS_THAT_WOULD_COMPACT = 0.25
LARGE_RESULT_SHARE = 0.08
MANY_POLLS = 25
LARGE_MISS_TOKENS = 100_000
LARGE_GROWTH_TOKENS = 2_000

_MOST_SESSIONS = 100
_MOST_GIVEN = 5_000
# After one of these the fixed cost is expected to move.
_NEW_SETUP = frozenset({Mark.COMPACTION, Mark.ROLLBACK, Mark.MODEL_SWITCH, Mark.WROTE_SUMMARY})


class NoticeKind(StrEnum):
    """These are also the keys of the user's settings."""

    COMPACTION = "compaction"
    LARGE_RESULT = "large_result"
    POLLING = "polling"
    CACHE_MISS = "cache_miss"
    FIXED_COST = "fixed_cost"


class Notice(msgspec.Struct, frozen=True):
    kind: NoticeKind
    tokens: int
    """These are left before compaction, or were taken, spent, missed or added."""
    name: str = ""
    """It is the result, the command or the fixed part. Growth that no file explains has none."""
    share: float = 0
    polls: int = 0
    cost_usd: float | None = None
    miss_reason: MissReason | None = None
    is_estimate: bool = False


class _Memory(msgspec.Struct):
    session: bytes = b""
    requests_seen: int = 0
    window: str = ""
    """The place of the latest compaction tells one window from the next."""
    polling: dict[str, Notice] = {}
    """This is the tally of each command that was polled in that window."""


def take_notices(path: Path, wanted: Container[NoticeKind] = tuple(NoticeKind)) -> list[Notice]:
    """Returns the largest notice of each kind that no call has yet given for this window."""
    section, key = cache.Section("notices", _MOST_SESSIONS), str(path.absolute())
    memory = section.load(key, _Memory) or _Memory()
    lookout = _Lookout(path, memory)
    found = sorted(lookout.read_on(), key=lambda notice: -notice.tokens)
    section.save(key, {}, memory)
    taken: dict[NoticeKind, Notice] = {}
    for notice in found:
        kind, cause = notice.kind, notice.miss_reason or notice.name
        if kind in wanted and kind not in taken and is_first_time(key, memory.window, kind, cause):
            taken[kind] = notice
    return [taken[kind] for kind in NoticeKind if kind in taken]


def is_first_time(*cause: str) -> bool:
    """Of all the processes that ask about one cause, only one is told yes."""
    return cache.Section("notices-given", _MOST_GIVEN).claim(repr([*map(str, cause)]))


class _Lookout:
    """Reads what a rollout has gained. It has its own checkpoint, since others skip requests."""

    def __init__(self, path: Path, memory: _Memory) -> None:
        self._memory = memory
        self._session = unpickled_session(path, memory.session)
        self._window = self._session.window
        self._previous: Request | None = None
        self._fixed: Counter[str] | None = None

    def read_on(self) -> Iterator[Notice]:
        """Brings the memory up to date as it goes."""
        memory, window = self._memory, self._window
        for request in self._session.requests(self._only_news):
            arrived = [entry for entry in window.ledger.take_moved() if entry in window.ledger]
            if request.index > memory.requests_seen and not request.inherited:
                yield from self._large_results(arrived)
                yield from self._polling(request, arrived)
                yield from self._cache_miss(request)
                yield from self._growth(request)
            self._remember_window()
        yield from self._compaction()
        memory.requests_seen = window.request.index if window.request else 0
        memory.session = pickle.dumps(self._session)

    def _only_news(self, events: Iterable[ev.Event]) -> Iterator[ev.Event]:
        news: list[ev.Event] = []

        def older() -> Iterator[ev.Event]:
            window = self._memory.window
            for event in events:
                news.append(event)
                if isinstance(event, ev.TurnStarted | ev.Compacted):
                    yield from news
                    news.clear()
                if isinstance(event, ev.Compacted):
                    window = f"{event.place.path}:{event.place.offset}"
            if window != self._memory.window:
                self._memory.window, self._memory.polling = window, {}

        apply_skipping_compacted(self._window, older())
        self._window.ledger.take_moved()
        self._remember_window()
        yield from news

    def _remember_window(self) -> None:
        window = self._window
        self._previous = window.request
        self._fixed = _fixed_parts(window.ledger) if window.is_anchored else None

    def _compaction(self) -> Iterator[Notice]:
        reading = self._window.reading()
        if not reading or not reading.compacts_at:
            return
        left = reading.tokens_until_compaction or 0
        is_near = left <= NEAR_COMPACTION_SHARE * reading.compacts_at
        is_in_reach = self._window.share_of_turns_using(left) >= SHARE_OF_TURNS_THAT_WOULD_COMPACT
        if not left or (is_near and is_in_reach):
            yield Notice(NoticeKind.COMPACTION, left)

    def _large_results(self, arrived: list[Entry]) -> Iterator[Notice]:
        reading = self._window.reading()
        if not reading or not reading.window:
            return
        # The server drops a search's results by itself.
        for entry in (each for each in arrived if is_result(each) and each.source != WEB_SEARCH):
            if (share := entry.tokens / reading.window) >= LARGE_RESULT_SHARE:
                name, is_estimate = entry.source.name, entry.basis is Basis.ESTIMATED
                yield Notice(
                    NoticeKind.LARGE_RESULT, entry.tokens, name, share, is_estimate=is_estimate
                )

    def _polling(self, request: Request, arrived: list[Entry]) -> Iterator[Notice]:
        if not (call := polling_call(arrived)):
            return
        name, cost = call.source.name, self._rates.cost_of(request)
        before = self._memory.polling.get(name, Notice(NoticeKind.POLLING, 0, cost_usd=0))
        tally = self._memory.polling[name] = Notice(
            NoticeKind.POLLING,
            before.tokens + request.usage.total_tokens,
            name,
            polls=before.polls + 1,
            cost_usd=None if cost is None or before.cost_usd is None else before.cost_usd + cost,
        )
        if tally.polls >= MANY_POLLS:
            yield tally

    def _cache_miss(self, request: Request) -> Iterator[Notice]:
        previous, usage = self._previous, request.usage
        miss = miss_between(previous, request)
        if not previous or not miss or miss.tokens < LARGE_MISS_TOKENS:
            return
        # Some providers have no cache, or do not report on it.
        if previous.usage.cached_input_tokens or usage.cached_input_tokens:
            rate = self._rates.of(request.model, usage.input_tokens, request.service_tier)
            extra = miss.tokens * (rate.input - rate.cached) if rate else None
            reason = miss.likely_reason
            yield Notice(NoticeKind.CACHE_MISS, miss.tokens, cost_usd=extra, miss_reason=reason)

    def _growth(self, request: Request) -> Iterator[Notice]:
        if self._fixed is None or _NEW_SETUP.intersection(request.marks):
            return
        now = _fixed_parts(self._window.ledger)
        if (growth := now.total() - self._fixed.total()) >= LARGE_GROWTH_TOKENS:
            ((name, _),) = (now - self._fixed).most_common(1)
            yield Notice(NoticeKind.FIXED_COST, growth, name, is_estimate=True)
        elif request.predictable and request.predicted_input_tokens:
            # A classic model's tools are in no rollout, so only the count shows a new server.
            jump = request.usage.input_tokens - request.predicted_input_tokens
            if jump >= LARGE_GROWTH_TOKENS:
                yield Notice(NoticeKind.FIXED_COST, jump, is_estimate=True)

    @cached_property
    def _rates(self) -> Rates:
        """With a broken table every model is unpriced. `usage` says what is wrong with it."""
        with suppress(CtxleftError):
            return Rates.load()
        return Rates()


def _fixed_parts(ledger: Ledger) -> Counter[str]:
    parts: Counter[str] = Counter()
    for account, (tokens, _) in ledger.balances.items():
        source = account.source
        if source.category in FIXED_CATEGORIES:
            parts[server_group(source.server) if source.server else source.name] += tokens
    return parts
