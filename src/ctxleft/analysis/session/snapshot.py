"""What reading a session gives."""

import msgspec

from ctxleft.gauge.baseline import ContextBaseline
from ctxleft.window.parts import Part
from ctxleft.window.reading import Reading


class SessionInfo(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    path: str
    cwd: str | None
    model: str | None
    codex_version: str | None
    updated_at: str | None
    requests: int
    inherited_requests: int
    """How many of those were made by the thread that this one was forked from."""


class Snapshot(msgspec.Struct, frozen=True, kw_only=True):
    """A session's window at one moment."""

    session: SessionInfo
    reading: Reading | None
    context_baseline: ContextBaseline | None
    parts: list[Part]
    warnings: list[str]
