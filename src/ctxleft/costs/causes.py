"""Each request's cost is divided among causes that add up to it, and those among consumers."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from datetime import date
from enum import StrEnum
from operator import add

import msgspec
from msgspec.structs import replace

from ctxleft.costs.misses import Miss, miss_between
from ctxleft.costs.rates import Rate, Rates
from ctxleft.index.figures import figures_of, grouped, runs, sent_in
from ctxleft.index.record import Item, Record
from ctxleft.quota.series import Series, series_of
from ctxleft.window.parts import GLOBAL_AGENTS_MD, PUBLIC_NAMERS, Activity, Category, Source
from ctxleft.window.reading import Request

# The cache holds whole blocks, so a small miss needs no other reason.
SMALL_MISSES = "rounding"
_FREE = Rate(0, 0, 0, 0)
# A model with no price still uses the plan's points, so it is weighed as most models are.
_TYPICAL = Rate(5e-6, 0.5e-6, 5e-6, 30e-6)


class Cause(StrEnum):
    """Each takes its share of a request before those below it."""

    WAITING = "waiting"
    COMPACTION = "compaction"
    OUTPUT = "output"
    CACHE_MISS = "cache_miss"
    FIXED = "fixed"
    TOOL_RESULTS = "tool_results"
    CONVERSATION = "conversation"


class ConsumerKind(StrEnum):
    """Projects divide a cause a second time, so they do not add to the other kinds."""

    COMMAND = "command"
    FILE = "file"
    SERVER = "server"
    PART = "part"
    LIKELY_REASON = "likely_reason"
    PROJECT = "project"
    CATEGORY = "category"
    ACTIVITY = "activity"
    CAUSE = "cause"


class Amount(msgspec.Struct, array_like=True, gc=False):
    """An amount is one cause's share of some requests."""

    requests: int = 0
    input_tokens: int = 0
    cached_tokens: float = 0
    output_tokens: int = 0
    cost: float = 0.0


class DailyCost(msgspec.Struct, array_like=True, gc=False):
    """What one session spent in one day and place, on one model. An unpriced model costs 0."""

    day: date
    session_id: str
    directory: str | None
    model: str
    is_priced: bool
    parent_id: str | None = None
    unpriced_tier: str | None = None
    """The model has a price, but not on this tier."""
    waiting: Amount = msgspec.field(default_factory=Amount)
    compaction: Amount = msgspec.field(default_factory=Amount)
    output: Amount = msgspec.field(default_factory=Amount)
    """Output counts the requests that neither waited nor compacted. The causes below share them."""
    cache_miss: Amount = msgspec.field(default_factory=Amount)
    """Only large misses are counted. Their tokens belong to the parts that were sent."""
    fixed: Amount = msgspec.field(default_factory=Amount)
    tool_results: Amount = msgspec.field(default_factory=Amount)
    conversation: Amount = msgspec.field(default_factory=Amount)
    project: str | None = None
    home: str | None = None
    """A period fills in the project and the Codex home, which no record settles."""
    is_uncounted: bool = False
    """The provider left out the input's count, so no rate gives these requests a price."""

    def amounts(self) -> list[tuple[Cause, Amount]]:
        return [(cause, getattr(self, cause)) for cause in _CAUSES]

    @property
    def requests(self) -> int:
        return self.waiting.requests + self.compaction.requests + self.output.requests


_CAUSES = list(Cause)

ConsumerKey = tuple[Cause, ConsumerKind, str, str | None, Activity | None]
"""The last three are the name, a file's project and a result's activity.

A record gives only the directory that a file is named from, for which a period puts the project.
"""


class Consumed(msgspec.Struct, array_like=True, gc=False):
    key: ConsumerKey
    cost: float = 0.0
    tokens: int = 0
    """The requests that its cause shares in were sent this many."""
    carried_tokens: int = 0
    times: int = 0
    is_public: bool = False
    """ctxleft or Codex chose the name, so it says nothing of the user."""


class Costs(msgspec.Struct, array_like=True):
    """What one rollout's own requests cost in some period."""

    session_id: str
    days: list[DailyCost]
    consumers: list[Consumed]
    quota: list[Series]


def costs_of(
    record: Record,
    rates: Rates,
    start: float = -math.inf,
    end: float = math.inf,
    left_out: Container[str | None] = (),
) -> Costs:
    """Takes the requests from `start` to just before `end`, but for the directories left out."""
    tally = _tally(record, rates, start, end, left_out)
    quota = [each.between(start, end).changes() for each in series_of(record)]
    days, consumers = list(tally.days.values()), list(tally.consumers.values())
    return Costs(record.heading.session.id, days, consumers, quota)


def label_costs(record: Record, rates: Rates) -> list[float]:
    """Returns what each label adds to its consumer's cost."""
    return _tally(record, rates, -math.inf, math.inf, ()).label_costs


def cause_weights(record: Record, rates: Rates) -> Iterator[tuple[Request, tuple[float, ...]]]:
    """Yields each request with what a plan weighs it at, in the order of `Cause`."""
    tally = _Tally(record, rates, on_plan=True)
    for request in record.own_requests():
        tally.charge(request)
        _, day = tally.days.popitem()
        yield request, tuple(amount.cost for _, amount in day.amounts())


def _tally(
    record: Record, rates: Rates, start: float, end: float, left_out: Container[str | None]
) -> "_Tally":
    def counts(request: Request) -> bool:
        return request.is_own and start <= request.seconds < end and request.cwd not in left_out

    tally, requests = _Tally(record, rates), record.requests
    counted = list(map(counts, requests))
    token_costs, sharers = [0.0] * len(requests), [False] * len(requests)
    for request in filter(counts, record.own_requests()):
        if (token_cost := tally.charge(request)) is not None:
            token_costs[request.index - 1], sharers[request.index - 1] = token_cost, True
    for directory, its_own in _by_directory(record):
        tally.charge_items(its_own, directory, counted, token_costs, sharers)
    tally.count_runs()
    return tally


def _by_directory(record: Record) -> Iterator[tuple[str | None, Record]]:
    """Divides the items by where they arrived, since a file is named from there."""
    directories = [None, *(request.cwd for request in record.requests), record.heading.session.cwd]
    items: dict[str | None, list[Item]] = defaultdict(list)
    for item in record.items:
        items[directories[item.arrived]].append(item)
    return ((directory, replace(record, items=own)) for directory, own in items.items())


class _Tally:
    def __init__(self, record: Record, rates: Rates, *, on_plan: bool = False) -> None:
        self.days: dict[tuple[object, ...], DailyCost] = {}
        self.consumers: dict[ConsumerKey, Consumed] = {}
        self._polls = Counter[ConsumerKey]()
        self.label_costs = [0.0] * len(record.labels)
        self._record, self._rates, self._on_plan = record, rates, on_plan

    def charge(self, request: Request) -> float | None:
        """Returns what each token that the request held cost, unless one cause takes it all."""
        if request.poll or request.is_compaction:
            self._charge_whole(request)
            return None
        previous = self._record.requests[request.index - 2] if request.index > 1 else None
        return self._divide(request, miss_between(previous, request))

    def _charge_whole(self, request: Request) -> None:
        (rate, day), usage = self._rate_and_day(request), request.usage
        cost = rate.cost_of(usage)
        amount = day.waiting if request.poll else day.compaction
        amount.requests += 1
        amount.input_tokens += usage.input_tokens
        amount.cached_tokens += usage.cached_input_tokens
        amount.output_tokens += usage.output_tokens
        amount.cost += cost
        if request.poll:
            key = Cause.WAITING, ConsumerKind.COMMAND, request.poll.command, None, None
            self._consume(key, cost, usage.input_tokens + usage.output_tokens).times += 1

    def _divide(self, request: Request, miss: Miss | None) -> float:
        """A miss is set aside before the cost is spread over the tokens."""
        (rate, day), usage = self._rate_and_day(request), request.usage
        sent, cached = usage.input_tokens, usage.cached_input_tokens
        day.output.requests += 1
        day.output.output_tokens += usage.output_tokens
        day.output.cost += usage.output_tokens * rate.output
        if not sent:
            return 0.0
        cost = rate.cost(sent, cached, 0, usage.cache_write_input_tokens)
        if miss:
            uncached_rate = (cost - cached * rate.cached) / (sent - cached)
            surcharge = miss.tokens * (uncached_rate - rate.cached)
            cost -= surcharge
            day.cache_miss.cost += surcharge
            day.cache_miss.requests += miss.is_large
            reason = miss.likely_reason if miss.is_large else SMALL_MISSES
            key = Cause.CACHE_MISS, ConsumerKind.LIKELY_REASON, reason, None, None
            self._consume(key, surcharge, miss.tokens).times += 1
        token_cost, cached_share = cost / sent, cached / sent
        for amount, tokens in (
            (day.fixed, request.fixed_tokens),
            (day.tool_results, request.result_tokens),
            (day.conversation, sent - request.fixed_tokens - request.result_tokens),
        ):
            amount.requests += tokens > 0
            amount.input_tokens += tokens
            amount.cached_tokens += tokens * cached_share
            amount.cost += tokens * token_cost
        return token_cost

    def charge_items(
        self,
        record: Record,
        directory: str | None,
        counted: list[bool],
        token_costs: list[float],
        sharers: list[bool],
    ) -> None:
        """Each item takes its share of every request that was sent it."""
        keys = [_consumer_of(label.source, directory) for label in record.labels]
        costs, tokens = sent_in(record, token_costs), sent_in(record, sharers)
        self.label_costs = list(map(add, self.label_costs, costs))
        for label, key, cost, sent in zip(record.labels, keys, costs, tokens, strict=True):
            self._consume(key, cost, int(sent)).is_public = label.source.named_by in PUBLIC_NAMERS
        for key, figures in grouped(keys, figures_of(record, counted)).items():
            consumed = self.consumers[key]
            consumed.times += figures.times
            self._polls[key] += figures.polls
            consumed.carried_tokens += figures.carried_tokens
            if not consumed.carried_tokens:
                del self.consumers[key]

    def count_runs(self) -> None:
        """A poll's result is no new run, whatever directory or activity it came under."""
        commands: dict[object, list[ConsumerKey]] = defaultdict(list)
        for key, _ in self._polls.most_common():
            commands[key[:4]].append(key)
        for keys in commands.values():
            shares = [self.consumers[key] for key in keys if key in self.consumers]
            results = sum(each.times for each in shares)
            polled = results - runs(results, sum(self._polls[key] for key in keys))
            for each in shares:
                each.times, polled = max(0, each.times - polled), max(0, polled - each.times)

    def _rate_and_day(self, request: Request) -> tuple[Rate, DailyCost]:
        is_uncounted = not (request.usage.input_tokens or self._on_plan)
        rate = None if is_uncounted else self._rates.of(request, on_plan=self._on_plan)
        day, cwd, model = date.fromtimestamp(request.seconds), request.cwd, request.model
        tier = None if rate else self._rates.unpriced_tier(request)
        if (key := (day, cwd, model, rate is None, tier, is_uncounted)) not in self.days:
            own, is_priced = self._record.heading.session, rate is not None
            self.days[key] = DailyCost(
                day, own.id, cwd, model, is_priced, own.parent_id, tier, is_uncounted=is_uncounted
            )
        return rate or (_TYPICAL if self._on_plan else _FREE), self.days[key]

    def _consume(self, key: ConsumerKey, cost: float, tokens: int) -> Consumed:
        consumed = self.consumers.get(key) or self.consumers.setdefault(key, Consumed(key))
        consumed.cost += cost
        consumed.tokens += tokens
        return consumed


def _consumer_of(source: Source, directory: str | None) -> ConsumerKey:
    if not (source.is_fixed or source.is_result):
        return Cause.CONVERSATION, ConsumerKind.CATEGORY, source.category.value, None, None
    cause, activity = Cause.FIXED if source.is_fixed else Cause.TOOL_RESULTS, source.activity
    if source.server:
        return cause, ConsumerKind.SERVER, source.server, None, activity
    if source.file or source.category is Category.AGENTS_MD:
        place = None if source.name == GLOBAL_AGENTS_MD else directory
        return cause, ConsumerKind.FILE, source.file or source.name, place, activity
    kind = ConsumerKind.PART if source.is_fixed else ConsumerKind.COMMAND
    return cause, kind, source.name, None, activity
