"""A reading says how much of the window is left, and a request is what moved it."""

from enum import StrEnum

import msgspec

from ctxleft.baseline.meter import TokenUsage
from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.errors import SessionWarning
from ctxleft.window.parts import PollMethod

DAY_SECONDS = 86_400
PLAN_LIMIT = "codex"
"""The plan's own allowance has this name, and a model's has another."""
SPARKS_LIMIT = "codex_bengalfox"
FULL_PERCENT = 100

# Codex's own limit is at 90% of the window or later.
_EARLY_PERCENT = 85


def is_early_limit(limit: int, window: int) -> bool:
    """Says whether a compaction limit comes well before the window's end."""
    return 100 * limit <= _EARLY_PERCENT * window


class BaselineBasis(StrEnum):
    """How the fixed cost is known, with the best way first."""

    COMPLETE = "complete"
    SUBTOTAL = "subtotal"
    CONSTANT = "constant"


class UsedBasis(StrEnum):
    REPORTED = "reported"
    ESTIMATED = "estimated"
    OVERFLOW = "overflow"


class WindowSource(StrEnum):
    """Either Codex names the window, from its catalogue or the config, or the server does.

    `fallback` is Codex's guess for a model that it does not know, which is no window at all.
    """

    CODEX = "codex"
    SERVER = "server"
    FALLBACK = "fallback"


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    """Where the window is not known, the counts stand and all that depends on it is None."""

    window: int | None
    used_tokens: int
    used_basis: UsedBasis
    pending_tokens: int
    baseline_tokens: int
    baseline_basis: BaselineBasis
    percent_left: int | None
    codex_percent_left: int | None
    compacts_at: int | None
    tokens_until_compaction: int | None
    """The distance is Codex's own, which counts estimates of pending items and old reasoning."""
    turns_until_compaction: tuple[int, int] | None
    """The range is an estimate at the session's pace, or None with too few turns to tell."""
    earlier_reasoning_tokens: int
    """The reasoning that has left the window, and that Codex still counts towards compaction."""
    window_source: WindowSource | None = None
    codex_window: int | None = None
    """Codex's own percentage and its compaction go by this window, whether or not it is true."""
    dropped_tokens: int = 0
    """The server has left out about this much of the history, without telling Codex."""
    lacks_input_count: bool = False
    """The provider reports no input tokens, so Codex's count never nears its limit."""

    @property
    def compacts_too_late(self) -> bool:
        """Returns whether the window fills before Codex's limit is reached."""
        return self.lacks_input_count or self.needs_window_setting

    @property
    def needs_window_setting(self) -> bool:
        """Codex's limit lies beyond the server's window."""
        is_servers = self.window_source is WindowSource.SERVER
        return is_servers and (self.compacts_at or 0) >= (self.window or 0)

    @property
    def tokens_until_early_limit(self) -> int | None:
        """Screens lead with this distance, since an early limit makes the percentage mislead."""
        is_full = self.used_basis is UsedBasis.OVERFLOW or self.dropped_tokens
        if is_full or self.lacks_input_count or self.window is None or self.compacts_at is None:
            return None
        is_early = is_early_limit(self.compacts_at, self.window)
        return self.tokens_until_compaction if is_early else None


class Mark(StrEnum):
    """A mark says what happened just before a request, or in it."""

    COMPACTION = "compaction"
    ROLLBACK = "rollback"
    OVERFLOW = "overflow"
    MODEL_SWITCH = "model_switch"
    TOOL_CHANGE = "tool_change"
    WEB_SEARCH = "web_search"
    WROTE_SUMMARY = "wrote_summary"


class Configured(msgspec.Struct, frozen=True):
    """The next requests are made with this set-up. A change is evidence that the tools changed."""

    model: str = ""
    codex_version: str = ""
    tool_updates: int = 0
    """An app has replaced the tools that it supplies this many times."""


class FirstRequest(msgspec.Struct, frozen=True, array_like=True):
    """The first request that showed the fixed cost. It has none if no early request did."""

    model: str
    fixed_tokens: int | None


class QuotaReading(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """How one window of an account's limit stood at one moment."""

    at: float
    """Times here are in seconds since 1970."""
    limit: str
    window_minutes: int | None
    used_percent: float
    resets_at: float | None
    plan: str | None = None
    name: str | None = None
    """The provider calls the limit this."""
    request: int = 0
    """The session had made this many requests, and begun `turn` turns."""
    turn: int = 0
    has_credits: bool | None = None


class Poll(msgspec.Struct, frozen=True, array_like=True, gc=False):
    command: str
    method: PollMethod


class Request(msgspec.Struct, array_like=True, gc=False):
    """The fold numbers and predicts a request. The index adds how it left the window."""

    index: int
    usage: TokenUsage
    setup: Configured
    cwd: str | None
    at: str | None
    """The line that reported the request has this timestamp."""
    turn: int
    """Turns count from 1 over the whole session, through compactions and rollbacks."""
    marks: list[Mark]
    inherited: bool = False
    is_own: bool = True
    """A parent, or the file that a revert left, paid for a request that is not this file's own."""
    response_id: str | None = None
    effort: str | None = None
    """The reasoning effort is None where the model's default applied."""
    service_tier: str | None = None
    """Fast mode is `priority`."""
    predicted_input_tokens: int | None = None
    predictable: bool = False
    """The file held all that it took to predict this request exactly."""

    seconds: float = 0
    poll: Poll | None = None
    """Every call of the response only waits."""
    fixed_tokens: int = 0
    result_tokens: int = 0
    reading: Reading | None = None
    context_baseline: ContextBaseline | None = None
    warnings: list[SessionWarning] = []

    @property
    def model(self) -> str:
        return self.setup.model

    @property
    def is_compaction(self) -> bool:
        return Mark.WROTE_SUMMARY in self.marks

    @property
    def identity(self) -> tuple[str | None, str | None, TokenUsage]:
        return self.at, self.response_id, self.usage
