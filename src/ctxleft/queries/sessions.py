"""List sessions, and find where a project's fixed cost moved between two."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.codex.catalog import Catalog, RolloutFile
from ctxleft.codex.projects import Projects, Start
from ctxleft.costs.bills import with_bills
from ctxleft.errors import SessionWarning, warning_fields
from ctxleft.index.digest import Digest
from ctxleft.index.index import Index
from ctxleft.index.locate import children_of, remembered, resolved
from ctxleft.index.record import Depth, Heading
from ctxleft.index.snapshot import Snapshot, Summary
from ctxleft.window.reading import is_early_limit

SMALLEST_STEP = 500


class StepSide(msgspec.Struct, frozen=True):
    id: str
    model: str | None
    codex_version: str | None
    fixed_tokens: int


class CostStep(msgspec.Struct, frozen=True):
    cwd: str | None
    at: str | None
    tokens: int
    before: StepSide
    after: StepSide
    project: str | None = None


class Sessions(msgspec.Struct, frozen=True):
    sessions: list[Summary]
    matches: int
    """How many sessions matched, before the limit cut the list."""
    steps: list[CostStep]
    warnings: list[str]
    warning_codes: list[str] = []


class _Listed(msgspec.Struct, array_like=True, gc=False):
    """A list needs this much of a heading."""

    row: Summary
    start: Start
    has_early_limit: bool


def list_sessions(
    index: Index,
    catalog: Catalog,
    *,
    directory: Path | None,
    subagents: bool = False,
    since: datetime | None = None,
    limit: int | None = None,
) -> Sessions:
    """Lists those of `directory` in any of its worktrees, or with None all, newest first."""
    from ctxleft.index.titles import Titles

    with remembered(catalog):
        # A file that has no origin is tried, so that a warning names it.
        origins = [(file, file.read_origin()) for file in catalog.threads()]
        projects = Projects(origin.start for _, origin in origins if origin)
        is_here = _is_at(directory, projects)
        files = [
            file
            for file, origin in origins
            if not origin or subagents or origin.is_users
            if not (origin and directory) or is_here(file.read_cwd(), origin.start)
        ]
    everyone, warnings = _read(index, files)
    found = [each for each in everyone if is_here(each.row.cwd, each.start)]
    found.sort(key=lambda each: _moment(each.row.updated_at), reverse=True)
    recent = [each for each in found if since is None or _moment(each.row.updated_at) >= since]
    # A first request shows the fixed cost of the directory that the thread was started in.
    as_started, newest = [], dict[tuple[str, str], str]()
    for each in found:
        if cwd := each.start.directory:  # The newest worktree stands for them all.
            site = projects.site(cwd, each.start)
            cwd = newest.setdefault((site.project, site.folder), cwd)
        as_started.append(replace(each.row, cwd=cwd, project=site.project if cwd else None))
    steps = [step for step in cost_steps(as_started) if since is None or _moment(step.at) >= since]
    rows, about_rates = with_bills(index, catalog, _rows(index, recent[:limit], projects))
    # A sub-agent has no title: its first message is often a copy of its parent's.
    titles = Titles(catalog).of_many(index, {r.path: r.id for r in rows if not r.is_subagent})
    listed = [replace(row, title=titles.get(row.path)) for row in rows]
    warnings = catalog.warnings + warnings + about_rates
    return Sessions(listed, len(recent), steps, **warning_fields(warnings))


def _is_at(directory: Path | None, projects: Projects) -> Callable[[str | None, Start], bool]:
    if directory is None:
        return lambda *_: True
    place = directory.resolve()
    here = projects.site(str(place))

    @cache
    def is_here(cwd: str | None, start: Start) -> bool:
        site = cwd and projects.site(cwd, start)
        is_twin = site and (site.project, site.folder) == (here.project, here.folder)
        return bool(is_twin) or resolved(cwd) == place

    return is_here


def with_subagents(index: Index, snapshot: Snapshot) -> Snapshot:
    """Adds the sessions that this one started, oldest first, as they stand now."""
    catalog = Catalog.around(Path(snapshot.session.path))
    found, warnings = _read(index, children_of(catalog, snapshot.session.id))
    projects = Projects(each.start for each in found)
    rows, about_rates = with_bills(index, catalog, _rows(index, found, projects))
    return replace(snapshot, subagents=rows).warned_of(warnings + about_rates)


def _read(index: Index, files: Iterable[RolloutFile]) -> tuple[list[_Listed], list[SessionWarning]]:
    paths = [file.absolute for file in files]
    found, warnings = Digest(index, paths, Depth.FIXED_COST, _Listed).read(_listed)
    return list(found.values()), warnings


def _listed(_: str, heading: Heading) -> _Listed:
    now = heading.reading
    is_early = now and now.window and is_early_limit(now.compacts_at or now.window, now.window)
    return _Listed(_summary(heading), heading.start, bool(is_early))


def _rows(index: Index, listed: list[_Listed], projects: Projects) -> list[Summary]:
    """The distance to compaction takes the whole window, so it is read only where it leads."""
    index.refresh([each.row.path for each in listed if each.has_early_limit], Depth.WINDOW)
    rows = []
    for each in listed:
        row = each.row
        row = replace(row, project=row.cwd and projects.site(row.cwd, each.start).project)
        if each.has_early_limit and (reading := index.heading(row.path, Depth.WINDOW).reading):
            row = replace(row, tokens_until_early_limit=reading.tokens_until_early_limit)
        rows.append(row)
    return rows


def _summary(heading: Heading) -> Summary:
    session, reading, first = heading.session, heading.reading, heading.first_request
    return Summary(
        id=session.id,
        path=session.path,
        cwd=session.cwd,
        model=session.model,
        codex_version=heading.started_with,
        started_at=heading.started_at,
        updated_at=session.updated_at,
        window=reading.window if reading else None,
        used_tokens=reading.used_tokens if reading else None,
        used_basis=reading.used_basis if reading else None,
        first_model=first.model if first and first.fixed_tokens else session.model,
        first_fixed_tokens=first.fixed_tokens if first else None,
        percent_left=reading.percent_left if reading else None,
        is_subagent=heading.is_subagent,
        is_fork=heading.is_fork,
        parent_id=session.parent_id,
        agent_name=session.agent_name,
    )


def cost_steps(sessions: list[Summary]) -> list[CostStep]:
    """The newest is first. A fork's first request is its parent's; a sub-agent has other tools."""
    fresh = [s for s in sessions if s.first_fixed_tokens and not (s.is_fork or s.is_subagent)]
    fresh.sort(key=lambda s: (s.cwd or "", s.started_at or "", s.id))
    steps = []
    for cwd, there in groupby(fresh, key=lambda s: s.cwd):
        for earlier, later in pairwise(there):
            before, after = _side(earlier), _side(later)
            tokens = after.fixed_tokens - before.fixed_tokens
            if abs(tokens) >= SMALLEST_STEP:
                steps.append(CostStep(cwd, later.started_at, tokens, before, after, later.project))
    return sorted(steps, key=lambda step: (step.at or "", step.after.id), reverse=True)


def _side(session: Summary) -> StepSide:
    fixed = session.first_fixed_tokens or 0
    return StepSide(session.id, session.first_model, session.codex_version, fixed)


def _moment(timestamp: str | None) -> datetime:
    try:
        return datetime.fromisoformat(timestamp or "").astimezone(UTC)
    except (ValueError, OverflowError):
        return datetime.min.replace(tzinfo=UTC)
