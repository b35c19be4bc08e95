"""Stepping takes the fold one request at a time, for whatever shows a session's course."""

from collections.abc import Callable, Iterable, Iterator

from ctxleft.window import events as ev
from ctxleft.window.fold import Window
from ctxleft.window.reading import QuotaReading, Request


def each_request(
    window: Window, events: Iterable[ev.Event], apply: Callable[[ev.Event], None]
) -> Iterator[Request]:
    """Apply `events`, pausing at each request once its response and its results are in."""
    waiting: Request | None = None
    held: list[ev.Event] = []
    for event in events:
        if isinstance(event, QuotaReading | ev.PlanNamed):
            # The event follows any count, and must not part an estimate from its compaction.
            apply(event)
            continue
        if isinstance(event, ev.Estimated):
            # Some versions write it ahead of the compaction that says what the request was for.
            held = [event]
            continue
        if waiting and (held or not window.follows_from_request(event)):
            if isinstance(event, ev.Compacted) and event.by_last_request:
                window.disown_request()
            yield waiting
            waiting = None
        for due in (*held, event):
            apply(due)
        held = []
        if isinstance(event, ev.Reported | ev.ReportSkipped):
            waiting = window.request
    if waiting:
        yield waiting
    for due in held:
        apply(due)
