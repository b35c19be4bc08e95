"""The page of `usage` shows a period's cost by day, by cause and consumer, and by project."""

from collections.abc import Callable

from ctxleft.queries.usage import Usage, UsageGroup, UsageTotals
from ctxleft.queries.usage_report import Day, UsageReport
from ctxleft.views.finding_words import CAUSE_NAMES, percentage
from ctxleft.views.page.causes import CostLine, amount, cause_lines, colour_of, ranked, unit
from ctxleft.views.page.document import ANONYMOUS, document
from ctxleft.views.words import counted, joined


def usage_page(report: UsageReport, period: str, name_session: Callable[[str], str]) -> str:
    """An anonymous page has neither the `period`, which may hold dates, nor sessions' names."""
    whole, names = report.usage.totals, report.usage.project_names
    busiest = max((_size(day.totals, whole) for day in report.days), default=0) or 1
    facts = [counted(whole.sessions, "session"), counted(whole.requests, "request")]
    return document(
        "usage.html",
        styles=["usage.css"],
        title="ctxleft usage",
        facts=[ANONYMOUS if report.anonymous else period, *facts],
        usage=report.usage,
        unit=unit(whole),
        causes=cause_lines(report),
        colour_names={colour_of(cause): name for cause, name in CAUSE_NAMES.items()},
        days={day.number: _day_line(day, busiest, whole) for day in report.days},
        busiest=max(report.days, key=lambda day: _size(day.totals, whole), default=None),
        groups={
            "Project": _group_lines(report.projects, lambda key: names.get(key, key), report.usage),
            "Model": _group_lines(report.models, str, report.usage),
            "Session": _group_lines(
                report.sessions, str if report.anonymous else name_session, report.usage
            ),
        },
    )


def _day_line(day: Day, busiest: float, whole: UsageTotals) -> CostLine:
    name = f"{day.date:%a} {day.date}" if day.date else f"Day {day.number:,}"
    largest = "".join(
        f"{CAUSE_NAMES[each.cause].lower()} {percentage(each.share)}"
        for each in ranked(day.causes)[:1]
    )
    scale = _size(day.totals, whole) / busiest
    bar = [(colour_of(each.cause), each.share * scale) for each in day.causes]
    return _line(name, largest, bar, day.totals, whole)


def _group_lines(
    groups: list[UsageGroup], name_of: Callable[[str], str], usage: Usage
) -> list[CostLine]:
    whole = usage.totals
    largest, lines = max((_size(each, whole) for each in groups), default=0) or 1, []
    for each in groups:
        bar = [("conversation", _size(each, whole) / largest)]
        project = each.project and usage.project_names.get(each.project, each.project)
        lines.append(_line(name_of(each.key), project, bar, each, whole))
    return lines


def _line(
    name: str, note: str | None, bar: list[tuple[str, float]], own: UsageTotals, whole: UsageTotals
) -> CostLine:
    size = _size(own, whole)
    return CostLine(
        name=name,
        aside=joined(counted(own.requests, "request"), note),
        bar=[(colour, share) for colour, share in bar if share > 0],
        share=percentage(size / _size(whole, whole)) if size else "",
        amount=amount(own.cost_usd, own.input_tokens + own.output_tokens, whole),
    )


def _size(own: UsageTotals, whole: UsageTotals) -> float:
    return (own.cost_usd or 0) if whole.cost_usd else own.input_tokens + own.output_tokens
