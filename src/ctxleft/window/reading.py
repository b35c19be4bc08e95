"""A reading says how much of the window is left."""

from enum import StrEnum

import msgspec

from ctxleft.baseline.meter import TokenUsage

# Codex's own limit is at 90% of the window or later.
_EARLY_PERCENT = 85


def is_early_limit(limit: int, window: int) -> bool:
    """Says whether a compaction limit comes well before the window's end."""
    return 100 * limit <= _EARLY_PERCENT * window


class BaselineBasis(StrEnum):
    """This says how the fixed cost is known. The best way is first."""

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
    """It goes by Codex's comparison, which adds estimates of pending items and old reasoning."""
    turns_until_compaction: tuple[int, int] | None
    """This range is an estimate at the session's pace. It is None with too few turns to tell."""
    earlier_reasoning_tokens: int
    """This much reasoning has left the window, and Codex still counts it towards compaction."""
    window_source: WindowSource | None = None
    codex_window: int | None = None
    """Codex's own percentage and its compaction go by this window, whether or not it is true."""
    dropped_tokens: int = 0
    """The server has left out about this much of the history, without telling Codex."""

    @property
    def compacts_too_late(self) -> bool:
        """Returns whether the server's window fills before Codex's limit is reached."""
        is_servers = self.window_source is WindowSource.SERVER
        return is_servers and (self.compacts_at or 0) >= (self.window or 0)

    @property
    def tokens_until_early_limit(self) -> int | None:
        """Screens lead with this distance, since an early limit makes the percentage mislead."""
        is_full = self.used_basis is UsedBasis.OVERFLOW or self.dropped_tokens
        if is_full or self.window is None or self.compacts_at is None:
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
    """It is true if the file held all that it took to predict this request exactly."""
    effort: str | None = None
    """The reasoning effort is None where the model's default applied."""
    service_tier: str | None = None
    """Fast mode is `priority`."""

    @property
    def cache_write_tokens(self) -> int:
        return self.usage.cache_write_input_tokens
