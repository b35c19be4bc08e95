"""Walks a session request by request."""

from collections.abc import Iterable, Iterator

from ctxleft.window.events import Appended, Author, Compacted, Estimated, Event, Limited, Reported
from ctxleft.window.fold import Window
from ctxleft.window.request import Request


def each_request(window: Window, events: Iterable[Event]) -> Iterator[Request]:
    """Apply `events`, pausing at each request once its response and its tools' results are in."""
    waiting: Request | None = None
    held: list[Event] = []
    for event in events:
        if isinstance(event, Estimated):
            # Some versions write it ahead of the compaction that says what the request was for.
            held = [event]
            continue
        if waiting and (held or not _follows_from_request(window, event)):
            if isinstance(event, Compacted) and event.by_last_request:
                window.disown_request()
            yield waiting
            waiting = None
        for due in (*held, event):
            window.apply(due)
        held = []
        if isinstance(event, Reported):
            waiting = window.request
    if waiting:
        yield waiting
    for due in held:
        window.apply(due)


def _follows_from_request(window: Window, event: Event) -> bool:
    if isinstance(event, Appended):
        return event.author is Author.TOOL or window.history.joins_last_response(event.author)
    return isinstance(event, Limited)
