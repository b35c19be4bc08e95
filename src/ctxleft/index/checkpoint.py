"""Keeps a session's fold between runs, so that a rollout that has grown costs only its new bytes.

A checkpoint has the last answer beside the fold. While no file has changed, that answer is given
without loading the fold or any of its code.
"""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from ctxleft.codex.home import codex_home
from ctxleft.index.snapshot import Snapshot
from ctxleft.store import cache
from ctxleft.window.parts import Account, parts_of
from ctxleft.window.reading import BaselineBasis

if TYPE_CHECKING:
    from ctxleft.index.session import Session

# A pickle can name any function, so one is loaded only if it keeps to what a session is made of.
_OWN_PACKAGES = ("baseline", "codex", "session", "store", "tokens", "window")
_OTHER_NAMES = {
    "builtins": {"list", "set"},
    "collections": {"Counter", "defaultdict", "deque"},
    "ctxleft.codex.rollout.items": {"read_result"},
    "ctxleft.tokens.models": {"identify"},
    "ctxleft.tokens.tokenizer": {"count_tokens"},
    "functools": {"partial"},
    "msgspec._utils": {"rebuild"},
    "pathlib": {"PosixPath", "WindowsPath"},
    "pathlib._local": {"PosixPath", "WindowsPath"},
}


class _Checkpoint(msgspec.Struct):
    sources: cache.Stamps | None
    """The answer holds while these are current. With a parent missing, it never does."""
    answer: Snapshot
    """It has no parts, since their labels quote the user."""
    balances: bytes
    session: bytes


def snapshot_of(path: Path, cap: BaselineBasis, *, with_parts: bool = True) -> Snapshot:
    stored = cache.load(_key(path, cap), _Checkpoint)
    if stored and stored.sources and cache.are_current(stored.sources):
        return _with_parts(stored) if with_parts else stored.answer
    session = _resumed(path, stored)
    session.catch_up()
    save(session, cap)
    return session.snapshot(cap, with_parts=with_parts)


def resume(path: Path, cap: BaselineBasis) -> "Session":
    """Returns the session as far as it was read before, or at its start. It must catch up."""
    return _resumed(path, cache.load(_key(path, cap), _Checkpoint))


def save(session: "Session", cap: BaselineBasis) -> None:
    """The session must have caught up."""
    import pickle

    checkpoint = _Checkpoint(
        sources=session.sources if session.reader.is_whole else None,
        answer=session.snapshot(cap, with_parts=False),
        balances=pickle.dumps(session.window.balances(cap)),
        session=pickle.dumps(session),
    )
    cache.save(_key(session.path, cap), {}, checkpoint)


def _key(path: Path, cap: BaselineBasis) -> str:
    return f"checkpoint {cap} {path.absolute()} {codex_home()}"


def _resumed(path: Path, stored: _Checkpoint | None) -> "Session":
    return unpickled_session(path, stored.session if stored else b"")


def unpickled_session(path: Path, pickled: bytes) -> "Session":
    """Returns the pickled session if it can read on from where it was, or else a new one."""
    from ctxleft.index.session import Session

    session = _unpickled(pickled) if pickled else None
    return session if isinstance(session, Session) and session.can_continue() else Session(path)


def _with_parts(stored: _Checkpoint) -> Snapshot:
    from ctxleft.naming.quoting import read_opening_words

    balances: dict[Account, tuple[int, int]] = _unpickled(stored.balances) or {}
    places = filter(None, (account.source.quoted_from for account in balances))
    return replace(stored.answer, parts=parts_of(balances, read_opening_words(places)))


def _unpickled(data: bytes) -> Any:
    import pickle

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if name in _OTHER_NAMES.get(module, ()):
                return super().find_class(module, name)
            if module.startswith(tuple(f"ctxleft.{each}." for each in _OWN_PACKAGES)):
                found = super().find_class(module, name)
                if isinstance(found, type) and found.__module__ == module:
                    return found
            raise pickle.UnpicklingError(f"{module}.{name} has no place in a checkpoint")

    try:
        return Unpickler(io.BytesIO(data)).load()
    except (pickle.UnpicklingError, ImportError, AttributeError, TypeError):
        return None  # Another Python, or another release of a library, wrote it.
