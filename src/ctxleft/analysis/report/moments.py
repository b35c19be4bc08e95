"""A session's window at every request, with its parts kept as changes from one to the next."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from ctxleft.analysis.session.reader import Session
from ctxleft.analysis.session.snapshot import Snapshot
from ctxleft.analysis.timeline import Chronicle, Consumer, Step
from ctxleft.window.ledger import STALE
from ctxleft.window.parts import Basis, Category, Part
from ctxleft.window.reading import BaselineBasis, Reading


class Subject(msgspec.Struct, frozen=True):
    """A part without its size: what stays the same from request to request."""

    category: Category
    label: str
    group: str | None
    basis: Basis
    stale: bool


class Change(msgspec.Struct, frozen=True):
    subject: int
    """A position in the report's subjects."""
    tokens: int
    """The new size, not the difference."""
    count: int
    """0 when the part has left the window."""


class Moment(msgspec.Struct, frozen=True):
    request: Step | None
    """None for an estimate or an overflow after the last request."""
    reading: Reading
    changes: list[Change]


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Text added here must be handled by `anonymous.anonymised`."""

    latest: Snapshot
    subjects: list[Subject]
    moments: list[Moment]
    consumers: list[Consumer]
    anonymous: bool = False


def read_report(
    path: Path,
    cap: BaselineBasis = BaselineBasis.COMPLETE,
    progress: Callable[[str], object] = lambda _: None,
) -> Report:
    session, chronicle, tracker = Session(path), Chronicle(cap, progress), _ChangeTracker()
    changes = [tracker.changes_to(chronicle.record(session, each)) for each in session.requests()]
    timeline, latest = chronicle.timeline(session), session.snapshot(cap)
    moments = [
        Moment(step, step.reading, changed)
        for step, changed in zip(timeline.requests, changes, strict=True)
    ]
    if latest.reading:
        since = tracker.changes_to(latest.parts)
        if since or not moments or latest.reading.used_basis is not moments[-1].reading.used_basis:
            moments.append(Moment(None, latest.reading, since))
    return Report(
        latest=latest, subjects=tracker.subjects(), moments=moments, consumers=timeline.consumers
    )


class _ChangeTracker:
    def __init__(self) -> None:
        self._positions: dict[Subject, int] = {}
        self._parts: set[Part] = set()

    def subjects(self) -> list[Subject]:
        return list(self._positions)

    def changes_to(self, parts: list[Part]) -> list[Change]:
        before, self._parts = self._parts, set(parts)
        sizes = {self._position(part): (0, 0) for part in before - self._parts}
        sizes |= {self._position(p): (p.tokens, p.count) for p in parts if p not in before}
        return [Change(position, *size) for position, size in sorted(sizes.items())]

    def _position(self, part: Part) -> int:
        label = part.label.removesuffix(STALE)
        subject = Subject(part.category, label, part.group, part.basis, label != part.label)
        return self._positions.setdefault(subject, len(self._positions))
