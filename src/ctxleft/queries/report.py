"""A session's window at every request, with what `timeline` and `explain` find, in one pass.

Its parts are kept as changes from one request to the next.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.costs.rates import Rates
from ctxleft.index.record import read_session_records
from ctxleft.index.session import Session
from ctxleft.index.snapshot import Snapshot
from ctxleft.queries.explain.overview import Explainer
from ctxleft.queries.explain.records import Explanation
from ctxleft.queries.timeline import Consumer, PartChange, Step, TimelineBuilder
from ctxleft.queries.usage_report import UsageReport, usage_report
from ctxleft.window import events as ev
from ctxleft.window.parts import Account, Activity, Basis, Category, NamedBy, Part, Place
from ctxleft.window.reading import BaselineBasis, Mark, Reading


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


class SubjectChange(msgspec.Struct, frozen=True):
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
    changes: list[SubjectChange]
    marks: list[Mark]
    cause: str | None = None
    """This is the label of what grew most."""


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Text added here must be handled by `anonymised`."""

    latest: Snapshot
    subjects: list[Subject]
    moments: list[Moment]
    consumers: list[Consumer]
    explanation: Explanation
    cost: UsageReport
    """It counts the requests that `usage` does, which are not always those of the moments."""
    remote_compactions: int
    """This many requests in `cost` asked the provider for a compaction, and make no moment."""
    anonymous: bool = False


class _UnquotedSession(Session):
    """Every label of a message comes from `opening_words`, so no finding can hold its words."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._numbers: dict[str | int, int] = {}

    def opening_words(self, accounts: Iterable[Account]) -> Mapping[Place, int]:
        quoted = {each.source.quoted_from: each for each in accounts if each.source.quoted_from}
        words, numbers = super().opening_words(quoted.values()), self._numbers
        return {at: numbers.setdefault(words[at], len(numbers) + 1) for at in sorted(quoted)}


def read_report(
    path: Path,
    cap: BaselineBasis = BaselineBasis.COMPLETE,
    progress: Callable[[str], object] = lambda _: None,
    *,
    messages: bool = False,
) -> Report:
    """The user's messages are numbered, unless `messages` asks for their opening words."""
    session = Session(path) if messages else _UnquotedSession(path)
    builder, explainer = TimelineBuilder(session, cap, progress), Explainer(session)
    remote_compactions = 0

    def watch(events: Iterable[ev.Event]) -> Iterator[ev.Event]:
        nonlocal remote_compactions
        for event in explainer.watch(events):
            if isinstance(event, ev.Compacted) and event.report and not event.report.inherited:
                remote_compactions += 1
            yield event

    positions: dict[Part, int] = {}
    changes = []
    for request in session.requests(watch):
        changes.append(_numbered(builder.record(request), positions))
        explainer.record(request)
    timeline, latest = builder.timeline(), session.snapshot(cap)
    explanation = explainer.explanation(progress=progress)
    if not messages:
        turns = [replace(turn, opening_words=None) for turn in explanation.turns]
        explanation = replace(explanation, turns=turns)
    records = read_session_records(path, explainer.recorder.finish())
    jumps = {jump.request: jump.cause for jump in explanation.jumps}
    moments = [
        Moment(step, step.reading, changed, step.marks, jumps.get(step.index) or _cause(step))
        for step, changed in zip(timeline.requests, changes, strict=True)
    ]
    if latest.reading:
        since = _numbered(builder.parts.changes(), positions)
        _end_with(moments, latest.reading, since, timeline.later_marks)
    return Report(
        latest=latest,
        subjects=list(map(Subject.of, positions)),
        moments=moments,
        consumers=timeline.consumers,
        explanation=explanation,
        cost=usage_report(records, Rates.load_or_warn()[0], []),
        remote_compactions=remote_compactions,
    )


def _end_with(
    moments: list[Moment], now: Reading, since: list[SubjectChange], marks: list[Mark]
) -> None:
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


def _numbered(changes: list[PartChange], positions: dict[Part, int]) -> list[SubjectChange]:
    """Parts that look alike, such as a command and its polls, each keep a size of their own."""
    numbered = []
    for part in (change.part for change in changes):
        position = positions.setdefault(replace(part, tokens=0, count=0), len(positions))
        numbered.append(SubjectChange(position, part.tokens, part.count))
    return sorted(numbered, key=lambda change: change.subject)
