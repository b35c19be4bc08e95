"""One thread in a row."""

import msgspec

from ctxleft.window.reading import UsedBasis


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    path: str
    cwd: str | None
    model: str | None
    codex_version: str | None
    started_at: str | None
    updated_at: str | None
    window: int | None
    used_tokens: int | None
    used_basis: UsedBasis | None
    first_model: str | None
    first_fixed_tokens: int | None
    percent_left: int | None
    """Against the first request's fixed cost, or the constant while the total is Codex's guess."""
    is_subagent: bool
    is_fork: bool
