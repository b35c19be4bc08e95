"""How much is left."""

from enum import StrEnum

import msgspec

from ctxleft.baseline.meter import TokenUsage


class BaselineBasis(StrEnum):
    """How the fixed cost is known, best first."""

    COMPLETE = "complete"
    SUBTOTAL = "subtotal"
    CONSTANT = "constant"


class UsedBasis(StrEnum):
    REPORTED = "reported"
    ESTIMATED = "estimated"
    OVERFLOW = "overflow"


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    """Where Codex reports no window, the counts stand and all that depends on it is None."""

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
    """By Codex's own comparison, which adds its estimates of pending items and old reasoning."""
    turns_until_compaction: tuple[int, int] | None
    """An estimated range at this session's pace; None with too few turns to tell."""
    earlier_reasoning_tokens: int
    """Reasoning that has left the window, and that Codex still counts towards compaction."""


class Mark(StrEnum):
    """What happened just before a request, or in it."""

    COMPACTION = "compaction"
    ROLLBACK = "rollback"
    OVERFLOW = "overflow"
    MODEL_SWITCH = "model_switch"
    TOOL_CHANGE = "tool_change"
    WEB_SEARCH = "web_search"
    WROTE_SUMMARY = "wrote_summary"


class Request(msgspec.Struct):
    index: int
    usage: TokenUsage
    model: str
    inherited: bool
    predicted_input_tokens: int | None
    marks: list[Mark]
    at: str | None
    """This is the timestamp of the line that reported it."""
    turn: int
    """It counts from 1 over the whole session, through compactions and rollbacks."""
    predictable: bool = False
    """Whether the file held all that it took to predict this request exactly."""
    effort: str | None = None
    """The reasoning effort is None where the model's default applied."""
    service_tier: str | None = None
    """Fast mode is `priority`."""

    @property
    def cache_write_tokens(self) -> int:
        return self.usage.cache_write_input_tokens
