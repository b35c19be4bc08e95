"""The screen of `limits` has each window, and under it the sessions that used it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from rich.text import Text

from ctxleft.codex.projects import short_names
from ctxleft.costs.causes import Cause
from ctxleft.queries.limits import Limits, LimitSession, LimitWindow
from ctxleft.quota.forecast import Outlook
from ctxleft.views.finding_words import CAUSE_NAMES, percentage
from ctxleft.views.limit_words import (
    day_and_time,
    duration,
    how_it_ran_out,
    limit_names,
    points,
    seconds_between,
    time_range,
)
from ctxleft.views.terminal.lines import WIDTH_FOR_NOTES, named_row, paragraph, percent_style
from ctxleft.views.text import plain
from ctxleft.views.words import clock, counted, joined
from ctxleft.window.reading import DAY_SECONDS

_SESSIONS_NOW, _SESSIONS_PAST, _CAUSES = 4, 2, 3
_NOTABLE_WAITING = 0.15
_POINTS_WIDTH = len("  100 points")
_NO_FORECAST = {
    Outlook.LASTS: "At this pace it lasts until the reset.",
    Outlook.TOO_CLOSE: "Too close to call: it may just last until the reset, or run out first.",
    Outlook.HELD: "No forecast: it stands still while another limit is out.",
    Outlook.PAUSED: "No forecast: nothing here has used it lately.",
    Outlook.TOO_LITTLE_MOVEMENT: "No forecast yet: it has moved too little to show a pace.",
}


class _Row(NamedTuple):
    name: str
    points: float
    note: str = ""


def limits_screen(
    limits: Limits, width: int, unfolded: bool, name_session: Callable[[str], str]
) -> list[Text]:
    sessions = [session for window in limits.windows for session in window.sessions]
    projects = short_names(each.project for each in sessions if each.project)

    def name(session: LimitSession) -> str:
        short_id, _, title = name_session(session.id).partition(" ")
        return f"{short_id} {joined(projects.get(session.project or ''), title)}"

    lines: list[Text] = []
    for title, window in zip(limit_names(limits.windows), limits.windows, strict=True):
        most = None if unfolded else _SESSIONS_PAST if limits.since else _SESSIONS_NOW
        if limits.since:
            lines += _facts(title, _past_facts(window), width)
        else:
            lines += _facts(title, _present_facts(window, limits.at), width)
            lines += paragraph(outlook(window, limits.at), width, "bold" * bool(window.runs_out_at))
        lines += _table(list(_rows(window, most, name, limits.at)), width)
        if unfolded or not limits.since:
            lines += paragraph(_causes(window, None if unfolded else _CAUSES), width)
            lines.append(Text())
    note = "A point is 1% of a limit. Points and forecasts are estimates."
    more = "`ctxleft usage --session ID` has a session's causes."
    return [*lines, *[Text()] * bool(lines[-1]), *paragraph(f"{note} {more}", width, "dim")]


def outlook(window: LimitWindow, now: str) -> str:
    left = "" if window.is_in_use else " Your latest requests went to another login, plan or model."
    if window.runs_out_at:
        least, most = (seconds_between(now, each) for each in window.runs_out_at)
        unless = ", unless the reset comes first" * (window.runs_out_at[1] == window.resets_at)
        return f"At this pace it runs out {time_range(least, most)}{unless}.{left}"
    if window.reached_at:
        facts = [how_it_ran_out(window.began_at, window.reached_at, window.from_percent)]
        return f"It {', '.join(facts + _credits(window))}.{left}"
    uncounted = "".join(f" {each}." for each in _credits(window))
    return _NO_FORECAST[window.outlook] + uncounted + left


def _present_facts(window: LimitWindow, now: str) -> list[Text]:
    used = Text(f"{window.used_percent:g}% used", percent_style(round(100 - window.used_percent)))
    read = Text(f"read {duration(seconds_between(window.read_at, now))} ago", "dim")
    if not window.resets_at:
        return [used, read]
    days = seconds_between(now, window.resets_at) / DAY_SECONDS
    when = clock(window.resets_at, "%a %H:%M") if days < 6 else day_and_time(window.resets_at)
    return [used, Text(f"resets {when}"), read]


def _past_facts(window: LimitWindow) -> list[Text]:
    course = f"{window.used_percent:g}% used" + " so far" * window.is_current
    if window.reached_at:
        course = how_it_ran_out(window.began_at, window.reached_at, window.from_percent)
    ending = Text(course, "red" * bool(window.reached_at))
    return [Text(day_and_time(window.began_at)), ending, *map(Text, _credits(window))]


def _credits(window: LimitWindow) -> list[str]:
    if not window.past_limit.requests:
        return []
    requests = counted(window.past_limit.requests, "request")
    if window.reached_at:
        return [f"then {requests} {_past_limit(window)}"]
    return [f"{requests} took no points, as another limit was out"]


def _past_limit(window: LimitWindow) -> str:
    """Without credits, a request that was under way when the limit ran out still ends."""
    return "past the limit" if window.lacks_credits else "on credits"


def _facts(title: str, facts: list[Text], width: int) -> list[Text]:
    lines = [Text.assemble((plain(title).ljust(len("5 hours")), "bold"))]
    for fact in facts:
        if lines[-1].cell_len + fact.cell_len + 3 > width:
            lines.append(Text(" " * len("5 hours")))
        lines[-1] += Text("   ") + fact
    return lines


def _rows(
    window: LimitWindow, most: int | None, name: Callable[[LimitSession], str], now: str
) -> Iterator[_Row]:
    sessions = window.sessions
    if most is not None:
        # Many small sessions at work must not hide the one that took the most.
        largest = sorted(sessions, key=lambda each: -each.points)[:most]
        sessions = [
            each for each in sessions if each.is_active or (each in largest and each.points)
        ]
        sessions = window.sessions if len(sessions) + 1 == len(window.sessions) else sessions
    yield from (_Row(name(each), each.points, _note(each, window, now)) for each in sessions)
    if rest := [each for each in window.sessions if each not in sessions]:
        yield _Row(
            counted(len(rest), "more session" if sessions else "session"),
            sum(each.points for each in rest),
        )
    if window.elsewhere_points >= 0.5:
        yield _Row("elsewhere: another machine, or the cloud", window.elsewhere_points)


def _note(session: LimitSession, window: LimitWindow, now: str) -> str:
    waiting = session.waiting_points / session.points if session.points else 0
    idle = f"{duration(seconds_between(session.last_request_at, now))} ago"
    facts = [
        "running" if session.is_running else idle if session.is_active else "",
        f"{percentage(waiting)} waiting" if waiting >= _NOTABLE_WAITING else "",
        _past_limit(window) if session.requests_on_credits == session.requests else "",
    ]
    return "; ".join(filter(None, facts))


def _table(rows: list[_Row], width: int) -> Iterator[Text]:
    has_notes = width >= WIDTH_FOR_NOTES
    notes_width = max((len(row.note) + 3 for row in rows if row.note and has_notes), default=0)
    for row in rows:
        number, _, unit = points(row.points).partition(" ")
        figures = Text.assemble(f"{number:>5} {unit:<6}", (f"   {row.note}" * has_notes, "dim"))
        yield from named_row(f"  {row.name}", width - _POINTS_WIDTH - notes_width, figures, width)


def _causes(window: LimitWindow, most: int | None) -> str:
    causes = [each for each in window.causes[:most] if each.points >= 0.5]
    named = ", ".join(
        f"{CAUSE_NAMES[each.cause].lower().replace(', re-sent', '')} {each.points:.0f}"
        for each in causes
    )
    waits = any(each.cause is Cause.WAITING for each in causes)
    return named and f"Points by cause: {named}." + " See `ctxleft advise`." * waits
