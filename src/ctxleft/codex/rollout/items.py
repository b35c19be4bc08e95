"""Items are given as Codex sends them, which is not always as it stores them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from ctxleft.codex import kinds
from ctxleft.codex.rollout.lines import lines_at
from ctxleft.codex.rollout.records import (
    UNDECODABLE,
    Compaction,
    decode_compaction,
    decode_item_line,
    decode_line,
)
from ctxleft.codex.rollout.sending import RESULT_TYPES, aborted_result, agent_message, sent_output
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of
from ctxleft.window.events import DEFAULT_OUTPUT_LIMIT, Author, RecordedCommand
from ctxleft.window.parts import Place

# Seen in 0.45 to 0.177.3. A message's author depends on its role.
AUTHORS = {
    "message": Author.CLIENT,
    "agent_message": Author.CLIENT,
    "additional_tools": Author.CLIENT,
    "compaction": Author.CLIENT,
    "compaction_summary": Author.CLIENT,
    "context_compaction": Author.CLIENT,
    "compaction_trigger": Author.CLIENT,
    "configuration_update": Author.CLIENT,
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
NEVER_SENT = frozenset({"ghost_snapshot", "other"})
AGENT_MESSAGE_LINE = "inter_agent_communication"


def load_item(line: bytes, output_limit: int = DEFAULT_OUTPUT_LIMIT) -> Json:
    try:
        stored = decode_item_line(line)
    except UNDECODABLE as error:
        raise CtxleftError(f"damaged item: {error}") from error
    item = stored.payload
    if stored.type == AGENT_MESSAGE_LINE:
        return agent_message(item)
    if "output" in item:
        limit = stored.metadata.fallback_token_limit_override if stored.metadata else None
        item["output"] = sent_output(item["output"], limit, output_limit)
    return item


def load_command(line: bytes) -> RecordedCommand:
    """A record only helps to name output, so a damaged one counts as a command with none."""
    try:
        item = object_of(decode_item_line(line).payload.get("item"))
    except UNDECODABLE:
        item = {}
    # Codex runs a shell, some flags and then the command.
    words = list_of(item.get("command")) or [""]
    arguments: Json = {"shell": words[0], "cmd": words[-1], "workdir": _folder(item.get("cwd"))}
    return RecordedCommand(
        arguments, text_of(item.get("process_id")), text_of(item.get("aggregated_output"))
    )


def _folder(url: object) -> str:
    """The standard library reads a file's URL only as the system that it runs on would."""
    from urllib.parse import unquote

    path = unquote(text_of(url).removeprefix("file://"))
    if path[2:3] == ":":
        return path[1:]
    return "\\\\" + path if text_of(url).startswith("file://") and path[:1] != "/" else path


def read_result(place: Place, output_limit: int) -> Json:
    ((_, line),) = lines_at(place.path, [place.offset])
    return load_item(line, output_limit)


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
                items = _items_of(line)
                found = [(place, items[place.item]) for place in by_offset[offset]]
            except (*UNDECODABLE, IndexError) as error:
                raise CtxleftError(f"{path} was rewritten while it was read") from error
            yield from found


def _items_of(line: bytes) -> list[Json]:
    """A call's line is also the place of the result that Codex makes up if it gets none."""
    if decode_line(line).type == "compacted":
        return load_history(decode_compaction(line))
    item = load_item(line)
    if (item_type := text_of(item.get("type"))) in RESULT_TYPES:
        return [item, aborted_result(item_type, text_of(item.get("call_id")))]
    return [item]
