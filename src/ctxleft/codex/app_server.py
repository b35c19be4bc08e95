"""Reads the command line and the notifications of Codex's app-server, as of 0.177.3."""

from collections.abc import Mapping, Sequence

import msgspec

from ctxleft.baseline.meter import Count, TokenUsage
from ctxleft.codex.rollout.records import UsageInfo
from ctxleft.codex.routing import read_arguments
from ctxleft.errors import CtxleftError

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
