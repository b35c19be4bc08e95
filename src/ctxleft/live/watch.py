"""The screens of `show` and `limits` are redrawn as sessions move."""

import math
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import count, groupby
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace
from rich.live import Live
from rich.text import Text

from ctxleft.codex.catalog import Catalog
from ctxleft.errors import CtxleftError
from ctxleft.index.follow import Follower
from ctxleft.index.snapshot import Snapshot
from ctxleft.quota.forecast import Outlook
from ctxleft.store.stamps import stamps
from ctxleft.views.terminal.lines import (
    SCREEN_HEIGHT,
    new_console,
    paragraph,
    print_lines,
    screen_width,
)
from ctxleft.views.terminal.show import show_screen

if TYPE_CHECKING:
    from ctxleft.queries.limits import Limits

_TICK_SECONDS = 0.25
# Resuming an older thread changes no folder, so look around now and then.
_TICKS_BETWEEN_SEARCHES = 12
_FORECAST_SECONDS = 30
_REST_FOR_EACH_SECOND = 5

State = TypeVar("State")


def watch(states: Iterator[State], draw: Callable[[State, int, int], list[Text]]) -> None:
    """Runs until it is interrupted. `draw` is given a state, a width and a height.

    In a pipe it prints a screen for each change.
    """
    console = new_console()
    if not console.is_terminal:
        for state, _ in groupby(states):
            print_lines(console, [*draw(state, screen_width(console), SCREEN_HEIGHT), Text()])
        return
    with Live(console=console, screen=True, auto_refresh=False) as live:
        frames = ((s, console.size, time.time() // 30) for s in states)  # The age moves too.
        for (state, size, _), _ in groupby(frames):
            lines = draw(state, screen_width(console), size.height)
            live.update(Text("\n", no_wrap=True, overflow="crop").join(lines), refresh=True)


def watch_session(follower: Follower) -> None:
    watch(_states(follower), _screen)


def changing_limits(read: Callable[[], "Limits"]) -> Iterator["Limits"]:
    """Yields the limits each tick, read anew when a rollout or the time may have changed them."""
    catalog, limits, seen, due = Catalog.at_home(), None, None, 0.0
    while True:
        listings, catalog = catalog.listings, Catalog.at_home()
        catalog.listings = listings
        files = stamps(file.location for file in catalog.rollouts())
        began = time.monotonic() if limits else math.inf  # A first read says little of the next.
        if limits is None or files != seen or time.time() >= due:
            latest, seen = read(), files
            if limits is None or replace(latest, at=limits.at) != limits:
                limits = latest
            due = _next_change(latest)
        # Sessions at work change their rollouts all the time, and must not cost a whole core.
        rest = _REST_FOR_EACH_SECOND * (time.monotonic() - began) / _TICK_SECONDS
        for _ in range(int(max(_TICKS_BETWEEN_SEARCHES, rest))):
            yield limits
            time.sleep(_TICK_SECONDS)


def _next_change(limits: "Limits") -> float:
    """A forecast moves with the time. After a pause, only a reset changes anything."""
    current = [window for window in limits.windows if window.is_current]
    is_active = any(session.is_active for window in current for session in window.sessions)
    if is_active or {window.outlook for window in current} - {Outlook.PAUSED, Outlook.RAN_OUT}:
        return time.time() + _FORECAST_SECONDS
    resets = [window.resets_at for window in current if window.resets_at]
    return min((datetime.fromisoformat(each).timestamp() + 1 for each in resets), default=math.inf)


def _states(follower: Follower) -> Iterator[Snapshot | str]:
    """Yields a snapshot each tick, or the reason why there is none."""
    state: Snapshot | str = ""
    for tick in count():
        search = tick % _TICKS_BETWEEN_SEARCHES == 0
        if search or (follower.snapshot and not follower.is_current()):
            try:
                state = follower.refresh(look_again=search)
            except CtxleftError as error:
                state = f"Waiting: {error}"
        yield state
        time.sleep(_TICK_SECONDS)


def _screen(state: Snapshot | str, width: int, height: int) -> list[Text]:
    if isinstance(state, str):
        return paragraph(state, width)
    warnings = [line for text in state.warnings for line in paragraph(text, width, "yellow")]
    return show_screen(state, width, max(1, height - len(warnings))) + warnings
