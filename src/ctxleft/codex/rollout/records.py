"""We read these fields from a rollout's lines. Decoding skips all others."""

from datetime import datetime
from typing import Any

import msgspec

from ctxleft.baseline.meter import Count, TokenUsage
from ctxleft.codex.home import ordinary_path
from ctxleft.codex.projects import remote_name

UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
LAST_SECOND = 10**10
NULL = msgspec.Raw(b"null")
# Lines of these types add nothing to a request by themselves (0.177.3).
IRRELEVANT_LINES = frozenset(
    """dynamic_tools_updated inter_agent_communication_metadata realtime_item retained_context
    security_risk_score world_state""".split()
)


class _Typed(msgspec.Struct):
    type: str = ""


class _Attribution(msgspec.Struct):
    turn_trigger: Any = None


class _ThreadSettings(msgspec.Struct):
    service_tier: Any = None
    model_provider_id: Any = None


class Heading(msgspec.Struct):
    """A heading is as much of a payload as it takes to decide what to do with it."""

    type: str = ""
    role: str | None = None
    model: str | None = None
    effort: Any = None
    cwd: Any = None
    thread_settings: _ThreadSettings | None = None
    turn_id: str | None = None
    started_at: Any = None
    turn_attribution: _Attribution | None = None
    call_id: str | None = None
    model_context_window: Count | None = None
    num_turns: Count = 0
    item: _Typed | None = None
    info: "UsageInfo | None" = None
    usage: TokenUsage | None = None
    response_id: str | None = None
    rate_limits: msgspec.Raw = NULL
    error: Any = None


class UsageInfo(msgspec.Struct):
    total_token_usage: TokenUsage
    last_token_usage: TokenUsage
    model_context_window: Count | None = None
    last_usage_includes_reasoning: bool | None = None


class _Metadata(msgspec.Struct):
    fallback_token_limit_override: Count | None = None
    sampled_through_sequence: int | None = None


class Line(msgspec.Struct):
    type: str
    payload: Heading
    timestamp: str | None = None
    ordinal: int | None = None
    metadata: _Metadata | None = None


class HistoryBase(msgspec.Struct):
    """A file with a base continues the start of another file."""

    thread_id: str
    end_byte_offset: Count | None = None
    end_ordinal_exclusive: Count | None = None


class Instructions(msgspec.Struct):
    text: str = ""
    provenance: _Typed | None = None

    @property
    def are_the_models(self) -> bool:
        """A user's own instructions are not the model's, nor are those of unstated origin."""
        return self.provenance is not None and self.provenance.type == "model"


class SessionMeta(msgspec.Struct):
    id: str
    cwd: str | None = None
    cli_version: str | None = None
    source: Any = None
    thread_source: str | None = None
    history_base: HistoryBase | None = None
    history_mode: Any = None
    forked_from_id: str | None = None
    subagent_history_start_ordinal: Any = None
    parent_thread_id: Any = None
    model_provider: Any = None
    git: Any = None
    creator_account_id: Any = None

    def __post_init__(self) -> None:
        self.cwd = self.cwd and ordinary_path(self.cwd)

    @property
    def remote(self) -> str | None:
        return remote_name(self.git.get("repository_url")) if isinstance(self.git, dict) else None

    @property
    def is_users(self) -> bool:
        """Sub-agents, reviewers and other threads that Codex starts by itself are not a user's."""
        started_by_codex = isinstance(self.source, dict) and "custom" not in self.source
        return not started_by_codex and self.thread_source not in ("subagent", "thread_title")

    @property
    def may_be_migrated(self) -> bool:
        """`codex migrate-rollouts` drops every `session_meta` but the first, and keeps the rest."""
        return self.history_mode == "paginated" and not self.history_base

    @property
    def may_open_with_copy(self) -> bool:
        """A migration sets a sub-agent's ordinal to the file's end, so its value is of no use."""
        is_heir = self.forked_from_id or self.subagent_history_start_ordinal
        return bool(is_heir) and not self.history_base

    @property
    def parent_id(self) -> str | None:
        """Returns the thread that started this sub-agent or reviewer."""
        spawner = self._subagent("thread_spawn", "parent_thread_id")
        return _first_text(spawner, self.parent_thread_id)

    @property
    def agent_name(self) -> str | None:
        """Returns a sub-agent's nickname, or else its job, such as "review"."""
        nickname = self._subagent("thread_spawn", "agent_nickname")
        return _first_text(nickname, self._subagent("other"), self._subagent())

    def _subagent(self, *keys: str) -> object:
        value = self.source
        for key in ("subagent", *keys):
            value = value.get(key) if isinstance(value, dict) else None
        return value


def seconds_of(timestamp: str | None) -> float | None:
    """Returns a line's time in seconds since 1970, if every system can give that a date."""
    try:
        seconds = datetime.fromisoformat(timestamp or "").timestamp()
    except (ValueError, OverflowError, OSError):
        return None
    return seconds if 0 <= seconds <= LAST_SECOND else None


def _first_text(*values: object) -> str | None:
    return next((value for value in values if value and isinstance(value, str)), None)


class Compaction(msgspec.Struct):
    message: str | None = None
    compaction_response_id: str | None = None
    replacement_history: msgspec.Raw = NULL


class _SessionMetaLine(msgspec.Struct):
    payload: SessionMeta


class _Instructions(msgspec.Struct):
    base_instructions: Instructions | None = None


class _InstructionsLine(msgspec.Struct):
    payload: _Instructions


class _CompactedLine(msgspec.Struct):
    payload: Compaction


class ItemLine(msgspec.Struct):
    payload: dict[str, Any]
    type: str = ""
    metadata: _Metadata | None = None


class _BareHeader(msgspec.Struct):
    id: str
    timestamp: str
    instructions: str | None


decode_bare_header = msgspec.json.Decoder(_BareHeader).decode
# Lax, for files that came through a tool which writes 7 as 7.0.
decode_line = msgspec.json.Decoder(Line, strict=False).decode
decode_item_line = msgspec.json.Decoder(ItemLine).decode


def is_irrelevant(line: bytes) -> bool:
    """Such a line is not damaged, whatever shape its payload has."""
    try:
        return msgspec.json.decode(line, type=_Typed).type in IRRELEVANT_LINES
    except UNDECODABLE:
        return False


def decode_session_meta(line: bytes) -> SessionMeta:
    return msgspec.json.decode(line, type=_SessionMetaLine).payload


def decode_instructions(line: bytes) -> Instructions:
    """Instructions share the line of `SessionMeta`, but stay out of it: the index holds that."""
    instructions = msgspec.json.decode(line, type=_InstructionsLine).payload.base_instructions
    return instructions or Instructions()


def decode_compaction(line: bytes) -> Compaction:
    return msgspec.json.decode(line, type=_CompactedLine).payload
