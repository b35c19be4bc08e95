"""A timeline says what each request of a session added, and what took the most over all."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.costs.rates import Rates
from ctxleft.errors import warning_fields
from ctxleft.index.session import Session
from ctxleft.index.snapshot import SessionInfo
from ctxleft.index.turns import Turn
from ctxleft.window.misses import Miss, miss_between
from ctxleft.window.parts import (
    CATEGORY_ORDER,
    Account,
    Activity,
    Balances,
    Basis,
    Category,
    NamedBy,
    Part,
    rank,
)
from ctxleft.window.reading import BaselineBasis, Mark, Reading, Request

# What a response wrote is first sent, and paid for as input, by the request after it.
_WRITTEN_BY_MODEL = frozenset({Category.ASSISTANT, Category.REASONING, Category.TOOL_CALLS})
_TOOLS = frozenset({Category.TOOLS, Category.HIDDEN})

_Key = tuple[Category, str]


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
    """This is at API rates, which subscribers do not pay. An unpriced model has none."""
    cache_miss: Miss | None
    """Only a large miss is given."""
    predicted_input_tokens: int | None
    predictable: bool
    inherited: bool
    marks: list[Mark]
    reading: Reading
    added: list[Addition]
    """These grew since the request before. The largest is first."""
    dropped: list[Addition]
    """These shrank by this much."""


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
    """This is all that it ever added."""
    times: int = 0
    polls: int = 0
    """This many of a command's `times` only fetched more output of a run."""
    carried_tokens: int = 0
    """This is its size, summed over the requests that carried it."""


class Timeline(msgspec.Struct, frozen=True, kw_only=True):
    session: SessionInfo
    turns: list[Turn]
    requests: list[Step]
    consumers: list[Consumer]
    later_marks: list[Mark] = []
    """These happened after the last request."""
    reading: Reading | None = None
    """The session stands so now, as `show` gives it."""
    warnings: list[str]
    warning_codes: list[str] = []


def read_timeline(
    path: Path,
    cap: BaselineBasis = BaselineBasis.COMPLETE,
    progress: Callable[[str], object] = lambda _: None,
) -> Timeline:
    session = Session(path)
    builder = TimelineBuilder(session, cap, progress)
    for request in session.requests():
        builder.record(request)
    return builder.timeline()


class PartChange(msgspec.Struct, frozen=True):
    part: Part
    tokens: int
    items: int
    """The part grew by this many tokens and items."""


class PartTracker:
    """Says which parts changed from one request to the next, at the cost of those alone."""

    def __init__(self, session: Session, cap: BaselineBasis) -> None:
        self._session = session
        self._cap = cap
        self._balances: Balances = {}
        self._parts: dict[Account, Part] = {}
        self._sizes: dict[Part, tuple[int, int]] = {}

    def changes(self) -> list[PartChange]:
        """A part that has left the window is given with a count of 0."""
        window = self._session.window
        accounts = window.take_changed()
        now = window.balances(self._cap, accounts)
        if new_accounts := [account for account in now if account not in self._parts]:
            words = self._session.opening_words(new_accounts)
            self._parts |= {account: account.empty_part(words) for account in new_accounts}
        sizes_before: dict[Part, tuple[int, int]] = {}
        for account in now.keys() | self._balances.keys() if accounts is None else accounts:
            old, new = self._balances.pop(account, (0, 0)), now.get(account, (0, 0))
            if old != new:
                part = self._parts[account]
                tokens, count = size = self._sizes.get(part, (0, 0))
                sizes_before.setdefault(part, size)
                self._sizes[part] = tokens + new[0] - old[0], count + new[1] - old[1]
        self._balances |= now
        changes = []
        for part, before in sizes_before.items():
            tokens, count = size = self._sizes[part]
            if size != before:
                resized = replace(part, tokens=tokens, count=count)
                changes.append(PartChange(resized, tokens - before[0], count - before[1]))
        return sorted(changes, key=lambda change: rank(change.part))


class _Presence(msgspec.Struct):
    """This is a consumer's share of the window, over all its parts, stale or not."""

    consumer: Consumer
    tokens: int = 0
    since: int = 0
    """Its `carried_tokens` are added up as far as this many requests."""


class TimelineBuilder:
    """It builds a timeline from a session that is paused at each request in turn.

    A request costs in proportion to what it changed, however many parts the window holds.
    """

    def __init__(
        self, session: Session, cap: BaselineBasis, progress: Callable[[str], object]
    ) -> None:
        self.parts = PartTracker(session, cap)
        self._session = session
        self._cap = cap
        self._progress = progress
        self._rates, self._about_rates = Rates.load_or_warn()
        self._previous: Request | None = None
        self._steps: list[Step] = []
        self._presences: dict[_Key, _Presence] = {}
        self._polls: Counter[str] = Counter()
        self._requests_without_tools = 0

    def record(self, request: Request) -> list[PartChange]:
        """Returns the parts that the request changed."""
        self._progress(f"Reading request {request.index:,}")
        reading = self._session.window.reading(self._cap)
        assert reading is not None
        changed = self.parts.changes()
        growth = self._growth(changed)
        added = [Addition(*key, tokens) for key, (tokens, _) in growth.items() if tokens > 0]
        shrunk = sorted((key for key in growth if growth[key][0] < 0), key=self._rank)
        dropped = [Addition(*key, -growth[key][0]) for key in shrunk]
        for key, (tokens, items) in growth.items():
            self._resize(self._presences[key], tokens, items)
        self._requests_without_tools += Mark.WROTE_SUMMARY in request.marks
        miss, self._previous = miss_between(self._previous, request), request
        cost = self._rates.cost_of(request)
        self._steps.append(
            Step(
                index=request.index,
                at=request.at,
                turn=request.turn,
                model=request.model or None,
                input_tokens=request.usage.input_tokens,
                cached_input_tokens=request.usage.cached_input_tokens,
                output_tokens=request.usage.output_tokens,
                cost_usd=None if cost is None else round(cost, 6),
                cache_miss=miss if miss and miss.is_large else None,
                predicted_input_tokens=request.predicted_input_tokens,
                predictable=request.predictable,
                inherited=request.inherited,
                marks=request.marks,
                reading=reading,
                added=sorted(added, key=lambda each: -each.tokens),
                dropped=sorted(dropped, key=lambda each: -each.tokens),
            )
        )
        return changed

    def timeline(self) -> Timeline:
        for presence in self._presences.values():
            self._resize(presence, 0, 0)
        everything = (self._with_polls(each.consumer) for each in self._presences.values())
        consumers = [c for c in everything if c.tokens and c.category is not Category.UNEXPLAINED]
        steps = self._steps
        if not any(step.cached_input_tokens for step in steps):
            # Such a provider may have no cache, or may not report it.
            steps = [replace(step, cache_miss=None) for step in steps]
        return Timeline(
            session=self._session.info(),
            turns=self._session.turn_log.turns(),
            requests=steps,
            consumers=sorted(consumers, key=lambda consumer: -consumer.tokens),
            reading=self._session.window.reading(self._cap),
            later_marks=self._session.window.marks_since_request,
            **warning_fields([*self._session.warnings(), *self._about_rates]),
        )

    def _with_polls(self, consumer: Consumer) -> Consumer:
        is_output = consumer.category is Category.TOOL_RESULTS
        polls = min(consumer.times, self._polls[consumer.label]) if is_output else 0
        return replace(consumer, polls=polls)

    def _rank(self, key: _Key) -> tuple[int, int, str]:
        return CATEGORY_ORDER[key[0]], -self._presences[key].tokens, key[1]

    def _growth(self, changed: list[PartChange]) -> dict[_Key, tuple[int, int]]:
        """Returns how many tokens and items each consumer gained."""
        growth: dict[_Key, tuple[int, int]] = {}
        for change in changed:
            part = change.part
            key = part.category, part.relabelled(stale=False).label if part.stale else part.label
            if key not in self._presences:
                self._presences[key] = _Presence(_consumer(part, label=key[1]))
            if part.category is Category.TOOL_CALLS and part.activity is Activity.WAITING:
                self._polls[part.label] += max(0, change.items)
            tokens, items = growth.get(key, (0, 0))
            growth[key] = tokens + change.tokens, items + change.items
        return growth

    def _resize(self, presence: _Presence, tokens: int, items: int) -> None:
        """Charge the requests that carried the old size, then take on the new one."""
        consumer, requests = presence.consumer, len(self._steps)
        if consumer.category in _TOOLS:
            requests -= self._requests_without_tools
        carried = consumer.carried_tokens + presence.tokens * (requests - presence.since)
        added = max(0, tokens)
        presence.consumer = replace(
            consumer,
            tokens=consumer.tokens + added,
            times=consumer.times + (max(0, items) if added else 0),
            carried_tokens=carried - (added if consumer.category in _WRITTEN_BY_MODEL else 0),
        )
        presence.tokens += tokens
        presence.since = requests


def _consumer(part: Part, label: str) -> Consumer:
    return Consumer(
        category=part.category,
        label=label,
        fixed=part.fixed,
        basis=part.basis,
        named_by=part.named_by,
        server=part.server,
        activity=part.activity,
        file=part.file,
    )
