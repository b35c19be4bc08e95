"""Measures the fixed parts of a request on its way out."""

from functools import lru_cache

import msgspec

from ctxleft.analysis.count.request import count_request
from ctxleft.codex.request import Body
from ctxleft.pricing.piece import Json
from ctxleft.window.measurement import Measurement, Unstored
from ctxleft.window.parts import Category, Part

_FIELDS = ("tools", "text", "parallel_tool_calls")


def measure(body: Json, setup_items: list[Json]) -> Measurement:
    """`setup_items` are the instructions and tools among all the input, earlier frames' too."""
    fixed = {name: body[name] for name in ("model", "instructions", *_FIELDS) if name in body}
    return _measure(msgspec.json.encode(fixed | {"input": setup_items}))


@lru_cache(maxsize=8)
def _measure(fixed: bytes) -> Measurement:
    """They seldom change from one request to the next."""
    body = msgspec.json.decode(fixed)
    without_fields = {name: value for name, value in body.items() if name not in _FIELDS}
    unstored = Unstored(
        in_fields=_declared(body | {"input": []}), in_items=_declared(without_fields)
    )
    return Measurement(Body.of(body).context_baseline(), unstored)


def _declared(body: Json) -> tuple[Part, ...]:
    parts = count_request(body).parts
    return tuple(p for p in parts if p.category in (Category.TOOLS, Category.OUTPUT_SCHEMA))
