"""Reading a session gives these records."""

import msgspec

from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.errors import SessionWarning, warning_fields
from ctxleft.window.parts import Part
from ctxleft.window.reading import Reading, UsedBasis


class SessionInfo(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    path: str
    cwd: str | None
    model: str | None
    codex_version: str | None
    updated_at: str | None
    requests: int
    inherited_requests: int
    """The thread that this one was forked from made this many of those."""
    parent_id: str | None = None
    """The session that started this sub-agent or reviewer."""
    agent_name: str | None = None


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
    is_approximate: bool = False
    """The value is always false, since `percent_left` is the figure that `show` gives."""
    tokens_until_early_limit: int | None = None
    """The distance to compaction, as in `show`, where the limit is well before the window's end."""
    is_subagent: bool
    is_fork: bool
    parent_id: str | None = None
    """The session that started this sub-agent or reviewer."""
    agent_name: str | None = None
    title: str | None = None
    """The opening words of the session's name in Codex, or else of its first message."""
    compactions: int = 0
    cost_usd: float | None = None
    """What the session's own requests cost at API rates, or null where none has a price."""
    unpriced_requests: int = 0
    subagents: int = 0
    """How many sub-agents and reviewers the session started, counting those that they started."""
    subagents_cost_usd: float | None = None
    project: str | None = None
    """The project of the session's latest turn, spelled as in `usage`."""


class Snapshot(msgspec.Struct, frozen=True, kw_only=True):
    """A snapshot is a session's window at one moment."""

    session: SessionInfo
    reading: Reading | None
    context_baseline: ContextBaseline | None
    parts: list[Part]
    warnings: list[str]
    warning_codes: list[str] = []
    """Each warning has its code here, in the same order."""
    subagents: list[Summary] = []
    """The sub-agents that the session started. The list is empty when a request is chosen."""

    def warned_of(self, more: list[SessionWarning]) -> "Snapshot":
        both = [*map(SessionWarning, self.warning_codes, self.warnings), *more]
        return msgspec.structs.replace(self, **warning_fields(both)) if more else self
