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
    Event,
    Instructed,
    Reported,
    ReportSkipped,
    Restarted,
)
from ctxleft.window.fold import Window

# A window that stores more than this, as with many images, is counted rather than held.
_MAX_HELD_BYTES = 16 * 1024 * 1024
_CHANGES_OF_SETUP = (Configured, Instructed, Restarted)


def apply_skipping_compacted(window: Window, events: Iterable[Event]) -> None:
    """Leave `window` as applying every event would."""
    for event in _needed(window, events):
        window.apply(event)


def _needed(window: Window, events: Iterable[Event]) -> Iterator[Event]:
    removed: list[Event] = []  # These came before the latest compaction, and hold context to carry.
    live: list[Event] = []
    held_bytes = 0
    reported = window.has_report  # A compaction resets this.
    unsettled = False  # It is true if a held event will move `hidden`.
    anchored = True  # The latest report may have moved `hidden`.
    for event in events:
        if isinstance(event, Appended):
            held_bytes += event.stored_bytes
            if held_bytes <= _MAX_HELD_BYTES:
                live.append(event)
                continue
        elif isinstance(event, Compacted) and event.replaces_all:
            removed += _injected(live) if reported else _without_items(live)
            live, held_bytes, reported = [], 0, False
            unsettled |= event.by_last_request and anchored
        elif isinstance(event, _CHANGES_OF_SETUP):
            unsettled = True
        live.append(event)

        counts = held_bytes > _MAX_HELD_BYTES
        if isinstance(event, Reported):
            if removed:
                yield from _without_items(removed)
            removed, reported = [], True
            anchored = unsettled or window.awaits_anchor or window.renames_tools(event)
            counts |= anchored
        if counts:
            yield from removed
            yield from live
            removed, live, held_bytes, unsettled = [], [], 0, False
    yield from removed
    yield from live


def _injected(events: list[Event]) -> list[Event]:
    return [e for e in events if not isinstance(e, Appended) or e.author is Author.CLIENT]


def _without_items(events: list[Event]) -> list[Event]:
    return [_emptied(event) for event in events if not isinstance(event, Appended)]


def _emptied(event: Event) -> Event:
    if isinstance(event, Reported):
        return ReportSkipped(event)
    return replace(event, history=list) if isinstance(event, Compacted) else event
