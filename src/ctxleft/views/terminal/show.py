"""`show`, `watch` and `count` show a total, and the table of its parts."""

from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.text import Text

from ctxleft.index.snapshot import SessionInfo, Snapshot, Summary
from ctxleft.views import words
from ctxleft.views.terminal.lines import (
    READABLE_WIDTH,
    bar,
    bar_legend,
    clipped,
    named_row,
    paragraph,
    parts_table,
    percent_style,
)
from ctxleft.views.text import plain
from ctxleft.window.reading import Reading, UsedBasis, WindowSource

if TYPE_CHECKING:
    from ctxleft.naming.request_count import RequestCount


_FOLDED_SUBAGENTS = 4


def show_screen(snapshot: Snapshot, width: int, height: int | None, title: str = "") -> list[Text]:
    lines = [heading(snapshot.session, width, title), Text()]
    reading = snapshot.reading
    if reading is None:
        return lines + paragraph(words.NO_USAGE, width)
    lines += _verdict(reading, min(width, READABLE_WIDTH))
    for sentence in words.explanations(reading, unfolded=height is None):
        lines += paragraph(sentence, width, "dim")
    lines.append(Text())
    subagents = _subagents(snapshot.subagents, width, is_folded=height is not None)
    room = height and height - len(lines) - len(subagents)
    return lines + parts_table(snapshot.parts, width, room) + subagents


def heading(session: SessionInfo, width: int, title: str = "") -> Text:
    """`title` stands in for the session's age. Facts give way whole, the directory first."""
    agent = session.agent_name and f"sub-agent {session.agent_name}"
    start = words.joined(agent, session.model or "unknown model")
    requests, when = words.requests_made(session), title or words.age(session.updated_at)
    path = session.cwd and words.short_path(session.cwd)
    folder = PureWindowsPath(path or "").name  # A Windows path splits at either kind of slash.
    choices = [words.joined(start, place, requests, when) for place in (path, folder, None)]
    choices.append(words.joined(start, title or requests))
    line = next((each for each in choices if cell_len(plain(each)) <= width), start)
    return Text(clipped(line, width), "dim")


def lead(reading: Reading) -> Text:
    """A screen opens with what is left: of the window, or before an early compaction limit."""
    if distance := words.until_early_limit(reading):
        style = _limit_style(reading.tokens_until_early_limit or 0, reading.used_tokens)
        return Text.assemble((distance, style))
    about = "about " if reading.used_basis is UsedBasis.ESTIMATED else ""
    style = percent_style(reading.percent_left or 0)
    return Text.assemble((f"{about}{reading.percent_left}% left", style))


def _limit_style(until: int, used: int) -> str:
    return percent_style(100 * until // max(1, used + until))


def limit_key(sessions: list[Summary], width: int) -> list[Text]:
    """Explains the Left column, where a row has tokens in it."""
    if all(session.tokens_until_early_limit is None for session in sessions):
        return []
    return paragraph("Left, in tokens, is the room before your compaction limit.", width, "dim")


def used_and_left(session: Summary) -> Text:
    """The two figures fill 15 cells. A ~ marks an approximate figure."""
    tilde = "~" if session.used_basis is UsedBasis.ESTIMATED else ""
    used = "" if session.used_tokens is None else f"{tilde}{session.used_tokens:,}"
    if (until := session.tokens_until_early_limit) is not None:
        left = tilde + words.abbreviated(round(until, -3) if tilde else until)
        style = _limit_style(until, session.used_tokens or 0)
    else:
        about = tilde
        left = "" if session.percent_left is None else f"{about}{session.percent_left}%"
        style = percent_style(session.percent_left or 0)
    return Text.assemble(f"{used:>9}", (f"{left:>6}", style))


def _subagents(agents: list[Summary], width: int, *, is_folded: bool) -> list[Text]:
    """A folded screen keeps those that worked last."""
    if not agents:
        return []
    shown = agents
    if is_folded and len(agents) > _FOLDED_SUBAGENTS:
        shown = sorted(agents, key=lambda agent: agent.updated_at or "")[1 - _FOLDED_SUBAGENTS :]
    figures = f"{'Used':>9}{'Left':>6}"
    name_width = min(width - len(figures), 40)
    title = "Sub-agents, each in its own window" if name_width >= 34 else "Sub-agents"
    lines = [Text(), Text(title.ljust(name_width) + figures, "bold")]
    for agent in shown:
        name = f"  {agent.agent_name or agent.id}"
        lines += named_row(name, name_width, used_and_left(agent), width)
    if more := len(agents) - len(shown):
        lines.append(Text(f"  {more:,} more: --all lists them.", "dim"))
    return lines + limit_key(shown, width)


def _verdict(reading: Reading, width: int) -> list[Text]:
    about = "about " if reading.used_basis is UsedBasis.ESTIMATED else ""
    if reading.window is None or reading.percent_left is None:
        used = f"{about.capitalize()}{words.counted(reading.used_tokens, 'token')} used."
        if reading.window_source is WindowSource.FALLBACK:
            verdict = f"{used} Codex does not know this model's window."
            return paragraph(verdict, width) + paragraph(words.forecast(reading), width)
        return paragraph(f"{used} Codex reports no window, so there is no percentage.", width)
    free, room = words.free_and_room(reading)
    ours = lead(reading) + f"   {free:,} of {room:,} tokens of working room"
    ending = words.forecast(reading)
    if reading.tokens_until_early_limit is not None:
        ours, ending = lead(reading), _about_early_limit(reading)
    elif reading.used_basis is UsedBasis.OVERFLOW and reading.window_source is WindowSource.SERVER:
        ours = Text.assemble(("0% left", percent_style(0)), f" of {reading.window:,} tokens")
    elif len(ours) > width:
        ours.right_crop(len(" tokens of working room"))
    shown = reading.codex_percent_left
    theirs = Text("" if shown is None else f"Codex shows {shown}%", "dim")
    gap = width - len(ours) - len(theirs)
    lines = [ours + Text(" " * gap) + theirs] if gap > 1 else [ours, theirs]
    edges = words.bar_edges(reading, reading.window)
    lines += [bar(edges, reading.window, width), *bar_legend(edges, width)]
    return lines + paragraph(ending, width)


def _about_early_limit(reading: Reading) -> str:
    span = reading.turns_until_compaction
    away = f", about {words.turns(*span)} away" if span else ""
    about = "about " if reading.used_basis is UsedBasis.ESTIMATED else ""
    whole = f"The whole window has {about}{reading.percent_left}% left."
    return f"Your limit is {reading.compacts_at:,}{away}. {whole}"


def count_screen(count: "RequestCount", width: int, height: int | None) -> list[Text]:
    total = ("about " if count.estimated else "") + words.counted(count.input_tokens, "input token")
    verdict = Text.assemble((total, "bold"), f" on {plain(count.model)}" if count.model else "")
    if count.partial:
        verdict.append(", plus what the server holds")
    return [verdict, Text(), *parts_table(count.parts, width, height and height - 2)]


def count_row(place: str, count: "RequestCount") -> str:
    """Describes one of many requests in a line."""
    note = "and more on the server" if count.partial else "estimated" if count.estimated else ""
    return f"{place:<14}{plain(count.model or ''):<30}{count.input_tokens:>11,}   {note}".rstrip()
