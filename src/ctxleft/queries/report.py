"""A session's window at every request, with what `timeline` and `explain` find.

Its parts are kept as changes from one request to the next.
"""

from collections import Counter
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.costs.causes import Cause
from ctxleft.costs.misses import Miss
from ctxleft.costs.period import Period
from ctxleft.costs.rates import Rates
from ctxleft.index.figures import changes_by_request
from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.index.snapshot import Snapshot
from ctxleft.queries.explain.overview import explanation_of
from ctxleft.queries.explain.records import Explanation
from ctxleft.queries.session import NamedRecord
from ctxleft.queries.timeline import Consumer, Step, timeline_of
from ctxleft.queries.usage_report import UsageReport, usage_report
from ctxleft.window.parts import Activity, Basis, Category, NamedBy, Part
from ctxleft.window.reading import Mark, Reading, Request


class Subject(msgspec.Struct, frozen=True):
    """A part without its size: what stays the same from request to request."""

    category: Category
    label: str
    group: str | None
    basis: Basis
    stale: bool
    named_by: NamedBy
    server: str | None
    is_poll: bool

    @classmethod
    def of(cls, part: Part) -> "Subject":
        return cls(
            part.category,
            part.relabelled(stale=False).label,
            part.group,
            part.basis,
            part.stale,
            part.named_by,
            part.server,
            is_poll=part.category is Category.TOOL_CALLS and part.activity is Activity.WAITING,
        )


class Resize(msgspec.Struct, frozen=True):
    subject: int
    """A position in the report's subjects."""
    tokens: int
    """The new size, not the difference."""
    count: int
    """0 when the part has left the window."""


class Moment(msgspec.Struct, frozen=True):
    request: Step | None
    """None for what has changed the window since the last request."""
    reading: Reading
    """The last moment has the session's latest reading, so that the two never disagree."""
    changes: list[Resize]
    marks: list[Mark]
    cause: str | None = None
    """The label of what grew most."""


class ListedMiss(msgspec.Struct, frozen=True):
    request: int
    miss: Miss
    taken_by: Cause
    """A request that only waited or compacted has its whole cost under that cause."""
    inherited: bool


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Text added here must be handled by `anonymised`."""

    latest: Snapshot
    subjects: list[Subject]
    moments: list[Moment]
    consumers: list[Consumer]
    explanation: Explanation
    cost: UsageReport
    """The cost counts the same requests as `usage`, which are not always those of the moments."""
    remote_compactions: int
    """How many requests in `cost` asked the provider for a compaction, and so make no moment."""
    uncounted_compactions: int
    misses: list[ListedMiss]
    anonymous: bool = False


def read_report(index: Index, path: Path, *, messages: bool = False) -> Report:
    """The user's messages are numbered, unless `messages` asks for their opening words."""
    named = NamedRecord(index.record(str(path.absolute()), Depth.ITEMS), quotes=messages)
    timeline, latest = timeline_of(named), named.snapshot()
    explanation = explanation_of(index, named)
    subjects, (*changes, since) = _changes(named)
    jumps = {jump.request: jump.cause for jump in explanation.jumps}
    moments = [
        Moment(step, step.reading, changed, step.marks, jumps.get(step.index) or _cause(step))
        for step, changed in zip(timeline.requests, changes, strict=True)
    ]
    if latest.reading:
        _end_with(moments, latest.reading, since, timeline.later_marks)
    return Report(
        latest=latest,
        subjects=subjects,
        moments=moments,
        consumers=timeline.consumers,
        explanation=explanation,
        cost=usage_report(Period.of_session(index, path).costs(Rates.load_or_warn()[0]), []),
        remote_compactions=sum(
            bool(c.request and c.request.is_own) for c in named.record.compactions
        ),
        uncounted_compactions=timeline.uncounted_compactions,
        misses=_misses(timeline.requests, named.record.requests),
    )


def _misses(steps: list[Step], requests: list[Request]) -> list[ListedMiss]:
    """The largest is first."""
    misses = []
    for step, request in zip(steps, requests, strict=True):
        if step.cache_miss:
            cause = Cause.COMPACTION if request.is_compaction else Cause.CACHE_MISS
            cause = Cause.WAITING if request.poll else cause
            misses.append(ListedMiss(step.index, step.cache_miss, cause, step.inherited))
    return sorted(misses, key=lambda each: -each.miss.tokens)


def _end_with(moments: list[Moment], now: Reading, since: list[Resize], marks: list[Mark]) -> None:
    """A message that only waits to be sent changes the forecast, but makes no moment of its own."""
    if moments and not (since or marks) and _fullness(moments[-1].reading) == _fullness(now):
        moments[-1] = replace(moments[-1], reading=now)
    else:
        moments.append(Moment(None, now, since, marks))


def _fullness(reading: Reading) -> tuple[object, ...]:
    return reading.used_tokens, reading.used_basis, reading.window


def _cause(step: Step) -> str | None:
    """A call and its result share a label, and count as one."""
    sizes: Counter[str] = Counter()
    for each in step.added:
        sizes[each.label] += each.tokens
    return max(sizes, key=sizes.__getitem__, default=None)


def _changes(named: NamedRecord) -> tuple[list[Subject], list[list[Resize]]]:
    """Parts that look alike, such as a command and its polls, each keep a size of their own."""
    positions: dict[Part, int] = {}
    for item in named.record.items:
        positions.setdefault(named.parts[item.label], len(positions))
    sizes, changes = [Resize(position, 0, 0) for position in range(len(positions))], []
    for gains in changes_by_request(named.record, [positions.get(p, 0) for p in named.parts]):
        moved = sorted(position for position, gain in gains.items() if any(gain))
        for position in moved:
            old, (tokens, count) = sizes[position], gains[position]
            sizes[position] = Resize(position, old.tokens + tokens, old.count + count)
        changes.append([sizes[position] for position in moved])
    return list(map(Subject.of, positions)), changes
