"""Asks Codex's app-server, and reads its command line and notifications, as of 0.177.3."""

import queue
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from ctxleft.baseline.meter import Count, TokenUsage
from ctxleft.codex.process import command_for, started
from ctxleft.codex.rollout.records import UsageInfo
from ctxleft.codex.routing import read_arguments
from ctxleft.errors import CtxleftError
from ctxleft.version import __version__

_Result = TypeVar("_Result")
_QUESTION_ID = 2
_ANSWER_SECONDS = 8.0
_USAGE_UPDATED = "thread/tokenUsage/updated"
_IS_IN_TURN_AFTER = {"turn/started": True, "turn/completed": False}
_UNDECODABLE = (ValueError, RecursionError)

_STDIO = "stdio://"
_ONLY_PRINT = {"generate-ts", "generate-json-schema", "help", "-h", "--print-startup-config"}
_SHARED_DAEMON = ("daemon", "proxy")


def serves_stdio(words: Sequence[str]) -> bool:
    """Some arguments only print something. A server that we could not relay is refused."""
    arguments = read_arguments(words)
    if (command := arguments.first_operand) in _SHARED_DAEMON:
        raise CtxleftError(
            f"Codex's shared daemon cannot be relayed: run `codex app-server {command}` itself"
        )
    if (transport := arguments.options.get("--listen")) and transport != _STDIO:
        raise CtxleftError(f"only {_STDIO} can be relayed, not --listen {transport}")
    return _ONLY_PRINT.isdisjoint([*arguments.operands, *arguments.options])


class _Failure(msgspec.Struct):
    message: str


class _Reply(msgspec.Struct):
    id: object = None
    method: str | None = None
    result: object = None
    error: _Failure | None = None


def ask_server(
    binary: Path, method: str, params: object, result: type[_Result], options: Sequence[str] = ()
) -> _Result:
    """No thread is opened, so no hook or MCP server starts, and nothing reaches a model."""
    client = {"name": "ctxleft", "version": __version__}
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": client}},
        {"method": "initialized"},
        {"id": _QUESTION_ID, "method": method, "params": params},
    ]
    replies: queue.SimpleQueue[_Reply | None] = queue.SimpleQueue()
    with started(command_for(binary, ["app-server", *options]), converses=True) as child:
        questions, answers = child.process.stdin, child.process.stdout
        assert questions and answers
        threading.Thread(target=_listen, args=(answers, replies), daemon=True).start()
        # The server ends when its input does, even with a question open.
        with questions:
            with suppress(OSError):
                questions.write(msgspec.json.Encoder().encode_lines(messages))
            try:
                reply = replies.get(timeout=_ANSWER_SECONDS)
            except queue.Empty:
                raise CtxleftError(f"Codex gave no answer in {_ANSWER_SECONDS:g} seconds") from None
        if not reply:
            raise CtxleftError(f"Codex ended without an answer: {child.reason()}")
    if reply.error:
        raise CtxleftError(" ".join(reply.error.message.split()))
    try:
        return msgspec.convert(reply.result, result)
    except msgspec.ValidationError as error:
        raise CtxleftError(f"Codex's answer cannot be read: {error}") from error


def _listen(answers: IO[bytes], replies: "queue.SimpleQueue[_Reply | None]") -> None:
    with answers:
        for line in answers:
            with suppress(*_UNDECODABLE):
                reply = msgspec.json.decode(line, type=_Reply)
                if reply.id == _QUESTION_ID and not reply.method:
                    replies.put(reply)
    replies.put(None)


class _Breakdown(msgspec.Struct, rename="camel"):
    total_tokens: Count
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_output_tokens: Count = 0


class _Figures(msgspec.Struct, rename="camel"):
    total: _Breakdown
    last: _Breakdown
    model_context_window: Count | None = None


class _Params(msgspec.Struct, rename="camel"):
    thread_id: str
    token_usage: msgspec.Raw = msgspec.Raw()


class _Message(msgspec.Struct):
    method: str
    params: _Params


def turn_change(line: bytes) -> tuple[str, bool] | None:
    """Returns the thread whose turn this line starts (True) or ends (False), if any."""
    if b'"turn/' not in line:
        return None
    try:
        message = msgspec.json.decode(line, type=_Message)
    except _UNDECODABLE:
        return None
    in_turn = _IS_IN_TURN_AFTER.get(message.method)
    return None if in_turn is None else (message.params.thread_id, in_turn)


class UsageNotification(msgspec.Struct, frozen=True):
    line: bytes
    thread_id: str
    token_usage: bytes
    """The `tokenUsage` object is kept as the line spells it."""
    field_names: frozenset[str]

    @classmethod
    def parse(cls, line: bytes) -> "UsageNotification | None":
        """Any other kind of line gives None."""
        if b'"tokenUsage"' not in line:
            return None
        try:
            message = msgspec.json.decode(line, type=_Message)
            token_usage = bytes(message.params.token_usage)
            names = frozenset(msgspec.json.decode(token_usage, type=dict[str, msgspec.Raw]))
        except _UNDECODABLE:
            return None
        if message.method != _USAGE_UPDATED:
            return None
        return cls(line, message.params.thread_id, token_usage, names)

    def usage(self) -> UsageInfo:
        """Returns the figures in the shape that a rollout gives them."""
        figures = msgspec.json.decode(self.token_usage, type=_Figures)
        return UsageInfo(
            total_token_usage=TokenUsage(**msgspec.structs.asdict(figures.total)),
            last_token_usage=TokenUsage(**msgspec.structs.asdict(figures.last)),
            model_context_window=figures.model_context_window,
        )

    def line_with(self, fields: Mapping[str, object]) -> bytes:
        """Splices `fields` into `tokenUsage`, so that Codex's own bytes and fields all stay."""
        new = {name: value for name, value in fields.items() if name not in self.field_names}
        members = msgspec.json.encode(new)[1:-1]
        comma = b"," if new and self.field_names else b""
        start = self.line.index(self.token_usage, self.line.index(b'"tokenUsage"'))
        closing_brace = start + len(self.token_usage) - 1
        return self.line[:closing_brace] + comma + members + self.line[closing_brace:]
