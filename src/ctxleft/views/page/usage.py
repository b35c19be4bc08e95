"""The page of `usage`: a period's cost by day, by cause and consumer, and by project."""

from collections.abc import Callable

from ctxleft.costs.causes import Cause
from ctxleft.queries.usage import Usage, UsageGroup, UsageTotals
from ctxleft.queries.usage_report import Day, UsageReport
from ctxleft.views.finding_words import CAUSE_NAMES, percentage, weekly_limit
from ctxleft.views.page import markup
from ctxleft.views.page.causes import amount, causes_table, colour_of, headings, ranked, share_cell
from ctxleft.views.page.document import document
from ctxleft.views.page.markup import card, figure, folded, label, meter, row, table, text
from ctxleft.views.words import abbreviated, cached_share, counted, dollars, joined, short_path
from ctxleft.window.parts import Basis

_FIRST_DAYS = 7
_FEWEST_COLUMNS = 7  # One day is then a bar and not a wall.
_NARROWEST_COLUMN = 0.003


def usage_page(report: UsageReport, period: str, name_session: Callable[[str], str]) -> str:
    """An anonymous page has neither the `period`, which may hold dates, nor sessions' names."""
    usage, whole = report.usage, report.usage.totals
    sections = [f"<h1>{_verdict(usage)}</h1>", markup.warnings(usage.warnings)]
    if whole.requests:
        sections += [
            _overview(usage),
            card("days", "Day by day", _days_chart(report), _days_table(report)),
            card("causes", "Where it went", causes_table(report)),
            card(
                "groups",
                "By project, model and session",
                *_groups(report, str if report.anonymous else name_session),
            ),
        ]
    return document(
        "".join(sections),
        title="ctxleft usage",
        facts=[
            markup.ANONYMOUS if report.anonymous else period,
            counted(whole.sessions, "session"),
            counted(whole.requests, "request"),
        ],
        styles=["usage.css"],
    )


def _verdict(usage: Usage) -> str:
    whole = usage.totals
    if not whole.requests:
        return "Codex made no requests in this period."
    if whole.cost_usd:
        spent = f"came to about <b>{text(dollars(whole.cost_usd))}</b> at API rates"
    else:
        spent = f"took <b>{abbreviated(_tokens(whole))} tokens</b>"
    largest = "".join(
        f" The largest share, {percentage(each.share)}, went on "
        f"<b>{CAUSE_NAMES[each.cause].lower()}</b>."
        for each in ranked(usage.causes)[:1]
    )
    return f"{counted(whole.requests, 'request')} {spent}.{largest}"


def _overview(usage: Usage) -> str:
    whole = usage.totals
    cached = cached_share(whole.cached_input_tokens, whole.input_tokens)
    figures = [
        figure("Tokens in", abbreviated(whole.input_tokens), Basis.REPORTED, "cached ones too"),
        figure("Cached", text(cached), Basis.REPORTED, "of the tokens in"),
        figure("Tokens out", abbreviated(whole.output_tokens), Basis.REPORTED, "reasoning too"),
    ]
    sentences = [weekly_limit(usage.weekly_limit)] if usage.weekly_limit else []
    if whole.cost_usd:
        cost = text(dollars(whole.cost_usd))
        figures.insert(0, figure("Cost", cost, Basis.ESTIMATED, "at API rates"))
        sentences.append("A subscription does not pay API rates.")
        if unpriced := whole.unpriced_requests:
            sentences.append(f"The cost leaves out {counted(unpriced, 'request')} with no price.")
    else:
        sentences.append("No model here has a known price, so shares are of tokens.")
    sentences.append("Run “ctxleft advise” to see what to change.")
    return (
        f'<section class="card" aria-label="Totals"><dl class="figures">{"".join(figures)}</dl>'
        f"{markup.notes(sentences)}</section>"
    )


def _days_chart(report: UsageReport) -> str:
    """A column for each day, idle days too. The table under it gives the same figures."""
    days, whole = report.days, report.usage.totals
    busiest = max(days, key=lambda day: _size(day.totals, whole))
    step = 1 / max(days[-1].number, _FEWEST_COLUMNS)
    width, columns = max(0.8 * step, _NARROWEST_COLUMN), ""
    for day in days:
        place, top = f'x="{(day.number - 0.9) * step:.3%}" width="{width:.3%}"', 1.0
        for cause, share in _stack(day, busiest, whole):
            top -= share
            tip = text(joined(_day_name(day), CAUSE_NAMES[cause]))
            box = f'class="{colour_of(cause)}" {place} y="{top:.2%}" height="{share:.2%}"'
            columns += f"<rect {box}><title>{tip}</title></rect>"
    keys = "".join(
        f"<li>{markup.swatch(colour_of(each.cause))}{CAUSE_NAMES[each.cause]}</li>"
        for each in ranked(report.usage.causes)
    )
    ends = f'<text y="1em">{_day_name(days[0])}</text>'
    if days[-1].number >= _FEWEST_COLUMNS:
        ends += f'<text x="100%" y="1em" text-anchor="end">{_day_name(days[-1])}</text>'
    return (
        f'<p class="note">The busiest was {_day_name(busiest)}: {_amount(busiest.totals, whole)}.'
        f'</p><svg id="columns" aria-hidden="true">{columns}</svg>'
        f'<svg id="ends" aria-hidden="true">{ends}</svg><ul class="legend">{keys}</ul>'
    )


def _days_table(report: UsageReport) -> str:
    whole, rows = report.usage.totals, []
    busiest = max(report.days, key=lambda day: _size(day.totals, whole))
    for day in reversed(report.days):
        largest = (
            f"{CAUSE_NAMES[each.cause].lower()} {percentage(each.share)}"
            for each in ranked(day.causes)[:1]
        )
        name = label(_day_name(day), joined(counted(day.totals.requests, "request"), *largest))
        bar = meter((colour_of(cause), share) for cause, share in _stack(day, busiest, whole))
        rows.append(row(name, bar, *_share_and_amount(day.totals, whole)))
    return table(headings("Day", whole), folded(rows, _FIRST_DAYS, len(rows)), "metered")


def _stack(day: Day, busiest: Day, whole: UsageTotals) -> list[tuple[Cause, float]]:
    """Gives each cause's size on that day, as a share of the busiest day."""
    scale = _size(day.totals, whole) / (_size(busiest.totals, whole) or 1)
    return [(each.cause, each.share * scale) for each in day.causes if each.share * scale > 0]


def _day_name(day: Day) -> str:
    return f"{day.date:%a} {day.date}" if day.date else f"Day {day.number:,}"


def _groups(report: UsageReport, name_session: Callable[[str], str]) -> list[str]:
    whole = report.usage.totals

    def listed(heading: str, groups: list[UsageGroup], name_of: Callable[[str], str]) -> str:
        largest, rows = max(_size(each, whole) for each in groups) or 1, []
        for each in groups:
            project = each.project and short_path(each.project)
            name = label(name_of(each.key), joined(counted(each.requests, "request"), project))
            bar = meter([("conversation", _size(each, whole) / largest)])
            rows.append(row(name, bar, *_share_and_amount(each, whole)))
        return table(headings(heading, whole), folded(rows), "metered")

    return [
        listed("Project", report.projects, short_path),
        listed("Model", report.models, str),
        listed("Session", report.sessions, name_session),
    ]


def _tokens(totals: UsageTotals) -> int:
    return totals.input_tokens + totals.output_tokens


def _size(totals: UsageTotals, whole: UsageTotals) -> float:
    return (totals.cost_usd or 0) if whole.cost_usd else _tokens(totals)


def _amount(totals: UsageTotals, whole: UsageTotals) -> str:
    return amount(totals.cost_usd, _tokens(totals), whole)


def _share_and_amount(totals: UsageTotals, whole: UsageTotals) -> tuple[str, str]:
    size = _size(totals, whole)
    return share_cell(size / _size(whole, whole)) if size else "", _amount(totals, whole)
