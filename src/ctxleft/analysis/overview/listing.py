"""Finds the threads that the user asked for, reading only files that changed since last time."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ctxleft.analysis.overview.reading import Known, Selection, read_all
from ctxleft.analysis.overview.steps import CostStep, cost_steps
from ctxleft.analysis.overview.summary import Summary
from ctxleft.codex.catalog import Catalog
from ctxleft.store import cache


class Sessions(msgspec.Struct, frozen=True):
    sessions: list[Summary]
    matches: int
    """How many there were before the limit."""
    steps: list[CostStep]
    warnings: list[str]


def list_sessions(
    catalog: Catalog,
    *,
    directory: Path | None,
    subagents: bool = False,
    since: datetime | None = None,
    limit: int | None = None,
    progress: Callable[[str], object] = lambda _: None,
) -> Sessions:
    """Newest first; those of `directory`, or with None all."""
    selection = Selection(directory and directory.resolve(), subagents)
    found, warnings = _summaries(catalog, selection, progress)
    found.sort(key=lambda session: _moment(session.updated_at), reverse=True)
    recent = [s for s in found if since is None or _moment(s.updated_at) >= since]
    steps = [step for step in cost_steps(found) if since is None or _moment(step.at) >= since]
    return Sessions(recent[:limit], len(recent), steps, warnings)


def _summaries(
    catalog: Catalog, selection: Selection, progress: Callable[[str], object]
) -> tuple[list[Summary], list[str]]:
    key = f"sessions {catalog.trees}"
    remembered = cache.load(key, dict[bytes, Known]) or {}
    paths = {bytes(file.path): file.path for file in catalog.threads()}
    known = {name: remembered[name] for name in paths if _serves(remembered.get(name), selection)}
    unread = [path for name, path in paths.items() if name not in known]
    warnings = []
    results = zip(unread, read_all(unread, catalog, selection), strict=True)
    for done, (path, result) in enumerate(results, 1):
        progress(f"Read {done:,} of {len(unread):,} threads")
        if isinstance(result, str):
            warnings.append(result)
        else:
            known[bytes(path)] = result
    if known != remembered:
        cache.save(key, {}, known)
    threads = (known[name] for name in paths if name in known)
    wanted = (t.summary for t in threads if selection.includes(t.cwd, t.is_subagent))
    return [summary for summary in wanted if summary], warnings


def _serves(known: Known | None, selection: Selection) -> bool:
    if not (known and known.stamps and cache.are_current(known.stamps)):
        return False
    return known.summary is not None or not selection.includes(known.cwd, known.is_subagent)


def _moment(timestamp: str | None) -> datetime:
    try:
        return datetime.fromisoformat(timestamp or "").astimezone(UTC)
    except (ValueError, OverflowError):
        return datetime.min.replace(tzinfo=UTC)
