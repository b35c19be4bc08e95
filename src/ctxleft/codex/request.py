"""Finds the instructions and tools in a request, in any of Codex's wire forms (0.45 to 0.177.3).

Classic:  `instructions` and `tools` are fields.
Current:  the instructions are the first item; `tools` is a field.
Lite:     the tools are the first item, and the instructions the second.
"""

from typing import Any

import msgspec

from ctxleft.codex.provenance import kinds
from ctxleft.codex.provenance.messages import kind_at, text_at
from ctxleft.codex.provenance.skills import skill_lines
from ctxleft.errors import CtxleftError
from ctxleft.gauge.baseline import ContextBaseline, measure_wire
from ctxleft.pricing.fields import list_of, object_of
from ctxleft.pricing.piece import Json

_INSTRUCTING_ROLES = ("developer", "system")


class _Text(msgspec.Struct):
    format: Json | None = None


class Body(msgspec.Struct):
    """The shape that a Responses API request must have for us to price it."""

    model: str | None = None
    instructions: str | None = None
    input: str | list[Json] | None = None
    tools: list[Json] | None = None
    text: _Text | None = None
    previous_response_id: str | None = None
    prompt: Any = None
    messages: Any = None

    @classmethod
    def of(cls, body: object) -> "Body":
        try:
            request = msgspec.convert(body, cls)
        except msgspec.ValidationError as error:
            raise CtxleftError(f"not a Responses API request: {error}") from error
        if request.input is None and request.messages is not None:
            raise CtxleftError("this is a Chat Completions request, not a Responses API one")
        if request.input is request.instructions is request.prompt is None:
            raise CtxleftError("not a Responses API request: it has no `input`")
        return request

    def items(self) -> list[Json]:
        """The input, with the base instructions marked as such where they are an item."""
        if isinstance(self.input, str):
            return [{"role": "user", "content": self.input}]
        items = list(self.input or ())
        first = next((n for n, i in enumerate(items) if i.get("type") != "additional_tools"), None)
        if first is not None and self._opens_with_instructions(items[first]):
            items[first] = items[first] | {kinds.METADATA: {"content_item_kinds": [kinds.BASE]}}
        return items

    def setup_items(self) -> list[Json]:
        """The items that hold tools or the base instructions."""
        return [
            item
            for item in self.items()
            if item.get("type") == "additional_tools"
            or (item.get("role") in _INSTRUCTING_ROLES and kind_at(item, 0) == kinds.BASE)
        ]

    def listed_skills(self) -> dict[str, str]:
        """Each skill that the request announces, with the line that does it."""
        return {
            name: line
            for item in self.items()
            for slot in range(len(list_of(item.get("content"))))
            if kind_at(item, slot) in (kinds.SKILL_LIST, "skills.catalog")
            for name, line in skill_lines(text_at(item, slot))
        }

    def tool_lists(self) -> list[list[Json]]:
        added = (item for item in self.items() if item.get("type") == "additional_tools")
        return [self.tools or [], *([*map(object_of, list_of(i.get("tools")))] for i in added)]

    def context_baseline(self) -> ContextBaseline:
        stated = (text_at(item, 0) for item in self.items() if kind_at(item, 0) == kinds.BASE)
        response_format = self.text.format if self.text else None
        has_schema = response_format and response_format.get("type") == "json_schema"
        return measure_wire(
            self.instructions or next(stated, ""),
            self.tool_lists(),
            response_format if has_schema else None,
        )

    def _opens_with_instructions(self, item: Json) -> bool:
        return (
            not (self.instructions or self.previous_response_id)
            and item.get("role") in _INSTRUCTING_ROLES
            and kind_at(item, 0) == kinds.DEVELOPER
        )
