"""A listed session gets its distance to compaction, where the user's limit comes early.

A skim cannot give the distance, since Codex counts the reasoning of every earlier turn. So a
session under such a limit is read whole, once for each state of its file and of the settings.
"""

import zlib
from collections.abc import Callable
from functools import cache as memoised
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.codex.config import PROJECT_CONFIG, Settings, config_path, read_settings
from ctxleft.errors import CtxleftError
from ctxleft.index.snapshot import Summary
from ctxleft.store import cache
from ctxleft.window.reading import is_early_limit

_MOST_ENTRIES = 100_000


def with_early_limits(
    sessions: list[Summary], progress: Callable[[str], object] = lambda _: None
) -> list[Summary]:
    section = cache.Section("limits", _MOST_ENTRIES)
    # Most projects have no config of their own, and share one reading of the user's.
    has_config, settings_in = memoised(_has_project_config), memoised(read_settings)
    distances: dict[str, int | None] = {}
    unread = []
    for session in sessions:
        settings, _ = settings_in(session.cwd if has_config(session.cwd) else None)
        if _may_be_early(session, settings):
            key = f"{session.path} {zlib.crc32(msgspec.json.encode(settings))}"
            if known := section.load(key, tuple[int | None]):
                distances[session.path] = known[0]
            else:
                unread.append((session.path, key))
    if unread:
        from ctxleft.index.parallel import map_on_cores

        for done, distance in enumerate(map_on_cores(partial(_read, section), unread)):
            progress(f"Read {done + 1:,} of {len(unread):,} sessions")
            distances[unread[done][0]] = distance
    return [replace(s, tokens_until_early_limit=distances.get(s.path)) for s in sessions]


def _has_project_config(cwd: str | None) -> bool:
    folders = [Path(cwd), *Path(cwd).parents] if cwd else []
    files = {folder / PROJECT_CONFIG for folder in folders} - {config_path()}
    return any(map(cache.stamp, files))


def _may_be_early(session: Summary, settings: Settings) -> bool:
    if not session.window or settings == Settings():
        return False
    from ctxleft.codex.compaction import CodexPolicy
    from ctxleft.window.events import Configured

    setup = Configured(session.model or "", codex_version=session.codex_version or "")
    # A local server's window may be larger than the one that Codex was given.
    window = min(session.window, settings.model_context_window or session.window)
    return is_early_limit(CodexPolicy(settings).limit(window, setup, 0), session.window)


def _read(section: cache.Section, file: tuple[str, str]) -> int | None:
    from ctxleft.index.session import Session

    path, key = file
    try:
        session = Session(Path(path), names_calls=False)
        sources = cache.stamps(session.reader.files())
        session.catch_up()
    except (CtxleftError, OSError):
        return None  # The file has gone since it was listed.
    reading = session.snapshot(with_parts=False).reading
    distance = reading.tokens_until_early_limit if reading else None
    if session.reader.is_whole:
        section.save(key, sources, (distance,))
    return distance
