"""Names tools and their MCP servers, wherever Codex declares or announces them (0.177.3)."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ctxleft.codex.labels import kinds
from ctxleft.tokens.pieces import Json, Piece, list_of, object_of, text_of
from ctxleft.window.parts import Category
from ctxleft.window.sources import Label, Source

SERVER_GROUP = "MCP server "

_DEFAULT_NAMESPACE = "functions"
_MCP_NAME = re.compile(r"mcp__(.+?)(?:__|$)")
_EXEC = "exec"
# Inside `exec`: a tool, a server's own instructions, and the types that all MCP tools share.
_EXEC_HEADING = re.compile(
    r"^(?:### `(?P<tool>[\w.-]+)`|## (?P<server>mcp__\S+)$|Shared MCP Types:$)", re.MULTILINE
)
_LISTED_NAME = re.compile(r"^- ([\w.-]+).*\n?", re.MULTILINE)


def full_name(namespace: str, name: str) -> str:
    """As `exec` spells it, so that a tool has one name in every wire form."""
    if namespace in ("", _DEFAULT_NAMESPACE):
        return name
    return f"{namespace.removesuffix('__')}__{name}" if name else namespace


def server_group(name: str) -> str | None:
    server = _MCP_NAME.match(name)
    return SERVER_GROUP + server[1] if server else None


def label_declarations(item: Json, pieces: list[Piece]) -> Iterator[Label]:
    searched_for = item.get("type") == "tool_search_output"
    for piece in pieces:
        name = full_name(piece.namespace, piece.name)
        if searched_for:
            yield Label(Source(Category.LOADED_TOOLS, name or "Tool wrapper", server_group(name)))
            continue
        topic = f"tool.{piece.namespace or _DEFAULT_NAMESPACE}.{piece.name}" if piece.name else ""
        described = _exec_sections(_exec_description(item), topic) if name == _EXEC else ()
        yield Label(_declared(name or "Tool wrapper", topic), list(described))


def label_deferred(text: str) -> Label:
    """A deferred server costs the line that announces it."""
    source = kinds.SOURCES[kinds.DEFERRED_TOOLS]
    lines = [
        (Source(source.category, f"{line[1]} (deferred)", group, "", source.resent_as), line[0])
        for line in _LISTED_NAME.finditer(text)
        if (group := server_group(line[1]))
    ]
    return Label(source, lines)


def label_removal(text: str) -> Label:
    names = [line[1] for line in _LISTED_NAME.finditer(text)]
    topics = [f"tool.{name}" if "." in name else f"tool.{name}." for name in names]
    return Label(kinds.SOURCES[kinds.REMOVED_TOOLS], retires=topics)


def _declared(name: str, topic: str, group: str | None = None) -> Source:
    return Source(Category.TOOLS, name, group or server_group(name), topic, resent_as="tools")


def _exec_description(item: Json) -> str:
    for tool in map(object_of, list_of(item.get("tools"))):
        for leaf in (tool, *map(object_of, list_of(tool.get("tools")))):
            if leaf.get("name") == _EXEC and leaf.get("type") != "namespace":
                return text_of(leaf.get("description"))
    return ""


def _exec_sections(description: str, topic: str) -> Iterator[tuple[Source, str]]:
    for heading, following in pairwise([*_EXEC_HEADING.finditer(description), None]):
        assert heading is not None
        text = description[heading.start() : following.start() if following else None]
        if server := heading["server"]:
            yield _declared(f"{server} instructions", topic, server_group(server)), text
        else:
            yield _declared(heading["tool"] or "Types shared by MCP tools", topic), text
