"""The page of `usage` says what a period cost, and its script narrows that to a choice."""

import shlex
from collections.abc import Callable, Iterator

from ctxleft.costs.selection import Selection
from ctxleft.queries.usage_report import UsageReport
from ctxleft.views.finding_words import CAUSE_NAMES
from ctxleft.views.limit_words import day_and_time, how_it_ran_out, limit_names
from ctxleft.views.page.causes import cost_data
from ctxleft.views.page.document import ANONYMOUS, document
from ctxleft.views.terminal.advise import percent_range, points_range
from ctxleft.views.text import plain
from ctxleft.views.words import counted, joined
from ctxleft.window.reading import PLAN_LIMIT

# Each script uses only those before it.
_SCRIPTS = ["elements.js", "causes.js", "usage_choices.js", "usage_chart.js", "usage.js"]


def usage_page(
    report: UsageReport,
    title: str,
    selection: Selection,
    name_session: Callable[[str], str],
    is_example: bool = False,
) -> str:
    """An anonymous page uses neither the `title` nor the sessions' names."""
    whole, change = report.usage.totals, report.change
    heading = _unnamed_heading(report, selection) if report.anonymous else [title]
    largest = max(report.usage.causes, key=lambda each: each.share)
    sessions = {}
    for each in () if report.anonymous else {each.session for each in report.slices}:
        command = shlex.join(["ctxleft", "report", "--example" if is_example else each, "--open"])
        sessions[plain(each)] = {"name": plain(name_session(each)), "command": plain(command)}
    return document(
        "usage.html",
        styles=["causes.css", "usage.css"],
        scripts=_SCRIPTS if whole.requests else [],
        title="ctxleft usage",
        facts=[*heading, counted(whole.sessions, "session"), counted(whole.requests, "request")],
        report=report,
        largest=largest,
        largest_name=CAUSE_NAMES[largest.cause].lower(),
        saving=change and percent_range(change.added_saving),
        saved_points=change and change.added_points and points_range(change.added_points),
        data={
            "costs": cost_data(report),
            "firstDay": report.first_day,
            "days": report.days,
            "windows": list(_windows(report)),
            "sessions": dict(sorted(sessions.items())),
        },
    )


def _unnamed_heading(report: UsageReport, selection: Selection) -> list[str]:
    filters = [each for each in ("directory", "project", "session") if getattr(selection, each)]
    return [ANONYMOUS, joined(counted(report.days, "day"), *(f"one {each}" for each in filters))]


def _windows(report: UsageReport) -> Iterator[dict[str, object]]:
    """The plan's own limits lead, and of each limit the fullest windows, the latest first."""
    names = limit_names([each.move for each in report.windows])

    def rank(place: int) -> tuple[float, ...]:
        move = report.windows[place].move
        return move.limit == PLAN_LIMIT, move.window_minutes or 0, move.to_percent, place

    for place in sorted(range(len(names)), key=rank, reverse=True):
        window = report.windows[place]
        move = window.move
        if window.ends_at:
            when = f"{day_and_time(move.began_at)} to {day_and_time(window.ends_at)}"
        else:
            day = f"on day {window.began_on + 1:,}" if window.began_on >= 0 else "before day 1"
            when = f"window {place + 1}, begun {day}"
        yield {
            "limit": plain(names[place]),
            "when": when,
            "percent": move.to_percent,
            "ranOut": move.reached_at
            and how_it_ran_out(move.began_at, move.reached_at, move.from_percent),
            "ranOutOn": window.reached_on,
            "stretches": window.stretches,
        }
