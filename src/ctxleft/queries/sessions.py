"""This module lists sessions, and finds where a project's fixed cost moved between two."""

import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache as memoised
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from ctxleft.codex.catalog import Catalog, Origin, RolloutFile, read_meta
from ctxleft.errors import CtxleftError, SessionWarning, warning_fields
from ctxleft.index.locate import children_of, resolved
from ctxleft.index.snapshot import SessionInfo, Snapshot, Summary
from ctxleft.queries.early_limits import with_early_limits
from ctxleft.store import cache

if TYPE_CHECKING:
    from ctxleft.index.summary import Summariser
    from ctxleft.index.titles import Titles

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


class Sessions(msgspec.Struct, frozen=True):
    sessions: list[Summary]
    matches: int
    """There were this many before the limit."""
    steps: list[CostStep]
    warnings: list[str]
    warning_codes: list[str] = []


class _CachedRow(msgspec.Struct, frozen=True, array_like=True):
    stamp: cache.Stamp
    """This is None for a rollout that must be read again next time."""
    origin: Origin
    cwd: str | None
    """The thread is working here now."""
    summary: Summary | None
    """This is None until a listing includes the session."""
    base_id: str | None = None
    """The thread's history begins in this other rollout."""
    title_offset: int = 0
    """The title is the user's words, so only its place is stored. A fork's is in its parent."""


_IsWanted = Callable[[_CachedRow], bool]


def list_sessions(
    catalog: Catalog,
    *,
    directory: Path | None,
    subagents: bool = False,
    since: datetime | None = None,
    limit: int | None = None,
    progress: Callable[[str], object] = lambda _: None,
) -> Sessions:
    """Lists those of `directory`, or with None all, newest first."""
    _resolved.cache_clear()  # A link may have moved since a long-lived program last asked.
    is_wanted = partial(_is_wanted, directory and directory.resolve(), subagents)
    key = f"sessions {catalog.trees}"
    rows, warnings = _wanted_rows(catalog, catalog.threads(), key, is_wanted, progress)
    found = [row.summary for row in rows if row.summary]
    found.sort(key=lambda session: _moment(session.updated_at), reverse=True)
    recent = [s for s in found if since is None or _moment(s.updated_at) >= since]
    # A first request shows the fixed cost of the directory that the thread was started in.
    as_started = [replace(row.summary, cwd=row.origin.cwd) for row in rows if row.summary]
    steps = [step for step in cost_steps(as_started) if since is None or _moment(step.at) >= since]
    listed = _titled(catalog, with_early_limits(recent[:limit], progress), rows)
    return Sessions(listed, len(recent), steps, **warning_fields(catalog.warnings + warnings))


def with_subagents(snapshot: Snapshot) -> Snapshot:
    subagents, warnings = _list_subagents(snapshot.session)
    return replace(
        snapshot,
        subagents=subagents,
        warnings=snapshot.warnings + [warning.message for warning in warnings],
        warning_codes=snapshot.warning_codes + [warning.code for warning in warnings],
    )


def _list_subagents(parent: SessionInfo) -> tuple[list[Summary], list[SessionWarning]]:
    """Returns the sessions that `parent` started, oldest first, as they stand now."""
    catalog = Catalog.around(Path(parent.path))
    if not (children := children_of(catalog, parent.id)):
        return [], []
    key = f"subagents {parent.path}"
    rows, warnings = _wanted_rows(catalog, children, key, _is_any, lambda _: None)
    return with_early_limits([row.summary for row in rows if row.summary]), warnings


def _titled(catalog: Catalog, sessions: list[Summary], rows: list[_CachedRow]) -> list[Summary]:
    """A sub-agent has no title: its first message is often a copy of its parent's."""
    from ctxleft.index.titles import Titles

    titles = Titles(catalog)
    offsets = {row.summary.path: row.title_offset for row in rows if row.summary}
    return [
        s if s.is_subagent else replace(s, title=titles.of(s.id, Path(s.path), offsets[s.path]))
        for s in sessions
    ]


def cost_steps(sessions: list[Summary]) -> list[CostStep]:
    """The newest is first. A fork's first request is its parent's; a sub-agent has other tools."""
    fresh = [s for s in sessions if s.first_fixed_tokens and not (s.is_fork or s.is_subagent)]
    fresh.sort(key=lambda s: (s.cwd or "", s.started_at or "", s.id))
    steps = []
    for cwd, project in groupby(fresh, key=lambda s: s.cwd):
        for earlier, later in pairwise(project):
            before, after = _side(earlier), _side(later)
            tokens = after.fixed_tokens - before.fixed_tokens
            if abs(tokens) >= SMALLEST_STEP:
                steps.append(CostStep(cwd, later.started_at, tokens, before, after))
    return sorted(steps, key=lambda step: (step.at or "", step.after.id), reverse=True)


def _side(session: Summary) -> StepSide:
    fixed = session.first_fixed_tokens or 0
    return StepSide(session.id, session.first_model, session.codex_version, fixed)


def _is_wanted(directory: Path | None, subagents: bool, row: _CachedRow) -> bool:
    is_here = directory is None or _resolved(row.cwd) == directory
    return is_here and (subagents or row.origin.is_users)


def _is_any(_: _CachedRow) -> bool:
    return True


_resolved = memoised(resolved)


def _wanted_rows(
    catalog: Catalog,
    files: list[RolloutFile],
    key: str,
    is_wanted: _IsWanted,
    progress: Callable[[str], object],
) -> tuple[list[_CachedRow], list[SessionWarning]]:
    cached = cache.load(key, dict[bytes, _CachedRow]) or {}
    rows: dict[bytes, _CachedRow] = {}
    unread, warnings = [], []
    names = [os.fsencode(file.location) for file in files]
    for name in names:
        row = cached.get(name)
        is_current = row and row.stamp and row.stamp == cache.stamp(name)
        if row and row.base_id and not catalog.rollout(row.base_id):
            row = None
        if row and is_current and (row.summary or not is_wanted(row)):
            rows[name] = row
        else:
            unread.append((name, bool(row and row.stamp and not is_current)))
    for done, result in enumerate(_read_all(catalog, is_wanted, unread) if unread else ()):
        progress(f"Read {done + 1:,} of {len(unread):,} sessions")
        if isinstance(result, SessionWarning):
            warnings.append(result)
        else:
            rows[unread[done][0]] = result
    if rows != cached:
        cache.save(key, {}, rows)
    in_order = filter(None, map(rows.get, names))
    return list(filter(is_wanted, in_order)), warnings


def _read_all(
    catalog: Catalog, is_wanted: _IsWanted, files: list[tuple[bytes, bool]]
) -> Iterator[_CachedRow | SessionWarning]:
    from ctxleft.index.parallel import map_on_cores
    from ctxleft.index.summary import Summariser
    from ctxleft.index.titles import Titles
    from ctxleft.tokens.tokenizer import load_tokenizer

    if len(files) > 1:
        load_tokenizer()  # Forked processes share it.
    return map_on_cores(partial(_read, Summariser(catalog), Titles(catalog), is_wanted), files)


def _read(
    summariser: "Summariser", titles: "Titles", is_wanted: _IsWanted, file: tuple[bytes, bool]
) -> _CachedRow | SessionWarning:
    from ctxleft.codex.rollout.tail import read_ending

    name, is_growing = file
    path, stamp = Path(os.fsdecode(name)), cache.stamp(name)
    try:
        meta = read_meta(path)
        origin = Origin.of(meta) if meta else Origin(None, is_users=True)
        row = _CachedRow(stamp, origin, read_ending(path).cwd or origin.cwd, None)
        if not is_wanted(row):
            return row
        summary, is_settled = summariser.summarise(path, meta, is_growing=is_growing)
    except (CtxleftError, OSError) as error:
        return SessionWarning("rollout_unreadable", f"Left out: {error}.")
    base_id = meta.history_base.thread_id if meta and meta.history_base else None
    summary = replace(summary, cwd=row.cwd)
    offset = 0 if base_id or summary.is_subagent else titles.offset_in(path)
    return _CachedRow(stamp if is_settled else None, origin, row.cwd, summary, base_id, offset)


def _moment(timestamp: str | None) -> datetime:
    try:
        return datetime.fromisoformat(timestamp or "").astimezone(UTC)
    except (ValueError, OverflowError):
        return datetime.min.replace(tzinfo=UTC)
