"""How much of the context window a Codex session really has left, and what fills it.

The names here are the library; every submodule is private. Each loads on first use, so that
importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ctxleft.version import __version__

if TYPE_CHECKING:
    from ctxleft.analysis.count import RequestCount, count_request
    from ctxleft.baseline.formula import (
        LEGACY_CONTEXT_BASELINE_TOKENS,
        percent_of_context_window_remaining,
    )
    from ctxleft.baseline.meter import Meter, TokenUsage, TokenUsageInfo
    from ctxleft.baseline.subtotal import (
        ContextBaseline,
        Prompt,
        ToolsWireFormat,
        approx_token_count,
        context_baseline_tokens,
    )
    from ctxleft.errors import CtxleftError
    from ctxleft.session.reader import read_session
    from ctxleft.session.snapshot import SessionInfo, Snapshot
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
    "LEGACY_CONTEXT_BASELINE_TOKENS": "baseline.formula",
    "ContextBaseline": "baseline.subtotal",
    "CtxleftError": "errors",
    "Meter": "baseline.meter",
    "Part": "window.parts",
    "Prompt": "baseline.subtotal",
    "Reading": "window.reading",
    "RequestCount": "analysis.count",
    "SessionInfo": "session.snapshot",
    "Snapshot": "session.snapshot",
    "TokenUsage": "baseline.meter",
    "TokenUsageInfo": "baseline.meter",
    "ToolsWireFormat": "baseline.subtotal",
    "approx_token_count": "baseline.subtotal",
    "context_baseline_tokens": "baseline.subtotal",
    "count_request": "analysis.count",
    "percent_of_context_window_remaining": "baseline.formula",
    "read_session": "session.reader",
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
