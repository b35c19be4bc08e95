"""What a message's parts say, and what kind each is."""

from ctxleft.codex.provenance import kinds
from ctxleft.pricing.fields import list_of, object_of, text_of
from ctxleft.pricing.piece import Json
from ctxleft.window.parts import FIXED_CATEGORIES

OPENING_QUOTE = "“"
_OPENING_CHARACTERS = 40


def is_all_fixed(item: Json) -> bool:
    if item.get("type") != "message":
        return item.get("type") == "additional_tools"
    stated = [kind_at(item, slot) for slot in range(len(list_of(item.get("content"))))]
    return bool(stated) and all(
        not kind.startswith("user.") and kinds.source_of(kind).category in FIXED_CATEGORIES
        for kind in stated
    )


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


def opening_words(message: Json, slot: int) -> str:
    text = text_at(message, slot)
    if text.startswith(("<image", "</image>")):
        return "Image captions"
    words = " ".join(text[: 4 * _OPENING_CHARACTERS].split())
    if len(words) > _OPENING_CHARACTERS:
        words = words[:_OPENING_CHARACTERS].rsplit(" ", 1)[0] + "…"
    return f"{OPENING_QUOTE}{words}”"
