"""The fold is spared the items that a compaction removes, which is most of a long session.

Only two things outlive a compaction: `hidden`, and the injected context that is carried until the
next report. So items are held back until it is clear whether either needs them.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ctxleft.window.events import (
    Appended,
    Author,
    Compacted,
    Configured,
    Estimated,
    Event,
    Instructed,
    Overflowed,
    Ran,
    Refused,
    Reported,
    ReportSkipped,
    Restarted,
    RolledBack,
)
from ctxleft.window.fold import Window

# A window that stores more than this, as with many images, is counted rather than held.
_MAX_HELD_BYTES = 16 * 1024 * 1024
_CONTENTS = (Appended, Ran)
_CHANGES_OF_SETUP = (Configured, Instructed, Restarted)
_REWRITES = (Compacted, Estimated, Overflowed, Refused, Restarted, RolledBack)


def for_present_window(
    window: Window, events: Iterable[Event], *, fixed_only: bool = False
) -> Iterator[Event]:
    """Yields events that leave `window` as all of them would. Apply each before taking the next.

    With `fixed_only`, only the fixed cost and the total come out the same.
    """
    removed: list[Event] = []  # Events from before the latest compaction hold context to carry.
    live: list[Event] = []
    held_bytes = 0
    reported = window.has_report  # A compaction resets this.
    unsettled = False  # A held event that will move `hidden` unsettles it.
    anchored = True  # The latest report may have moved `hidden`.
    for event in events:
        if isinstance(event, _CONTENTS):
            held_bytes += event.stored_bytes
            if held_bytes <= _MAX_HELD_BYTES:
                live.append(event)
                continue
        elif isinstance(event, Compacted) and event.replaces_all:
            removed += _injected(live) if reported else without_items(live)
            live, held_bytes, reported = [], 0, False
            unsettled |= event.by_last_request and anchored
        elif isinstance(event, _CHANGES_OF_SETUP):
            unsettled = True
        live.append(event)

        counts = held_bytes > _MAX_HELD_BYTES
        if isinstance(event, Reported):
            if removed:
                yield from without_items(removed)
            removed, reported = [], True
            anchored = unsettled or window.awaits_anchor or window.renames_tools(event)
            counts |= anchored
        if counts:
            yield from removed
            yield from live
            removed, live, held_bytes, unsettled = [], [], 0, False
    yield from removed
    yield from _without_conversation(window, live) if fixed_only else live


def without_items(events: Iterable[Event]) -> Iterator[Event]:
    return (_emptied(event) for event in events if not isinstance(event, _CONTENTS))


def _injected(events: list[Event]) -> list[Event]:
    return [
        e
        for e in events
        if (e.author is Author.CLIENT if isinstance(e, Appended) else not isinstance(e, Ran))
    ]


def _without_conversation(window: Window, events: list[Event]) -> Iterator[Event]:
    """While the provider's count is the total, responses and results bear on no fixed part."""
    start = last = 0
    is_open = False  # Something has happened that only a full count, at the next report, settles.
    for position, event in enumerate(events):
        if isinstance(event, Reported):
            start, last = position + 1 if is_open or event.measurement else start, position
            is_open = not event.usage.input_tokens
        elif isinstance(event, _REWRITES) or (isinstance(event, Appended) and event.needs_count):
            is_open = True
    yield from events[:start]
    if is_open or not window.counts_exactly:
        yield from events[start:]
        return
    is_answered = False  # Whether context is set-up depends on whether a response came before it.
    for position, event in enumerate(events[start:], start):
        if not isinstance(event, Appended):
            yield event if position == last else _emptied(event)
        elif event.author is Author.CLIENT or (event.author is Author.MODEL and not is_answered):
            is_answered = event.author is Author.MODEL
            yield event


def _emptied(event: Event) -> Event:
    if isinstance(event, Reported):
        return ReportSkipped(event)
    return replace(event, history=list) if isinstance(event, Compacted) else event
