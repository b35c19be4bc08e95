"""Pairs each baseline with the usage of the request that it was measured on, and with no other."""

from msgspec.structs import replace

from ctxleft.gauge.baseline import ContextBaseline
from ctxleft.gauge.usage import TokenUsage, TokenUsageInfo

_NOTHING = TokenUsageInfo(TokenUsage(), TokenUsage())


class Meter:
    """One thread's usage. Stage a request as it is built; publish when its usage arrives."""

    def __init__(self, info: TokenUsageInfo | None = None) -> None:
        self._info = info
        self._staged: ContextBaseline | None = None

    @property
    def info(self) -> TokenUsageInfo | None:
        """What was last published, or None before any usage."""
        return self._info

    def stage(self, baseline: ContextBaseline | None) -> None:
        """Hold the baseline of the request about to be sent. One without tools stages none."""
        self._staged = baseline if baseline and baseline.tool_count else None

    def discard(self) -> None:
        """The staged request failed: the previous usage and its own baseline stand."""
        self._staged = None

    def publish(self, usage: TokenUsage, model_context_window: int | None = None) -> TokenUsageInfo:
        """The staged request's usage arrived. If nothing was staged, nothing is inherited."""
        appended = TokenUsageInfo.new_or_append(self._info, usage, model_context_window)
        self._info = replace(appended or _NOTHING, context_baseline=self._staged)
        self._staged = None
        return self._info

    def withhold(self, estimated_total: int | None = None) -> TokenUsageInfo:
        """No measurement belongs to the total any more, as when a local estimate replaces it."""
        info = self._info or _NOTHING
        if estimated_total is not None:
            info = replace(info, last_token_usage=TokenUsage(total_tokens=estimated_total))
        self._info = replace(info, context_baseline=None)
        self._staged = None
        return self._info
