"""The names that say nothing about a user: our own wording, and Codex's (0.45 to 0.177.3).

These are allow-lists. A name that is missing here is hidden, which is the safe way to be wrong.
"""

import re

from ctxleft.codex.labels import kinds
from ctxleft.window import sources as source

_OWN_LABELS = frozenset(
    {
        *(known.label for known in kinds.SOURCES.values()),
        *(known.label for known in vars(source).values() if isinstance(known, source.Source)),
        "Attached files",
        "Attached images",
        "Image captions",
        "Messages from other agents",
        "Output schema",
        "Overflow, never counted",
        "Progress notes",
        "Replies",
        "Request framing",
        "Tool wrapper",
        "Types shared by MCP tools",
        "Unmatched results",
    }
)
_SKILL_LIST = re.compile(r"Skills \([0-9]+\)")

BUILT_IN_TOOLS = frozenset(
    {
        "apply_patch",
        "close_agent",
        "create_goal",
        "exec",
        "exec_command",
        "get_goal",
        "grep_files",
        "image_generation",
        "js_repl",
        "list_dir",
        "list_mcp_resource_templates",
        "list_mcp_resources",
        "local_shell",
        "read_file",
        "read_mcp_resource",
        "request_permissions",
        "request_user_input",
        "resume_agent",
        "send_input",
        "shell",
        "shell_command",
        "spawn_agent",
        "tool_search",
        "update_goal",
        "update_plan",
        "view_image",
        "wait",
        "wait_agent",
        "web_search",
        "write_stdin",
    }
)

_VERSION = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+(-(alpha|beta)(\.[0-9]+)*)?")


def is_public_label(label: str) -> bool:
    return label in _OWN_LABELS or label in BUILT_IN_TOOLS or bool(_SKILL_LIST.fullmatch(label))


def is_public_version(version: str) -> bool:
    return bool(_VERSION.fullmatch(version))
