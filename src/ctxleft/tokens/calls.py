"""Counts tool calls and the framing of their results."""

import json
from functools import lru_cache

from ctxleft.tokens.models import Rules
from ctxleft.tokens.pieces import Json, Kind, Piece, TokenCounter, compact_json, text_of
from ctxleft.tokens.tools import DEFAULT_NAMESPACE

# Adjacent function calls become one call to this function. Its argument is cut here at
# token boundaries, so that each call can be counted without the text of the others.
_PARALLEL = "multi_tool_use.parallel"
_LIST_OPENING = '{"tool_uses":[{"'
_ENTRY = 'recipient_name":"{recipient}","parameters":{arguments}}}'
_BETWEEN_ENTRIES = ',{"'
_LIST_CLOSING = "]}"


class Calls:
    """Remembers whom each call went to, and the run of function calls in progress."""

    def __init__(self, count: TokenCounter) -> None:
        self._count = count
        self._callees: dict[str, tuple[str, str]] = {}
        # The calls so far cost this much more if another joins them. Outside a run it is None.
        self._cost_to_extend: int | None = None

    def end_run(self) -> None:
        self._cost_to_extend = None

    def function_call(self, item: Json, rules: Rules, is_stored: bool = False) -> Piece:
        namespace, name = self._remember(item)
        stored = rules.stored_call if is_stored else 0
        layout = self._wrapped if rules.wraps_parallel_calls else self._separate
        tokens = layout(_recipient(namespace, name), _arguments(item), rules, stored)
        return Piece(Kind.CALL, tokens, name=name, namespace=namespace)

    def custom_call(self, item: Json, rules: Rules) -> Piece:
        namespace, name = self._remember(item)
        text = self._address(_recipient(namespace, name)) + self._count(text_of(item.get("input")))
        return Piece(Kind.CALL, rules.custom_call + text, name=name, namespace=namespace)

    def result_framing(self, item: Json, rules: Rules) -> Piece:
        """Count a result without its content. It names the tool that it answers."""
        namespace, name = self._callees.get(text_of(item.get("call_id")), _callee(item))
        tokens = rules.result + _count_name(self._count, _recipient(namespace, name))
        return Piece(Kind.RESULT, tokens, name=name, namespace=namespace)

    def _separate(self, recipient: str, arguments: str, rules: Rules, stored: int) -> int:
        """Count a call as a message of its own. Only a lone call is replayed from storage."""
        tokens = self._alone(recipient, arguments, rules)
        if self._cost_to_extend is None:
            self._cost_to_extend = -stored
            return tokens + stored
        tokens, self._cost_to_extend = tokens + self._cost_to_extend, 0
        return tokens

    def _wrapped(self, recipient: str, arguments: str, rules: Rules, stored: int) -> int:
        """Count a call that joins its neighbours in one parallel call."""
        entry = _ENTRY.format(recipient=recipient, arguments=_rewritten(arguments))
        if self._cost_to_extend is None:
            tokens = self._alone(recipient, arguments, rules) + stored
            wrapper = rules.call + _count_name(self._count, _PARALLEL)
            wrapper += _count_name(self._count, _LIST_OPENING)
            self._cost_to_extend = wrapper + self._count(entry + _BETWEEN_ENTRIES) - tokens
            return tokens
        as_last = self._count(entry + _LIST_CLOSING)
        tokens = self._cost_to_extend + as_last - rules.saved_per_parallel_call
        self._cost_to_extend = self._count(entry + _BETWEEN_ENTRIES) - as_last
        return tokens

    def _alone(self, recipient: str, arguments: str, rules: Rules) -> int:
        shown = _rewritten(arguments) if rules.rewrites_arguments else arguments
        return rules.call + self._address(recipient) + self._count(shown)

    def _address(self, recipient: str) -> int:
        """A call to an MCP server costs one less, probably because `=m` in `to=mcp` is a token."""
        tokens = _count_name(self._count, recipient)
        return tokens - 1 if recipient.startswith("mcp__") else tokens

    def _remember(self, item: Json) -> tuple[str, str]:
        callee = self._callees[text_of(item.get("call_id"))] = _callee(item)
        return callee


@lru_cache(maxsize=256)
def _count_name(count: TokenCounter, name: str) -> int:
    return count(name)


def _callee(item: Json) -> tuple[str, str]:
    return text_of(item.get("namespace")), text_of(item.get("name"))


def _recipient(namespace: str, name: str) -> str:
    return f"{namespace or DEFAULT_NAMESPACE}.{name}"


def _arguments(item: Json) -> str:
    arguments = item.get("arguments", "")
    return arguments if isinstance(arguments, str) else compact_json(arguments)


@lru_cache(maxsize=1)  # The first call of a run is counted in two layouts.
def _rewritten(arguments: str) -> str:
    """The server parses arguments and writes them again, without spacing and escapes."""
    try:
        return compact_json(json.loads(arguments))
    except (ValueError, RecursionError):
        return arguments
