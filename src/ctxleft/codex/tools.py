"""Tools and their MCP servers are named wherever Codex declares or announces them (0.177.3)."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from ctxleft.codex import kinds
from ctxleft.tokens.pieces import Json, Piece, list_of, object_of, text_of
from ctxleft.tokens.tools import DEFAULT_NAMESPACE
from ctxleft.window.itemiser import Label
from ctxleft.window.parts import Category, NamedBy, Source

# Any other name may be the user's own, so an anonymous report hides it.
_BUILT_IN_TOOLS = frozenset(
    """apply_patch close_agent create_goal exec exec_command followup_task get_goal
    grep_files image_generation interrupt_agent js_repl list_agent_models list_agents
    list_dir list_mcp_resource_templates list_mcp_resources local_shell read_file
    read_mcp_resource request_permissions request_plugin_install request_user_input
    request_user_input_async resume_agent send_input send_message send_message_to_user_async
    shell shell_command spawn_agent tool_search update_goal update_plan view_image wait
    wait_agent wait_for_environment web_search write_stdin""".split()
)
_ONLY_IN_NAMESPACES = frozenset(
    """automation_update create_thread curr_time imagegen list_threads read_thread
    read_thread_terminal run send_message_to_thread set_thread_archived set_thread_pinned
    set_thread_title sleep""".split()
)
_BUILT_IN_NAMESPACES = frozenset(
    "clock codex_app collaboration goals image_gen message_user multi_agent_v1 web".split()
)
BUILT_IN_SERVERS = frozenset({"codex_tui"})

_MCP_NAME = re.compile(r"mcp__(.+?)(?:__|$)")
_EXEC = "exec"
# Inside `exec`: a tool, a server's own instructions, and the types that all MCP tools share.
_EXEC_HEADING = re.compile(
    r"^(?:### `(?P<tool>[\w.-]+)`|## (?P<server>mcp__\S+)$|Shared MCP Types:$)", re.MULTILINE
)
_LISTED_NAME = re.compile(r"^- ([\w.-]+).*\n?", re.MULTILINE)


def full_name(namespace: str, name: str) -> str:
    """Spells it as `exec` does, so that a tool has one name in every wire form."""
    if namespace in ("", DEFAULT_NAMESPACE):
        return name
    return f"{namespace.removesuffix('__')}__{name}" if name else namespace


def server_of(tool: str) -> str | None:
    server = _MCP_NAME.match(tool)
    return server[1] if server else None


def tool_source(category: Category, name: str) -> Source:
    """A piece without a name is the wrapper that all declarations share."""
    if not name:
        return Source(category, "Text around the tools")
    return Source(category, name, _named_by(name), server_of(name))


def _named_by(name: str) -> NamedBy:
    return NamedBy.CODEX if _is_built_in(name) else NamedBy.PROJECT


def _is_built_in(name: str) -> bool:
    namespace, _, tool = name.removeprefix("mcp__").partition("__")
    if namespace in (BUILT_IN_SERVERS if server_of(name) else _BUILT_IN_NAMESPACES):
        return not tool or tool in _BUILT_IN_TOOLS or tool in _ONLY_IN_NAMESPACES
    return name in _BUILT_IN_TOOLS


def label_declarations(item: Json, pieces: list[Piece]) -> Iterator[Label]:
    searched_for = item.get("type") == "tool_search_output"
    for piece in pieces:
        name = full_name(piece.namespace, piece.name)
        if searched_for:
            yield Label(tool_source(Category.LOADED_TOOLS, name))
            continue
        topic = f"tool.{piece.namespace or DEFAULT_NAMESPACE}.{piece.name}" if piece.name else ""
        described = _exec_sections(_exec_description(item), topic) if name == _EXEC else ()
        yield Label(_declared(tool_source(Category.TOOLS, name), topic), list(described))


def label_deferred(text: str) -> Label:
    """A deferred server costs the line that announces it."""
    source = kinds.SOURCES[kinds.DEFERRED_TOOLS]
    lines = [
        (replace(source, name=line[1], named_by=_named_by(line[1]), server=server), line[0])
        for line in _LISTED_NAME.finditer(text)
        if (server := server_of(line[1]))
    ]
    return Label(source, lines)


def label_removal(text: str) -> Label:
    names = [line[1] for line in _LISTED_NAME.finditer(text)]
    topics = [f"tool.{name}" if "." in name else f"tool.{name}." for name in names]
    return Label(kinds.SOURCES[kinds.REMOVED_TOOLS], retires=topics)


def _declared(source: Source, topic: str) -> Source:
    return replace(source, topic=topic, resent_as="tools")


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
            source = replace(tool_source(Category.TOOLS, server), name=f"{server} instructions")
        elif heading["tool"]:
            source = tool_source(Category.TOOLS, heading["tool"])
        else:
            source = Source(Category.TOOLS, "Types shared by MCP tools")
        yield _declared(source, topic), text
