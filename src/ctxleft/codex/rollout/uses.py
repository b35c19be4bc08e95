"""A rollout shows in several ways which tools, servers and skills were used."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ctxleft.codex.messages import text_at
from ctxleft.codex.rollout.lines import LineReader
from ctxleft.codex.rollout.records import UNDECODABLE, Line, decode_item_line
from ctxleft.codex.tools import full_name
from ctxleft.tokens.pieces import Json, object_of, text_of

_IN_SCRIPT = re.compile(r"""\btools(?:\.|\[["'`])(\w+)""")
_SERVER_OF = re.compile(r"mcp__(.+?)__")
_SKILL_FILE = re.compile(r"[/\\]([\w.-]{1,100})[/\\]+SKILL\.md")
_INVOKED_SKILL = re.compile(r"<skill>\s*<name>([^<\n]{1,200})</name>")
_MEMORY_FILE = re.compile(r"[/\\]memories[/\\]")


class Uses(msgspec.Struct):
    """Counts by `tool:NAME`, `server:NAME`, `skill:NAME` and `memories`."""

    counts: Counter[str]
    has_requests: bool


def server_use(server: str) -> str:
    """A tool's name spells its server with underscores alone."""
    return "server:" + re.sub(r"\W", "_", server).lower()


def skill_use(skill: str) -> str:
    """A plugin's skill is `plugin:skill` in the list, but only `skill` on disk."""
    return "skill:" + skill.rpartition(":")[2]


def read_uses(path: Path) -> Uses:
    in_items: Counter[str] = Counter()
    in_events: Counter[str] = Counter()
    has_requests = False
    for line, text in LineReader(path):
        has_requests |= line.payload.info is not None
        with suppress(*UNDECODABLE):
            if line.type == "response_item" and _may_show_use(line):
                in_items.update(_item_uses(decode_item_line(text).payload))
            elif line.type == "event_msg" and _reports_mcp_call(line):
                event = decode_item_line(text).payload
                call = object_of(event.get("invocation") or event.get("item"))
                in_events[server_use(text_of(call.get("server")))] += 1
    # Most MCP calls are written both ways, and some only one.
    return Uses(in_items | in_events, has_requests)


def _may_show_use(line: Line) -> bool:
    return line.payload.type.endswith("_call") or line.payload.role == "user"


def _reports_mcp_call(line: Line) -> bool:
    event = line.payload
    return event.type == "mcp_tool_call_end" or bool(
        event.type == "item_completed" and event.item and event.item.type == "McpToolCall"
    )


def _item_uses(item: Json) -> Iterator[str]:
    if item.get("role") == "user":
        if skill := _INVOKED_SKILL.match(text_at(item, 0)):
            yield skill_use(skill[1])
        return
    name = full_name(text_of(item.get("namespace")), text_of(item.get("name")))
    text = text_of(item.get("input") or item.get("arguments"))
    names = _IN_SCRIPT.findall(text) if name == "exec" else [name or text_of(item.get("type"))]
    for tool in names:
        yield f"tool:{tool}"
        if server := _SERVER_OF.match(tool):
            yield server_use(server[1])
    yield from map(skill_use, set(_SKILL_FILE.findall(text)))
    if _MEMORY_FILE.search(text):
        yield "memories"
