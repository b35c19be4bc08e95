"""Items as Codex sends them, which is not always as it stores them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from ctxleft.baseline.subtotal import approx_token_count, approx_tokens_in
from ctxleft.codex.labels import kinds
from ctxleft.codex.labels.messages import opening_words
from ctxleft.codex.rollout.lines import lines_at
from ctxleft.codex.rollout.records import (
    UNDECODABLE,
    Compaction,
    decode_compaction,
    decode_item_line,
    decode_line,
)
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import Json, text_of
from ctxleft.window.events import Author
from ctxleft.window.parts import Place

# Seen in 0.45 to 0.177.3. A message's author depends on its role.
AUTHORS = {
    "message": Author.CLIENT,
    "agent_message": Author.CLIENT,
    "additional_tools": Author.CLIENT,
    "compaction": Author.CLIENT,
    "compaction_summary": Author.CLIENT,
    "reasoning": Author.MODEL,
    "function_call": Author.MODEL,
    "custom_tool_call": Author.MODEL,
    "local_shell_call": Author.MODEL,
    "tool_search_call": Author.MODEL,
    "web_search_call": Author.MODEL,
    "image_generation_call": Author.MODEL,
    "function_call_output": Author.TOOL,
    "custom_tool_call_output": Author.TOOL,
    "tool_search_output": Author.TOOL,
}
NEVER_SENT = frozenset({"ghost_snapshot"})

# Tool output is stored whole and cut as it is sent. Since 0.177 the line carries the limit; before,
# it was the bundled models' 10,000 tokens and a fifth more.
_DEFAULT_OUTPUT_TOKENS = 12_000


class _Outcome(msgspec.Struct):
    exit_code: int
    duration_seconds: float


class _StoredResult(msgspec.Struct):
    output: str
    metadata: _Outcome


def load_item(line: bytes) -> Json:
    try:
        stored = decode_item_line(line)
    except UNDECODABLE as error:
        raise CtxleftError(f"damaged item: {error}") from error
    item = stored.payload
    if "output" in item:
        limit = stored.metadata and stored.metadata.fallback_token_limit_override
        item["output"] = _cut_output(_as_text(item["output"]), limit or _DEFAULT_OUTPUT_TOKENS)
    return item


def load_history(compaction: Compaction) -> list[Json]:
    try:
        items = msgspec.json.decode(compaction.replacement_history, type=list[Json] | None)
    except UNDECODABLE as error:
        raise CtxleftError(f"damaged compaction: {error}") from error
    if items is None:
        return [kinds.message_of(kinds.SUMMARY_TEXT, "user", compaction.message or "")]
    return [item for item in items if text_of(item.get("type")) not in NEVER_SENT]


def read_items(places: Iterable[Place]) -> Iterator[tuple[Place, Json]]:
    """Read items again from their files, in the order that they lie there."""
    wanted: dict[str, dict[int, list[Place]]] = defaultdict(lambda: defaultdict(list))
    for place in places:
        wanted[place.path][place.offset].append(place)
    for path, by_offset in wanted.items():
        for offset, line in lines_at(path, by_offset):
            try:
                is_compaction = decode_line(line).type == "compacted"
                items = (
                    load_history(decode_compaction(line)) if is_compaction else [load_item(line)]
                )
                found = [(place, items[place.item]) for place in by_offset[offset]]
            except (*UNDECODABLE, IndexError) as error:
                raise CtxleftError(f"{path} was rewritten while it was read") from error
            yield from found


def read_opening_words(places: Iterable[Place]) -> dict[Place, str]:
    return {place: opening_words(item, place.slot) for place, item in read_items(places)}


def _as_text(output: object) -> object:
    """Until about 0.130, a patch's result was stored as JSON and sent as text."""
    if not (isinstance(output, str) and output.startswith('{"output":')):
        return output
    try:
        result = msgspec.json.decode(output, type=_StoredResult)
    except UNDECODABLE:
        return output
    return (
        f"Exit code: {result.metadata.exit_code}\n"
        f"Wall time: {result.metadata.duration_seconds:g} seconds\n"
        f"Output:\n{result.output}"
    )


def _cut_output(output: object, budget: int) -> object:
    if isinstance(output, str):
        return _cut_middle(output, budget)
    if not isinstance(output, list):
        return output
    sent = []
    for part in output:
        if not isinstance(part, dict) or not isinstance(text := part.get("text"), str):
            sent.append(part)
        elif budget > 0:
            sent.append(part | {"text": _cut_middle(text, budget)})
            budget -= approx_token_count(text)
    return sent


def _cut_middle(text: str, budget: int) -> str:
    data = text.encode()
    half = budget * 2
    if len(data) <= 2 * half:
        return text
    head, tail = data[:half].decode(errors="ignore"), data[-half:].decode(errors="ignore")
    return f"{head}…{approx_tokens_in(len(data) - 2 * half)} tokens truncated…{tail}"
