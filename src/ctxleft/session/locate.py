"""Finds the session that the user means."""

import functools
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ctxleft.codex.catalog import Catalog, Listing, RolloutFile, ids_in_name, newest_first
from ctxleft.codex.home import repository_root
from ctxleft.errors import CtxleftError
from ctxleft.store import cache

EXAMPLE = Path(__file__).with_name("example.jsonl.zst")

_ID_PREFIX = re.compile(r"[0-9a-fA-F-]+")


class NoSessionError(CtxleftError):
    pass


class Located(msgspec.Struct, frozen=True):
    path: Path
    note: str | None = None
    """This says why the session was chosen, when the user named none."""
    elsewhere: bool = False


def locate(session: str | None, *, anywhere: bool = True) -> Located:
    """Takes a path, an id or its prefix. The default is the current thread, else the nearest."""
    if session:
        is_id = _ID_PREFIX.fullmatch(session) and not Path(session).is_file()
        return Located(thread_path(session.lower()) if is_id else Path(session))
    if thread_id := os.environ.get("CODEX_THREAD_ID"):
        return Located(thread_path(thread_id), "This is the thread in $CODEX_THREAD_ID.")
    with _remembered(Catalog.at_home()) as catalog:
        files = catalog.by_thread.values()
        located = _in_project(files, Path.cwd().resolve())
        if anywhere and not located and (newest := next(users_threads(files), None)):
            note = "No thread in this project; this is your newest anywhere."
            located = Located(newest.path, note, elsewhere=True)
    if located is None:
        raise NoSessionError(
            f"no Codex session of yours in {_places(catalog)}; try `ctxleft show --example`"
        )
    return located


def successor(path: Path) -> Path:
    """Returns the file that holds `path`'s thread after any revert, archiving or compression."""
    with _remembered(Catalog.around(path)) as catalog:
        file = catalog.by_thread.get(ids_in_name(path.name)[0])
    return file.path if file else path


def thread_path(prefix: str) -> Path:
    with _remembered(Catalog.at_home()) as catalog:
        matches = [file for file in catalog.by_thread.values() if file.thread_id.startswith(prefix)]
    if not matches:
        places = _places(catalog)
        raise CtxleftError(f"no such file, and no thread id starts with {prefix} in {places}")
    if len(matches) > 1:
        some = ", ".join(file.thread_id for file in newest_first(matches)[:3])
        some += ", …" if len(matches) > 3 else ""
        raise CtxleftError(f"the id {prefix} is ambiguous: {len(matches)} threads match ({some})")
    return matches[0].path


def users_threads(files: Iterable[RolloutFile]) -> Iterator[RolloutFile]:
    """Yields the newest first, and leaves out sub-agents and files that cannot be read."""
    for file in newest_first(files):
        if (origin := file.read_origin()) and origin.is_users:
            yield file


def resolved(cwd: str | None) -> Path | None:
    try:
        return Path(cwd).resolve() if cwd else None
    except (OSError, ValueError, RuntimeError):
        return None


def _in_project(files: Iterable[RolloutFile], directory: Path) -> Located | None:
    """Never touches a file that is known to belong to another project."""
    project = repository_root(directory)
    resolve = functools.cache(resolved)

    @functools.cache
    def is_near(cwd: str | None) -> bool:
        place = resolve(cwd)
        return place == directory or bool(project and place and place.is_relative_to(project))

    in_repository = None
    for file in users_threads(f for f in files if f.origin is None or is_near(f.origin.cwd)):
        cwd = file.origin.cwd if file.origin else None
        if resolve(cwd) == directory:
            return Located(file.path, "This is your newest thread in this directory.")
        if in_repository is None and is_near(cwd):
            note = "No thread in this directory; this is your newest in this repository."
            in_repository = Located(file.path, note)
    return in_repository


@contextmanager
def _remembered(catalog: Catalog) -> Iterator[Catalog]:
    """Starts the catalog from what earlier searches learned, and keeps what this one adds."""
    key = f"listings {catalog.trees}"
    catalog.listings = earlier = cache.load(key, dict[str, Listing]) or {}
    origins = _known_origins(earlier)
    yield catalog
    if catalog.listings != earlier or _known_origins(catalog.listings) != origins:
        cache.save(key, {}, catalog.listings)


def _known_origins(listings: dict[str, Listing]) -> int:
    return sum(1 for listing in listings.values() for file in listing.files if file.origin)


def _places(catalog: Catalog) -> str:
    return " or ".join(map(str, catalog.trees))
