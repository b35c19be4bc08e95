"""The screens of `show`, `watch` and `count`."""

from typing import TYPE_CHECKING

from rich.text import Text

from ctxleft.session.snapshot import SessionInfo, Snapshot
from ctxleft.views import words
from ctxleft.views.terminal.lines import bar, fitted, paragraph, parts_table, percent_style
from ctxleft.views.text import plain
from ctxleft.window.reading import Reading, UsedBasis

if TYPE_CHECKING:
    from ctxleft.analysis.count import RequestCount


def show_screen(snapshot: Snapshot, width: int, height: int | None, title: str = "") -> list[Text]:
    lines = [heading(snapshot.session, width, title), Text()]
    reading = snapshot.reading
    if reading is None:
        return lines + paragraph(words.NO_USAGE, width)
    lines += _verdict(reading, width)
    for sentence in words.explanations(reading):
        lines += paragraph(sentence, width, "dim")
    lines.append(Text())
    return lines + parts_table(snapshot.parts, width, height and height - len(lines))


def heading(session: SessionInfo, width: int, title: str = "") -> Text:
    """`title` stands in for the session's age."""
    model = plain(session.model or "unknown model")[:40]
    ending = words.joined(words.requests_made(session), title or words.age(session.updated_at))
    room = width - len(model) - len(ending) - 6
    place = session.cwd and fitted(words.short_path(session.cwd), max(8, room)).rstrip()
    return Text(words.joined(model, place if room > 8 else None, ending), "dim")


def _verdict(reading: Reading, width: int) -> list[Text]:
    about = "about " if reading.used_basis is UsedBasis.ESTIMATED else ""
    if reading.window is None or reading.percent_left is None:
        used = f"{about}{reading.used_tokens:,} tokens used."
        return paragraph(f"{used} Codex reports no window, so there is no percentage.", width)
    free, room = words.free_and_room(reading)
    ours = Text.assemble(
        (f"{about}{reading.percent_left}% left", percent_style(reading.percent_left)),
        f"   {free:,} of {room:,} tokens of working room",
    )
    theirs = Text(f"Codex shows {reading.codex_percent_left}%", "dim")
    gap = width - len(ours) - len(theirs)
    lines = [ours + Text(" " * gap) + theirs] if gap > 1 else [ours, theirs]
    lines.append(bar(words.bar_edges(reading, reading.window), reading.window, width))
    return lines + paragraph(words.forecast(reading), width)


def count_screen(count: "RequestCount", width: int, height: int | None) -> list[Text]:
    total = ("about " if count.estimated else "") + words.counted(count.input_tokens, "input token")
    verdict = Text.assemble((total, "bold"), f" on {plain(count.model)}" if count.model else "")
    if count.partial:
        verdict.append(", plus what the server holds")
    return [verdict, Text(), *parts_table(count.parts, width, height and height - 2)]


def count_row(place: str, count: "RequestCount") -> str:
    """Describes one of many requests in a line."""
    note = "and more on the server" if count.partial else "estimated" if count.estimated else ""
    return f"{place:<14}{fitted(count.model or '', 30)}{count.input_tokens:>11,}   {note}".rstrip()
