"""Options and output that the commands share."""

import os
import sys
import time
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctxleft.analysis import period
from ctxleft.errors import CtxleftError
from ctxleft.views.text import plain
from ctxleft.window.reading import BaselineBasis

if TYPE_CHECKING:
    import msgspec
    from rich.text import Text

    from ctxleft.session.locate import Located

EXAMPLE_TITLE = "made-up example"
_SLOW_SECONDS = 1.0

# This type checks nothing, but has the shell complete file names.
ANY_PATH = click.Path(readable=False)

session_argument = click.argument("session", type=ANY_PATH, required=False)
codex_option = click.option(
    "--codex", type=ANY_PATH, metavar="PATH", help="The Codex program. Default: codex on PATH."
)
example_option = click.option("--example", is_flag=True, help="Use a bundled, made-up session.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
all_option = click.option("--all", "unfolded", is_flag=True, help="Fold no rows away.")
baseline_option = click.option(
    "--baseline",
    type=click.Choice([basis.value for basis in BaselineBasis]),
    default=BaselineBasis.COMPLETE.value,
    callback=lambda _context, _option, value: BaselineBasis(value),
    help="Use no better basis for the fixed cost than this.",
)
upstream_option = click.option(
    "--upstream", metavar="URL", help="The provider's base URL. Default: the one Codex would use."
)
ask_remote_option = click.option(
    "--ask-remote",
    is_flag=True,
    help="Ask your provider for its window and count, even on another machine.",
)
port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="Listen on this port of 127.0.0.1. Default: a free one.",
)


def moment(text: str, read: Callable[[str], datetime] = period.moment) -> datetime:
    """Click names the option only in an error of its own kind."""
    try:
        return read(text)
    except CtxleftError as error:
        raise click.BadParameter(str(error)) from error


def closing_moment(text: str) -> datetime:
    return moment(text, period.closing_moment)


def locate_session(session: str | None, example: bool, *, anywhere: bool = True) -> "Located":
    from ctxleft.session.locate import EXAMPLE, Located, locate

    if example and session:
        raise click.UsageError("give either a session or --example, not both")
    if example:
        return Located(EXAMPLE, "This session is made up.")
    located = locate(session, anywhere=anywhere)
    warn(caution.message for caution in located.cautions)
    return located


def session_path(session: str | None, example: bool) -> Path:
    """Finds the session that the user means, and says which it is when they named none."""
    located = locate_session(session, example)
    if located.note:
        note(located.note)
    return located.path


def note(message: str) -> None:
    click.echo(plain(message), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


def progress_when_slow() -> Callable[[str], None]:
    """Returns a function that says at most one message a second, and none in the first."""
    due = time.monotonic() + _SLOW_SECONDS

    def progress(message: str) -> None:
        nonlocal due
        if time.monotonic() >= due and not os.environ.get("CTXLEFT_NO_PROGRESS"):
            # On a terminal, what is printed next takes this line's place.
            click.echo(message + ("\r" if sys.stderr.isatty() else "\n"), nl=False, err=True)
            due = time.monotonic() + _SLOW_SECONDS

    return progress


def print_json(result: "msgspec.Struct", *, one_line: bool = False) -> None:
    from ctxleft.views.text import to_json

    click.echo(to_json(result, one_line=one_line))


def print_screen(draw: "Callable[[int], list[Text]]", *, wide: bool = False) -> None:
    """`draw` is given the width to fill. A `wide` screen is offered all of the terminal."""
    from rich.console import Console

    from ctxleft.views.terminal.lines import print_lines, screen_width

    console = Console()
    print_lines(console, draw(screen_width(console, wide=wide)))
