"""`usage` shows the causes with their consumers, or a bar for each group."""

from collections.abc import Callable
from datetime import date, timedelta

from rich.text import Text

from ctxleft.costs.causes import Cause, ConsumerKind
from ctxleft.queries.consumers import UsageConsumer
from ctxleft.queries.usage import (
    CauseShare,
    GroupBy,
    Usage,
    UsageTotals,
)
from ctxleft.views.finding_words import (
    CAUSE_NAMES,
    consumer_name,
    consumer_note,
    percentage,
    tokens_in_and_out,
    weekly_limit,
    worth,
)
from ctxleft.views.terminal.lines import CONVERSATION_STYLE, clipped, fitted, paragraph
from ctxleft.views.words import abbreviated, counted, dollars, joined, short_path

_FOLDED_CAUSES = 3
_FOLDED_CONSUMERS = 3
_FOLDED_GROUPS = 20
_NOTABLE_SHARE = 0.005
_LONGEST_GAP_DRAWN = timedelta(days=7)
_NO_PRICE = "no price"
_BAR_WIDTH = 10
_WIDTH_FOR_BARS = 60
_SHARE_WIDTH = len("  100%")
_COST_WIDTH = len("  $1,000")
_BESIDE_TITLE = len("  100%   $1,000  ██████   47.5M in")


def totals_screen(usage: Usage, period: str, width: int) -> list[Text]:
    totals = usage.totals
    counts = counted(totals.sessions, "session"), counted(totals.requests, "request")
    lines = paragraph(joined(period, *counts), width, "bold")
    return [*lines, *paragraph(joined(*tokens_in_and_out(totals), worth(totals)), width), Text()]


def usage_screen(
    usage: Usage, width: int, unfolded: bool, name_session: Callable[[str], str] = str
) -> list[Text]:
    """Returns what follows the totals."""
    lines, totals = [], usage.totals
    if usage.by:
        lines += [*_groups(usage, width, unfolded, name_session), Text()]
    elif usage.causes:
        lines += [*_causes(usage, width, unfolded), Text()]
    if usage.weekly_limit:
        lines += paragraph(weekly_limit(usage.weekly_limit), width)
    basis = (
        "A subscription does not pay API rates."
        if totals.cost_usd
        else "These are shares of the tokens."
    )
    return lines + paragraph(f"{basis} `ctxleft advise` says what to change.", width, "dim")


def cause_summary(causes: list[CauseShare], width: int, unfolded: bool) -> list[Text]:
    """Words one session's causes as a sentence. Folded, it names the largest."""
    ranked = sorted((each for each in causes if each.share > 0), key=lambda each: -each.share)
    if not ranked:
        return []
    cost = sum(each.cost_usd or 0 for each in causes)
    opening = f"About {dollars(cost)} at API rates" if cost else "No price is known. By tokens"
    shown = ranked if unfolded else ranked[:_FOLDED_CAUSES]
    shares = (f"{_short_name(each.cause)} {percentage(each.share)}" for each in shown)
    return paragraph(f"{opening}: {', '.join(shares)}.", width)


def _short_name(cause: Cause) -> str:
    is_short = cause in (Cause.FIXED, Cause.CACHE_MISS, Cause.COMPACTION)
    return CAUSE_NAMES[cause].lower() if is_short else cause.replace("_", " ")


def _causes(usage: Usage, width: int, unfolded: bool) -> list[Text]:
    lines, room = [], _name_width(width)
    causes = sorted((each for each in usage.causes if each.share), key=lambda each: -each.share)
    for cause in causes:
        figure = _figure(cause.cost_usd, cause.tokens, usage.totals)
        line = _row(fitted(CAUSE_NAMES[cause.cause], room), cause.share, figure, "bold")
        if width >= _WIDTH_FOR_BARS:
            line.append(_bar(cause.share / causes[0].share, _BAR_WIDTH), CONVERSATION_STYLE)
        lines.append(_with_note(line, _cause_note(cause), width))
        for each in _consumers_of(cause.cause, usage.consumers, unfolded):
            figure = _figure(each.cost_usd, each.tokens, usage.totals)
            line = _row(fitted(f"  {consumer_name(each)}", room), each.share, figure)
            lines.append(_with_note(line, consumer_note(each), width))
    return lines


def _consumers_of(
    cause: Cause, consumers: list[UsageConsumer], unfolded: bool
) -> list[UsageConsumer]:
    """Folded, projects stand only under a cause that has nothing else to name."""
    under = [each for each in consumers if each.cause is cause]
    projects = [each for each in under if each.kind is ConsumerKind.PROJECT]
    named = [each for each in under if each.kind is not ConsumerKind.PROJECT]
    if len({each.name for each in consumers if each.kind is ConsumerKind.PROJECT}) < 2:
        projects = []
    if unfolded:
        return named + projects
    shown = named[:_FOLDED_CONSUMERS] or projects[:1]
    return [each for each in shown if each.share >= _NOTABLE_SHARE]


def _cause_note(cause: CauseShare) -> str:
    is_whole = cause.cause in (Cause.WAITING, Cause.COMPACTION)
    return f"  {counted(cause.requests, 'request')}" if is_whole else ""


def _groups(
    usage: Usage, width: int, unfolded: bool, name_session: Callable[[str], str]
) -> list[Text]:
    def size(group: UsageTotals) -> float:
        if usage.totals.cost_usd:
            return group.cost_usd or 0
        return group.input_tokens + group.output_tokens

    is_daily = usage.by is GroupBy.DAY
    shown = usage.groups if unfolded or is_daily else usage.groups[:_FOLDED_GROUPS]
    largest, whole, lines = max(map(size, shown)) or 1, size(usage.totals) or 1, []
    for position, group in enumerate(shown):
        if is_daily and position:
            lines += _idle_days(shown[position - 1].key, group.key)
        figure = _figure(group.cost_usd, group.input_tokens + group.output_tokens, usage.totals)
        if usage.by is GroupBy.SESSION:
            name = clipped(name_session(group.key), max(_name_width(width), width - _BESIDE_TITLE))
        elif is_daily:
            name = _day_name(date.fromisoformat(group.key))
        else:
            name = fitted(short_path(group.key), _name_width(width))
        line = _row(name, size(group) / whole, figure)
        note = f"  {abbreviated(group.input_tokens):>6} in"
        line.append(
            _bar(size(group) / largest, width - line.cell_len - len(note)), CONVERSATION_STYLE
        )
        lines.append(_with_note(line, note, width))
    if rest := len(usage.groups) - len(shown):
        lines.append(Text(f"{rest:,} more; --all lists them", "dim"))
    return lines


def _idle_days(before: str, after: str) -> list[Text]:
    first = date.fromisoformat(before)
    gap = date.fromisoformat(after) - first
    if gap > _LONGEST_GAP_DRAWN:
        return [Text("…", "dim")]
    return [Text(_day_name(first + timedelta(days)), "dim") for days in range(1, gap.days)]


def _day_name(day: date) -> str:
    return f"{day:%a} {day}"


def _figure(cost: float | None, tokens: int, totals: UsageTotals) -> str:
    if not totals.cost_usd:
        return abbreviated(tokens)
    return _NO_PRICE if cost is None else dollars(cost)


def _name_width(width: int) -> int:
    """On a narrow screen a name takes the room of the bar."""
    return width * 9 // 20 if width >= _WIDTH_FOR_BARS else width - _SHARE_WIDTH - _COST_WIDTH - 1


def _row(label: str, share: float, figure: str, style: str = "") -> Text:
    percent = "" if figure == _NO_PRICE else percentage(share)
    return Text.assemble((f"{label}{percent:>{_SHARE_WIDTH}} {figure:>{_COST_WIDTH}}  ", style))


def _bar(share: float, width: int) -> str:
    return ("█" * round(share * width)).ljust(width)


def _with_note(line: Text, note: str, width: int) -> Text:
    """A note is left out where it does not fit."""
    line.truncate(width)
    return line.append(note, "dim") if line.cell_len + len(note) <= width else line
