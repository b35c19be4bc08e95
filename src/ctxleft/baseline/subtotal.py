"""A subtotal is the fixed cost that a request's sender can see, at four bytes a token."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any

import msgspec

from ctxleft.baseline.formula import LEGACY_CONTEXT_BASELINE_TOKENS

ToolSpec = Mapping[str, Any]

_BYTES_PER_TOKEN = 4
_DEFAULT_NAMESPACE = "functions"


class ContextBaseline(msgspec.Struct, frozen=True):
    """The subtotal leaves out injected context and whatever the server adds."""

    system_prompt_tokens: int = 0
    tool_schema_tokens: int = 0
    output_schema_tokens: int = 0
    tool_count: int = 0

    def fixed_tokens(self) -> int:
        return self.system_prompt_tokens + self.tool_schema_tokens + self.output_schema_tokens


class ToolsWireFormat(StrEnum):
    """A request lays out its tools in one of these ways."""

    PER_TOOL = "per_tool"
    NAMESPACED = "namespaced"
    """Loose function and custom tools fold into one namespace."""

    @classmethod
    def for_request(cls, use_responses_lite: bool, namespace_tools: bool) -> "ToolsWireFormat":
        """Codex folds only for a lite model on a provider that understands namespaces."""
        return cls.NAMESPACED if use_responses_lite and namespace_tools else cls.PER_TOOL


class Prompt(msgspec.Struct, frozen=True):
    """The conversation cannot influence these parts of a request."""

    base_instructions: str = ""
    tools: Sequence[ToolSpec] = ()
    output_schema: Mapping[str, Any] | None = None
    output_schema_strict: bool = True

    def context_baseline(
        self, wire_format: ToolsWireFormat = ToolsWireFormat.PER_TOOL
    ) -> ContextBaseline:
        tools = (
            _in_one_namespace(self.tools)
            if wire_format == ToolsWireFormat.NAMESPACED
            else self.tools
        )
        return measure_wire(self.base_instructions, [tools], self._response_format())

    def _response_format(self) -> Mapping[str, Any] | None:
        # Verbosity travels in the same request field, but is no part of the format.
        if self.output_schema is None:
            return None
        return {
            "type": "json_schema",
            "strict": self.output_schema_strict,
            "schema": self.output_schema,
            "name": "codex_output_schema",
        }


def context_baseline_tokens(baseline: ContextBaseline | None) -> int:
    """Returns the baseline to divide by. A subtotal is incomplete, so the constant is a floor."""
    return max(LEGACY_CONTEXT_BASELINE_TOKENS, baseline.fixed_tokens() if baseline else 0)


def approx_token_count(text: str) -> int:
    """Applies Codex's rule of thumb: a token for every four bytes of UTF-8, rounded up."""
    return approx_tokens_in(len(text.encode(errors="surrogatepass")))


def approx_tokens_in(byte_count: int) -> int:
    return -(-byte_count // _BYTES_PER_TOKEN)


class ToolTally:
    """Adds up lists of tools. One that several lists define pays each time, but is one tool."""

    def __init__(self) -> None:
        self._bytes = 0
        self._names: set[str] = set()

    def add(self, tools: Sequence[ToolSpec]) -> None:
        self._bytes += len(msgspec.json.encode(tools)) if tools else 0
        self._names.update(_leaf_names(tools))

    def baseline(self, prompt_tokens: int, schema_tokens: int = 0) -> ContextBaseline:
        tool_tokens = approx_tokens_in(self._bytes)
        return ContextBaseline(prompt_tokens, tool_tokens, schema_tokens, len(self._names))


def measure_wire(
    instructions: str,
    tool_lists: Sequence[Sequence[ToolSpec]],
    response_format: Mapping[str, Any] | None = None,
) -> ContextBaseline:
    """Measure what a request carries, as it carries it."""
    tally = ToolTally()
    for tools in tool_lists:
        tally.add(tools)
    format_bytes = len(msgspec.json.encode({"format": response_format})) if response_format else 0
    return tally.baseline(approx_token_count(instructions), approx_tokens_in(format_bytes))


def _leaf_names(tools: object, namespace: str = _DEFAULT_NAMESPACE) -> Iterator[str]:
    """A file may hold anything where tools should be. What is no spec names no tool."""
    for tool in tools if isinstance(tools, Sequence) else ():
        if not isinstance(tool, Mapping):
            continue
        if tool.get("type") == "namespace":
            yield from _leaf_names(tool.get("tools"), str(tool.get("name")))
        else:
            yield f"{namespace}.{tool.get('name') or tool.get('server_label') or tool.get('type')}"


def _in_one_namespace(tools: Sequence[ToolSpec]) -> list[ToolSpec]:
    loose: list[ToolSpec] = []
    others: list[ToolSpec] = []
    for tool in tools:
        if tool.get("type") in ("function", "custom"):
            loose.append(tool)
        elif tool.get("type") == "namespace" and tool.get("name") == _DEFAULT_NAMESPACE:
            loose.extend(tool.get("tools", ()))
        else:
            others.append(tool)
    namespace = {"type": "namespace", "name": _DEFAULT_NAMESPACE, "description": "", "tools": loose}
    return [namespace, *others] if loose else others
