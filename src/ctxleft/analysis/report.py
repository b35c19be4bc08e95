"""A session's window at every request, with its parts kept as changes from one to the next."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.analysis.timeline import Chronicle, Consumer, Step
from ctxleft.codex.labels import public
from ctxleft.codex.labels.messages import OPENING_QUOTE
from ctxleft.session.reader import Session
from ctxleft.session.snapshot import SessionInfo, Snapshot
from ctxleft.tokens.models import identify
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


_NOUNS = {
    Category.TOOLS: "Tool",
    Category.LOADED_TOOLS: "Tool",
    Category.AGENTS_MD: "AGENTS.md file",
    Category.TOOL_CALLS: "Command",
    Category.TOOL_RESULTS: "Command",
    Category.IMAGES: "Command",
}
_PUBLIC_WARNING = re.compile(
    r"Skipped [0-9,]+ (damaged|unknown) lines?\."
    r"|Our predictions missed [0-9]+ of the last [0-9]+ requests, typically by [0-9,]+ tokens?\."
)


def anonymised(report: Report) -> Report:
    names, latest = _Aliases(), report.latest
    # First, so that numbers follow the order in which things entered the window.
    subjects = [
        replace(s, label=names.label(s.category, s.label, s.group), group=names.server(s.group))
        for s in report.subjects
    ]
    return Report(
        subjects=subjects,
        moments=[_moment(moment, names) for moment in report.moments],
        consumers=[replace(c, label=names.label(c.category, c.label)) for c in report.consumers],
        latest=Snapshot(
            session=_session(latest.session, names),
            reading=latest.reading,
            context_baseline=latest.context_baseline,
            parts=[_part(part, names) for part in latest.parts],
            warnings=_warnings(latest.warnings),
        ),
        anonymous=True,
    )


class _Aliases:
    """One name keeps one alias, so that a call still matches its result."""

    def __init__(self) -> None:
        self._numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._server_tools: set[str] = set()

    def label(self, category: Category, label: str, group: str | None = None) -> str:
        if public.is_public_label(label):
            return label
        if group:
            self._server_tools.add(label)
        if label in self._server_tools:
            return self._alias("Tool", label)
        if (tool := label.partition(" ")[0]) in public.BUILT_IN_TOOLS:
            return self._alias(f"{tool} file", label)
        if label.startswith(OPENING_QUOTE):
            return self._alias("Message", label)
        return self._alias(_NOUNS.get(category, "Item"), label)

    def server(self, group: str | None) -> str | None:
        return group and self._alias("MCP server", group)

    def model(self, model: str | None) -> str | None:
        return model if not model or identify(model).is_public else self._alias("Model", model)

    def _alias(self, noun: str, name: str) -> str:
        numbers = self._numbers[noun]
        return f"{noun} {numbers.setdefault(name, len(numbers) + 1)}"


def _session(session: SessionInfo, names: _Aliases) -> SessionInfo:
    version = session.codex_version
    return SessionInfo(
        id="",
        path="",
        cwd=None,
        model=names.model(session.model),
        codex_version=version if version and public.is_public_version(version) else None,
        updated_at=None,
        requests=session.requests,
        inherited_requests=session.inherited_requests,
    )


def _moment(moment: Moment, names: _Aliases) -> Moment:
    step = moment.request
    if step is None:
        return moment
    return replace(
        moment, request=replace(step, model=names.model(step.model), added=[], dropped=[])
    )


def _part(part: Part, names: _Aliases) -> Part:
    current = part.label.removesuffix(STALE)
    label = names.label(part.category, current, part.group) + STALE * (current != part.label)
    return replace(part, label=label, group=names.server(part.group))


def _warnings(warnings: list[str]) -> list[str]:
    kept = [match[0] for warning in warnings if (match := _PUBLIC_WARNING.match(warning))]
    if hidden := len(warnings) - len(kept):
        kept.append(f"Warnings left out because they may hold names: {hidden}.")
    return kept
