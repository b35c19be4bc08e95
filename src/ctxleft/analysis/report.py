"""A session's window at every request, with its parts kept as changes from one to the next."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.analysis.timeline import Consumer, PartChange, Step, TimelineBuilder
from ctxleft.errors import Caution, warning_fields
from ctxleft.session.reader import Session
from ctxleft.session.snapshot import SessionInfo, Snapshot
from ctxleft.tokens.models import identify
from ctxleft.window.parts import Activity, Basis, Category, NamedBy, Part, server_group
from ctxleft.window.reading import BaselineBasis, Reading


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
    """Text added here must be handled by `anonymised`."""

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
    session = Session(path)
    builder = TimelineBuilder(session, cap, progress)
    positions: dict[Part, int] = {}
    changes = [_numbered(builder.record(each), positions) for each in session.requests()]
    timeline, latest = builder.timeline(), session.snapshot(cap)
    moments = [
        Moment(step, step.reading, changed)
        for step, changed in zip(timeline.requests, changes, strict=True)
    ]
    if latest.reading:
        since = _numbered(builder.parts.changes(), positions)
        if since or not moments or latest.reading.used_basis is not moments[-1].reading.used_basis:
            moments.append(Moment(None, latest.reading, since))
    subjects = list(map(_subject, positions))
    return Report(latest=latest, subjects=subjects, moments=moments, consumers=timeline.consumers)


def _numbered(changes: list[PartChange], positions: dict[Part, int]) -> list[Change]:
    """Parts that look alike, such as a command and its polls, each keep a size of their own."""
    numbered = []
    for part in (change.part for change in changes):
        position = positions.setdefault(replace(part, tokens=0, count=0), len(positions))
        numbered.append(Change(position, part.tokens, part.count))
    return sorted(numbered, key=lambda change: change.subject)


def _subject(part: Part) -> Subject:
    label = part.relabelled(stale=False).label
    is_poll = part.category is Category.TOOL_CALLS and part.activity is Activity.WAITING
    return Subject(
        part.category,
        label,
        part.group,
        part.basis,
        part.stale,
        part.named_by,
        part.server,
        is_poll,
    )


_NOUNS = {
    Category.TOOLS: "Tool",
    Category.LOADED_TOOLS: "Tool",
    Category.AGENTS_MD: "AGENTS.md file",
    Category.TOOL_CALLS: "Command",
    Category.TOOL_RESULTS: "Command",
    Category.IMAGES: "Command",
}
_WARNINGS_WITHOUT_NAMES = {
    "damaged_lines",
    "unknown_lines",
    "predictions_missed",
    "no_input_count",
    "only_a_total",
    "search_in_first_request",
}
_RELEASED_VERSION = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+(-(alpha|beta)(\.[0-9]+)*)?")
_PUBLIC_NAMERS = (NamedBy.CTXLEFT, NamedBy.CODEX)


def anonymised(report: Report) -> Report:
    names, latest = _Aliases(), report.latest
    # First, so that numbers follow the order in which things entered the window.
    subjects = [
        replace(
            s,
            label=names.label(s),
            server=(server := names.server(s.server)),
            group=server and server_group(server),
        )
        for s in report.subjects
    ]
    return Report(
        subjects=subjects,
        moments=[_moment(moment, names) for moment in report.moments],
        consumers=[
            replace(c, label=names.label(c), server=names.server(c.server), file=None)
            for c in report.consumers
        ],
        latest=Snapshot(
            session=_session(latest.session, names),
            reading=latest.reading,
            context_baseline=latest.context_baseline,
            parts=[_part(part, names) for part in latest.parts],
            **warning_fields(_public_cautions(latest)),
        ),
        anonymous=True,
    )


class _Aliases:
    """One name keeps one alias, so that a call still matches its result."""

    def __init__(self) -> None:
        self._numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def label(self, row: Subject | Consumer) -> str:
        if row.named_by in _PUBLIC_NAMERS:
            return row.label
        if row.named_by is NamedBy.USER:
            return f"Message {self._number('Message', row.label)}"
        noun = "Tool" if row.server else _NOUNS.get(row.category, "Item")
        return f"{noun} {self._number(noun, row.label)}"

    def server(self, server: str | None) -> str | None:
        return server and str(self._number("Server", server))

    def model(self, model: str | None) -> str | None:
        return (
            model
            if not model or identify(model).is_public
            else f"Model {self._number('Model', model)}"
        )

    def _number(self, noun: str, name: str) -> int:
        numbers = self._numbers[noun]
        return numbers.setdefault(name, len(numbers) + 1)


def _session(session: SessionInfo, names: _Aliases) -> SessionInfo:
    version = session.codex_version
    return SessionInfo(
        id="",
        path="",
        cwd=None,
        model=names.model(session.model),
        codex_version=version if version and _RELEASED_VERSION.fullmatch(version) else None,
        updated_at=None,
        requests=session.requests,
        inherited_requests=session.inherited_requests,
    )


def _moment(moment: Moment, names: _Aliases) -> Moment:
    step = moment.request
    if step is None:
        return moment
    return replace(
        moment, request=replace(step, model=names.model(step.model), at=None, added=[], dropped=[])
    )


def _part(part: Part, names: _Aliases) -> Part:
    if part.named_by in _PUBLIC_NAMERS and not part.server:
        return part
    name, server = names.label(_subject(part)), names.server(part.server)
    return part.relabelled(name=name, named_by=NamedBy.CTXLEFT, server=server, file=None)


def _public_cautions(snapshot: Snapshot) -> list[Caution]:
    cautions = map(Caution, snapshot.warning_codes, snapshot.warnings)
    kept = [caution for caution in cautions if caution.code in _WARNINGS_WITHOUT_NAMES]
    if hidden := len(snapshot.warnings) - len(kept):
        message = f"Warnings left out because they may hold names: {hidden}."
        kept.append(Caution("warnings_left_out", message))
    return kept
