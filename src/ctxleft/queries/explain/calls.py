"""The calls behind a row are read again from the rollout. Commands are masked, and not kept."""

from collections import Counter, defaultdict

import msgspec

from ctxleft.codex.rollout.items import read_items
from ctxleft.errors import CtxleftError
from ctxleft.index.figures import times_sent
from ctxleft.index.record import Item
from ctxleft.naming.calls import CallLabels
from ctxleft.naming.polls import may_poll
from ctxleft.naming.results import may_be_running
from ctxleft.naming.secrets import masked
from ctxleft.naming.written import as_written
from ctxleft.queries.explain.records import Call
from ctxleft.queries.session import NamedRecord
from ctxleft.tokens.pieces import Json, text_of
from ctxleft.window.parts import Category, Part, Place

_LONGEST_COMMAND = 2_000
_ROWS_NAMED = 5
# The screen's names for activities, where they are not the activity's own.
_OTHER_NAMES = {
    "reading files": "reading",
    "status checks": "waiting",
    "mcp tools": "mcp",
    "other or mixed work": "other",
    "mixed work": "other",
}


class _Exchange(msgspec.Struct):
    """An exchange is a call, with those of its own and its result's items that match."""

    call: Json | None
    starters: list[Json]
    request: int
    items: list[Item]


def calls_behind(text: str, named: NamedRecord) -> list[Call]:
    """Raises `CtxleftError`, naming the largest rows, if no row matches `text`."""
    matches = [_matches(text, part) for part in named.parts]
    if not (any(matches) and named.record.requests):
        raise CtxleftError(_no_match(text, named))
    by_place: dict[Place, list[Item]] = defaultdict(list)
    for item in named.record.items:
        if (
            item.place
            and named.parts[item.label].activity
            and (item.is_new or item.place in by_place)
        ):
            by_place[item.place].append(item)
    labels, exchanges = CallLabels(named.record.heading.session.cwd or ""), []
    calls_at: dict[Place, Json] = {}
    called_at: dict[str, Place] = {}
    unanswered: dict[str, _Exchange] = {}
    for place, sent in read_items(by_place):
        first, call_id = by_place[place][0], text_of(sent.get("call_id"))
        matching = [item for item in by_place[place] if matches[item.label]]
        if named.parts[first.label].category is Category.TOOL_CALLS:
            calls_at[place] = sent
            polled = labels.starters_of(sent, place) if may_poll(sent) else []
            starters = [calls_at[at] for at in polled if at in calls_at]
            unanswered[call_id] = _Exchange(sent, starters, first.arrived, matching)
            called_at[call_id] = place
        else:
            # Reading a script is slow, so one that neither polls nor can be polled is spared.
            if (at := called_at.pop(call_id, None)) and may_be_running(sent):
                if not may_poll(calls_at[at]):
                    labels.of_call(calls_at[at], at)
                labels.of_result(sent)
            exchanges.append(unanswered.pop(call_id, _Exchange(None, [], first.arrived, [])))
            exchanges[-1].items += matching
    calls = [_call(each, named) for each in (*exchanges, *unanswered.values()) if each.items]
    return sorted(calls, key=lambda call: call.request)


def _matches(text: str, part: Part) -> bool:
    """A row matches by any stretch of its label or file, or by the whole name of its activity."""
    if part.activity is None:
        return False
    wanted = text.casefold()
    is_activity = _OTHER_NAMES.get(wanted, wanted).replace(" ", "_") == part.activity
    return is_activity or wanted in part.label.casefold() or wanted in (part.file or "").casefold()


def _no_match(text: str, named: NamedRecord) -> str:
    sizes: Counter[str] = Counter()
    for part, figures in zip(named.parts, named.figures, strict=True):
        if part.activity:
            sizes[part.label] += figures.added_tokens
    largest = ", ".join(f'"{label}"' for label, _ in sizes.most_common(_ROWS_NAMED))
    there_is = f"the largest are {largest}" if sizes else "this session has made no call"
    return f'no command, file or activity matches "{text}": {there_is}'


def _call(exchange: _Exchange, named: NamedRecord) -> Call:
    requests, parts, items = named.record.requests, named.parts, exchange.items
    request = requests[min(exchange.request, len(requests)) - 1]
    largest = max(items, key=lambda item: item.added)
    stays = [item for item in items if (item.place, item.label) == (largest.place, largest.label)]
    written = sum(i.added for i in items if parts[i.label].category is Category.TOOL_CALLS)
    names, cwd = {parts[item.label].name for item in items}, request.cwd or ""
    command = as_written([*exchange.starters, exchange.call], names, cwd) if exchange.call else ""
    return Call(
        request=request.index,
        turn=request.turn,
        at=request.at,
        label=parts[largest.label].label,
        tokens=sum(item.added for item in items) - written,
        call_tokens=written,
        carried_by=sum(times_sent(item, len(requests)) for item in stays),
        in_window=any(item.left is None for item in stays),
        polled=bool(exchange.starters),
        command=masked(command)[:_LONGEST_COMMAND],
    )
