"""Finds the threads that the user asked for, reading only files that changed since last time."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import msgspec

from ctxleft.analysis.locate import resolved
from ctxleft.analysis.sessions.steps import CostStep, cost_steps
from ctxleft.analysis.sessions.summary import Summary
from ctxleft.codex.catalog import Catalog, RolloutFile
from ctxleft.codex.rollout.reader import RolloutReader
from ctxleft.errors import CtxleftError
from ctxleft.store import cache as results

_Wanted = Callable[[str | None, bool], bool]


class Sessions(msgspec.Struct, frozen=True):
    sessions: list[Summary]
    matches: int
    """How many there were before the limit."""
    steps: list[CostStep]
    warnings: list[str]


class _Known(msgspec.Struct, frozen=True):
    stamps: results.Stamps
    cwd: str | None
    is_subagent: bool
    summary: Summary | None
    """None for a thread that nobody has asked for yet."""


def list_sessions(
    catalog: Catalog,
    *,
    directory: Path | None,
    subagents: bool = False,
    since: datetime | None = None,
    limit: int | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Sessions:
    """Newest first; those of `directory`, or with None all."""
    here, resolve = directory and directory.resolve(), cache(resolved)

    def wanted(cwd: str | None, is_subagent: bool) -> bool:
        return (subagents or not is_subagent) and (here is None or resolve(cwd) == here)

    warnings: list[str] = []
    found = list(_summaries(catalog, wanted, progress, warnings))
    found.sort(key=lambda session: _moment(session.updated_at), reverse=True)
    recent = [s for s in found if since is None or _moment(s.updated_at) >= since]
    steps = [step for step in cost_steps(found) if since is None or _moment(step.at) >= since]
    return Sessions(recent[:limit], len(recent), steps, warnings)


def _summaries(
    catalog: Catalog, wanted: _Wanted, progress: Callable[[int, int], object], warnings: list[str]
) -> Iterator[Summary]:
    key = f"sessions {catalog.trees}"
    remembered = results.load(key, dict[bytes, _Known]) or {}
    current: dict[bytes, _Known] = {}
    files = catalog.threads()
    for done, file in enumerate(files):
        progress(done, len(files))
        known = remembered.get(bytes(file.path))
        stale = known is None or not results.are_current(known.stamps)
        if known is None or stale or (not known.summary and wanted(known.cwd, known.is_subagent)):
            try:
                known = _read(file, catalog, wanted)
            except (CtxleftError, OSError) as error:
                warnings.append(f"Left out: {error}.")
                continue
        if known.stamps:
            current[bytes(file.path)] = known
        if known.summary and wanted(known.cwd, known.is_subagent):
            yield known.summary
    if current != remembered:
        results.save(key, {}, current)


def _read(file: RolloutFile, catalog: Catalog, wanted: _Wanted) -> _Known:
    reader = RolloutReader(file.path, catalog)
    stamps = results.stamps(reader.files())
    cwd, is_subagent = (reader.meta.cwd, not reader.meta.is_users) if reader.meta else (None, False)
    summary = None
    if wanted(cwd, is_subagent):
        from ctxleft.analysis.sessions.skimming import summarise

        summary = summarise(reader)
    return _Known(stamps if reader.is_whole else {}, cwd, is_subagent, summary)


def _moment(timestamp: str | None) -> datetime:
    try:
        return datetime.fromisoformat(timestamp or "").astimezone(UTC)
    except (ValueError, OverflowError):
        return datetime.min.replace(tzinfo=UTC)
