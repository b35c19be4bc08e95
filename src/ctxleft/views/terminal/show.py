"""The screen of `show` and `watch`."""

from rich.text import Text

from ctxleft.analysis.count import RequestCount
from ctxleft.baseline.formula import working_room
from ctxleft.session.snapshot import SessionInfo, Snapshot
from ctxleft.views.terminal.lines import (
    CONVERSATION_STYLE,
    FIXED_STYLE,
    fitted,
    paragraph,
    parts_table,
    percent_style,
)
from ctxleft.views.text import plain
from ctxleft.views.words import age, counted, explanations, forecast, short_path
from ctxleft.window.reading import Reading, UsedBasis


def show_screen(snapshot: Snapshot, width: int, height: int | None, title: str = "") -> list[Text]:
    lines = [heading(snapshot.session, width, title), Text()]
    reading = snapshot.reading
    if reading is None:
        return lines + paragraph("No reading yet: the provider has reported no usage.", width)
    lines += _verdict(reading, width)
    for sentence in explanations(reading):
        lines += paragraph(sentence, width, "dim")
    lines.append(Text())
    return lines + parts_table(snapshot.parts, width, height and height - len(lines))


def heading(session: SessionInfo, width: int, title: str = "") -> Text:
    """`title` stands in for the session's age."""
    requests = counted(session.requests, "request")
    if session.inherited_requests:
        requests += f" ({session.inherited_requests:,} inherited)"
    model = plain(session.model or "unknown model")[:40]
    ending = " · ".join(filter(None, (requests, title or age(session.updated_at))))
    room = width - len(model) - len(ending) - 6
    place = fitted(short_path(session.cwd), room).rstrip() if session.cwd and room > 8 else None
    return Text(" · ".join(filter(None, (model, place, ending))), "dim")


def _verdict(reading: Reading, width: int) -> list[Text]:
    about = "about " if reading.used_basis is UsedBasis.ESTIMATED else ""
    if reading.window is None or reading.percent_left is None:
        used = f"{about}{reading.used_tokens:,} tokens used."
        return paragraph(f"{used} Codex reports no window, so there is no percentage.", width)
    free, room = working_room(reading.used_tokens, reading.window, reading.baseline_tokens)
    ours = Text.assemble(
        (f"{about}{reading.percent_left}% left", percent_style(reading.percent_left)),
        f"   {free:,} of {room:,} tokens of working room",
    )
    theirs = Text(f"Codex shows {reading.codex_percent_left}%", "dim")
    gap = width - len(ours) - len(theirs)
    lines = [ours + Text(" " * gap) + theirs] if gap > 1 else [ours, theirs]
    lines.append(_bar(reading, reading.window, width))
    return lines + paragraph(forecast(reading), width)


def _bar(reading: Reading, window: int, width: int) -> Text:
    """Fixed, conversation, free, and the stretch beyond the limit that compaction keeps clear."""
    fixed = min(reading.baseline_tokens, reading.used_tokens)
    edges = (fixed, reading.used_tokens, max(reading.used_tokens, reading.compacts_at or 0), window)
    looks = (("█", FIXED_STYLE), ("▓", CONVERSATION_STYLE), ("░", "dim"), ("▒", "dim"))
    bar = Text()
    for edge, (character, style) in zip(edges, looks, strict=True):
        bar.append(character * (round(width * min(edge, window) / window) - len(bar)), style)
    return bar


def count_screen(count: RequestCount, width: int, height: int | None) -> list[Text]:
    total = f"{'about ' * count.estimated}{counted(count.input_tokens, 'input token')}"
    verdict = Text.assemble((total, "bold"), f" on {plain(count.model)}" if count.model else "")
    if count.partial:
        verdict.append(", plus what the server holds")
    return [verdict, Text(), *parts_table(count.parts, width, height and height - 2)]


def count_row(place: str, count: RequestCount) -> str:
    """One of many requests."""
    note = "   and more on the server" if count.partial else "   estimated" * count.estimated
    return f"{place:<14}{fitted(count.model or '', 30)}{count.input_tokens:>11,}{note}"
