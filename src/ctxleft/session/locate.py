"""Which session the user means."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ctxleft.codex.catalog import Catalog, RolloutFile, ids_in_name, read_meta
from ctxleft.codex.home import repository_root
from ctxleft.codex.rollout.records import SessionMeta
from ctxleft.errors import CtxleftError

EXAMPLE = Path(__file__).with_name("example.jsonl.zst")

_ID_PREFIX = re.compile(r"[0-9a-fA-F-]+")


class NoSessionError(CtxleftError):
    pass


class Located(msgspec.Struct, frozen=True):
    path: Path
    note: str | None = None
    """Why this one, when the user named none."""
    elsewhere: bool = False


def locate(session: str | None) -> Located:
    """A path, an id or its prefix; by default the current thread, or the nearest of the user's."""
    if session:
        is_id = _ID_PREFIX.fullmatch(session) and not Path(session).is_file()
        return Located(thread_path(session.lower()) if is_id else Path(session))
    if thread_id := os.environ.get("CODEX_THREAD_ID"):
        return Located(thread_path(thread_id), "This is the thread in $CODEX_THREAD_ID.")
    return nearest_thread(Path.cwd())


def successor(path: Path) -> Path:
    """The file that now holds the thread of `path`: it may be reverted, archived or compressed."""
    thread_id = ids_in_name(path.name)[0]
    files = (file for file in Catalog.around(path).threads() if file.thread_id == thread_id)
    return next((file.path for file in files), path)


def thread_path(prefix: str) -> Path:
    catalog = Catalog.at_home()
    matches = [file for file in catalog.threads() if file.thread_id.startswith(prefix)]
    if not matches:
        raise CtxleftError(f"no such file, and no thread id starts with {prefix} in {_in(catalog)}")
    if len(matches) > 1:
        some = ", ".join(file.thread_id for file in matches[:3]) + (", …" * (len(matches) > 3))
        raise CtxleftError(f"the id {prefix} is ambiguous: {len(matches)} threads match ({some})")
    return matches[0].path


def nearest_thread(directory: Path) -> Located:
    catalog = Catalog.at_home()
    directory = directory.resolve()
    root = repository_root(directory)
    in_repository = anywhere = None
    for file, meta in users_threads(catalog):
        cwd = resolved(meta.cwd)
        if cwd == directory:
            return Located(file.path, "This is your newest thread in this directory.")
        if root and cwd and cwd.is_relative_to(root):
            in_repository = in_repository or file
        anywhere = anywhere or file
    if in_repository:
        note = "No thread in this directory; this is your newest in this repository."
        return Located(in_repository.path, note)
    if anywhere:
        note = "No thread in this project; this is your newest anywhere."
        return Located(anywhere.path, note, elsewhere=True)
    raise NoSessionError(
        f"no Codex session of yours in {_in(catalog)}; try `ctxleft show --example`"
    )


def users_threads(catalog: Catalog) -> Iterator[tuple[RolloutFile, SessionMeta]]:
    """Newest first, without sub-agents or files that cannot be read."""
    for file in catalog.threads():
        try:
            meta = read_meta(file.path)
        except CtxleftError:
            continue
        if meta and meta.is_users:
            yield file, meta


def resolved(cwd: str | None) -> Path | None:
    try:
        return Path(cwd).resolve() if cwd else None
    except (OSError, ValueError, RuntimeError):
        return None


def _in(catalog: Catalog) -> str:
    return " or ".join(map(str, catalog.trees))
