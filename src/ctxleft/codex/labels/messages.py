"""This module reads what a message's parts say, their kinds, and the skills that they name."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from ctxleft.codex.labels import kinds
from ctxleft.codex.labels.secrets import safe_link
from ctxleft.codex.labels.words import HIDDEN, plain_words
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of
from ctxleft.window.parts import FIXED_CATEGORIES, NamedBy, Source

_OPENING_CHARACTERS = 40
_READ_CHARACTERS = 400
_LIST = re.compile(r"^### Available skills\n(.*?)(?=^### |\Z)", re.MULTILINE | re.DOTALL)
_ENTRY = re.compile(r"^- (\S+?):(?: .*|$)", re.MULTILINE)
_INVOKED_NAME = re.compile(r"<name>([^<\n]{1,80})</name>")


def fixed_parts(item: Json) -> list[bool | None]:
    """Says whether each part of an item is fixed cost, with None where its place decides."""
    if item.get("type") != "message" or item.get("role") == "assistant":
        return [item.get("type") == "additional_tools"]
    return [_is_fixed(kind_at(item, slot)) for slot in range(len(list_of(item.get("content"))))]


def _is_fixed(kind: str) -> bool | None:
    if kinds.is_users(kind):
        return False
    source = kinds.source_of(kind)
    return None if isinstance(source, kinds.Placed) else source.category in FIXED_CATEGORIES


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
    """Returns how a message begins, without whatever does not read as words."""
    return _shortened(plain_words(text_at(message, slot)[:_READ_CHARACTERS]), _OPENING_CHARACTERS)


def title_words(text: str) -> str:
    """A link is often all that tells one session from another, so a title has room for one."""
    opening = text[:_READ_CHARACTERS]
    first_link = next(filter(None, map(safe_link, opening.split())), "")
    words = list(plain_words(opening, safe_link))
    is_early = first_link in " ".join(words)[: _OPENING_CHARACTERS + len(first_link)]
    return _shortened(words, _OPENING_CHARACTERS + (len(first_link) if is_early else 0))


def _shortened(all_words: Iterable[str], length: int) -> str:
    words = ""
    for word in all_words:
        words = f"{words} {word}".lstrip()
        if len(words) > length:
            whole_words = words[:length].rsplit(" ", 1)[0]
            return whole_words.removesuffix(HIDDEN).rstrip() + HIDDEN
    return words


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
