"""`usage` shows the causes with their consumers, a bar for each group, or one row's sessions."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from rich.text import Text

from ctxleft.costs.bills import total_cost
from ctxleft.costs.causes import Cause, ConsumerKind
from ctxleft.queries.consumers import UsageConsumer, UsagePart
from ctxleft.queries.usage import (
    CauseShare,
    GroupBy,
    Usage,
    UsageGroup,
    share_of,
)
from ctxleft.views.finding_words import (
    CAUSE_NAMES,
    consumer_name,
    consumer_note,
    percentage,
    tokens_in_and_out,
    worth,
)
from ctxleft.views.limit_words import limit_moves
from ctxleft.views.terminal.lines import CONVERSATION_STYLE, fact_lines, named_row, paragraph
from ctxleft.views.text import plain
from ctxleft.views.words import NOTABLE_SHARE, abbreviated, counted, dollars, joined

_FOLDED_CAUSES = 3
_FOLDED_CONSUMERS = 3
_FOLDED_ACTIVITIES = 4
_FOLDED_IN_ACTIVITY = 2
_FOLDED_MATCHES = 6
_FOLDED_GROUPS = 20
_FOLDED_SUBAGENTS = 3
_ROUNDING_ERROR = 1e-9
_LONGEST_GAP_DRAWN = timedelta(days=7)
_NO_PRICE = "no price"
_BAR_WIDTH = 10
_WIDTH_FOR_BARS = 60
_SHARE_WIDTH = len("  100%")
_COST_WIDTH = len("  $1,000")
_BESIDE_TITLE = len("  100%   $1,000   47.5M in")
_WIDEST_TITLE = 90
_PERIOD_WIDTH = len("Week of 2026-01-05")
_PERIOD_NAMES: dict[GroupBy | None, Callable[[str], str]] = {
    GroupBy.DAY: lambda day: f"{date.fromisoformat(day):%a} {day}",
    GroupBy.WEEK: "Week of {}".format,
    GroupBy.MONTH: str,
}
_BELOW_ZERO = "Below zero, the server counted less than it was sent, as when it drops old messages."
_TO_SESSIONS = "--part TEXT lists the sessions behind a row · --all shows more rows"


class _Row(NamedTuple):
    name: str
    share: float
    cost: float | None
    tokens: int
    note: str = ""
    id: str = ""
    parent_id: str | None = None


def totals_screen(usage: Usage, period: str, width: int) -> list[Text]:
    totals = usage.totals
    counts = counted(totals.sessions, "session"), counted(totals.requests, "request")
    lines = paragraph(joined(period, *counts), width, "bold")
    return [*lines, *fact_lines([*tokens_in_and_out(totals), worth(totals)], width), Text()]


def usage_screen(
    usage: Usage, width: int, unfolded: bool, name_session: Callable[[str], str] = str
) -> list[Text]:
    """Returns what follows the totals."""
    lines, totals, table = [], usage.totals, _Table(usage, width, unfolded)
    if usage.by:
        lines += [*table.groups(name_session), Text()]
    elif any(each.share for each in usage.causes):
        lines += [*table.causes(), *paragraph(_TO_SESSIONS, width, "dim"), Text()]
        lines += paragraph(_BELOW_ZERO, width) if any(c.share < 0 for c in usage.causes) else []
    lines += [line for each in limit_moves(usage.limits) for line in paragraph(each, width)]
    basis = (
        "A subscription does not pay API rates."
        if totals.cost_usd
        else "These are shares of the tokens." * bool(totals.input_tokens)
    )
    return lines + paragraph(
        f"{basis} `ctxleft advise` says what to change.".lstrip(), width, "dim"
    )


def part_screen(
    usage: Usage, width: int, unfolded: bool, name_session: Callable[[str], str], is_example: bool
) -> list[Text]:
    """Returns what follows the totals: the rows that match, their sessions, and the next step."""
    assert usage.part
    costliest = usage.part.sessions[0].id
    command = [
        "ctxleft",
        "explain",
        "--example" if is_example else name_session(costliest).split()[0],
    ]
    row = next(iter(usage.part.rows))
    if len({each.name for each in usage.part.rows}) == 1 and _has_calls(row):
        command += ["--part", row.name]
    return [
        *_Table(usage, width, unfolded).part(usage.part, name_session),
        Text(),
        Text("To look into the first session:", "dim"),
        # The command is never cut, since it is there to be copied.
        Text(f"  {plain(shlex.join(command))}", "cyan"),
    ]


def _has_calls(row: UsageConsumer) -> bool:
    is_named = row.kind in (ConsumerKind.COMMAND, ConsumerKind.FILE, ConsumerKind.ACTIVITY)
    return is_named and row.cause is not Cause.FIXED


def cause_summary(causes: list[CauseShare], width: int, unfolded: bool) -> list[Text]:
    """Words one session's causes as a sentence. Folded, it names the largest."""
    ranked = sorted((each for each in causes if each.share > 0), key=lambda each: -each.share)
    if not ranked:
        return []
    cost = sum(each.cost_usd or 0 for each in causes)
    opening = f"About {dollars(cost)} at API rates" if cost else "No price is known. By tokens"
    for most in [len(ranked)] if unfolded else range(_FOLDED_CAUSES, 1, -1):
        shares = [f"{_short_name(each.cause)} {percentage(each.share)}" for each in ranked[:most]]
        if rest := sum(each.share for each in ranked[most:]):
            shares.append(f"rest {percentage(rest)}")
        if len(sentence := f"{opening}: {', '.join(shares)}.") <= width:
            break
    return paragraph(sentence, width)


def _short_name(cause: Cause) -> str:
    is_short = cause in (Cause.FIXED, Cause.CACHE_MISS, Cause.COMPACTION)
    return CAUSE_NAMES[cause].lower() if is_short else cause.replace("_", " ")


class _Table:
    def __init__(self, usage: Usage, width: int, unfolded: bool) -> None:
        self._usage, self._width, self._unfolded = usage, width, unfolded
        # On a narrow screen a name takes the room of the bar.
        narrowest = width - _SHARE_WIDTH - _COST_WIDTH - 1
        self._room = width * 9 // 20 if width >= _WIDTH_FOR_BARS else narrowest
        self._title_room = max(self._room, min(_WIDEST_TITLE, width - _BESIDE_TITLE))

    def causes(self) -> Iterator[Text]:
        usage = self._usage
        causes = sorted((each for each in usage.causes if each.share), key=lambda each: -each.share)
        projects = [each for each in usage.consumers if each.kind is ConsumerKind.PROJECT]
        if len({each.name for each in projects}) < 2:
            projects = []
        for each in causes:
            is_whole = each.cause in (Cause.WAITING, Cause.COMPACTION)
            note = f"  {counted(each.requests, 'request')}" if is_whole else ""
            row = _Row(CAUSE_NAMES[each.cause], each.share, each.cost_usd, each.tokens, note)
            bar = _bar(each.share / causes[0].share, _BAR_WIDTH)
            yield from self._lines(row, self._room, bar, "bold")
            if each.cause is Cause.TOOL_RESULTS:
                named = [one for one in usage.activities if not one.activity]
                yield from self._under(row, named, _FOLDED_ACTIVITIES, "  ", "other activities")
            else:
                under = (one for one in usage.consumers if one.cause is each.cause)
                named = [one for one in under if one.kind is not ConsumerKind.PROJECT]
                # AGENTS.md is the fixed cost that users write, so the list reaches the largest.
                files = (n for n, one in enumerate(named, 1) if one.kind is ConsumerKind.FILE)
                yield from self._under(row, named, max(_FOLDED_CONSUMERS, next(files, 0)), "  ")
            # Projects divide the cause again, so folded they stand only where nothing else does.
            if self._unfolded or not named:
                own = [one for one in projects if one.cause is each.cause]
                yield from self._under(row, own, 1, "  ", "in other projects")

    def _under(
        self,
        heading: _Row,
        consumers: list[UsageConsumer],
        most: int,
        indent: str,
        others: str = "the rest",
    ) -> Iterator[Text]:
        """What is not shown of the heading's figure is in a last row."""
        if not self._unfolded:
            consumers = [each for each in consumers[:most] if each.share >= NOTABLE_SHARE]
        rows = [_consumer_row(each, indent, self._usage) for each in consumers]
        for each, row in zip(consumers, rows, strict=True):
            yield from self._lines(row, self._room)
            if each.kind is ConsumerKind.ACTIVITY:
                within = [one for one in self._usage.activities if one.activity == each.name]
                yield from self._under(row, within, _FOLDED_IN_ACTIVITY, f"{indent}  ")
        shown = _sum("", rows)
        if rows and abs(share := heading.share - shown.share) > _ROUNDING_ERROR:
            cost, tokens = (heading.cost or 0) - (shown.cost or 0), heading.tokens - shown.tokens
            yield from self._lines(
                _Row(indent + others, share, cost, tokens), self._room, "", "dim"
            )

    def part(self, part: UsagePart, name_session: Callable[[str], str]) -> Iterator[Text]:
        rows = []
        for each in part.rows:
            row, cause = _consumer_row(each, "", self._usage), CAUSE_NAMES[each.cause]
            name = row.name if each.kind is ConsumerKind.CAUSE else f"{cause}: {row.name}"
            rows.append(row._replace(name=name, note=""))
        for row in self._cut(rows, _FOLDED_MATCHES, "row"):
            yield from self._lines(row, self._title_room, style="bold")
        yield Text()
        sessions = [
            _Row("", each.share, each.cost_usd, each.tokens, "", each.id, each.parent_id)
            for each in part.sessions
        ]
        yield from self._with_bars(self._families(sessions, name_session), self._title_room)

    def groups(self, name_session: Callable[[str], str]) -> Iterator[Text]:
        by, rows = self._usage.by, list(map(self._group_row, self._usage.groups))
        if by is GroupBy.SESSION:
            yield from self._with_bars(self._families(rows, name_session), self._title_room)
            yield Text("`ctxleft explain ID` looks into a session.", "dim")
        elif by in _PERIOD_NAMES:
            largest = max(row.share for row in rows) or 1
            for position, row in enumerate(rows):
                if by is GroupBy.DAY and position:
                    yield from _idle_days(rows[position - 1].id, row.id)
                named = row._replace(name=_PERIOD_NAMES[by](row.id))
                yield from self._with_bars([named], min(self._room, _PERIOD_WIDTH), largest)
        else:
            yield from self._with_bars(self._cut(rows, _FOLDED_GROUPS, str(by)), self._room)

    def _group_row(self, group: UsageGroup) -> _Row:
        whole, tokens = self._usage.totals, group.input_tokens + group.output_tokens
        share = share_of(group.cost_usd or 0, tokens, whole)
        note = f"  {abbreviated(group.input_tokens):>6} in" if group.input_tokens else ""
        name = self._usage.project_names.get(group.key, group.key)
        return _Row(name, share, group.cost_usd, tokens, note, group.key, group.parent_id)

    def _families(self, rows: list[_Row], name_session: Callable[[str], str]) -> list[_Row]:
        """Sub-agents follow the session that began them, which ranks by what they all cost."""
        parents = {row.id: row.parent_id for row in rows}
        families: dict[str, list[_Row]] = defaultdict(list)
        for row in rows:
            line = [row.id]
            while (parent := parents[line[-1]]) in parents and parent not in line:
                line.append(parent or "")
            families[line[-1]].insert(len(rows) if line[1:] else 0, row)
        ranked = sorted(families.values(), key=lambda family: -_sum("", family).share)
        most, shown = len(ranked) if self._unfolded else _FOLDED_GROUPS, []
        for parent_row, *agents in ranked[:most]:
            shown.append(parent_row._replace(name=name_session(parent_row.id)))
            for each in self._cut(agents, _FOLDED_SUBAGENTS, "sub-agent"):
                shown.append(
                    each._replace(name=f"  ↳ {name_session(each.id) if each.id else each.name}")
                )
        return shown + self._cut([row for family in ranked[most:] for row in family], 0, "session")

    def _cut(self, rows: list[_Row], most: int, noun: str) -> list[_Row]:
        if self._unfolded or not (rest := rows[most:]):
            return rows
        return [*rows[:most], _sum(f"{counted(len(rest), f'more {noun}')} (--all)", rest)]

    def _with_bars(self, rows: list[_Row], room: int, largest: float = 0) -> Iterator[Text]:
        """A row for the rest has no bar, and a bar gives way where a name needs its room."""
        largest = largest or max(row.share for row in rows if row.id) or 1
        cells = self._width - room - _BESIDE_TITLE - 2
        for row in rows:
            bar = _bar(row.share / largest, cells) if row.id and cells > 0 else ""
            yield from self._lines(row, room, bar, "" if row.id else "dim")

    def _lines(self, row: _Row, room: int, bar: str = "", style: str = "") -> list[Text]:
        """A bar or a note is left out where it does not fit."""
        if not self._usage.totals.cost_usd:
            percent, figure = percentage(row.share), abbreviated(row.tokens)
        elif row.cost is None:
            percent, figure = "", _NO_PRICE
        else:
            percent, figure = percentage(row.share), dollars(row.cost)
        figures = Text.assemble((f"{percent:>{_SHARE_WIDTH}} {figure:>{_COST_WIDTH}}", style))
        for more, look in ((bar and f"  {bar}", CONVERSATION_STYLE), (row.note, "dim")):
            if room + len(figures) + len(more) <= self._width:
                figures.append(more, look)
        return named_row(row.name, room, figures, self._width, style)


def _consumer_row(each: UsageConsumer, indent: str, usage: Usage) -> _Row:
    name, note = indent + consumer_name(each, usage.project_names), f"  {consumer_note(each)}"
    return _Row(name, each.share, each.cost_usd, each.tokens, note)


def _sum(name: str, rows: Sequence[_Row]) -> _Row:
    share, tokens = sum(row.share for row in rows), sum(row.tokens for row in rows)
    return _Row(name, share, total_cost(row.cost for row in rows), tokens)


def _idle_days(before: str, after: str) -> list[Text]:
    first = date.fromisoformat(before)
    gap = date.fromisoformat(after) - first
    if gap > _LONGEST_GAP_DRAWN:
        return [Text("…", "dim")]
    return [Text(f"{first + timedelta(days):%a %Y-%m-%d}", "dim") for days in range(1, gap.days)]


def _bar(share: float, width: int) -> str:
    return ("█" * round(share * width)).ljust(width)
