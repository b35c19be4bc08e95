"""One thread in a row."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import groupby, pairwise
from pathlib import Path

import msgspec

from ctxleft.codex.catalog import Catalog
from ctxleft.errors import CtxleftError
from ctxleft.session.locate import resolved
from ctxleft.session.snapshot import Summary
from ctxleft.store import cache
from ctxleft.store.cache import Stamps, stamps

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


def cost_steps(sessions: list[Summary]) -> list[CostStep]:
    """Newest first. A fork's first request is its parent's, and a sub-agent has other tools."""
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


# Each process loads a tokenizer of its own, which takes as long as reading this many files.
_FILES_WORTH_A_PROCESS = 300
_MOST_PROCESSES = 4
_FILES_IN_A_BATCH = 64

_resolved = lru_cache(maxsize=None)(resolved)


class Selection(msgspec.Struct, frozen=True):
    directory: Path | None
    subagents: bool

    def includes(self, cwd: str | None, is_subagent: bool) -> bool:
        is_here = self.directory is None or _resolved(cwd) == self.directory
        return is_here and (self.subagents or not is_subagent)


class Known(msgspec.Struct, frozen=True):
    stamps: Stamps
    """Empty for a thread that must be read again next time."""
    cwd: str | None
    is_subagent: bool
    summary: Summary | None
    """None for a thread that nobody has asked for yet."""


def read_all(paths: list[Path], catalog: Catalog, selection: Selection) -> Iterator[Known | str]:
    """In order: what is known of each, or a warning."""
    processes = min(len(paths) // _FILES_WORTH_A_PROCESS, os.cpu_count() or 1, _MOST_PROCESSES)
    with ExitStack() as stack:
        results: Iterator[Known | str] = map(partial(_read, catalog, selection), paths)
        if processes > 1:
            from multiprocessing import Pool

            with suppress(OSError, ImportError):  # a sandbox may have no semaphores
                pool = stack.enter_context(Pool(processes, _start_worker, (catalog, selection)))
                results = pool.imap(_read_in_worker, paths, _FILES_IN_A_BATCH)
        yield from results


_worker_task: list[tuple[Catalog, Selection]] = []


def _start_worker(catalog: Catalog, selection: Selection) -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    _worker_task.append((catalog, selection))


def _read_in_worker(path: Path) -> Known | str:
    return _read(*_worker_task[0], path)


def _read(catalog: Catalog, selection: Selection, path: Path) -> Known | str:
    from ctxleft.codex.rollout.reader import RolloutReader
    from ctxleft.session.summary import summarise

    try:
        reader = RolloutReader(path, catalog)
        taken, meta = stamps(reader.files()), reader.meta
        cwd, is_subagent = (meta.cwd, not meta.is_users) if meta else (None, False)
        summary = summarise(reader) if selection.includes(cwd, is_subagent) else None
    except (CtxleftError, OSError) as error:
        return f"Left out: {error}."
    return Known(taken if reader.is_whole else {}, cwd, is_subagent, summary)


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
