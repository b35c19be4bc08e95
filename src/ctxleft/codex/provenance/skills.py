"""The list of skills that Codex announces, and a skill that the user invokes."""

import re

from msgspec.structs import replace

from ctxleft.codex.provenance import kinds
from ctxleft.window.source import Source

_LIST = re.compile(r"^### Available skills\n(.*?)(?=^### |\Z)", re.MULTILINE | re.DOTALL)
_ENTRY = re.compile(r"^- (\S+?):(?: .*|$)", re.MULTILINE)
_INVOKED_NAME = re.compile(r"<name>([^<\n]{1,80})</name>")


def skill_lines(text: str) -> list[tuple[str, str]]:
    """Each listed skill's name, and its line."""
    listed = _LIST.search(text)
    return [(line[1], line[0]) for line in _ENTRY.finditer(listed[1])] if listed else []


def skill_list_source(text: str) -> Source:
    source, count = kinds.SOURCES[kinds.SKILL_LIST], len(skill_lines(text))
    return replace(source, label=f"{source.label} ({count})") if count else source


def invoked_skill_source(text: str) -> Source:
    source, name = kinds.SOURCES[kinds.INVOKED_SKILL], _INVOKED_NAME.search(text[:300])
    return replace(source, label=f"{source.label} ${name[1]}") if name else source
