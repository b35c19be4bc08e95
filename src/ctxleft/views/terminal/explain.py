"""`explain` shows an overview, the calls behind a row, or one compaction."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace
from rich.cells import cell_len
from rich.text import Text

from ctxleft.costs.causes import Cause
from ctxleft.queries.explain.records import (
    BeforeAndAfter,
    Call,
    Explanation,
    Named,
    Reread,
    Share,
    summed,
)
from ctxleft.views.finding_words import SHARE_NAMES, when_compacted, with_runs
from ctxleft.views.terminal.lines import (
    USUAL_WIDTH,
    clipped,
    led_by,
    named_row,
    paragraph,
    quotation,
    wrapped,
)
from ctxleft.views.terminal.show import heading, lead
from ctxleft.views.terminal.usage import cause_summary
from ctxleft.views.words import NO_USAGE, clock, counted, dollars, joined
from ctxleft.window.parts import Activity
from ctxleft.window.reading import Reading, UsedBasis

_QUIETER = "Have the agent log it to a file and read the end."
_REMEDIES: dict[Activity | None, str] = {
    Activity.READING: "Point the agent to the lines that matter.",
    Activity.SEARCHING: "Tell the agent where to search, and where not.",
    Activity.DIFFS: "Have the agent begin with `--stat`.",
    Activity.TESTS_AND_BUILDS: _QUIETER,
    Activity.WAITING: _QUIETER,
    Activity.MCP: "Ask that tool for less at a time.",
    Activity.OTHER: "Have the agent filter what it prints.",
}
_MOSTLY_FIXED = "Most of it is the fixed cost: `ctxleft trim` says what can go."
_FOLDED_ACTIVITIES = 4
_FOLDED_ROWS = 3
_FOLDED_CALLS = 11
_COLUMN = len("  1,000,000")
_COST_COLUMN = len("  Waiting")
_NARROWEST_WITH_COSTS = 60
_MANY_WAITS = 20
_NOTABLE_WAITING = 0.2
_NOTABLE_SHARE = 0.05


def overview_screen(found: Explanation, width: int, unfolded: bool, title: str = "") -> list[Text]:
    lines = [heading(found.session, width, title), Text()]
    if found.reading is None:
        return lines + paragraph(NO_USAGE, width)
    lines += _verdict(found, found.reading, width)
    for finding in _findings(found, found.reading):
        lines += wrapped(finding, width)
    most = None if unfolded else _FOLDED_ROWS
    table = _Table(width, _cost_titles(found, width))
    activities = _cut(found.activities, None if unfolded else _FOLDED_ACTIVITIES)
    lines += [Text(), *table.titles("By activity", ["In window", "Ever added"])]
    for each in activities:
        lines += table.share(each, _activity_name(each, found.commands, table.room))
    fixed = next(each.cost_usd for each in found.causes if each.cause is Cause.FIXED)
    lines += table.row(SHARE_NAMES["fixed"], [f"{found.fixed_tokens:,}", ""], [fixed])
    commands = sorted(found.commands, key=lambda each: not (unfolded or each.results))
    for title, shares in (("By command", commands), ("By file", found.files)):
        lines += _section(title, shares, most, lambda each: table.share(each, with_runs(each)))
    lines += _section(
        "Read again: the same lines came back",
        found.read_again,
        most,
        lambda e: table.row(_times(e), [_figure(n, True) for n in (e.tokens_in_window, e.tokens)]),
    )
    table = _Table(width, [""] * len(table.costs))
    lines += table.titles("Largest jumps", ["Still in?", "Added"]) if found.jumps else []
    for jump in found.jumps[:most]:
        figures = ["yes" if jump.in_window else "no", f"+{jump.tokens:,}"]
        lines += table.row(joined(f"turn {jump.turn}", jump.cause), figures)
    lines += cause_summary(found.causes, width, unfolded)
    return lines + paragraph(_next_steps(found), width, "dim")


def _verdict(found: Explanation, reading: Reading, width: int) -> list[Text]:
    about = "about " if reading.used_basis is UsedBasis.ESTIMATED else ""
    used = f"{about}{reading.used_tokens:,} tokens in the window"
    if found.compactions:
        used += f", after {counted(len(found.compactions), 'compaction')}"
    if reading.percent_left is None:
        return paragraph(used, width, "bold")
    line = lead(reading) + f"   {used}"
    return [line] if len(line) <= width else [lead(reading), *paragraph(used, width)]


def _findings(found: Explanation, reading: Reading) -> list[str]:
    """Picks the few facts that a user is most likely to act on."""
    findings = _largest(found, max(1, reading.used_tokens))
    added = sum(each.added_tokens for each in found.activities)
    again = sum(each.tokens for each in found.read_again)
    if again and again >= _NOTABLE_SHARE * added:
        findings.append(f"Of {added:,} tokens ever added, about {again:,} were lines seen before.")
    requests = found.session.requests
    if found.waits >= max(_MANY_WAITS, _NOTABLE_WAITING * requests):
        findings.append(f"In {requests:,} requests, {found.waits:,} calls did nothing but wait.")
    return findings


def _largest(found: Explanation, used: int) -> list[str]:
    largest = max([*found.files, *found.commands], key=attrgetter("tokens"), default=None)
    if largest is None or largest.tokens < _NOTABLE_SHARE * used:
        return [_MOSTLY_FIXED] if found.fixed_tokens > used / 2 else []
    again = sum(each.tokens_in_window for each in found.read_again if each.name == largest.name)
    share = again / largest.tokens
    repeats = f"The agent had seen about {share:.0%} of it before." * (share >= _NOTABLE_SHARE)
    subject = "Text from" if largest in found.files else "Output of"
    size = (
        f"{subject} {largest.name} makes up {largest.tokens / used:.0%} of what is in the window."
    )
    return [" ".join(filter(None, (size, repeats, _REMEDIES.get(largest.activity))))]


def _cost_titles(found: Explanation, width: int) -> list[str]:
    """Costs give way to names on a narrow screen."""
    if width < _NARROWEST_WITH_COSTS or not any(each.cost_usd for each in found.causes):
        return []
    has_waited = width >= USUAL_WIDTH and any(each.waiting_cost_usd for each in found.commands)
    return ["Cost", "Waiting"] if has_waited else ["Cost"]


def _activity_name(share: Share, commands: list[Share], room: int) -> str:
    """An activity is named with its command, where one makes up most of it and there is room."""
    name = SHARE_NAMES.get(share.name, share.name)
    own = (each for each in commands if share.activity and each.activity is share.activity)
    leader = next((each for each in own if 2 * each.tokens > share.tokens), None)
    longer = f"{name}, mostly {leader.name}" if leader else name
    return longer if cell_len(f"  {longer}") <= room else name


def _next_steps(found: Explanation) -> str:
    steps = ["--part TEXT lists a row's calls"] if found.commands else []
    steps += ["--compaction shows what was dropped"] if found.compactions else []
    return joined(*steps)


def calls_screen(found: Explanation, width: int, unfolded: bool, title: str = "") -> list[Text]:
    calls = found.calls or []
    tokens = sum(call.tokens for call in calls)
    held = sum(call.tokens for call in calls if call.in_window)
    summary = f"{counted(len(calls), 'call')} added {tokens:,} tokens; {held:,} are in the window."
    lines = [heading(found.session, width, title), Text(), *paragraph(summary, width, "bold")]
    if (written := sum(call.call_tokens for call in calls)) > tokens:
        lines += paragraph(f"The calls themselves took {written:,} more.", width)
    shown = calls
    if not unfolded and len(calls) > _FOLDED_CALLS:
        largest = sorted(calls, key=lambda call: -call.tokens - call.call_tokens)[:_FOLDED_CALLS]
        shown = sorted(largest, key=attrgetter("request"))
    lines.append(Text())
    for call in shown:
        lines += _call_lines(call, width, unfolded)
    if more := len(calls) - len(shown):
        rest = tokens - sum(call.tokens for call in shown)
        lines.append(Text(f"{rest:>7,}  {counted(more, 'smaller call')} (--all)", "dim"))
    return lines


def _call_lines(call: Call, width: int, unfolded: bool) -> list[Text]:
    facts = joined(
        f"turn {call.turn}",
        clock(call.at),
        f"sent in {counted(call.carried_by, 'request')}",
        "polled" if call.polled else None,
        None if call.in_window else "no longer in the window",
    )
    tokens, command = Text(f"{call.tokens:>7,}  ", "bold"), " ".join(call.command.split())
    room = width - len(tokens)
    written = quotation(command, room) if unfolded else [Text(clipped(command, room))]
    return led_by(tokens, paragraph(facts, room, "dim") + written)


def compaction_screen(
    found: Explanation, width: int, unfolded: bool, title: str = ""
) -> list[Text]:
    (effect,) = found.compactions
    most = None if unfolded else _FOLDED_ROWS
    lines = [heading(found.session, width, title), Text()]
    lines += paragraph(when_compacted(effect), width, "bold")
    for turn in found.turns[effect.turn - 1 : effect.turn]:
        if turn.opening_words:
            lines += quotation(f"That turn began “{turn.opening_words}”", width, "dim")
    after = f"{'about ' if effect.after_is_estimated else ''}{effect.after_tokens:,}"
    lines += paragraph(f"It took the window from {effect.before_tokens:,} to {after}.", width)
    if again := sum(each.tokens for each in effect.read_again):
        lines += paragraph(f"The agent then read about {again:,} of those tokens again.", width)
    else:
        lines += paragraph("The agent has read none of it again.", width)
    table = _Table(width, [])
    lines += [Text(), *table.titles("By category", ["Before", "After"])]
    for each in effect.categories:
        lines += table.sides(each, SHARE_NAMES[each.name])
    for section, sides in (("By command", effect.commands), ("By file", effect.files)):
        lines += _section(section, sides, most, lambda each: table.sides(each, each.name))
    return lines + _section(
        "Read again afterwards",
        effect.read_again,
        most,
        lambda each: table.row(_times(each), ["", f"~{each.tokens:,}"]),
    )


class _Table(NamedTuple):
    width: int
    costs: list[str]
    """The titles of the columns of dollars, which follow those of tokens."""

    @property
    def room(self) -> int:
        return self.width - 2 * _COLUMN - len(self.costs) * _COST_COLUMN

    def titles(self, title: str, columns: list[str]) -> list[Text]:
        return self._lines(title, columns, self.costs, "bold", "dim")

    def share(self, share: Share, name: str) -> list[Text]:
        tokens = [_figure(each, share.estimated) for each in (share.tokens, share.added_tokens)]
        return self.row(name, tokens, [share.cost_usd, share.waiting_cost_usd])

    def sides(self, sides: BeforeAndAfter, name: str) -> list[Text]:
        return self.row(name, [_figure(n, sides.estimated) for n in (sides.before, sides.after)])

    def row(self, name: str, columns: list[str], costs: Sequence[float | None] = ()) -> list[Text]:
        return self._lines(f"  {name}", columns, [dollars(each) if each else "" for each in costs])

    def _lines(
        self, name: str, columns: list[str], costs: list[str], style: str = "", look: str = ""
    ) -> list[Text]:
        figures = "".join(each.rjust(_COLUMN) for each in columns)
        figures += "".join(each.rjust(_COST_COLUMN) for each in costs[: len(self.costs)])
        return named_row(name, self.room, Text(figures, look), self.width, style)


def _cut(entries: list[Named], most: int | None) -> list[Named]:
    """A list that is cut ends with the sum of the rest, whose runs would only confuse."""
    shown, rest = entries[:most], entries[most:] if most else []
    if len(rest) < 2:
        return entries
    row = summed(rest, name=f"{len(rest):,} more")
    runs = {field: 0 for field in ("results", "times") if hasattr(row, field)}
    return [*shown, replace(row, **runs)]


def _section(
    title: str, entries: list[Named], most: int | None, draw: Callable[[Named], list[Text]]
) -> list[Text]:
    lines = [line for each in _cut(entries, most) for line in draw(each)]
    return [Text(title, "bold"), *lines] if lines else []


def _times(reread: Reread) -> str:
    return f"{reread.name}, in {reread.times} results" if reread.times > 1 else reread.name


def _figure(tokens: int, estimated: bool) -> str:
    return f"~{tokens:,}" if estimated and tokens else f"{tokens:,}"
