"""A request that is about to be built, priced in the form it will be sent in."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import msgspec

from ctxleft.gauge.baseline import ContextBaseline, ToolSpec, measure_wire

_DEFAULT_NAMESPACE = "functions"


class ToolsWireFormat(StrEnum):
    """How a request lays out its tools."""

    PER_TOOL = "per_tool"
    NAMESPACED = "namespaced"
    """Loose function and custom tools fold into one namespace."""

    @classmethod
    def for_request(cls, use_responses_lite: bool, namespace_tools: bool) -> "ToolsWireFormat":
        """Codex folds only for a lite model on a provider that understands namespaces."""
        return cls.NAMESPACED if use_responses_lite and namespace_tools else cls.PER_TOOL


class Prompt(msgspec.Struct, frozen=True):
    """The parts of a request that the conversation cannot influence."""

    base_instructions: str = ""
    tools: Sequence[ToolSpec] = ()
    output_schema: Mapping[str, Any] | None = None
    output_schema_strict: bool = True

    def context_baseline(
        self, wire_format: ToolsWireFormat = ToolsWireFormat.PER_TOOL
    ) -> ContextBaseline:
        tools = _folded(self.tools) if wire_format == ToolsWireFormat.NAMESPACED else self.tools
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


def _folded(tools: Sequence[ToolSpec]) -> list[ToolSpec]:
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
