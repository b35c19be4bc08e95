"""A meter pairs each baseline with the usage of the request that it was measured on."""

from typing import Annotated

import msgspec
from msgspec.structs import replace

from ctxleft.baseline import formula
from ctxleft.baseline.subtotal import ContextBaseline, context_baseline_tokens

Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class TokenUsage(msgspec.Struct, frozen=True, kw_only=True):
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_output_tokens: Count = 0
    total_tokens: Count = 0
    cache_write_input_tokens: Count = 0

    def __add__(self, other: "TokenUsage") -> "TokenUsage":
        fields = self.__struct_fields__
        return TokenUsage(**{name: getattr(self, name) + getattr(other, name) for name in fields})

    def percent_of_context_window_remaining(self, context_window: int) -> int:
        """Returns the percentage as Codex shows it, against the constant."""
        return formula.percent_of_context_window_remaining(
            self.total_tokens, context_window, formula.LEGACY_CONTEXT_BASELINE_TOKENS
        )


class TokenUsageInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    """The record holds a thread's spending, its latest request, and that request's baseline."""

    total_token_usage: TokenUsage
    last_token_usage: TokenUsage
    model_context_window: Count | None = None
    context_baseline: ContextBaseline | None = None

    @classmethod
    def new_or_append(
        cls,
        info: "TokenUsageInfo | None",
        last: TokenUsage | None,
        model_context_window: int | None = None,
    ) -> "TokenUsageInfo | None":
        """Adds a request to `info`. Its baseline stays, as does its window if none is given."""
        if info is None and last is None:
            return None
        info = info or cls(TokenUsage(), TokenUsage())
        return cls(
            total_token_usage=info.total_token_usage + last if last else info.total_token_usage,
            last_token_usage=last or info.last_token_usage,
            model_context_window=model_context_window or info.model_context_window,
            context_baseline=info.context_baseline,
        )

    def baseline_tokens(self) -> int:
        return context_baseline_tokens(self.context_baseline)

    def percent_of_context_window_remaining(self, context_window: int | None = None) -> int | None:
        """Returns the percentage against this record's baseline, or None without a window."""
        window = self.model_context_window if context_window is None else context_window
        if window is None:
            return None
        return formula.percent_of_context_window_remaining(
            self.last_token_usage.total_tokens, window, self.baseline_tokens()
        )


_NO_USAGE = TokenUsageInfo(TokenUsage(), TokenUsage())


class Meter:
    """A meter follows one thread. Stage a request as it is built, and publish its usage later."""

    def __init__(self, info: TokenUsageInfo | None = None) -> None:
        self._info = info
        self._staged: ContextBaseline | None = None

    @property
    def info(self) -> TokenUsageInfo | None:
        """Returns what was last published, or None before any usage."""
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
        self._info = replace(appended or _NO_USAGE, context_baseline=self._staged)
        self._staged = None
        return self._info

    def withhold(self, estimated_total: int | None = None) -> TokenUsageInfo:
        """No measurement belongs to the total any more, as when a local estimate replaces it."""
        info = self._info or _NO_USAGE
        if estimated_total is not None:
            info = replace(info, last_token_usage=TokenUsage(total_tokens=estimated_total))
        self._info = replace(info, context_baseline=None)
        self._staged = None
        return self._info
