"""A report fit for a public bug report: every figure stays, and every private name is numbered."""

import re
from collections import defaultdict

from msgspec.structs import replace

from ctxleft.analysis.report.moments import Moment, Report
from ctxleft.analysis.session.snapshot import SessionInfo, Snapshot
from ctxleft.codex.provenance import public
from ctxleft.codex.provenance.messages import OPENING_QUOTE
from ctxleft.window.ledger import STALE
from ctxleft.window.parts import Category, Part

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
        return model if not model or public.is_public_model(model) else self._alias("Model", model)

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
