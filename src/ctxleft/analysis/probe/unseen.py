"""What a probe cannot see, sized from how the user's recent sessions began."""

from collections.abc import Iterator
from itertools import islice
from statistics import median_low

import msgspec

from ctxleft.analysis.session.locate import users_threads
from ctxleft.analysis.session.reader import Session
from ctxleft.analysis.session.snapshot import Snapshot
from ctxleft.codex.catalog import Catalog
from ctxleft.codex.provenance import kinds
from ctxleft.errors import CtxleftError
from ctxleft.window.parts import Basis, Category, Part, total
from ctxleft.window.source import HIDDEN

RECENT_SESSIONS = 8
HOOKS = kinds.SOURCES["hooks.additional_context"].label
SERVER_ADDITIONS = "What the server adds"


class Unseen(msgspec.Struct, frozen=True, kw_only=True):
    label: str
    estimated_tokens: int | None
    """The median of `sessions` sessions, or None without any. Never part of `fixed_tokens`."""
    sessions: int


def recent_openings() -> Iterator[Snapshot]:
    """Each session as its first request left it."""
    for file, _ in islice(users_threads(Catalog.at_home()), RECENT_SESSIONS):
        try:
            session = Session(file.path)
            if next(session.requests(), None):
                yield session.snapshot()
        except (CtxleftError, OSError):
            continue


def unseen(
    openings: list[Snapshot], model: str | None, version: str, usual_parts: list[Part] | None
) -> list[Unseen]:
    """`usual_parts` are a probe's, if it ran with the config that sessions normally have."""
    hooks = [total(part for part in each.parts if part.label == HOOKS) for each in openings]
    additions = [
        tokens
        for each in openings
        if each.session.model == model
        and (tokens := _server_additions(each, version, usual_parts)) is not None
    ]
    return [_estimate(SERVER_ADDITIONS, additions), _estimate(HOOKS, hooks)]


def _server_additions(opening: Snapshot, version: str, usual: list[Part] | None) -> int | None:
    hidden = [part for part in opening.parts if part.category is Category.HIDDEN]
    if any(part.basis is Basis.ESTIMATED for part in hidden):
        return None
    if opening.context_baseline:
        return total(part for part in hidden if part.label == HIDDEN.label)
    # This rollout holds no tools, so they are among what it hides. The probe's stand in for them.
    if usual and hidden and opening.session.codex_version == version:
        return _tools_and_hidden(opening.parts) - _tools_and_hidden(usual)
    return None


def _tools_and_hidden(parts: list[Part]) -> int:
    return total(part for part in parts if part.category in (Category.TOOLS, Category.HIDDEN))


def _estimate(label: str, samples: list[int]) -> Unseen:
    tokens = max(0, median_low(samples)) if samples else None
    return Unseen(label=label, estimated_tokens=tokens, sessions=len(samples))
