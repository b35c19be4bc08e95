"""Each request's cost is divided among causes that add up to it, and those among consumers."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from itertools import accumulate

import msgspec

from ctxleft.costs.rates import Rate, Rates
from ctxleft.index.record import Carried, Paid, Record
from ctxleft.window.parts import Category

# The cache holds whole blocks, so a small miss needs no other reason.
SMALL_MISSES = "rounding"
_FREE = Rate(0, 0, 0, 0)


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


class Amount(msgspec.Struct, gc=False):
    """This is one cause's share of some requests."""

    requests: int = 0
    input_tokens: int = 0
    cached_tokens: float = 0
    output_tokens: int = 0
    cost: float = 0.0


class Spending(msgspec.Struct):
    """One session spent this in one day on one model. An unpriced model's costs are all 0."""

    day: date
    session_id: str
    project: str | None
    model: str
    is_priced: bool
    waiting: Amount = msgspec.field(default_factory=Amount)
    compaction: Amount = msgspec.field(default_factory=Amount)
    output: Amount = msgspec.field(default_factory=Amount)
    """It counts the requests that neither waited nor compacted, which the causes below share."""
    cache_miss: Amount = msgspec.field(default_factory=Amount)
    """It counts the large misses, and holds no tokens: those belong to the parts that were sent."""
    fixed: Amount = msgspec.field(default_factory=Amount)
    tool_results: Amount = msgspec.field(default_factory=Amount)
    conversation: Amount = msgspec.field(default_factory=Amount)

    def amounts(self) -> list[tuple[Cause, Amount]]:
        return [(cause, getattr(self, cause)) for cause in _CAUSES]

    @property
    def requests(self) -> int:
        return self.waiting.requests + self.compaction.requests + self.output.requests


class Consumed(msgspec.Struct):
    cost: float = 0.0
    tokens: int = 0
    times: int = 0
    sessions: set[str] = set()


# Looking up an enum's member is slow, and every tool result needs two.
_CAUSES, _FIXED, _RESULTS = list(Cause), Cause.FIXED, Cause.TOOL_RESULTS
_COMMAND, _FILE = ConsumerKind.COMMAND, ConsumerKind.FILE
_SERVER, _PART = ConsumerKind.SERVER, ConsumerKind.PART

ConsumerKey = tuple[Cause, ConsumerKind, str, str | None]
"""The last of these is the project, which only a file has."""


class Tally:
    """Adds up records, in any order."""

    def __init__(self, rates: Rates, records: Iterable[Record] = ()) -> None:
        self.consumers: dict[ConsumerKey, Consumed] = defaultdict(Consumed)
        self._rates = rates
        self._spendings: dict[tuple[date, str, str], Spending] = {}
        for record in records:
            self.add(record)

    def spendings(self) -> list[Spending]:
        return [self._spendings[key] for key in sorted(self._spendings)]

    def add(self, record: Record) -> None:
        token_costs, sendings = [0.0], [0]
        for paid in record.requests:
            rate = self._rates.of(paid.model, paid.input_tokens, paid.service_tier)
            key = date.fromtimestamp(paid.at), record.session_id, paid.model
            if (spending := self._spendings.get(key)) is None:
                spending = Spending(key[0], key[1], record.cwd, paid.model, rate is not None)
                self._spendings[key] = spending
            if paid.poll or paid.is_compaction:
                self._charge_whole(record, paid, rate or _FREE, spending)
                token_costs.append(0.0)
                sendings.append(0)
            else:
                token_costs.append(self._divide(record, paid, rate or _FREE, spending))
                sendings.append(1)
        costs_before, sendings_before = list(accumulate(token_costs)), list(accumulate(sendings))
        for run in record.carried:
            first, end = run.first, run.last + 1
            cost = run.tokens * (costs_before[end] - costs_before[first])
            tokens = run.tokens * (sendings_before[end] - sendings_before[first])
            self._consume(_consumer_of(run, record.cwd), record, cost, tokens)

    def _charge_whole(self, record: Record, paid: Paid, rate: Rate, spending: Spending) -> None:
        tokens = paid.input_tokens, paid.cached_tokens, paid.output_tokens
        cost = rate.cost(*tokens, paid.cache_write_tokens)
        amount = spending.waiting if paid.poll else spending.compaction
        amount.requests += 1
        amount.input_tokens += paid.input_tokens
        amount.cached_tokens += paid.cached_tokens
        amount.output_tokens += paid.output_tokens
        amount.cost += cost
        if paid.poll:
            key = Cause.WAITING, ConsumerKind.COMMAND, paid.poll.command, None
            self._consume(key, record, cost, paid.input_tokens + paid.output_tokens)

    def _divide(self, record: Record, paid: Paid, rate: Rate, spending: Spending) -> float:
        """Returns what each token that the request held cost, with its miss set aside."""
        sent, cached = paid.input_tokens, paid.cached_tokens
        output = spending.output
        output.requests += 1
        output.output_tokens += paid.output_tokens
        output.cost += paid.output_tokens * rate.output
        if not sent:
            return 0.0
        cost = rate.cost(sent, cached, 0, paid.cache_write_tokens)
        if paid.missed_tokens:
            uncached_rate = (cost - cached * rate.cached) / (sent - cached)
            surcharge = paid.missed_tokens * (uncached_rate - rate.cached)
            cost -= surcharge
            spending.cache_miss.cost += surcharge
            spending.cache_miss.requests += paid.miss_reason is not None
            reason = paid.miss_reason or SMALL_MISSES
            key = Cause.CACHE_MISS, ConsumerKind.LIKELY_REASON, reason, None
            self._consume(key, record, surcharge, paid.missed_tokens)
        token_cost, cached_share = cost / sent, cached / sent
        for amount, tokens in (
            (spending.fixed, paid.fixed_tokens),
            (spending.tool_results, paid.result_tokens),
            (spending.conversation, sent - paid.fixed_tokens - paid.result_tokens),
        ):
            amount.requests += tokens > 0
            amount.input_tokens += tokens
            amount.cached_tokens += tokens * cached_share
            amount.cost += tokens * token_cost
        return token_cost

    def _consume(self, key: ConsumerKey, record: Record, cost: float, tokens: int) -> None:
        consumed = self.consumers[key]
        consumed.cost += cost
        consumed.tokens += tokens
        consumed.times += 1
        consumed.sessions.add(record.session_id)


def _consumer_of(run: Carried, project: str | None) -> ConsumerKey:
    if run.fixed:
        if run.server:
            return _FIXED, _SERVER, run.server, None
        if run.category is Category.AGENTS_MD:
            return _FIXED, _FILE, run.name, project
        return _FIXED, _PART, run.name, None
    if run.server:
        return _RESULTS, _SERVER, run.server, None
    return (
        (_RESULTS, _FILE, run.file, project) if run.file else (_RESULTS, _COMMAND, run.name, None)
    )
