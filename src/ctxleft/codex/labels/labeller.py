"""Gives every piece of an item its category and label."""

from ctxleft.codex.labels import kinds, messages, tools
from ctxleft.codex.labels.agents_md import label_agents_md
from ctxleft.codex.labels.calls import CallLabels
from ctxleft.codex.labels.messages import kind_at, opening_words, text_at
from ctxleft.tokens.pieces import Json, Kind, Piece, text_of
from ctxleft.window.parts import Category
from ctxleft.window.sources import REASONING, SUMMARY, WEB_SEARCH, Label, Source

_BY_PIECE = {
    Kind.FRAMING: Source(Category.HIDDEN, "Request framing"),
    Kind.SCHEMA: Source(Category.OUTPUT_SCHEMA, "Output schema"),
    Kind.REASONING: REASONING,
    Kind.SUMMARY: SUMMARY,
    Kind.SEARCH: WEB_SEARCH,
}


class CodexLabeller:
    def __init__(self, cwd: str = "") -> None:
        self._calls = CallLabels(cwd)

    def label(self, item: Json, pieces: list[Piece]) -> list[Label]:
        kind = text_of(item.get("type")) or "message"
        call = ""
        if kind.endswith("_call"):
            call = self._calls.of_call(item)
        elif kind.endswith("_output"):
            call = self._calls.of_result(item)
        declarations = tools.label_declarations(item, [p for p in pieces if p.kind is Kind.TOOL])
        return [
            next(declarations) if piece.kind is Kind.TOOL else _label(item, kind, piece, call)
            for piece in pieces
        ]


def _label(item: Json, kind: str, piece: Piece, call: str) -> Label:
    if piece.kind in _BY_PIECE:
        return Label(_BY_PIECE[piece.kind])
    if piece.kind is Kind.IMAGE:
        return Label(Source(Category.IMAGES, call or "Attached images"))
    if call:
        category = Category.TOOL_CALLS if kind.endswith("_call") else Category.TOOL_RESULTS
        return Label(Source(category, call, tools.server_group(call)))
    if kind == "agent_message":
        return Label(Source(Category.USER, "Messages from other agents"), opens_turn=True)
    if item.get("role") == "assistant":
        name = "Progress notes" if item.get("phase") == "commentary" else "Replies"
        return Label(Source(Category.ASSISTANT, name))
    if kind != "message" or piece.kind is Kind.FILE:
        return Label(Source(Category.USER, "Attached files" if kind == "message" else kind[:80]))
    return _label_text(item, piece.slot)


def _label_text(message: Json, slot: int) -> Label:
    text = text_at(message, slot)
    kind = kind_at(message, slot)
    if kind.startswith("user."):
        return Label(Source(Category.USER, opening_words(message, slot)), opens_turn=True)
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
    return Label(kinds.source_of(kind))
