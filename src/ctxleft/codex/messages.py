"""Read what a message's parts say, their kinds, and the skills that they name."""

import re
from enum import StrEnum

import msgspec
from msgspec.structs import replace

from ctxleft.codex import kinds
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of
from ctxleft.window.parts import NamedBy, Source

_LIST = re.compile(r"^### Available skills\n(.*?)(?=^### |\Z)", re.MULTILINE | re.DOTALL)
_ENTRY = re.compile(r"^- (\S+?):(?: .*|$)", re.MULTILINE)
_INVOKED_NAME = re.compile(r"<name>([^<\n]{1,80})</name>")


class Opener(StrEnum):
    """One of these began a turn."""

    USER = "user"
    GOAL = "goal"
    SCHEDULE = "schedule"
    AGENT = "agent"
    NOTHING = "nothing"  # No message did, as when the user asks for a compaction.


class TurnPrompt(msgspec.Struct, frozen=True):
    opener: Opener = Opener.NOTHING
    text: str = ""


def find_prompt(item: Json) -> TurnPrompt:
    """Says whether an item asks the model to work, and gives any text of the user's own."""
    if item.get("type") == "agent_message":
        return TurnPrompt(Opener.AGENT)
    if item.get("type") != "message":
        return TurnPrompt()
    opener = Opener.NOTHING
    for slot in range(max(1, len(list_of(item.get("content"))))):
        kind, text = kind_at(item, slot), text_at(item, slot)
        if kinds.is_users(kind):
            opener = Opener.USER
            if text.strip() and not text.startswith(("<image", "</image>")):
                return TurnPrompt(opener, text)
        elif kind == kinds.HEARTBEAT:
            opener = Opener.SCHEDULE
        elif kinds.source_of(kind) == kinds.GOAL:
            opener = Opener.GOAL
    return TurnPrompt(opener)


def text_at(message: Json, slot: int) -> str:
    content = message.get("content")
    if isinstance(content, str):
        return content
    parts = list_of(content)
    return text_of(object_of(parts[slot]).get("text")) if slot < len(parts) else ""


def kind_at(message: Json, slot: int) -> str:
    metadata = object_of(message.get(kinds.METADATA))
    stated = list_of(metadata.get("content_item_kinds"))
    kind = text_of(stated[slot]) if slot < len(stated) else ""
    if kind in ("", "unknown"):
        return kinds.kind_by_marker(text_of(message.get("role")), text_at(message, slot))
    return kind


def skill_lines(text: str) -> list[tuple[str, str]]:
    """Returns each listed skill's name, and its line."""
    listed = _LIST.search(text)
    return [(line[1], line[0]) for line in _ENTRY.finditer(listed[1])] if listed else []


def skill_list_source(text: str) -> Source:
    return replace(kinds.SOURCES[kinds.SKILL_LIST], listed=len(skill_lines(text)))


def invoked_skill_source(text: str) -> Source:
    source, name = kinds.SOURCES[kinds.INVOKED_SKILL], _INVOKED_NAME.search(text[:300])
    if name is None:
        return source
    return replace(source, name=f"{source.name} ${name[1]}", named_by=NamedBy.PROJECT)
