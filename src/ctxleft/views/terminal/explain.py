"""`explain` shows an overview, the calls behind a row, or one compaction."""

from collections.abc import Sequence
from operator import attrgetter

from rich.text import Text

from ctxleft.queries.explain.records import (
    BeforeAndAfter,
    Call,
    Explanation,
    Reread,
    Share,
)
from ctxleft.views.finding_words import SHARE_NAMES, when_compacted, with_runs
from ctxleft.views.terminal.lines import fitted, paragraph, quotation
from ctxleft.views.terminal.show import heading, lead
from ctxleft.views.terminal.usage import cause_summary
from ctxleft.views.words import NO_USAGE, clock, counted, joined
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
_NARROWEST_WITH_NOTES = 60
_MANY_WAITS = 20
_NOTABLE_WAITING = 0.2
_NOTABLE_SHARE = 0.05


def overview_screen(found: Explanation, width: int, unfolded: bool, title: str = "") -> list[Text]:
    lines = [heading(found.session, width, title), Text()]
    if found.reading is None:
        return lines + paragraph(NO_USAGE, width)
    lines += _verdict(found, found.reading, width)
    for finding in _findings(found, found.reading, width):
        lines += paragraph(finding, width)
    most = None if unfolded else _FOLDED_ROWS
    lines += [Text(), *_activities(found, width, None if unfolded else _FOLDED_ACTIVITIES)]
    commands = [each for each in found.commands if unfolded or each.results]
    lines += _section("By command", [_share_row(each, width) for each in commands[:most]])
    lines += _section("By file", [_share_row(each, width) for each in found.files[:most]])
    again = [
        _row(_times(each), [_figure(n, True) for n in (each.tokens_in_window, each.tokens)], width)
        for each in found.read_again[:most]
    ]
    lines += _section("Read again: the same lines came back", again)
    if jumps := _jumps(found, width, most):
        lines += [_titles("Largest jumps", ["Still in?", "Added"], width), *jumps]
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


def _findings(found: Explanation, reading: Reading, width: int) -> list[str]:
    """Picks the few facts that a user is most likely to act on."""
    findings = _largest(found, max(1, reading.used_tokens), width)
    added = sum(each.added_tokens for each in found.activities)
    again = sum(each.tokens for each in found.read_again)
    if again and again >= _NOTABLE_SHARE * added:
        findings.append(f"About {again:,} of the {added:,} tokens ever added were repeats.")
    requests = found.session.requests
    if found.waits >= max(_MANY_WAITS, _NOTABLE_WAITING * requests):
        findings.append(f"In {requests:,} requests, {found.waits:,} calls did nothing but wait.")
    return findings


def _largest(found: Explanation, used: int, width: int) -> list[str]:
    largest = max([*found.files, *found.commands], key=attrgetter("tokens"), default=None)
    if largest is None or largest.tokens < _NOTABLE_SHARE * used:
        return [_MOSTLY_FIXED] if found.fixed_tokens > used / 2 else []
    ending = f" is {largest.tokens / used:.0%} of those tokens."
    sentences = [fitted(largest.name, width - len(ending)).rstrip() + ending]
    again = sum(each.tokens_in_window for each in found.read_again if each.name == largest.name)
    share = again / largest.tokens
    repeats = f"About {share:.0%} of that is repeats." if share >= _NOTABLE_SHARE else ""
    remedy = _REMEDIES.get(largest.activity, "")
    return [*sentences, f"{repeats} {remedy}".strip()]


def _activities(found: Explanation, width: int, most: int | None) -> list[Text]:
    shown = found.activities[:most]
    lines = [_titles("By activity", ["In window", "Ever added"], width)]
    lines += [_activity_row(each, found.commands, width) for each in shown]
    if rest := found.activities[len(shown) :]:
        together = Share(
            name=f"{len(rest)} more",
            tokens=sum(each.tokens for each in rest),
            added_tokens=sum(each.added_tokens for each in rest),
            estimated=any(each.estimated for each in rest),
        )
        lines.append(_share_row(together, width))
    return [*lines, _row(SHARE_NAMES["fixed"], [f"{found.fixed_tokens:,}", ""], width)]


def _activity_row(share: Share, commands: list[Share], width: int) -> Text:
    """An activity is named with its command, where one makes up most of it."""
    name = SHARE_NAMES[share.name]
    own = (each for each in commands if each.activity is share.activity)
    leader = next((each for each in own if 2 * each.tokens > share.tokens), None)
    has_room = width >= _NARROWEST_WITH_NOTES
    return _share_row(
        share, width, f"{name}, mostly {leader.name}" if leader and has_room else name
    )


def _share_row(share: Share, width: int, name: str = "") -> Text:
    figures = [_figure(each, share.estimated) for each in (share.tokens, share.added_tokens)]
    return _row(name or with_runs(share), figures, width)


def _jumps(found: Explanation, width: int, most: int | None) -> list[Text]:
    return [
        _row(
            joined(f"turn {jump.turn}", jump.cause),
            ["yes" if jump.in_window else "no", f"+{jump.tokens:,}"],
            width,
        )
        for jump in found.jumps[:most]
    ]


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
        lines += paragraph(f"These are the {len(shown)} largest; --all lists all.", width, "dim")
    lines.append(Text())
    for call in shown:
        lines += _call_lines(call, width, unfolded)
    return lines


def _call_lines(call: Call, width: int, unfolded: bool) -> list[Text]:
    facts = joined(
        f"turn {call.turn}",
        clock(call.at),
        f"sent in {counted(call.carried_by, 'request')}",
        "polled" if call.polled else None,
        None if call.in_window else "no longer in the window",
    )
    indent, command = " " * 9, " ".join(call.command.split())
    room = width - len(indent)
    first, *rest = paragraph(facts, room, "dim")
    rest += quotation(command, room) if unfolded else [Text(fitted(command, room))]
    tokens = Text.assemble((f"{call.tokens:>7,}  ", "bold"), first)
    return [tokens, *(Text(indent) + line for line in rest)]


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
    lines += [Text(), _titles("By category", ["Before", "After"], width)]
    lines += [_sides_row(SHARE_NAMES[each.name], each, width) for each in effect.categories]
    for section, sides in (("By command", effect.commands), ("By file", effect.files)):
        rows = [_sides_row(each.name, each, width) for each in sides[:most]]
        lines += _section(section, rows + _more(sides, most))
    rows = [_row(_times(e), ["", f"~{e.tokens:,}"], width) for e in effect.read_again[:most]]
    return lines + _section("Read again afterwards", rows + _more(effect.read_again, most))


def _sides_row(name: str, sides: BeforeAndAfter, width: int) -> Text:
    return _row(name, [_figure(n, sides.estimated) for n in (sides.before, sides.after)], width)


def _more(rows: Sequence[object], most: int | None) -> list[Text]:
    left_out = len(rows) - len(rows[:most])
    return [Text(f"  {left_out:,} more", "dim")] if left_out else []


def _times(reread: Reread) -> str:
    return f"{reread.name} ×{reread.times}" if reread.times > 1 else reread.name


def _figure(tokens: int, estimated: bool) -> str:
    return f"~{tokens:,}" if estimated and tokens else f"{tokens:,}"


def _section(title: str, rows: list[Text]) -> list[Text]:
    return [Text(title, "bold"), *rows] if rows else []


def _titles(title: str, columns: list[str], width: int) -> Text:
    figures = "".join(column.rjust(_COLUMN) for column in columns)
    return Text.assemble((fitted(title, width - len(figures)), "bold"), (figures, "dim"))


def _row(name: str, columns: list[str], width: int) -> Text:
    figures = "".join(column.rjust(_COLUMN) for column in columns)
    return Text(f"  {fitted(name, width - len(figures) - 2)}{figures}")
