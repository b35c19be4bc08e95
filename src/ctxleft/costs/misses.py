"""A miss is input that was sent before, and that the provider's cache did not serve."""

from enum import StrEnum

import msgspec

from ctxleft.window.reading import Mark, Request

# The cache holds whole blocks of 128 tokens, so nearly every request misses a few hundred.
LARGE_MISS_TOKENS = 2_048
# In real sessions most of the cache was seldom lost sooner than this, and often later.
IDLE_SECONDS = 5 * 60


class MissReason(StrEnum):
    """No rollout says why the cache missed. This is what came just before, so it is only likely."""

    IDLE = "idle"
    MODEL_CHANGE = "model_change"
    EFFORT_CHANGE = "effort_change"
    UNKNOWN = "unknown"


class Miss(msgspec.Struct, frozen=True):
    tokens: int
    likely_reason: MissReason

    @property
    def is_large(self) -> bool:
        return self.tokens >= LARGE_MISS_TOKENS


def miss_between(previous: Request | None, request: Request) -> Miss | None:
    """A first request misses nothing, and nor does the first after a compaction."""
    if previous is None or Mark.COMPACTION in request.marks:
        return None
    sent_before = min(previous.usage.input_tokens, request.usage.input_tokens)
    missed = sent_before - request.usage.cached_input_tokens
    return Miss(missed, _likely_reason(previous, request)) if missed > 0 else None


def _likely_reason(previous: Request, request: Request) -> MissReason:
    # Models share no cache, so a change of model explains a miss however long the pause was.
    if Mark.MODEL_SWITCH in request.marks:
        return MissReason.MODEL_CHANGE
    if request.seconds - previous.seconds >= IDLE_SECONDS:
        return MissReason.IDLE
    return MissReason.UNKNOWN if previous.effort == request.effort else MissReason.EFFORT_CHANGE
