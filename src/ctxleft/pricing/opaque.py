"""Items whose tokens a request does not show. Each gets an estimate and says so."""

from ctxleft.pricing.fields import compact_json
from ctxleft.pricing.models import Rules
from ctxleft.pricing.piece import Json, Kind, Piece, TokenCounter
from ctxleft.pricing.reasoning import sealed_tokens

_SUMMARIES = ("compaction", "compaction_summary", "context_compaction")
# Calls that the server runs itself, keeping results that the item lacks.
_SERVER_SEARCHES = ("web_search_call", "file_search_call")
_NO_TEXT = {
    "item_reference": "Only the server holds a referenced item: it is not counted.",
    "compaction_trigger": "The server's instructions for a compaction are not counted.",
    "image_generation_call": "A generated image is not counted.",
    "computer_call_output": "A screenshot of computer use is not counted.",
}
_BOOKKEEPING = frozenset(
    {"type", "id", "call_id", "status", "internal_chat_message_metadata_passthrough"}
)


def price_opaque(item_type: str, item: Json, rules: Rules, count: TokenCounter) -> Piece:
    if item_type in _SUMMARIES:
        caveat = "An encrypted summary is estimated from its length."
        return Piece(Kind.SUMMARY, sealed_tokens(item), estimated=True, caveat=caveat)
    if item_type in _NO_TEXT:
        return Piece(Kind.FILE, 0, estimated=True, name=item_type, caveat=_NO_TEXT[item_type])
    payload = {key: value for key, value in item.items() if key not in _BOOKKEEPING}
    tokens = rules.call + count(compact_json(payload))
    name = item_type.removesuffix("_output").removesuffix("_call")
    if item_type in _SERVER_SEARCHES:
        caveat = "Only the server holds the results of a search: they are not counted."
        return Piece(Kind.SEARCH, tokens, estimated=True, name=name, caveat=caveat)
    caveat = f"An item of type {item_type} is estimated from its JSON."
    return Piece(_kind(item_type), tokens, estimated=True, name=name, caveat=caveat)


def _kind(item_type: str) -> Kind:
    if item_type.endswith("_output"):
        return Kind.RESULT
    return Kind.CALL if item_type.endswith("_call") else Kind.FILE
