"""Finds the session that the user means."""

import functools
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.codex.catalog import (
    TIME_ORDERED_ID,
    Catalog,
    Listing,
    RolloutFile,
    ids_in_name,
    newest_first,
)
from ctxleft.codex.home import ROOT_MARKERS, repository_root, working_directory
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.database import Database
from ctxleft.store.stamps import Stamps, stamps

EXAMPLE = Path(__file__).with_name("example.jsonl.zst")

_ID_PREFIX = re.compile(r"[0-9a-fA-F-]+")
_AGENT_NAME = re.compile(r"\w[\w' -]{0,63}")


class NoSessionError(CtxleftError):
    def __init__(self, message: str, warnings: Iterable[SessionWarning] = ()) -> None:
        super().__init__(message)
        self.warnings = list(warnings)


class UnknownSessionError(CtxleftError):
    """No session has the id or the name that was given."""


class Located(msgspec.Struct, frozen=True):
    path: Path
    note: str | None = None
    """Why the session was chosen, when the user named none."""
    elsewhere: bool = False
    warnings: list[SessionWarning] = []
    """Warnings name the folders that could not be searched, and a name that several agents have."""


def locate(session: str | None, *, anywhere: bool = True) -> Located:
    """Takes a path, an id or its prefix, or a sub-agent's name.

    The default is the current thread, else the nearest.
    """
    if session:
        return _named(session)
    if thread_id := os.environ.get("CODEX_THREAD_ID"):
        return replace(_by_id(thread_id), note="This is the session in $CODEX_THREAD_ID.")
    with remembered(Catalog.at_home()) as catalog:
        files = catalog.by_thread.values()
        located = _in_project(files, here) if (here := _here()) else None
        if anywhere and not located and (newest := next(users_threads(files), None)):
            note = "No session in this project; this is your newest anywhere."
            located = Located(newest.path, note, elsewhere=True)
    if located is None:
        raise NoSessionError(
            f"no Codex session of yours in {_places(catalog)}; try `ctxleft show --example`",
            catalog.warnings,
        )
    return replace(located, warnings=catalog.warnings)


def stamps_of_search(session: str | None) -> Stamps | None:
    """`locate` finds the same while these stay. Just after a folder has changed there are none."""
    named = session or os.environ.get("CODEX_THREAD_ID", "")
    if session and os.path.isfile(session):  # noqa: PTH113
        return stamps([session])
    with remembered(Catalog.at_home()) as catalog:
        files = catalog.by_thread.values()
    found = stamps([*catalog.trees, *catalog.listings, named])
    for folder, listing in catalog.listings.items():
        if listing.changed_ns != max((found[os.fsencode(folder)] or (0, 0, 0))[1:3]):
            return None
    if not named[:1].isdigit() and (here := _here()):  # Only an id needs no look at the files.
        found |= stamps(file.location for file in files)
        found |= stamps(each / name for each in (here, *here.parents) for name in ROOT_MARKERS)
    return found


def successor(path: Path) -> Path:
    """Returns the file that holds `path`'s thread after any revert, archiving or compression."""
    with remembered(Catalog.around(path)) as catalog:
        file = catalog.by_thread.get(ids_in_name(path.name)[0])
    return file.path if file else path


def thread_path(prefix: str) -> Path:
    return _by_id(prefix).path


def children_of(catalog: Catalog, thread_id: str) -> list[RolloutFile]:
    """Returns the sub-agents and reviewers that a thread started, oldest first."""
    # A child is younger than its parent, so no older rollout is opened.
    oldest = thread_id if TIME_ORDERED_ID.match(thread_id) else ""
    with remembered(catalog):
        later = (file for file in catalog.by_thread.values() if file.thread_id > oldest)
        children = [f for f in later if (o := f.read_origin()) and o.parent_id == thread_id]
    return sorted(children, key=lambda file: file.thread_id)


def _named(session: str) -> Located:
    path = Path(session)
    is_id, is_name = _ID_PREFIX.fullmatch(session), _AGENT_NAME.fullmatch(session)
    if not (is_id or is_name) or os.path.isfile(path):  # noqa: PTH113
        if not os.path.exists(path):  # noqa: PTH110
            raise CtxleftError(f"no such file: {path}")
        return Located(path)
    # "Ada" could also be the start of an id.
    if session[0].isalpha() and (agent := _by_agent_name(session)):
        return agent
    if is_id:
        return _by_id(session.lower())
    if not os.path.exists(path):  # noqa: PTH110
        raise UnknownSessionError(
            f"no session, sub-agent or file is named {session}; `ctxleft sessions` lists ids"
        )
    return Located(path)


def _by_agent_name(name: str) -> Located | None:
    """Codex draws names from one list for every session, so they recur."""

    def has_name(file: RolloutFile) -> bool:
        origin = file.read_origin()
        return bool(origin and (origin.agent_name or "").casefold() == name.casefold())

    with remembered(Catalog.at_home()) as catalog:
        agents = newest_first(filter(has_name, catalog.by_thread.values()))
    if len(agents) < 2:
        return Located(agents[0].path, warnings=catalog.warnings) if agents else None
    near = None
    if here := _here():
        is_near = functools.partial(_is_near, here, repository_root(here))
        near = next((file for file in agents if is_near(resolved(file.read_cwd()))), None)
    chosen, place = (near, "in this project") if near else (agents[0], "anywhere")
    message = (
        f"{len(agents):,} sub-agents are named {name}; this is the newest {place}, "
        f"{chosen.thread_id}."
    )
    return Located(
        chosen.path, warnings=[*catalog.warnings, SessionWarning("name_ambiguous", message)]
    )


def _here() -> Path | None:
    try:
        return resolved(str(working_directory()))
    except CtxleftError:
        return None


def _is_near(directory: Path, project: Path | None, place: Path | None) -> bool:
    return place == directory or bool(project and place and place.is_relative_to(project))


def _by_id(prefix: str) -> Located:
    with remembered(Catalog.at_home()) as catalog:
        matches = [file for file in catalog.by_thread.values() if file.thread_id.startswith(prefix)]
    if not matches:
        places = _places(catalog)
        raise UnknownSessionError(f"no session's id starts with {prefix} in {places}")
    if len(matches) > 1:
        some = ", ".join(sorted((file.thread_id for file in matches), reverse=True)[:3])
        some += ", …" if len(matches) > 3 else ""
        raise CtxleftError(f"the id {prefix} is ambiguous: {len(matches)} sessions match ({some})")
    return Located(matches[0].path, warnings=catalog.warnings)


def users_threads(files: Iterable[RolloutFile]) -> Iterator[RolloutFile]:
    """Gives the newest first, and leaves out sub-agents and files that cannot be read."""
    return iter(newest_first(filter(_is_users, files)))


def _is_users(file: RolloutFile) -> bool:
    origin = file.read_origin()
    return origin is not None and origin.is_users


def resolved(cwd: str | None) -> Path | None:
    try:
        return Path(cwd).resolve() if cwd else None
    except (OSError, ValueError, RuntimeError):
        return None


def _in_project(files: Iterable[RolloutFile], directory: Path) -> Located | None:
    """Any thread may have been resumed here, so those of other projects are looked at too."""
    project = repository_root(directory)
    resolve = functools.cache(resolved)

    @functools.cache
    def is_near(cwd: str | None) -> bool:
        return _is_near(directory, project, resolve(cwd))

    in_repository = None
    for file in newest_first(f for f in files if _is_users(f) and is_near(f.read_cwd())):
        if resolve(file.read_cwd()) == directory:
            return Located(file.path, "This is your newest session in this directory.")
        if in_repository is None:
            note = "No session in this directory; this is your newest in this repository."
            in_repository = Located(file.path, note)
    return in_repository


@contextmanager
def remembered(catalog: Catalog) -> Iterator[Catalog]:
    """Starts the catalog from what earlier searches learned, and keeps what this one adds."""
    database, kind = Database(), f"listings {zlib.crc32(ascii(catalog.trees).encode()):x}"
    catalog.listings = earlier = database.load("", kind, dict[str, Listing]) or {}
    known = _what_was_read(earlier)
    yield catalog
    if has_changed := catalog.listings != earlier:
        database.forget_deleted()
    if has_changed or _what_was_read(catalog.listings) != known:
        database.save([("", kind, catalog.listings)])


def _what_was_read(listings: dict[str, Listing]) -> list[object]:
    return [file.activity or file.origin for each in listings.values() for file in each.files]


def _places(catalog: Catalog) -> str:
    gaps = " ".join(warning.message for warning in catalog.warnings).removesuffix(".")
    return " or ".join(map(str, catalog.trees)) + (f" ({gaps})" if gaps else "")
