"""The library is all that `import ctxleft` offers. Its page in the docs says what is promised.

The functions check what a caller passed, and then take the same path as their commands.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from enum import StrEnum
from numbers import Real
from pathlib import Path
from typing import TypeVar

from ctxleft.advice.adviser import Suggestion, Suggestions, Verdict
from ctxleft.advice.changes import AgentsLine
from ctxleft.advice.comparison import Comparison, PeriodSpending
from ctxleft.baseline.formula import (
    LEGACY_CONTEXT_BASELINE_TOKENS,
    percent_of_context_window_remaining,
)
from ctxleft.baseline.meter import Meter, TokenUsage, TokenUsageInfo
from ctxleft.baseline.subtotal import (
    ContextBaseline,
    Prompt,
    ToolsWireFormat,
    approx_token_count,
    context_baseline_tokens,
)
from ctxleft.codex.catalog import Catalog
from ctxleft.codex.messages import Opener
from ctxleft.costs.causes import Cause, ConsumerKind
from ctxleft.costs.misses import Miss, MissReason
from ctxleft.costs.period import Period
from ctxleft.costs.rates import Rates
from ctxleft.costs.selection import Selection
from ctxleft.errors import CtxleftError
from ctxleft.index.index import Index
from ctxleft.index.locate import locate, resolved
from ctxleft.index.snapshot import SessionInfo, Snapshot, Summary
from ctxleft.naming.request_count import RequestCount, count_request
from ctxleft.queries import session, sessions, timeline, times
from ctxleft.queries.advice import over_a_month, read_advice
from ctxleft.queries.consumers import PartSession, UsageConsumer, UsagePart
from ctxleft.queries.explain.overview import read_explanation
from ctxleft.queries.explain.records import (
    BeforeAndAfter,
    Call,
    CompactionEffect,
    Explanation,
    Jump,
    Reread,
    Share,
)
from ctxleft.queries.limits import (
    CausePoints,
    Limits,
    LimitSession,
    LimitWindow,
    Quota,
    ask_codex,
    last_reset,
)
from ctxleft.queries.selection import with_defaults
from ctxleft.queries.session import Turn
from ctxleft.queries.sessions import CostStep, Sessions, StepSide
from ctxleft.queries.timeline import Addition, Consumer, Step, Timeline
from ctxleft.queries.usage import (
    CauseShare,
    GroupBy,
    LimitMove,
    Usage,
    UsageGroup,
    UsageTotals,
    over_calendar,
    usage_of,
)
from ctxleft.quota.forecast import Outlook
from ctxleft.version import __version__
from ctxleft.views.finding_words import row_name
from ctxleft.window.parts import Activity, Basis, Category, NamedBy, Part
from ctxleft.window.reading import BaselineBasis, Mark, Reading, UsedBasis, WindowSource

__all__ = [
    "LEGACY_CONTEXT_BASELINE_TOKENS",
    "Activity",
    "Addition",
    "AgentsLine",
    "BaselineBasis",
    "Basis",
    "BeforeAndAfter",
    "Call",
    "Category",
    "Cause",
    "CausePoints",
    "CauseShare",
    "CompactionEffect",
    "Comparison",
    "Consumer",
    "ConsumerKind",
    "ContextBaseline",
    "CostStep",
    "CtxleftError",
    "Explanation",
    "GroupBy",
    "Jump",
    "LimitMove",
    "LimitSession",
    "LimitWindow",
    "Limits",
    "Mark",
    "Meter",
    "Miss",
    "MissReason",
    "NamedBy",
    "Opener",
    "Outlook",
    "Part",
    "PartSession",
    "PeriodSpending",
    "Prompt",
    "Reading",
    "RequestCount",
    "Reread",
    "SessionInfo",
    "Sessions",
    "Share",
    "Snapshot",
    "Step",
    "StepSide",
    "Suggestion",
    "Suggestions",
    "Summary",
    "Timeline",
    "TokenUsage",
    "TokenUsageInfo",
    "ToolsWireFormat",
    "Turn",
    "Usage",
    "UsageConsumer",
    "UsageGroup",
    "UsagePart",
    "UsageTotals",
    "UsedBasis",
    "Verdict",
    "WindowSource",
    "__version__",
    "advise",
    "approx_token_count",
    "context_baseline_tokens",
    "count_request",
    "explain",
    "list_sessions",
    "percent_of_context_window_remaining",
    "read_limits",
    "read_session",
    "read_timeline",
    "read_usage",
]

_Choice = TypeVar("_Choice", bound=StrEnum)


def list_sessions(
    *,
    since: str | datetime | date | timedelta | None = None,
    directory: str | os.PathLike[str] | None = None,
    subagents: bool = False,
) -> Sessions:
    """Lists the user's sessions, newest first, as `ctxleft sessions --all --json` does.

    `since` keeps those last used from then on, and `directory` those in it, in any worktree.
    `subagents` adds sub-agents and reviewers. Raises `CtxleftError` for bad input.
    """
    if not isinstance(subagents, bool):
        raise CtxleftError(f"subagents must be True or False, not {type(subagents).__name__}")
    start = None if since is None else times.moment(since)
    with _as_a_guest():
        place = _directory(directory)
        catalog = Catalog.at_home()
        return sessions.list_sessions(
            Index(), catalog, directory=place, subagents=subagents, since=start
        )


def read_session(
    path: str | os.PathLike[str], *, baseline: str = "complete", request: int | None = None
) -> Snapshot:
    """Reads a rollout to its end, or as request number `request` (from 1) left it.

    `baseline` caps the basis at "subtotal" or "constant". Raises `CtxleftError` for bad input.
    """
    cap = _choice("baseline", BaselineBasis, baseline)
    if not isinstance(request, Real | None):
        raise CtxleftError(f"request must be a number, not {type(request).__name__}")
    with _as_a_guest():
        index = Index(cap)
        snapshot = session.read_session(index, _rollout(path), request)
        return sessions.with_subagents(index, snapshot) if request is None else snapshot


def read_timeline(path: str | os.PathLike[str], *, baseline: str = "complete") -> Timeline:
    """Reads what each request of a rollout added and cost, as `ctxleft timeline --json` does.

    `baseline` is as for `read_session`. Raises `CtxleftError` for bad input.
    """
    cap = _choice("baseline", BaselineBasis, baseline)
    with _as_a_guest():
        return timeline.read_timeline(Index(cap), _rollout(path))


def explain(
    path: str | os.PathLike[str], *, part: str | None = None, compaction: int | None = None
) -> Explanation:
    """Says why a session is so full and what each row cost, as `ctxleft explain --json` does.

    `part` fills `calls` with those behind the rows that match it. `compaction` keeps only the
    one of that number, or with -1 the last. Raises `CtxleftError` for bad input.
    """
    _check("part", part, str)
    _check("compaction", compaction, int)
    with _as_a_guest():
        return read_explanation(Index(), _rollout(path), part=part, compaction=compaction)


def advise(
    *,
    since: str | datetime | date | timedelta | None = None,
    until: str | datetime | date | timedelta | None = None,
    directory: str | os.PathLike[str] | None = None,
    project: str | None = None,
) -> Suggestions:
    """Says what to change to use less quota, as `ctxleft advise --json` does.

    The arguments are those of `read_usage`, but without `since` the period is 30 days long.
    Codex is run once, to ask its version. Raises `CtxleftError` for bad input.
    """
    with _as_a_guest():
        selection = over_a_month(_selection(since, until, directory, project))
        return read_advice(Index(needs_settings=False), selection, Rates.load())


def read_usage(
    *,
    since: str | datetime | date | timedelta | None = None,
    until: str | datetime | date | timedelta | None = None,
    directory: str | os.PathLike[str] | None = None,
    project: str | None = None,
    session: str | os.PathLike[str] | None = None,
    by: str | None = None,
    part: str | None = None,
) -> Usage:
    """Reads what a period's requests cost, and why, as `ctxleft usage --json` does.

    The period ends now, or at `until`, and without `since` it is seven days long.
    `directory`, `project` and `session` narrow it as `--here`, `--project` and `--session` do.
    `by` fills `groups` as `--by` does, and `part` finds the sessions behind the rows that match
    it. Raises `CtxleftError` for bad input.
    """
    group_by = None if by is None else _choice("by", GroupBy, by)
    _check("part", part, str)
    sought = None if part is None else (part, row_name)
    with _as_a_guest():
        given = _selection(since, until, directory, project, session)
        selection, end = with_defaults(over_calendar(given, by))
        period = Period.of(Index(needs_settings=False), selection)
        costs = period.costs(Rates.load())
        return usage_of(costs, selection.since, end, group_by, period.warnings, part=sought)


def read_limits(
    *,
    since: str | datetime | date | timedelta | None = None,
    at: str | datetime | date | timedelta | None = None,
    refresh: bool = False,
) -> Limits:
    """Reads each current window of your limits, as `ctxleft limits --json` does.

    `since` adds past windows, and `at` answers as of that moment. `refresh` starts the Codex on
    PATH, which asks its provider; a warning says if that failed. Raises `CtxleftError` for bad
    input.
    """
    if refresh and at is not None:
        raise CtxleftError("refresh asks about the present: it takes no `at`")
    start = None if since is None else times.moment(since)
    end = None if at is None else times.as_of(at)
    with _as_a_guest():
        asked, failures = ask_codex() if refresh else ([], [])
        rates, warnings = Rates.load_or_warn()
        quota = Quota.read(Index(needs_settings=False), end, start, asked)
        return quota.limits(rates, [*failures, *warnings])


@contextmanager
def _as_a_guest() -> Iterator[None]:
    """The process is the caller's, so we raise only our own error."""
    try:
        yield
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        raise CtxleftError(f"{error.strerror or error}{place}") from error


def _selection(
    since: times.When | None,
    until: times.When | None,
    directory: object,
    project: object,
    session: object = None,
) -> Selection:
    if not isinstance(project, str | None):
        raise CtxleftError(f"project must be a str, not {type(project).__name__}")
    end = None if until is None else times.closing_moment(until)
    if isinstance(since, str) and since.lower() == times.RESET:
        since = last_reset(Index(needs_settings=False), end)
    return Selection(
        since=None if since is None else times.moment(since),
        until=end,
        directory=_directory(directory),
        project=project,
        session=None if session is None else str(_path("session", session)),
    )


def _choice(argument: str, choices: type[_Choice], value: object) -> _Choice:
    if not (isinstance(value, str) and value in list(choices)):
        given = repr(value) if isinstance(value, str) else type(value).__name__
        raise CtxleftError(f"{argument} must be one of {', '.join(choices)}, not {given}")
    return choices(value)


def _check(argument: str, value: object, kind: type) -> None:
    if value is not None and not isinstance(value, kind):
        raise CtxleftError(
            f"{argument} must be {kind.__name__} or None, not {type(value).__name__}"
        )


def _rollout(value: object) -> Path:
    """A text may also be what the commands take: an id, its start, or a sub-agent's name."""
    path = _path("path", value)
    return locate(value).path if isinstance(value, str) and value == path.name else path


def _path(argument: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise CtxleftError(f"{argument} must be a str or a Path, not {type(value).__name__}")
    name = os.fsdecode(value)
    # No file's name is empty or holds a null, or a character that the system cannot encode.
    with suppress(UnicodeError):
        if name and b"\0" not in os.fsencode(name):
            # `Path.expanduser` raises for an unknown user, where a shell leaves the name alone.
            return Path(os.path.expanduser(name))  # noqa: PTH111
    raise CtxleftError(f"{argument} is no file name: {name!r}")


def _directory(value: object) -> Path | None:
    """The directory need not exist, since sessions outlive their project."""
    if value is None:
        return None
    path = _path("directory", value)
    place = resolved(str(path))
    if place is None or place.is_file():
        raise CtxleftError(f"{path} is not a directory")
    return place
