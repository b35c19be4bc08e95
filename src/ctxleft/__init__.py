"""How much of the context window a Codex session really has left, and what fills it.

The names here are the library; every submodule is private. Each loads on first use, so that
importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ctxleft.version import __version__

if TYPE_CHECKING:
    from ctxleft.analysis.count.request import RequestCount, count_request
    from ctxleft.analysis.session.reader import read_session
    from ctxleft.analysis.session.snapshot import SessionInfo, Snapshot
    from ctxleft.errors import CtxleftError
    from ctxleft.gauge.baseline import ContextBaseline, approx_token_count, context_baseline_tokens
    from ctxleft.gauge.formula import (
        LEGACY_CONTEXT_BASELINE_TOKENS,
        percent_of_context_window_remaining,
    )
    from ctxleft.gauge.meter import Meter
    from ctxleft.gauge.prompt import Prompt, ToolsWireFormat
    from ctxleft.gauge.usage import TokenUsage, TokenUsageInfo
    from ctxleft.window.parts import Part
    from ctxleft.window.reading import Reading
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


_HOMES = {
    "LEGACY_CONTEXT_BASELINE_TOKENS": "gauge.formula",
    "ContextBaseline": "gauge.baseline",
    "CtxleftError": "errors",
    "Meter": "gauge.meter",
    "Part": "window.parts",
    "Prompt": "gauge.prompt",
    "Reading": "window.reading",
    "RequestCount": "analysis.count.request",
    "SessionInfo": "analysis.session.snapshot",
    "Snapshot": "analysis.session.snapshot",
    "TokenUsage": "gauge.usage",
    "TokenUsageInfo": "gauge.usage",
    "ToolsWireFormat": "gauge.prompt",
    "approx_token_count": "gauge.baseline",
    "context_baseline_tokens": "gauge.baseline",
    "count_request": "analysis.count.request",
    "percent_of_context_window_remaining": "gauge.formula",
    "read_session": "analysis.session.reader",
}

__all__ = [
    "LEGACY_CONTEXT_BASELINE_TOKENS",
    "ContextBaseline",
    "CtxleftError",
    "Meter",
    "Part",
    "Prompt",
    "Reading",
    "RequestCount",
    "SessionInfo",
    "Snapshot",
    "TokenUsage",
    "TokenUsageInfo",
    "ToolsWireFormat",
    "__version__",
    "approx_token_count",
    "context_baseline_tokens",
    "count_request",
    "percent_of_context_window_remaining",
    "read_session",
]
