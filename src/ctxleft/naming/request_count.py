"""Counts what a Responses API request will cost."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.codex.request import Body
from ctxleft.errors import CtxleftError, SessionWarning, warning_fields
from ctxleft.naming.labeller import CodexLabeller
from ctxleft.tokens.counter import refers_to_server
from ctxleft.tokens.pieces import Json
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window.events import Measurement, RecordedParts
from ctxleft.window.itemiser import ItemCost, Itemiser
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import BASE_INSTRUCTIONS, Basis, Category, Part, Place, parts_of

_PREWARM = "This is a prewarm (`generate: false`): the rest of the input comes in a later frame."
_FIELDS = ("tools", "text", "parallel_tool_calls")


class RequestCount(msgspec.Struct, frozen=True, kw_only=True):
    model: str | None
    input_tokens: int
    estimated: bool
    """Some part is an estimate, or something could not be seen at all."""
    partial: bool
    """The body refers to input that the server holds, which is not counted."""
    context_baseline: ContextBaseline
    parts: list[Part]
    warnings: list[str]
    warning_codes: list[str] = []


def count_request(body: Mapping[str, Any]) -> RequestCount:
    """Count a request's body as the server will. Raises `CtxleftError` if it is no request."""
    try:
        return _count(body)
    except RecursionError as error:
        raise CtxleftError("the request is nested too deeply") from error
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start]).strip("'")
        raise CtxleftError(f"the request holds half of a character: {half}") from error


def _count(body: Mapping[str, Any]) -> RequestCount:
    request = Body.of(body)
    labeller = CodexLabeller()
    itemiser = Itemiser(request.model or "", count_tokens, labeller)
    counter, tools = itemiser.counter, {"type": "additional_tools", "tools": request.tools}
    pieces = [*counter.settings(dict(body)), counter.framing()]
    costs = [itemiser.itemise_pieces(tools, pieces, Place("", 0))]
    if request.instructions:
        tokens = counter.instructions(request.instructions).tokens
        costs.append(ItemCost([Entry(BASE_INSTRUCTIONS, tokens, Basis.COUNTED)]))
    costs += [itemiser.itemise(item, Place("", 0, n)) for n, item in enumerate(request.items())]
    ledger = Ledger()
    for cost in costs:
        cost.book(ledger)
    parts = parts_of(ledger.balances, labeller.opening_words)
    caveats = dict.fromkeys(
        SessionWarning("not_exact", text) for each in costs for text in each.caveats
    )
    prewarm = [SessionWarning("prewarm", _PREWARM)] if body.get("generate") is False else []
    return RequestCount(
        model=request.model,
        input_tokens=ledger.total,
        estimated=bool(caveats) or any(part.basis is Basis.ESTIMATED for part in parts),
        partial=refers_to_server(body, request.items()),
        context_baseline=request.context_baseline(),
        parts=parts,
        **warning_fields([*caveats, *prewarm]),
    )


def measure(body: Json, setup_items: list[Json]) -> Measurement:
    """`setup_items` are the instructions and tools among all the input, earlier frames' too."""
    fixed = {name: body[name] for name in ("model", "instructions", *_FIELDS) if name in body}
    return _measure(msgspec.json.encode(fixed | {"input": setup_items}))


@lru_cache(maxsize=8)
def _measure(fixed: bytes) -> Measurement:
    """The instructions and tools seldom change from one request to the next."""
    body = msgspec.json.decode(fixed)
    without_fields = {name: value for name, value in body.items() if name not in _FIELDS}
    recorded = RecordedParts(
        in_fields=_declared(body | {"input": []}), in_items=_declared(without_fields)
    )
    return Measurement(Body.of(body).context_baseline(), recorded)


def _declared(body: Json) -> tuple[Part, ...]:
    parts = count_request(body).parts
    return tuple(p for p in parts if p.category in (Category.TOOLS, Category.OUTPUT_SCHEMA))
