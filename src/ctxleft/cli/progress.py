"""A slow command keeps a line of progress on a terminal. A pipe or a log gets none of it."""

import sys
import time
from collections.abc import Callable

import click

from ctxleft.views.text import plain

_SLOW_SECONDS = 1.0
_shown = ""


def progress_when_slow() -> Callable[[str], None]:
    """Returns a function that says at most one message a second, and none in the first."""
    due = time.monotonic() + _SLOW_SECONDS

    def progress(message: str) -> None:
        nonlocal due
        if time.monotonic() >= due and sys.stdout.isatty() and sys.stderr.isatty():
            _replace_line(plain(message))
            due = time.monotonic() + _SLOW_SECONDS

    return progress


def erase_progress() -> None:
    """What is printed next may be too short to cover the line."""
    if _shown:
        _replace_line("")


def _replace_line(message: str) -> None:
    global _shown
    click.echo(message.ljust(len(_shown)) + "\r", nl=False, err=True)
    _shown = message
