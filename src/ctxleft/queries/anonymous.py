"""Replaces every name that could be a user's with a number, and changes no figure."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from ctxleft.codex.tools import BUILT_IN_SERVERS
from ctxleft.costs.causes import Cause, ConsumerKind
from ctxleft.errors import SessionWarning, warning_fields
from ctxleft.index.snapshot import SessionInfo, Snapshot
from ctxleft.queries.consumers import UsageConsumer
from ctxleft.queries.explain.records import Explanation, Named
from ctxleft.queries.report import Moment, Report, Subject
from ctxleft.queries.timeline import Consumer
from ctxleft.queries.times import timestamp
from ctxleft.queries.usage import LimitMove, Usage
from ctxleft.queries.usage_report import UsageReport
from ctxleft.tokens.models import identify
from ctxleft.window.parts import PUBLIC_NAMERS, Category, NamedBy, Part, server_group
from ctxleft.window.reading import PLAN_LIMIT, SPARKS_LIMIT

_NOUNS = {
    Category.TOOLS: "Tool",
    Category.LOADED_TOOLS: "Tool",
    Category.AGENTS_MD: "AGENTS.md file",
    Category.TOOL_CALLS: "Command",
    Category.TOOL_RESULTS: "Command",
    Category.IMAGES: "Command",
}
_CONSUMER_NOUNS = {
    ConsumerKind.COMMAND: "Command",
    ConsumerKind.FILE: _NOUNS[Category.AGENTS_MD],
    ConsumerKind.PART: "Item",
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


class _Aliases:
    """One name keeps one alias, so that a call still matches its result."""

    def __init__(self) -> None:
        self._numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._labels: dict[str, str] = {}

    def label(self, row: Subject | Consumer) -> str:
        if row.named_by in PUBLIC_NAMERS:
            alias = row.label
        elif row.named_by is NamedBy.USER:
            alias = self.numbered("Message", row.label)
        else:
            noun = "Tool" if row.server else _NOUNS.get(row.category, "Item")
            alias = self.numbered(noun, row.label)
        self._labels[row.label] = alias
        return alias

    def mention(self, name: str) -> str:
        """The alias of a label or a file that has one. Any other name is hidden too."""
        if name in self._numbers["File"]:
            return self.file(name)
        return self._labels.get(name) or self.numbered("Item", name)

    def file(self, path: str) -> str:
        return self.numbered("File", path)

    def project(self, path: str | None) -> str | None:
        return path and self.numbered("Project", path)

    def server(self, server: str | None) -> str | None:
        if not server or server in BUILT_IN_SERVERS:
            return server
        return str(self.number("Server", server))

    def model(self, model: str | None) -> str | None:
        return model if not model or identify(model).is_public else self.numbered("Model", model)

    def numbered(self, noun: str, name: str) -> str:
        return f"{noun} {self.number(noun, name)}"

    def number(self, noun: str, name: str) -> int:
        numbers = self._numbers[noun]
        return numbers.setdefault(name, len(numbers) + 1)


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
            **warning_fields(_public_warnings(latest, _WARNINGS_WITHOUT_NAMES)),
        ),
        explanation=_explanation(report.explanation, names),
        cost=_usage(report.cost, names),
        remote_compactions=report.remote_compactions,
        uncounted_compactions=report.uncounted_compactions,
        misses=report.misses,
        anonymous=True,
    )


def anonymised_usage(report: UsageReport) -> UsageReport:
    return _usage(report, _Aliases())


def _usage(report: UsageReport, names: _Aliases) -> UsageReport:
    usage, change = report.usage, report.change
    slices = [
        replace(
            each,
            session=names.numbered("Session", each.session),
            project=names.numbered("Project", each.project),
            models=[use._replace(model=names.model(use.model) or "") for use in each.models],
        )
        for each in report.slices
    ]
    projects = [names.numbered("Project", each) for each in usage.project_names]
    return UsageReport(
        usage=Usage(
            since=None,
            until=None,
            totals=usage.totals,
            causes=usage.causes,
            by=None,
            groups=[],
            consumers=[],
            project_names={each: each for each in projects},
            weekly_limit=[],
            unpriced_models=[names.model(model) or "" for model in usage.unpriced_models],
            # Here every warning names a file or a model.
            **warning_fields(_public_warnings(usage, set())),
        ),
        rows=[_consumer(each, report.public_names, names) for each in report.rows],
        slices=slices,
        public_names=report.public_names,
        days=report.days,
        windows=[replace(w, move=_undated(w.move, names), ends_at=None) for w in report.windows],
        # The lines for AGENTS.md name commands and projects.
        change=change and replace(change, agents_md=None, agents_lines=[], overridden_by=[]),
        replayed=report.replayed,
        anonymous=True,
    )


def _undated(move: LimitMove, names: _Aliases) -> LimitMove:
    """Each window begins at the epoch, so that only how long it took to run out is left."""
    began_at = datetime.fromisoformat(move.began_at)
    took = datetime.fromisoformat(move.reached_at) - began_at if move.reached_at else None
    is_public = move.limit in (PLAN_LIMIT, SPARKS_LIMIT)
    return LimitMove(
        account=move.account and str(names.number("Account", move.account)),
        limit=move.limit if is_public else names.numbered("Limit", move.limit),
        limit_name=None,
        window_minutes=move.window_minutes,
        began_at=timestamp(0),
        from_percent=move.from_percent,
        to_percent=move.to_percent,
        read_at=timestamp(0),
        reached_at=None if took is None else timestamp(took.total_seconds()),
        resets_at=None,
    )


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
        moment,
        request=replace(step, model=names.model(step.model), at=None, added=[], dropped=[]),
        cause=moment.cause and names.mention(moment.cause),
    )


def _part(part: Part, names: _Aliases) -> Part:
    if part.named_by in PUBLIC_NAMERS and not part.server:
        return replace(part, file=None)
    name, server = names.label(Subject.of(part)), names.server(part.server)
    return part.relabelled(name=name, named_by=NamedBy.CTXLEFT, server=server, file=None)


def _explanation(found: Explanation, names: _Aliases) -> Explanation:
    return Explanation(
        session=_session(found.session, names),
        reading=found.reading,
        fixed_tokens=found.fixed_tokens,
        activities=found.activities,
        commands=_renamed(found.commands, names.mention),
        files=_renamed(found.files, names.file),
        turns=[replace(turn, at=None, opening_words=None) for turn in found.turns],
        jumps=[replace(jump, at=None, cause=names.mention(jump.cause)) for jump in found.jumps],
        read_again=_renamed(found.read_again, names.mention),
        compactions=[
            replace(
                each,
                at=None,
                commands=_renamed(each.commands, names.mention),
                files=_renamed(each.files, names.file),
                read_again=_renamed(each.read_again, names.mention),
            )
            for each in found.compactions
        ],
        waits=found.waits,
        causes=found.causes,
        calls=None,
        **warning_fields(_public_warnings(found, _WARNINGS_WITHOUT_NAMES)),
    )


def _renamed(rows: list[Named], alias: Callable[[str], str]) -> list[Named]:
    return [replace(row, name=alias(row.name)) for row in rows]


def _consumer(consumer: UsageConsumer, public: frozenset[str], names: _Aliases) -> UsageConsumer:
    name, kind = consumer.name, consumer.kind
    if kind is ConsumerKind.PROJECT:
        name = names.numbered("Project", name)
    elif kind is ConsumerKind.SERVER:
        name = names.server(name) or ""
    elif kind is ConsumerKind.FILE and consumer.cause is Cause.TOOL_RESULTS:
        name = names.file(name)
    elif kind in _CONSUMER_NOUNS and name not in public:
        name = names.numbered(_CONSUMER_NOUNS[kind], name)
    return replace(consumer, name=name, project=names.project(consumer.project))


def _public_warnings(
    result: Snapshot | Explanation | Usage, codes: set[str]
) -> list[SessionWarning]:
    warnings = map(SessionWarning, result.warning_codes, result.warnings)
    kept = [warning for warning in warnings if warning.code in codes]
    if hidden := len(result.warnings) - len(kept):
        message = f"Warnings left out because they may hold names: {hidden}."
        kept.append(SessionWarning("warnings_left_out", message))
    return kept
