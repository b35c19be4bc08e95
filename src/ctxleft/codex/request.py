"""Finds the instructions and tools in a request, in any of Codex's wire forms (0.45 to 0.177.3).

Classic:  `instructions` and `tools` are fields.
Current:  the instructions are the first item; `tools` is a field.
Lite:     the tools are the first item, and the instructions the second.
"""

from typing import Any

import msgspec

from ctxleft.baseline.subtotal import ContextBaseline, measure_wire
from ctxleft.codex import kinds
from ctxleft.codex.messages import kind_at, skill_lines, text_at
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of

HEADER = "x-codex-turn-metadata"
_INSTRUCTING_ROLES = ("developer", "system")


class _Text(msgspec.Struct):
    format: Json | None = None


class Body(msgspec.Struct):
    """A Responses API request must have this shape for us to count it."""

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
        """Returns the input, with the base instructions marked as such where they are an item."""
        if isinstance(self.input, str):
            return [{"role": "user", "content": self.input}]
        items = list(self.input or ())
        first = next((n for n, i in enumerate(items) if i.get("type") != "additional_tools"), None)
        if first is not None and self._opens_with_instructions(items[first]):
            items[first] = items[first] | {kinds.METADATA: {"content_item_kinds": [kinds.BASE]}}
        return items

    def setup_items(self) -> list[Json]:
        """Returns the items that hold tools or the base instructions."""
        return [
            item
            for item in self.items()
            if item.get("type") == "additional_tools"
            or (item.get("role") in _INSTRUCTING_ROLES and kind_at(item, 0) == kinds.BASE)
        ]

    def listed_skills(self) -> dict[str, str]:
        """Returns each skill that the request announces, with the line that does it."""
        return {
            name: line
            for item in self.items()
            for slot in range(len(list_of(item.get("content"))))
            if kind_at(item, slot) in (kinds.SKILL_LIST, "skills.catalog")
            for name, line in skill_lines(text_at(item, slot))
        }

    def context_baseline(self) -> ContextBaseline:
        added = (item for item in self.items() if item.get("type") == "additional_tools")
        stated = (text_at(item, 0) for item in self.items() if kind_at(item, 0) == kinds.BASE)
        response_format = self.text.format if self.text else None
        has_schema = response_format and response_format.get("type") == "json_schema"
        return measure_wire(
            self.instructions or next(stated, ""),
            [self.tools or [], *([*map(object_of, list_of(i.get("tools")))] for i in added)],
            response_format if has_schema else None,
        )

    def _opens_with_instructions(self, item: Json) -> bool:
        return (
            not (self.instructions or self.previous_response_id)
            and item.get("role") in _INSTRUCTING_ROLES
            and kind_at(item, 0) in (kinds.DEVELOPER, kinds.UNMARKED)
        )


class TurnMetadata(msgspec.Struct):
    thread_id: str = ""
    session_id: str = ""
    """A sub-agent's is its parent's. Old versions give only this, and then it is the thread's."""
    request_kind: str = "turn"
    thread_source: str = "user"

    @property
    def is_conversation(self) -> bool:
        """A prewarm is no conversation, nor is the hidden thread that thinks of a title."""
        return self.request_kind != "prewarm" and self.thread_source != "thread_title"


def turn_metadata(body: Json, header: str | None) -> TurnMetadata:
    """The body knows best: a WebSocket's headers are those of its first request."""
    stated = text_of(object_of(body.get("client_metadata")).get(HEADER)) or header
    metadata = msgspec.json.decode(stated or "{}", type=TurnMetadata)
    metadata.thread_id = (
        metadata.thread_id or metadata.session_id or text_of(body.get("prompt_cache_key"))
    )
    if body.get("generate") is False:
        metadata.request_kind = "prewarm"
    return metadata
