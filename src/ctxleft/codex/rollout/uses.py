"""A rollout shows in several ways which tools, servers and skills were used."""

import re
from collections import Counter
from collections.abc import Iterator

from ctxleft.codex.messages import text_at
from ctxleft.codex.rollout.records import decode_item_line
from ctxleft.codex.tools import full_name
from ctxleft.tokens.pieces import Json, object_of, text_of

_REPORTED = "reported "
_IN_SCRIPT = re.compile(r"""tools(?<!\wtools)(?:\.|\[["'`])(\w+)""")
_SERVER_OF = re.compile(r"mcp__(.+?)__")
_SKILL_FILE = re.compile(r"[/\\]([\w.-]{1,100})[/\\]+SKILL\.md")
_INVOKED_SKILL = re.compile(r"<skill>\s*<name>([^<\n]{1,200})</name>")
_MEMORY_FILE = re.compile(r"[/\\]memories[/\\]")


def server_use(server: str) -> str:
    """A tool's name spells its server with underscores alone."""
    return "server:" + re.sub(r"\W", "_", server).lower()


def skill_use(skill: str) -> str:
    """A plugin's skill is `plugin:skill` in the list, but only `skill` on disk."""
    return "skill:" + skill.rpartition(":")[2]


def reported_use(line: bytes) -> str:
    """Takes an event that reports an MCP call."""
    event = decode_item_line(line).payload
    call = object_of(event.get("invocation") or event.get("item"))
    return _REPORTED + server_use(text_of(call.get("server")))


def count_uses(uses: list[str]) -> Counter[str]:
    """Counts by `tool:NAME`, `server:NAME`, `skill:NAME` and `memories`.

    Most MCP calls are both an item and an event, and some only one of them.
    """
    reported = Counter(use.removeprefix(_REPORTED) for use in uses if use.startswith(_REPORTED))
    return Counter(use for use in uses if not use.startswith(_REPORTED)) | reported


def uses_in(item: Json) -> Iterator[str]:
    if item.get("role") == "user":
        if skill := _INVOKED_SKILL.match(text_at(item, 0)):
            yield skill_use(skill[1])
        return
    if not text_of(item.get("type")).endswith("_call"):
        return
    name = full_name(text_of(item.get("namespace")), text_of(item.get("name")))
    text = text_of(item.get("input") or item.get("arguments"))
    names = _IN_SCRIPT.findall(text) if name == "exec" else [name or text_of(item.get("type"))]
    for tool in names:
        yield f"tool:{tool}"
        if server := _SERVER_OF.match(tool):
            yield server_use(server[1])
    if "SKILL.md" in text:
        yield from map(skill_use, set(_SKILL_FILE.findall(text)))
    if "memories" in text and _MEMORY_FILE.search(text):
        yield "memories"
