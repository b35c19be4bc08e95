"""The calls behind a row are read again from the rollout. Commands are masked, and not kept."""

from collections import Counter

import msgspec

from ctxleft.errors import CtxleftError
from ctxleft.naming.secrets import masked
from ctxleft.naming.written import Starters, as_written
from ctxleft.queries.explain.records import Call
from ctxleft.queries.explain.stays import Stay, calls_and_results
from ctxleft.tokens.pieces import Json, text_of
from ctxleft.window.parts import Category, Part
from ctxleft.window.reading import Request

_LONGEST_COMMAND = 2_000
_ROWS_NAMED = 5
# The screen's names for activities, where they are not the activity's own.
_OTHER_NAMES = {
    "reading files": "reading",
    "mcp tools": "mcp",
    "other or mixed work": "other",
    "mixed work": "other",
}


class _Exchange(msgspec.Struct):
    """This is a call, with those of its own and its result's stays that match."""

    call: Json | None
    starters: list[Json]
    request: int
    stays: list[Stay]


def calls_behind(text: str, stays: list[Stay], requests: list[Request], cwd: str) -> list[Call]:
    """Raises `CtxleftError`, naming the largest rows, if no row matches `text`."""
    parts = {part for part in {stay.part for stay in stays} if _matches(text, part)}
    if not parts:
        raise CtxleftError(_no_match(text, stays))
    starters, calls = Starters(), []
    unanswered: dict[str, _Exchange] = {}
    for sharers, _, item in calls_and_results(stays):
        call_id, matching = text_of(item.get("call_id")), [s for s in sharers if s.part in parts]
        if sharers[0].part.category is Category.TOOL_CALLS:
            exchange = _Exchange(item, starters.of_call(item), sharers[0].request, matching)
            unanswered[call_id] = exchange
        else:
            starters.of_result(item)
            exchange = unanswered.pop(call_id, _Exchange(None, [], sharers[0].request, []))
            exchange.stays += matching
            if exchange.stays:
                calls.append(_call(exchange, requests, cwd))
    calls += [_call(each, requests, cwd) for each in unanswered.values() if each.stays]
    return sorted(calls, key=lambda call: call.request)


def _matches(text: str, part: Part) -> bool:
    """A row matches by any stretch of its label or file, or by the whole name of its activity."""
    if part.activity is None:
        return False
    wanted = text.casefold()
    is_activity = _OTHER_NAMES.get(wanted, wanted).replace(" ", "_") == part.activity
    return is_activity or wanted in part.label.casefold() or wanted in (part.file or "").casefold()


def _no_match(text: str, stays: list[Stay]) -> str:
    sizes: Counter[str] = Counter()
    for stay in stays:
        if stay.part.activity:
            sizes[stay.part.label] += stay.tokens
    largest = ", ".join(f'"{label}"' for label, _ in sizes.most_common(_ROWS_NAMED))
    there_is = f"the largest are {largest}" if sizes else "this session has made no call"
    return f'no command, file or activity matches "{text}": {there_is}'


def _call(exchange: _Exchange, requests: list[Request], cwd: str) -> Call:
    request = requests[min(exchange.request, len(requests)) - 1]
    largest = max(exchange.stays, key=lambda stay: stay.tokens)
    names = {stay.part.name for stay in exchange.stays}
    command = as_written([*exchange.starters, exchange.call], names, cwd) if exchange.call else ""
    return Call(
        request=request.index,
        turn=request.turn,
        at=request.at,
        label=largest.part.label,
        tokens=sum(stay.tokens for stay in exchange.stays),
        carried_by=largest.carried_by(len(requests)),
        in_window=largest.last_sent is None,
        polled=bool(exchange.starters),
        command=masked(command)[:_LONGEST_COMMAND],
    )
