"""Codex injects these kinds of context as messages, in 0.45 to 0.177.3. The set is open.

From 0.150 each part of a message names its kind. Older files, and requests to custom providers,
have only the words that the text opens with.

A kind is set-up, which is fixed, or conversation, or else fixed only as part of a window's opening.
"""

from typing import NamedTuple

from msgspec.structs import replace

from ctxleft.tokens.pieces import Json
from ctxleft.window.parts import BASE_INSTRUCTIONS, SUMMARY, Category, Source

METADATA = "internal_chat_message_metadata_passthrough"

USER_TEXT = "user.text"
AGENTS_MD = "agents_md.instructions"
SKILL_LIST = "host_skills.instructions"
INVOKED_SKILL = "skills.selected_skill_instructions"
DEFERRED_TOOLS = "tools.deferred_namespaces"
REMOVED_TOOLS = "tools.removed_definition"
DEVELOPER = "generic.developer_instructions"
HOOK_CONTEXT = "hooks.additional_context"
HEARTBEAT = "user.heartbeat"
BASE = "model.base_instructions"
SUMMARY_TEXT = "compaction.summary"
# Codex states no kind for these two, so the names are ours.
UNMARKED = "unmarked.developer"
COMMAND_SESSIONS = "exec.command_sessions"
HOOK_PROMPT = "hooks.prompt"


def _setup(category: Category, name: str, *, replaces: bool = False) -> Source:
    """The kind is part of the opening context, which returns after every compaction."""
    return Source(category, name, topic=name if replaces else "", resent_as=name)


def injected(name: str) -> Source:
    """The kind is conversation that Codex, a hook or a client wrote."""
    return Source(Category.INJECTED, name)


GOAL = injected("Goal prompts")
CLIENT_CONTEXT = injected("Context from your editor or app")
AGENT_MESSAGES = injected("Messages from other agents")
_SKILLS = _setup(Category.SKILLS, "Skills")
_SUBAGENTS = _setup(Category.ENVIRONMENT, "Sub-agent instructions")
_ENVIRONMENT = _setup(Category.ENVIRONMENT, "Environment context")
_PLUGINS = _setup(Category.PLUGINS, "Plugins")
_TOOL_NOTICE = Source(Category.TOOLS, "Notices of tool changes")
_SWITCHED = Source(
    Category.INSTRUCTIONS, "Instructions after a model switch", topic=BASE_INSTRUCTIONS.topic
)
_REMINDER = injected("Reminders")
_MEDIA_NOTICE = injected("Notices about images and audio")
_VOICE = injected("Voice conversation")

SOURCES: dict[str, Source] = {
    BASE: BASE_INSTRUCTIONS,
    "model_switch.instructions": _SWITCHED,
    "model.instructions": _SWITCHED,
    DEVELOPER: _setup(Category.ENVIRONMENT, "Developer instructions"),
    "managed_config.developer_instructions": _setup(Category.ENVIRONMENT, "Managed instructions"),
    AGENTS_MD: _setup(Category.AGENTS_MD, "AGENTS.md", replaces=True),
    SKILL_LIST: _SKILLS,
    "skills.catalog": _SKILLS,
    "skills.instructions": _SKILLS,
    "plugins.usage_instructions": _PLUGINS,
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
    "multi_agent.role": _SUBAGENTS,
    "multi_agent.usage_hint": _SUBAGENTS,
    "multi_agent.mode_instructions": _SUBAGENTS,
    "multi_agent.model_catalog": _SUBAGENTS,
    "multi_agent.model_catalog_change": _SUBAGENTS,
    "git_attribution.instructions": _setup(Category.ENVIRONMENT, "Git attribution"),
    "guardian.policy": _setup(Category.ENVIRONMENT, "Approval policy"),
    "network_proxy.rule_saved": Source(Category.ENVIRONMENT, "Approved network rules"),
    DEFERRED_TOOLS: replace(_setup(Category.TOOLS, "List of on-demand tools"), deferred=True),
    "tools.incremental_update": _TOOL_NOTICE,
    REMOVED_TOOLS: _TOOL_NOTICE,
    # Reports of events are conversation.
    INVOKED_SKILL: injected("Skill"),
    "plugins.instructions": injected("Mentioned plugins"),
    SUMMARY_TEXT: SUMMARY,
    "compaction.auto_fallback_prompt": _REMINDER,
    "multi_agent.subagent_notification": Source(Category.TOOL_RESULTS, "Sub-agent notifications"),
    "shell.user_command": Source(Category.TOOL_RESULTS, "Your shell commands"),
    "generic.turn_aborted": injected("Interruptions"),
    "generic.user_action": injected("Reviews and other actions"),
    "generic.content_filter_guidance": injected("Content filter notices"),
    COMMAND_SESSIONS: injected("Lists of running commands"),
    HOOK_PROMPT: injected("Prompts from Stop hooks"),
    HEARTBEAT: injected("Scheduled prompts"),
    "user.goal": GOAL,
    "user.goal.omitted": GOAL,
    "persistent_mode.turn_budget": _REMINDER,
    "guardian.approved_action": injected("Approval reviews"),
}

# Any other kind of these families is conversation.
_FAMILIES = {
    "goal": GOAL,
    "additional_content": CLIENT_CONTEXT,
    "agent_message_board": AGENT_MESSAGES,
    "realtime_conversation": _VOICE,
    "images": _MEDIA_NOTICE,
    "audio": _MEDIA_NOTICE,
    "current_time": _REMINDER,
    "rollout_budget": _REMINDER,
}


class Placed(NamedTuple):
    """A kind that does not say whether it will come again has these two sources."""

    in_opening: Source
    later: Source


def _placed(name: str) -> Placed:
    return Placed(Source(Category.ENVIRONMENT, name), injected(name))


HOOKS = _placed("Context from hooks")
_UNKNOWN = _placed("Other context")
_PLACED = {
    HOOK_CONTEXT: HOOKS,
    UNMARKED: Placed(SOURCES[DEVELOPER], injected("Developer messages")),
}
_PLACED_FAMILIES = {
    "guardian": _placed("Approval reviews"),
    "reviewer": _placed("Approval reviews"),
    "token_budget": _placed("Context window notes"),
    "notes": _placed("Context window notes"),
    "multi_agent": _placed("Notes on sub-agents"),
}

# A user may type anything, so a marker counts only in the role that Codex sends it in.
_EVENT_MARKERS = {
    "<turn_aborted>": "generic.turn_aborted",
    "<subagent_notification>": "multi_agent.subagent_notification",
    "<agent_message_board_notification>": "agent_message_board.notification",
    '<codex_internal_context source="goal"': "goal.internal_context",
    "<codex_internal_context": "extension.internal_context",
    "<user_verification_notice>": "user_verification.notice",
    "<side_conversation>": "side_conversation.boundary",
    "<goal_context>": "goal.internal_context",
    "<external_": "additional_content.external",
}
_MARKERS = {
    "user": _EVENT_MARKERS
    | {
        "# AGENTS.md instructions": AGENTS_MD,
        "<user_instructions>": AGENTS_MD,
        "<environment_context>": "environments.environment_context",
        "<recommended_plugins>": "plugins.recommendations",
        "<hook_prompt": HOOK_PROMPT,
        "<heartbeat>": HEARTBEAT,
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
        "<catalog_apps_instructions>": "apps.instructions",
        "<app-context>": "app.context",
        "## Memory": "memories.instructions",
        "<multi_agent_role>": "multi_agent.role_instructions",
        "You are `/root": "multi_agent.usage_hint",
        "<multi_agent_mode>": "multi_agent.mode_instructions",
        "<model_switch>": "model_switch.instructions",
        "<model_instructions>": "model.instructions",
        "<model_catalog>": "multi_agent.model_catalog",
        "<model_catalog_change>": "multi_agent.model_catalog_change",
        "<managed_developer_instructions>": "managed_config.developer_instructions",
        "<environments_instructions>": "environments.instructions",
        "<persistent_mode>": "persistent_mode.instructions",
        "<git_attribution>": "git_attribution.instructions",
        "<command_sessions>": COMMAND_SESSIONS,
        "<content_filter_guidance>": "generic.content_filter_guidance",
        "<image_resize_notice>": "images.resize_notice",
        "<current_time_": "current_time.reminder",
        "<context_window_reminder>": "token_budget.reminder",
        "<token_budget>": "token_budget.context_window",
        "<context_window": "token_budget.context_window",
        "<rollout_budget>": "rollout_budget.remaining_tokens",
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
    return USER_TEXT if role == "user" else UNMARKED


def is_users(kind: str) -> bool:
    return kind.startswith("user.") and kind not in SOURCES


def source_of(kind: str) -> Source | Placed:
    if known := SOURCES.get(kind) or _PLACED.get(kind):
        return known
    if kind.endswith("reminder"):
        return _REMINDER
    family = kind.partition(".")[0]
    return _FAMILIES.get(family) or _PLACED_FAMILIES.get(family, _UNKNOWN)


def message_of(kind: str, role: str, text: str) -> Json:
    """Makes a message that states its kind, for text that Codex keeps outside its items."""
    return {
        "type": "message",
        "role": role,
        "content": [{"type": "input_text", "text": text}],
        METADATA: {"content_item_kinds": [kind]},
    }
