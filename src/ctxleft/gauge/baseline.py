"""The part of a request's fixed cost that its sender can see, at four bytes a token."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from ctxleft.gauge.formula import LEGACY_CONTEXT_BASELINE_TOKENS

ToolSpec = Mapping[str, Any]

_BYTES_PER_TOKEN = 4


class ContextBaseline(msgspec.Struct, frozen=True):
    """A subtotal: it leaves out injected context and whatever the server adds."""

    system_prompt_tokens: int = 0
    tool_schema_tokens: int = 0
    output_schema_tokens: int = 0
    tool_count: int = 0

    def fixed_tokens(self) -> int:
        return self.system_prompt_tokens + self.tool_schema_tokens + self.output_schema_tokens


def context_baseline_tokens(baseline: ContextBaseline | None) -> int:
    """The baseline to divide by. A subtotal is incomplete, so it never goes below the constant."""
    return max(LEGACY_CONTEXT_BASELINE_TOKENS, baseline.fixed_tokens() if baseline else 0)


def approx_token_count(text: str) -> int:
    """Codex's rule of thumb: a token for every four bytes of UTF-8, rounded up."""
    return approx_tokens_in(len(text.encode(errors="surrogatepass")))


def approx_tokens_in(byte_count: int) -> int:
    return -(-byte_count // _BYTES_PER_TOKEN)


def measure_wire(
    instructions: str,
    tool_lists: Sequence[Sequence[ToolSpec]],
    response_format: Mapping[str, Any] | None = None,
) -> ContextBaseline:
    """Price what a request carries, as it carries it.

    A tool that several lists define pays for its bytes each time, but counts as one tool.
    """
    tool_bytes = sum(len(msgspec.json.encode(tools)) for tools in tool_lists if tools)
    format_bytes = len(msgspec.json.encode({"format": response_format})) if response_format else 0
    return ContextBaseline(
        system_prompt_tokens=approx_token_count(instructions),
        tool_schema_tokens=approx_tokens_in(tool_bytes),
        output_schema_tokens=approx_tokens_in(format_bytes),
        tool_count=len({name for tools in tool_lists for name in _leaf_names(tools)}),
    )


def _leaf_names(tools: object, namespace: str = "functions") -> Iterator[str]:
    """A file may hold anything where tools should be. What is no spec names no tool."""
    for tool in tools if isinstance(tools, Sequence) else ():
        if not isinstance(tool, Mapping):
            continue
        if tool.get("type") == "namespace":
            yield from _leaf_names(tool.get("tools"), str(tool.get("name")))
        else:
            yield f"{namespace}.{tool.get('name') or tool.get('server_label') or tool.get('type')}"
