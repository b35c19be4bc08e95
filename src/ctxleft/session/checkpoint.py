"""A session's snapshot, from the cache when none of its files has changed."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.codex.home import codex_home
from ctxleft.session.snapshot import Snapshot
from ctxleft.store import cache
from ctxleft.window.parts import Category
from ctxleft.window.reading import BaselineBasis


class _Stored(msgspec.Struct):
    """A snapshot without the words of any message: only where in the rollout to find them."""

    snapshot: Snapshot
    live_files: list[tuple[str, int]]
    opening_of_part: dict[int, int]


def snapshot_of(path: Path, cap: BaselineBasis, *, with_parts: bool = True) -> Snapshot:
    key = f"snapshot {cap} {path.absolute()} {codex_home()}"
    stored = cache.load(key, _Stored)
    if stored is None:
        return _read_and_store(key, path, cap)
    return _with_openings(stored) if with_parts else replace(stored.snapshot, parts=[])


def _read_and_store(key: str, path: Path, cap: BaselineBasis) -> Snapshot:
    from ctxleft.codex.labels.messages import OPENING_QUOTE
    from ctxleft.codex.rollout.openings import read_openings
    from ctxleft.session.reader import Session

    session = Session(path)
    stamps = cache.stamps(session.sources())
    session.catch_up()
    snapshot = session.snapshot(cap)
    if not session.reader.is_whole:
        return snapshot  # the missing parent may come back
    live_files = session.reader.live_files()
    positions = {words: position for position, words in enumerate(read_openings(live_files))}
    parts, opening_of_part = list(snapshot.parts), {}
    for number, part in enumerate(parts):
        if part.category is Category.USER and part.label.startswith(OPENING_QUOTE):
            if part.label not in positions:
                return snapshot
            parts[number], opening_of_part[number] = replace(part, label=""), positions[part.label]
    cache.save(key, stamps, _Stored(replace(snapshot, parts=parts), live_files, opening_of_part))
    return snapshot


def _with_openings(stored: _Stored) -> Snapshot:
    from ctxleft.codex.rollout.openings import read_openings

    openings = dict(enumerate(read_openings(stored.live_files)))
    parts = list(stored.snapshot.parts)
    for number, position in stored.opening_of_part.items():
        parts[number] = replace(parts[number], label=openings.get(position, ""))
    return replace(stored.snapshot, parts=parts)
