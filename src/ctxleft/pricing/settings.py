"""The fields of a request, other than tools, that add to its input."""

from collections.abc import Mapping

from ctxleft.pricing.fields import object_of, text_of
from ctxleft.pricing.models import Rules
from ctxleft.pricing.piece import Json, Kind, Piece, TokenCounter
from ctxleft.pricing.response_format import response_format_texts
from ctxleft.pricing.tools import DEFAULT_NAMESPACE, leaves

_SERVER_HELD = {
    "previous_response_id": "the history behind previous_response_id",
    "conversation": "the history of the conversation",
    "prompt": "the stored prompt",
}


def price_settings(body: Json, rules: Rules, count: TokenCounter) -> list[Piece]:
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
    return pieces


def refers_to_server(body: Mapping[str, object], items: list[Json]) -> bool:
    """Whether some of the input is named, not sent."""
    return any(map(body.get, _SERVER_HELD)) or any(i.get("type") == "item_reference" for i in items)


def _forced_tool(body: Json) -> str:
    """The tool that the reply must call, if `tool_choice` leaves only one."""
    if body.get("tool_choice") == "required":
        tools = list(leaves(body.get("tools")))
        return tools[0].name if len(tools) == 1 else ""
    return text_of(object_of(body.get("tool_choice")).get("name"))
