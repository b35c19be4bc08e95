"""One request that the provider counted."""

from enum import StrEnum

import msgspec

from ctxleft.gauge.usage import TokenUsage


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
    predictable: bool = False
    """Whether the file held all that it took to predict this request exactly."""
