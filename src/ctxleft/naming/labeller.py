"""Gives every piece of an item its source."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from ctxleft.codex import kinds, messages, tools
from ctxleft.naming.agents_md import label_agents_md
from ctxleft.naming.calls import Answer, CallLabels, UnnamedCalls
from ctxleft.naming.quoting import opening_words
from ctxleft.naming.results import texts_by_name
from ctxleft.tokens.counter import type_of_item
from ctxleft.tokens.pieces import Json, Kind, Piece
from ctxleft.window.events import Ran
from ctxleft.window.itemiser import Label
from ctxleft.window.parts import REASONING, SUMMARY, WEB_SEARCH, Category, NamedBy, Place, Source

_BY_PIECE = {
    Kind.FRAMING: Source(Category.HIDDEN, "Overhead of a request"),
    Kind.SCHEMA: Source(Category.OUTPUT_SCHEMA, "Output schema"),
    Kind.REASONING: REASONING,
    Kind.SUMMARY: SUMMARY,
    Kind.SEARCH: WEB_SEARCH,
}
_BY_ITEM_TYPE = {
    "configuration_update": kinds.injected("Changes of reasoning effort"),
    "compaction_trigger": kinds.injected("Request to compact"),
    "item_reference": kinds.injected("Items that the server holds"),
}
_OTHER_ITEM = kinds.injected("Other items")


OutputListener = Callable[[Place, Callable[[], dict[str, str]], Answer | None], None]
"""A listener is told of each result, and may ask for its text under each of its names."""


class _Opening:
    """A window's opening lasts until its first response. A compaction's summary starts one anew."""

    def __init__(self) -> None:
        self.is_answered = False
        self.is_prompted = False
        self._first_places: dict[str, Place] = {}

    def holds(self, kind: str, place: Place) -> bool:
        """Says whether context that may be either set-up or conversation is set-up here."""
        if self.is_answered:
            return False
        message = replace(place, slot=0)
        is_first = self._first_places.setdefault(kind, message) == message
        # After a prompt, a hook answers that prompt. Other set-up can follow the messages that a
        # compaction kept, but then it comes only once.
        return not self.is_prompted or (is_first and kind != kinds.HOOK_CONTEXT)


class CodexLabeller:
    def __init__(
        self, cwd: str = "", on_output: OutputListener | None = None, *, names_calls: bool = True
    ) -> None:
        self._calls = CallLabels(cwd) if names_calls else UnnamedCalls()
        self.opening_words: dict[Place, str] = {}
        """The user's messages have these names, which must never be stored."""
        self._on_output = on_output
        self._opening = _Opening()

    def move_to(self, cwd: str) -> None:
        self._calls.cwd = cwd

    def note_command(self, event: Ran) -> None:
        if isinstance(self._calls, CallLabels):
            self._calls.note_command(event.load())

    def label(self, item: Json, pieces: list[Piece], place: Place) -> list[Label]:
        kind = type_of_item(item)
        if kind.endswith("_call") or kind == "reasoning" or item.get("role") == "assistant":
            self._opening.is_answered = True
        by_slot: list[Label] = []
        if kind.endswith("_call"):
            by_slot = [self._calls.of_call(item, place)]
        elif kind == "function_call_output" and item.get("name") and not item.get("call_id"):
            # Codex passes on text that it does not trust as the result of no call.
            is_goal = item["name"] == "goal_objective"
            by_slot = [Label(kinds.GOAL if is_goal else kinds.CLIENT_CONTEXT)]
        elif kind.endswith("_output"):
            answer, by_slot = self._calls.answer_in(item), self._calls.of_result(item)
            if self._on_output:
                self._on_output(place, partial(texts_by_name, item, by_slot), answer)
        declarations = tools.label_declarations(item, [p for p in pieces if p.kind is Kind.TOOL])
        return [
            next(declarations)
            if piece.kind is Kind.TOOL
            else self._label_piece(item, kind, piece, by_slot, place)
            for piece in pieces
        ]

    def _label_piece(
        self, item: Json, kind: str, piece: Piece, by_slot: list[Label], place: Place
    ) -> Label:
        call = by_slot[min(piece.slot, len(by_slot) - 1)] if by_slot else None
        if piece.kind is Kind.SUMMARY:
            self._opening = _Opening()
        if piece.kind in _BY_PIECE:
            return Label(_BY_PIECE[piece.kind])
        if piece.kind is Kind.IMAGE:
            source = call.source if call else Source(Category.IMAGES, "Attached images")
            return Label(replace(source, category=Category.IMAGES, server=None))
        if call:
            return call
        if kind == "agent_message":
            self._opening.is_prompted = True
            return Label(kinds.AGENT_MESSAGES, opens_turn=True)
        if item.get("role") == "assistant":
            name = "Progress notes" if item.get("phase") == "commentary" else "Replies"
            return Label(Source(Category.ASSISTANT, name))
        if kind != "message":
            return Label(_BY_ITEM_TYPE.get(kind, _OTHER_ITEM))
        if piece.kind is Kind.FILE:
            return Label(Source(Category.USER, "Attached files"))
        return self._label_text(item, replace(place, slot=piece.slot))

    def _label_text(self, message: Json, place: Place) -> Label:
        text, kind = messages.text_at(message, place.slot), messages.kind_at(message, place.slot)
        match kind:
            case kinds.AGENTS_MD:
                return label_agents_md(text)
            case kinds.SKILL_LIST:
                return Label(messages.skill_list_source(text))
            case kinds.INVOKED_SKILL:
                return Label(messages.invoked_skill_source(text))
            case kinds.DEFERRED_TOOLS:
                return tools.label_deferred(text)
            case kinds.REMOVED_TOOLS:
                return tools.label_removal(text)
            case kinds.SUMMARY_TEXT:
                self._opening = _Opening()
        if not kinds.is_users(kind):
            source = kinds.source_of(kind)
            if isinstance(source, kinds.Placed):
                source = source.in_opening if self._opening.holds(kind, place) else source.later
            self._opening.is_prompted |= source == kinds.GOAL or kind == kinds.HEARTBEAT
            return Label(source, opens_turn=kind == kinds.HEARTBEAT)
        self._opening.is_prompted = True
        if text.startswith(("<image", "</image>")):
            return Label(Source(Category.USER, "Image captions"), opens_turn=True)
        if isinstance(self._calls, CallLabels):
            self.opening_words[place] = opening_words(message, place.slot)
        return Label(Source(Category.USER, "", NamedBy.USER, quoted_from=place), opens_turn=True)
