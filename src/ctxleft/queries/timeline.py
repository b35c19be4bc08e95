"""A timeline says what each request of a session added, and what took the most over all."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ctxleft.costs.misses import Miss, miss_between
from ctxleft.costs.rates import Rates
from ctxleft.errors import warning_fields
from ctxleft.index.figures import changes_by_request, grouped
from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.index.snapshot import SessionInfo
from ctxleft.queries.session import NamedRecord, Turn
from ctxleft.window.parts import Activity, Basis, Category, NamedBy
from ctxleft.window.reading import Mark, Reading


class Addition(msgspec.Struct, frozen=True):
    category: Category
    label: str
    tokens: int


class Step(msgspec.Struct, frozen=True, kw_only=True):
    index: int
    at: str | None
    turn: int
    model: str | None
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """The cost is at API rates, which subscribers do not pay. An unpriced model has none."""
    cache_miss: Miss | None
    """Only a large miss is given."""
    predicted_input_tokens: int | None
    predictable: bool
    inherited: bool
    marks: list[Mark]
    reading: Reading
    added: list[Addition]
    """What grew since the request before, largest first."""
    dropped: list[Addition]
    """What shrank, and by how much."""


class Consumer(msgspec.Struct, frozen=True, kw_only=True):
    category: Category
    label: str
    fixed: bool
    basis: Basis
    named_by: NamedBy = NamedBy.PROJECT
    server: str | None = None
    activity: Activity | None = None
    file: str | None = None
    tokens: int = 0
    """All the tokens that the consumer ever added."""
    times: int = 0
    polls: int = 0
    """How many of a command's `times` only fetched more output of a run."""
    carried_tokens: int = 0
    """The consumer's size, summed over the requests that carried it."""


class Timeline(msgspec.Struct, frozen=True, kw_only=True):
    session: SessionInfo
    turns: list[Turn]
    requests: list[Step]
    consumers: list[Consumer]
    compaction_cost_usd: float = 0
    """What remote compactions cost. Their requests have no number, and are not listed."""
    uncounted_compactions: int = 0
    """Codex before 0.153 kept no count of a remote compaction, so no cost includes these."""
    later_marks: list[Mark] = []
    """What happened after the last request."""
    reading: Reading | None = None
    """The session stands so now, as `show` gives it."""
    warnings: list[str]
    warning_codes: list[str] = []


def read_timeline(index: Index, path: Path) -> Timeline:
    return timeline_of(NamedRecord(index.record(str(path.absolute()), Depth.ITEMS)))


def timeline_of(named: NamedRecord) -> Timeline:
    record, heading = named.record, named.record.heading
    rates, about_rates = Rates.load_or_warn()
    compacting = [c.request for c in record.compactions if c.request and c.request.is_own]
    marks = Counter(mark for each in record.requests if not each.inherited for mark in each.marks)
    marks.update(record.later_marks)
    remote = marks[Mark.COMPACTION] - marks[Mark.WROTE_SUMMARY]
    return Timeline(
        session=heading.session,
        turns=named.turns,
        requests=list(_steps(named, rates)),
        consumers=sorted(_consumers(named), key=lambda consumer: -consumer.tokens),
        compaction_cost_usd=round(sum(rates.cost_of(r) or 0 for r in compacting), 6),
        uncounted_compactions=max(0, remote - len(compacting)),
        later_marks=record.later_marks,
        reading=heading.reading,
        **warning_fields(heading.warnings + about_rates),
    )


def _keys(named: NamedRecord) -> list[tuple[Category, str]]:
    return [(part.category, name) for part, name in zip(named.parts, named.names, strict=True)]


def _steps(named: NamedRecord, rates: Rates) -> Iterator[Step]:
    requests, previous = named.record.requests, None
    # A provider that never reports a hit may have no cache, or may not report it.
    has_cache = any(request.usage.cached_input_tokens for request in requests)
    for request, changes in zip(
        requests, changes_by_request(named.record, _keys(named)), strict=False
    ):
        assert request.reading is not None
        miss, cost, previous = miss_between(previous, request), rates.cost_of(request), request
        growth = sorted(changes.items(), key=lambda change: -abs(change[1][0]))
        yield Step(
            index=request.index,
            at=request.at,
            turn=request.turn,
            model=request.model or None,
            input_tokens=request.usage.input_tokens,
            cached_input_tokens=request.usage.cached_input_tokens,
            output_tokens=request.usage.output_tokens,
            cost_usd=None if cost is None else round(cost, 6),
            cache_miss=miss if has_cache and miss and miss.is_large else None,
            predicted_input_tokens=request.predicted_input_tokens,
            predictable=request.predictable,
            inherited=request.inherited,
            marks=request.marks,
            reading=request.reading,
            added=[Addition(*key, tokens) for key, (tokens, _) in growth if tokens > 0],
            dropped=[Addition(*key, -tokens) for key, (tokens, _) in growth if tokens < 0],
        )


def _consumers(named: NamedRecord) -> Iterator[Consumer]:
    keys = _keys(named)
    first_parts = dict(zip(reversed(keys), reversed(named.parts), strict=True))
    for key, figures in grouped(keys, named.figures).items():
        part = first_parts[key]
        if figures.added_tokens and part.category is not Category.UNEXPLAINED:
            yield Consumer(
                category=part.category,
                label=key[1],
                fixed=part.fixed,
                basis=part.basis,
                named_by=part.named_by,
                server=part.server,
                activity=part.activity,
                file=part.file,
                tokens=figures.added_tokens,
                times=figures.times,
                polls=min(figures.times, figures.polls),
                carried_tokens=figures.carried_tokens,
            )
