"""The context that Codex injects as messages. Seen in 0.45 to 0.177.3; the set is open.

From 0.150 each part of a message names its kind. Older files, and requests to custom providers,
have only the words that the text opens with.
"""

from msgspec.structs import replace

from ctxleft.tokens.pieces import Json
from ctxleft.window.parts import BASE_INSTRUCTIONS, SUMMARY, Category, NamedBy, Source

METADATA = "internal_chat_message_metadata_passthrough"

USER_TEXT = "user.text"
AGENTS_MD = "agents_md.instructions"
SKILL_LIST = "host_skills.instructions"
INVOKED_SKILL = "skills.selected_skill_instructions"
DEFERRED_TOOLS = "tools.deferred_namespaces"
REMOVED_TOOLS = "tools.removed_definition"
DEVELOPER = "generic.developer_instructions"
BASE = "model.base_instructions"
SUMMARY_TEXT = "compaction.summary"


def _setup(category: Category, name: str, *, replaces: bool = False) -> Source:
    """Part of the opening context, which returns after every compaction."""
    return Source(category, name, topic=name if replaces else "", resent_as=name)


_SKILLS = _setup(Category.SKILLS, "Skills")
_SUBAGENTS = _setup(Category.ENVIRONMENT, "Sub-agent instructions")
_ENVIRONMENT = _setup(Category.ENVIRONMENT, "Environment context")
_PLUGINS = _setup(Category.PLUGINS, "Plugins")
_TOOL_NOTICE = Source(Category.TOOLS, "Notices of tool changes")
_REMINDER = Source(Category.USER, "Reminders")

SOURCES: dict[str, Source] = {
    BASE: BASE_INSTRUCTIONS,
    "model_switch.instructions": Source(
        Category.INSTRUCTIONS, "Instructions after a model switch", topic=BASE_INSTRUCTIONS.topic
    ),
    DEVELOPER: _setup(Category.ENVIRONMENT, "Developer instructions"),
    "managed_config.developer_instructions": _setup(Category.ENVIRONMENT, "Managed instructions"),
    AGENTS_MD: _setup(Category.AGENTS_MD, "AGENTS.md", replaces=True),
    SKILL_LIST: _SKILLS,
    "skills.catalog": _SKILLS,
    "plugins.usage_instructions": _PLUGINS,
    "plugins.instructions": Source(Category.PLUGINS, "Mentioned plugins"),
    "plugins.recommendations": _setup(Category.PLUGINS, "Recommended plugins"),
    "apps.instructions": _setup(Category.PLUGINS, "Apps"),
    "environments.environment_context": _ENVIRONMENT,
    "environments.instructions": _ENVIRONMENT,
    "permissions.instructions": _setup(Category.ENVIRONMENT, "Permissions", replaces=True),
    "permissions.approved_command_prefix_saved": Source(Category.ENVIRONMENT, "Approved commands"),
    "memories.instructions": _setup(Category.ENVIRONMENT, "Memories"),
    "collaboration_mode.instructions": _setup(
        Category.ENVIRONMENT, "Collaboration mode", replaces=True
    ),
    "persistent_mode.instructions": _setup(Category.ENVIRONMENT, "Persistent mode"),
    "personality.instructions": _setup(Category.ENVIRONMENT, "Personality", replaces=True),
    "app.context": _setup(Category.ENVIRONMENT, "Desktop app context"),
    "multi_agent.role_instructions": _SUBAGENTS,
    "multi_agent.usage_hint": _SUBAGENTS,
    "multi_agent.mode_instructions": _SUBAGENTS,
    "hooks.additional_context": Source(Category.ENVIRONMENT, "Context from hooks"),
    "realtime_conversation.instructions": Source(Category.ENVIRONMENT, "Voice conversation"),
    DEFERRED_TOOLS: replace(_setup(Category.TOOLS, "List of deferred tools"), deferred=True),
    "tools.incremental_update": _TOOL_NOTICE,
    REMOVED_TOOLS: _TOOL_NOTICE,
    # Reports of events are conversation.
    INVOKED_SKILL: Source(Category.USER, "Skill"),
    SUMMARY_TEXT: SUMMARY,
    "multi_agent.subagent_notification": Source(Category.TOOL_RESULTS, "Sub-agent notifications"),
    "shell.user_command": Source(Category.TOOL_RESULTS, "Your shell commands"),
    "generic.turn_aborted": Source(Category.USER, "Interruptions"),
    "generic.user_action": Source(Category.USER, "Reviews and other actions"),
    "images.resize_notice": _REMINDER,
    "token_budget.reminder": _REMINDER,
    "rollout_budget.reminder": _REMINDER,
    "current_time.reminder": _REMINDER,
}

# A user may type anything, so a marker counts only in the role that Codex sends it in.
_EVENT_MARKERS = {
    "<turn_aborted>": "generic.turn_aborted",
    "<subagent_notification>": "multi_agent.subagent_notification",
}
_MARKERS = {
    "user": _EVENT_MARKERS
    | {
        "# AGENTS.md instructions": AGENTS_MD,
        "<user_instructions>": AGENTS_MD,
        "<environment_context>": "environments.environment_context",
        "<recommended_plugins>": "plugins.recommendations",
        "<skill>": INVOKED_SKILL,
        "<user_shell_command>": "shell.user_command",
        "<user_action>": "generic.user_action",
        "Another language model started": SUMMARY_TEXT,
    },
    "developer": _EVENT_MARKERS
    | {
        "<permissions instructions>": "permissions.instructions",
        "Approved command prefix saved": "permissions.approved_command_prefix_saved",
        "<skills_instructions>": SKILL_LIST,
        "<plugins_instructions>": "plugins.usage_instructions",
        "Capabilities from the `": "plugins.instructions",
        "<apps_instructions>": "apps.instructions",
        "<app-context>": "app.context",
        "## Memory": "memories.instructions",
        "<multi_agent_role>": "multi_agent.role_instructions",
        "You are `/root": "multi_agent.usage_hint",
        "<multi_agent_mode>": "multi_agent.mode_instructions",
        "<model_switch>": "model_switch.instructions",
        "<collaboration_mode>": "collaboration_mode.instructions",
        "<personality_spec>": "personality.instructions",
        "<realtime_conversation>": "realtime_conversation.instructions",
        "<tools>": DEFERRED_TOOLS,
        "This is an incremental tools": "tools.incremental_update",
        "The following tools are no": REMOVED_TOOLS,
        "The following namespaces are no": REMOVED_TOOLS,
    },
}


def kind_by_marker(role: str, text: str) -> str:
    opening = text[:200].lstrip()
    for marker, kind in _MARKERS["user" if role == "user" else "developer"].items():
        if opening.startswith(marker):
            return kind
    return USER_TEXT if role == "user" else DEVELOPER


def source_of(kind: str) -> Source:
    if kind in SOURCES:
        return SOURCES[kind]
    if kind.endswith(".reminder"):
        return _REMINDER
    return Source(Category.ENVIRONMENT, kind[:80], NamedBy.PROJECT)


def message_of(kind: str, role: str, text: str) -> Json:
    """A message that states its kind, for text that Codex keeps outside its items."""
    return {
        "type": "message",
        "role": role,
        "content": [{"type": "input_text", "text": text}],
        METADATA: {"content_item_kinds": [kind]},
    }
