"""Counts a request one item at a time."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from ctxleft.errors import CtxleftError
from ctxleft.tokens import unmeasured
from ctxleft.tokens.calls import Calls
from ctxleft.tokens.content import Reasoning, count_content, count_opaque_item, is_held_by_server
from ctxleft.tokens.models import Rules, identify
from ctxleft.tokens.pieces import Counted, Json, Kind, Piece, TokenCounter, object_of, text_of
from ctxleft.tokens.schemas import comment, response_format_texts
from ctxleft.tokens.tools import (
    DEFAULT_NAMESPACE,
    SEARCH_FUNCTION,
    SEARCH_NAMESPACE,
    DeferredTools,
    count_tools,
    leaves,
)

_KEEPS_REASONING = {"all_turns": True, "current_turn": False}
# Some fields of a request name input that only the server holds.
_SERVER_HELD = {
    "previous_response_id": "the history behind previous_response_id",
    "conversation": "the history of the conversation",
    "prompt": "the stored prompt",
}

_KEPT_LENGTHS = range(500, 50_000)


class RequestCounter:
    """A counter follows one request, or one growing history.

    The counter keeps counts, call ids and tool names, and never a message's text.
    """

    def __init__(self, model: str, count: TokenCounter) -> None:
        self._count = count
        self._model = identify(model)
        self._calls = Calls(count)
        self._deferred = DeferredTools(count)
        self._reasoning = Reasoning()
        self._asked_to_keep_reasoning: bool | None = None
        self._stores_items = False

    @property
    def rules(self) -> Rules:
        return self._model.rules

    def switch_model(self, model: str) -> None:
        """Count later items by another model's rules."""
        self._model = identify(model)

    def end_response(self) -> None:
        """The next item is of another response, though no result or message says so."""
        self._reasoning.note_result()

    def framing(self) -> Piece:
        """Count what every request costs. Its caveat says when the model is not one we know."""
        return Piece(Kind.FRAMING, self._model.rules.request, caveat=self._model.caveat)

    def instructions(self, text: str) -> Piece:
        return Piece(Kind.TEXT, self._model.rules.message + self._count_set_up(text) if text else 0)

    def settings(self, body: Json) -> list[Piece]:
        """Count everything in a request but `instructions` and `input`. Call it before `add`."""
        context = text_of(object_of(body.get("reasoning")).get("context"))
        self._asked_to_keep_reasoning = _KEEPS_REASONING.get(context)
        self._stores_items = body.get("store") is not False
        return self._request_tools(body) + _count_settings(body, self._model.rules, self._count)

    def add(self, item: Json, reasoning_tokens: int | None = None) -> Counted:
        """Append `item`, and say what that adds and drops.

        `reasoning_tokens` is a reasoning item's reported size. Where one response made several
        such items, share its total among them in any way.
        """
        if not isinstance(item, dict):
            raise CtxleftError("an input item is not a JSON object")
        item_type = type_of_item(item)
        if item_type != "function_call":
            self._calls.end_run()
        if item_type.endswith("_output") or item_type == "agent_message":
            self._reasoning.note_result()
        try:
            counted = self._count_item(item_type, item, reasoning_tokens)
        except RecursionError:
            raise CtxleftError("the request's JSON is nested too deeply to count") from None
        if caveat := unmeasured.about_item(item):
            added = [replace(p, estimated=True, caveat=p.caveat or caveat) for p in counted.added]
            return replace(counted, added=added)
        return counted

    def description_tokens(self, text: str) -> int:
        """Count a stretch of a tool's description as it stands in the declaration."""
        # A line break shares a token with the `//` after it, so the stretch is cut there.
        lines = comment(text)
        return self._count_set_up(lines.removeprefix("//") + "//") if lines else 0

    def _count_item(self, item_type: str, item: Json, reasoning_tokens: int | None) -> Counted:
        rules = self._model.rules
        match item_type:
            case "message":
                return self._message(item)
            case "agent_message":
                return self._agent_message(item)
            case "function_call":
                is_stored = self._stores_items and bool(item.get("id"))
                return Counted([self._calls.function_call(item, rules, is_stored)])
            case "custom_tool_call":
                return Counted([self._calls.custom_call(item, rules)])
            case "function_call_output" | "custom_tool_call_output":
                framing = self._calls.result_framing(item, rules)
                return Counted(self._content(item.get("output"), framing))
            case "reasoning":
                return Counted([self._reasoning.add(item, reasoning_tokens, rules, self._count)])
            case "additional_tools":
                return self._added_tools(item, 0)
            case "tool_search_call":
                return self._search_call(item)
            case "tool_search_output":
                is_grouped = any(leaf.namespace for leaf in leaves(item.get("tools")))
                extra = rules.found_namespaces if is_grouped else 0
                return self._added_tools(item, rules.tool_search_result + extra)
        return Counted([count_opaque_item(item_type, item, rules, self._count)])

    def _message(self, item: Json) -> Counted:
        rules = self._model.rules
        framing, change = rules.message, Counted([])
        if item.get("role") == "assistant":
            is_final = item.get("phase") != "commentary"
            framing += rules.channel if is_final else rules.commentary_channel
            self._reasoning.note_assistant_message(is_final)
        elif item.get("role") == "user":
            change = self._reasoning.note_user_message(rules, self._keeps_reasoning())
        count = self._count_set_up if item.get("role") == "developer" else self._count
        pieces = count_content(item.get("content"), Piece(Kind.TEXT, framing), rules, count)
        return replace(change, added=pieces)

    def _count_set_up(self, text: str) -> int:
        """Session after session has the same instructions and tools, so their counts are kept."""
        is_kept = len(text) in _KEPT_LENGTHS
        return _kept_count(self._count, text) if is_kept else self._count(text)

    def _agent_message(self, item: Json) -> Counted:
        """No recording has one. Its framing is taken to be a result's, with both addresses."""
        addresses = sum(self._count(text_of(item.get(key))) for key in ("author", "recipient"))
        framing = Piece(Kind.TEXT, self._model.rules.result + addresses)
        first, *rest = self._content(item.get("content"), framing)
        return Counted([replace(first, estimated=True), *rest])

    def _keeps_reasoning(self) -> bool:
        if self._asked_to_keep_reasoning is not None:
            return self._asked_to_keep_reasoning
        return self._model.rules.keeps_reasoning

    def _content(self, content: object, framing: Piece) -> list[Piece]:
        return count_content(content, framing, self._model.rules, self._count)

    def _request_tools(self, body: Json) -> list[Piece]:
        rules = self._model.rules
        tools = list(leaves(body.get("tools")))
        declared = [leaf for leaf in tools if not (leaf.is_deferred or leaf.is_server_search)]
        has_preamble = declared and body.get("parallel_tool_calls") is False
        preamble = rules.tools_preamble if has_preamble else 0
        pieces = count_tools(declared, preamble, rules, self._count)
        if any(leaf.is_server_search for leaf in tools):
            pieces += self._deferred.offer([leaf for leaf in tools if leaf.is_deferred], rules)
        return pieces

    def _added_tools(self, item: Json, extra: int) -> Counted:
        """Tools that arrive in the input are a message of their own, preamble included."""
        rules = self._model.rules
        tools = list(leaves(item.get("tools")))
        wrapper = extra + (rules.message + rules.tools_preamble if tools else 0)
        pieces = count_tools(tools, wrapper, rules, self._count_set_up)
        return Counted(pieces, self._deferred.load(tools))

    def _search_call(self, item: Json) -> Counted:
        call = {**item, "namespace": SEARCH_NAMESPACE, "name": SEARCH_FUNCTION}
        piece = self._calls.function_call(call, self._model.rules)
        self._calls.end_run()
        by_server = item.get("execution") == "server"
        return Counted([replace(piece, estimated=by_server, name=SEARCH_NAMESPACE, namespace="")])


@lru_cache(maxsize=128)
def _kept_count(count: TokenCounter, text: str) -> int:
    return count(text)


def type_of_item(item: Json) -> str:
    is_bare_reference = "id" in item and "role" not in item
    return text_of(item.get("type")) or ("item_reference" if is_bare_reference else "message")


def _count_settings(body: Json, rules: Rules, count: TokenCounter) -> list[Piece]:
    pieces = []
    if rules.forced_call is not None and (name := _forced_tool(body)):
        pieces.append(Piece(Kind.FRAMING, rules.forced_call + count(f"{DEFAULT_NAMESPACE}.{name}")))
    response_format = object_of(object_of(body.get("text")).get("format"))
    if response_format.get("type") == "json_schema":
        tokens = sum(map(count, response_format_texts(response_format)))
        pieces.append(Piece(Kind.SCHEMA, rules.response_format + tokens))
    for field, what in _SERVER_HELD.items():
        if body.get(field):
            caveat = f"Only the server holds {what}: it is not counted."
            pieces.append(Piece(Kind.FRAMING, 0, estimated=True, caveat=caveat))
    caveats = unmeasured.about_settings(body)
    return pieces + [Piece(Kind.FRAMING, 0, estimated=True, caveat=each) for each in caveats]


def refers_to_server(body: Mapping[str, object], items: list[Json]) -> bool:
    """Returns whether some of the input is named, not sent."""
    held = (is_held_by_server(type_of_item(item), item) for item in items)
    return any(map(body.get, _SERVER_HELD)) or any(held)


def _forced_tool(body: Json) -> str:
    """Returns the tool that the reply must call, if `tool_choice` leaves only one."""
    if body.get("tool_choice") == "required":
        tools = list(leaves(body.get("tools")))
        return tools[0].name if len(tools) == 1 else ""
    return text_of(object_of(body.get("tool_choice")).get("name"))
