"""The translator turns a thread's lines into events, one line at a time."""

import zlib
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from ctxleft.codex.home import ordinary_path
from ctxleft.codex.rollout import items
from ctxleft.codex.rollout.copies import Copy
from ctxleft.codex.rollout.lines import lines_at
from ctxleft.codex.rollout.records import (
    IRRELEVANT_LINES,
    NULL,
    UNDECODABLE,
    Compaction,
    Heading,
    Instructions,
    Line,
    SessionMeta,
    decode_compaction,
    decode_instructions,
    decode_session_meta,
)
from ctxleft.codex.rollout.refusals import refusal_in
from ctxleft.codex.rollout.sending import RESULT_TYPES, aborted_result, sent_instructions
from ctxleft.codex.rollout.usage import UsageLines, quota_readings
from ctxleft.codex.rollout.uses import reported_use
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import list_of, object_of, text_of
from ctxleft.window import events as ev
from ctxleft.window.parts import Place

_AGENT_MESSAGE = Heading("agent_message")
_IMPORTED_TURN = "external-import-"
_TASK_STARTS = ("task_started", "turn_started")
_SIZED_BY_SERVER = ("web_search_call", "additional_tools")
_MODEL = ev.Author.MODEL  # Looking up an enum's member is slow, and every item needs this one.


class Translator(msgspec.Struct):
    """A translator holds no text, so the index can keep one that stands at a compaction."""

    gives_items: bool = True
    """A reader of the requests alone is spared most events."""
    meta: SessionMeta | None = None
    """The latest file's first one is kept. Any that follow it are copies of its parents'."""
    setup: ev.Configured = ev.Configured()
    effort: str | None = None
    service_tier: str | None = None
    """Effort and tier stay out of `setup`, since neither changes the fixed cost."""
    cwd: str | None = None
    in_parents_file: bool = False
    in_own_file: bool = True
    timestamp: str | None = None
    started_at: dict[str, str | None] = {}
    """Each thread that has been seen began at this time."""
    damaged: int = 0
    unknown: int = 0
    _usage: UsageLines = msgspec.field(default_factory=UsageLines)
    _begun: bool = False
    _copy: Copy | None = None
    _first_turn_id: str | None = None
    _turn_id: str = ""
    _in_task: bool = False
    _answered: bool = False
    _last_reply: Place | None = None
    """The latest item is here, if the model wrote it."""
    _open_calls: dict[str, tuple[str, Place]] = {}
    """Each call that has no result yet has its type and place here, by its id."""
    _meta_place: Place = Place("", 0)
    _instructions_checksum: int = 0
    _reported_last: bool = False

    @property
    def inherited(self) -> bool:
        return self.in_parents_file or self._copy is not None

    def start_file(self, *, inherited: bool, is_own: bool = True) -> None:
        self.meta, self.in_parents_file, self.in_own_file = None, inherited, is_own
        self._begun, self._copy, self._first_turn_id = False, None, None

    def translate(self, line: Line, text: bytes, place: Place) -> Sequence[ev.Event]:
        self.timestamp = line.timestamp or self.timestamp
        turn = line.payload if line.type == "event_msg" and self._is_turn(line.payload) else None
        if not (turn or self._copy):
            return self._line(line, text, place)
        return [*self._follow_copy(turn), *self._line(line, text, place)]

    def _line(self, line: Line, text: bytes, place: Place) -> Sequence[ev.Event]:
        try:
            match line.type:
                case "response_item":
                    return self._item(line.payload, line, text, place)
                case "event_msg":
                    return self._event(line.payload, text)
                case "token_usage_record" if line.payload.usage:
                    return self._noting_reports(
                        self._usage.record(
                            line.payload.usage,
                            line.payload.response_id,
                            answered=self._answered,
                            inherited=self.inherited,
                        )
                    )
                case "turn_context":
                    self.effort = text_of(line.payload.effort) or None
                    model = line.payload.model or self.setup.model
                    return self._move(line.payload.cwd) + self._configure(model=model)
                case "dynamic_tools_updated":
                    self.setup = replace(self.setup, tool_updates=self.setup.tool_updates + 1)
                    return [self.setup]
                case "compacted":
                    return [self._compacted(decode_compaction(text), place)]
                case "session_meta":
                    return self._session(
                        decode_session_meta(text), decode_instructions(text), place
                    )
                case items.AGENT_MESSAGE_LINE:
                    return self._item(_AGENT_MESSAGE, line, text, place)
                case kind:
                    self.unknown += kind not in IRRELEVANT_LINES
        except UNDECODABLE:
            self.damaged += 1
        return ()

    def _item(self, item: Heading, line: Line, text: bytes, place: Place) -> Sequence[ev.Event]:
        author = _MODEL if item.role == "assistant" else items.AUTHORS.get(item.type)
        if author is None:
            self.unknown += item.type not in items.NEVER_SENT
            return ()
        if item.call_id and item.type in RESULT_TYPES:
            self._open_calls[item.call_id] = item.type, place
        elif item.call_id:
            self._open_calls.pop(item.call_id, None)
        self._begun, self._answered = True, author is _MODEL
        self._reported_last = self._reported_last and self._answered
        self._last_reply = place if self._answered else None
        if not self.gives_items:
            return ()
        load, needs_count = partial(items.load_item, text), item.type in _SIZED_BY_SERVER
        sampled_through = line.metadata.sampled_through_sequence if line.metadata else None
        states_limit = line.metadata and line.metadata.fallback_token_limit_override
        may_be_cut = item.type.endswith("_call_output") and not states_limit
        cut_at = partial(items.read_result, place) if may_be_cut else None
        size, at = len(text), self.timestamp
        return (ev.Appended(author, load, place, size, needs_count, sampled_through, cut_at, at),)

    def _event(self, event: Heading, text: bytes) -> Sequence[ev.Event]:
        if self._is_turn(event):
            return self._turn(event)
        match event.type:
            case "token_count":
                # Codex gives a session that it imports from another agent a count of its own.
                is_asked = bool(self.setup.model) and not self._turn_id.startswith(_IMPORTED_TURN)
                answered, events = self._answered and self._in_task and is_asked, []
                if event.info:
                    events = self._usage.count(
                        event.info, inherited=self.inherited, answered=answered
                    )
                if self.in_own_file and not self.inherited:
                    events += quota_readings(event.rate_limits, self.timestamp)
                return self._noting_reports(events)
            case "mcp_tool_call_end":
                return self._server_used(text)
            case "item_completed" if event.item and event.item.type == "McpToolCall":
                return self._server_used(text)
            case "item_completed" if event.item and event.item.type == "CommandExecution":
                return (ev.Ran(partial(items.load_command, text), len(text)),)
            case "task_complete" | "turn_complete" | "turn_aborted":
                self._in_task = False
                return refusal_in(event.error, self.setup.model)
            case "thread_settings_applied" if event.thread_settings:
                self.service_tier = text_of(event.thread_settings.service_tier) or None
                if provider := text_of(event.thread_settings.model_provider_id):
                    self._usage.provider = provider
            case "thread_rolled_back":
                return (*self._abort_open_calls(), ev.RolledBack(event.num_turns))
        return ()

    def _server_used(self, line: bytes) -> list[ev.Event]:
        return [ev.Used(reported_use(line))] if self.in_own_file else []

    def _move(self, cwd: object) -> list[ev.Event]:
        before, self.cwd = self.cwd, ordinary_path(text_of(cwd)) or self.cwd
        return [ev.Moved(self.cwd)] if self.cwd and self.cwd != before else []

    def _noting_reports(self, events: list[ev.Event]) -> list[ev.Event]:
        if events and isinstance(events[0], ev.Reported):
            self._answered, self._reported_last = False, True
            events[0] = self._as_made_now(events[0])
        return events

    def _as_made_now(self, report: ev.Reported) -> ev.Reported:
        return replace(
            report,
            at=self.timestamp,
            effort=self.effort,
            service_tier=self.service_tier,
            is_own=self.in_own_file and not report.inherited,
        )

    def _is_turn(self, event: Heading) -> bool:
        """Old files mark a turn only by the user's message."""
        if event.type == "item_completed" and event.item:
            return event.item.type == "UserMessage" and not self._in_task
        return event.type in _TASK_STARTS or (event.type == "user_message" and not self._in_task)

    def _turn(self, event: Heading) -> list[ev.Event]:
        self._in_task, self._turn_id = event.type in _TASK_STARTS, event.turn_id or ""
        self._usage.rest()
        self._answered = self._reported_last = False
        trigger = event.turn_attribution and event.turn_attribution.turn_trigger
        started = ev.TurnStarted(
            in_new_process=trigger == "exec", at=self.timestamp, follows_message=not self._in_task
        )
        return [*self._abort_open_calls(), started, *self._usage.window(event.model_context_window)]

    def _follow_copy(self, turn: Heading | None) -> list[ev.Event]:
        """Where a copy ends, the thread's own directory and instructions take over."""
        if self.meta is None:
            return []
        if turn and turn.type in _TASK_STARTS and turn.turn_id and self.meta.may_be_migrated:
            # A file that was joined from a thread and its fork goes back to its first turn.
            if turn.turn_id == self._first_turn_id and not self._in_task:
                self._copy = Copy.after(self._turn_id, self.timestamp)
                return [self._restart(), *self._adopt_again(self.meta)]
            self._first_turn_id = self._first_turn_id or turn.turn_id
        if not (self._copy and self._copy.ends_at(self.timestamp, turn)):
            return []
        self._copy = None
        return self._adopt_again(self.meta)

    def _abort_open_calls(self) -> list[ev.Event]:
        """A crash leaves calls without results, and so does a sub-agent's copy of its parent."""
        calls, self._open_calls = self._open_calls, {}
        return [
            ev.Appended(ev.Author.TOOL, partial(aborted_result, kind, call), replace(place, item=1))
            for call, (kind, place) in calls.items()
        ]

    def _session(
        self, meta: SessionMeta, instructions: Instructions, place: Place
    ) -> list[ev.Event]:
        repeated = meta.id in self.started_at
        self.started_at.setdefault(meta.id, self.timestamp)
        if self.meta is None:
            return self._open(meta, instructions, place)
        if not self._begun and meta.id != self.meta.id:
            self._copy = Copy.after(self.meta.id, self.timestamp)
            return self._adopt(meta, instructions)
        if repeated:
            return self._adopt(meta, instructions) if meta.id == self.meta.id else []
        self.start_file(inherited=False, is_own=self.in_own_file)
        return [self._restart(), *self._open(meta, instructions, place)]

    def _open(self, meta: SessionMeta, instructions: Instructions, place: Place) -> list[ev.Event]:
        self.meta, self._meta_place = meta, place
        self._copy = Copy.after(meta.id, self.timestamp) if meta.may_open_with_copy else None
        return self._adopt(meta, instructions)

    def _restart(self) -> ev.Restarted:
        self._open_calls.clear()
        self._usage, self._instructions_checksum = UsageLines(), 0
        self.effort = self.service_tier = None
        return ev.Restarted()

    def _adopt_again(self, meta: SessionMeta) -> list[ev.Event]:
        ((_, line),) = lines_at(self._meta_place.path, [self._meta_place.offset])
        return self._adopt(meta, decode_instructions(line))

    def _adopt(self, meta: SessionMeta, stored: Instructions) -> list[ev.Event]:
        self._usage.provider = text_of(meta.model_provider)
        events = self._move(meta.cwd)
        events += self._configure(codex_version=meta.cli_version or self.setup.codex_version)
        instructions = sent_instructions(stored, self.setup.codex_version)
        checksum = zlib.crc32(instructions.encode())
        if instructions and checksum != self._instructions_checksum:
            self._instructions_checksum = checksum
            events.append(ev.Instructed(instructions))
        return events

    def _configure(self, **changes: str) -> list[ev.Event]:
        before, self.setup = self.setup, replace(self.setup, **changes)
        return [] if self.setup == before else [self.setup]

    def _compacted(self, compaction: Compaction, place: Place) -> ev.Compacted:
        by_last_request = self._reported_last and self._was_written_by_last_request(compaction)
        self._begun, self._reported_last, self._last_reply = True, False, None
        self._open_calls.clear()
        report = self._usage.take_unreported(inherited=self.inherited)
        return ev.Compacted(
            history=partial(items.load_history, compaction),
            place=place,
            replaces_all=compaction.replacement_history != NULL,
            by_last_request=by_last_request,
            report=report and self._as_made_now(report),
        )

    def _was_written_by_last_request(self, compaction: Compaction) -> bool:
        """Only a local compaction has a message: the model's last reply, behind a preamble."""
        if not compaction.message:
            return False
        if self._last_reply is None:
            return True  # Old versions do not store that reply.
        try:
            ((_, last),) = items.read_items([self._last_reply])
        except CtxleftError:
            return False
        reply = "".join(
            text_of(object_of(part).get("text")) for part in list_of(last.get("content"))
        ).strip()
        named = compaction.compaction_response_id
        return bool(named and named == self._usage.response_id) or (
            bool(reply) and compaction.message.strip().endswith(reply)
        )
