"""The `show` screen is redrawn as the session moves."""

import time
from collections.abc import Iterator
from itertools import count, groupby

from rich.console import Console
from rich.live import Live
from rich.text import Text

from ctxleft.errors import CtxleftError
from ctxleft.index.follow import Follower
from ctxleft.index.snapshot import Snapshot
from ctxleft.views.terminal.lines import SCREEN_HEIGHT, paragraph, print_lines, screen_width
from ctxleft.views.terminal.show import show_screen

_TICK_SECONDS = 0.25
# Resuming an older thread changes no folder, so look around now and then.
_TICKS_BETWEEN_SEARCHES = 12


def watch_session(follower: Follower) -> None:
    """Runs until it is interrupted. In a pipe it prints a screen for each change."""
    console = Console()
    states = _states(follower)
    if not console.is_terminal:
        for state, _ in groupby(states):
            print_lines(console, [*_screen(state, screen_width(console), SCREEN_HEIGHT), Text()])
        return
    with Live(console=console, screen=True, auto_refresh=False) as live:
        frames = ((s, console.size, time.time() // 30) for s in states)  # Its age moves too.
        for (state, size, _), _ in groupby(frames):
            lines = _screen(state, screen_width(console), size.height)
            live.update(Text("\n", no_wrap=True, overflow="crop").join(lines), refresh=True)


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
