"""Reads the files that the cache does not know, on several cores when there are many."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path

import msgspec

from ctxleft.analysis.overview.summary import Summary
from ctxleft.analysis.session.locate import resolved
from ctxleft.codex.catalog import Catalog
from ctxleft.errors import CtxleftError
from ctxleft.store.cache import Stamps, stamps

# Each process loads a tokenizer of its own, which takes as long as reading this many files.
_FILES_WORTH_A_PROCESS = 300
_MOST_PROCESSES = 4
_FILES_IN_A_BATCH = 64

_resolved = cache(resolved)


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
    from ctxleft.analysis.overview.skimming import summarise
    from ctxleft.codex.rollout.reader import RolloutReader

    try:
        reader = RolloutReader(path, catalog)
        taken, meta = stamps(reader.files()), reader.meta
        cwd, is_subagent = (meta.cwd, not meta.is_users) if meta else (None, False)
        summary = summarise(reader) if selection.includes(cwd, is_subagent) else None
    except (CtxleftError, OSError) as error:
        return f"Left out: {error}."
    return Known(taken if reader.is_whole else {}, cwd, is_subagent, summary)
