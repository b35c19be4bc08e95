"""The commands share these options and ways to print."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import click

from ctxleft.cli.progress import erase_progress
from ctxleft.cli.progress import progress_when_slow as progress_when_slow
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.queries import times
from ctxleft.views.text import plain
from ctxleft.window.reading import BaselineBasis

if TYPE_CHECKING:
    import msgspec
    from rich.text import Text

    from ctxleft.index.index import Index
    from ctxleft.index.locate import Located

EXAMPLE_TITLE = "made-up example"
# A warning with one of these codes is about one file, so there may be any number of them.
_COUNTED_WARNINGS = {
    "rollout_unreadable": "Left out {:,} rollouts that are empty or cannot be read.",
    "folder_unreadable": "Left out {:,} folders that cannot be read.",
    "damaged_lines": "Skipped damaged lines in {:,} rollouts.",
    "parent_lost": "{:,} sessions continue one whose file is missing or damaged.",
}

# `ANY_PATH` checks nothing, but has the shell complete file names.
ANY_PATH = click.Path(readable=False)

session_argument = click.argument("session", type=ANY_PATH, required=False)
codex_option = click.option(
    "--codex", type=ANY_PATH, metavar="PATH", help="The Codex program. Default: codex on PATH."
)
example_option = click.option("--example", is_flag=True, help="Use a bundled, made-up session.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
all_option = click.option("--all", "unfolded", is_flag=True, help="Show every row and detail.")
baseline_option = click.option(
    "--baseline",
    type=click.Choice([basis.value for basis in BaselineBasis]),
    default=BaselineBasis.COMPLETE.value,
    callback=lambda _context, _option, value: BaselineBasis(value),
    metavar="KIND",
    help=(
        "The fixed cost that the percentage leaves out. complete (the default): all of it, as "
        "measured. subtotal: a rough estimate of the instructions and tools. constant: 12,000 "
        "tokens, as Codex assumes."
    ),
)
upstream_option = click.option(
    "--upstream", metavar="URL", help="The provider's base URL. Default: the one Codex would use."
)
ask_remote_option = click.option(
    "--ask-remote",
    is_flag=True,
    help="Ask the model's server for its window size and token counts, even on another machine.",
)
port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="Listen on this port of 127.0.0.1. Default: a free one.",
)


def moment(text: str, read: Callable[[str], datetime] = times.moment) -> datetime:
    """Click names the option only in an error of its own kind."""
    try:
        return read(text)
    except CtxleftError as error:
        raise click.BadParameter(str(error)) from error


def closing_moment(text: str) -> datetime:
    return moment(text, times.closing_moment)


def open_index(
    cap: BaselineBasis = BaselineBasis.COMPLETE, *, needs_settings: bool = True
) -> "Index":
    from ctxleft.index.index import Index

    return Index(cap, progress_when_slow(), needs_settings=needs_settings, use_cores=True)


def locate_session(session: str | None, example: bool, *, anywhere: bool = True) -> "Located":
    from ctxleft.index.locate import EXAMPLE, Located, locate

    if example and session:
        raise click.UsageError("give either a session or --example, not both")
    if example:
        return Located(EXAMPLE, "This session is made up.")
    located = locate(session, anywhere=anywhere)
    warn_by_kind(located.warnings, named_by="`ctxleft sessions --all`")
    return located


def session_path(session: str | None, example: bool) -> Path:
    """Finds the session that the user means, and says which it is when they named none."""
    located = locate_session(session, example)
    if located.note:
        note(located.note)
    return located.path


def session_namer(example: bool) -> Callable[[str], str]:
    """Returns a function that gives a session's short id and title, as `sessions` lists them."""
    from ctxleft.codex.catalog import Catalog
    from ctxleft.index.titles import Titles
    from ctxleft.views.terminal.sessions import shortener

    if example:
        return lambda _: EXAMPLE_TITLE
    catalog = Catalog.at_home()
    short, titles = shortener(list(catalog.by_thread)), Titles(catalog)
    return lambda thread_id: f"{short(thread_id)} {titles.of_id(thread_id) or ''}"


def note(message: str) -> None:
    erase_progress()
    click.echo(plain(message), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


class _Document(Protocol):
    @property
    def warnings(self) -> list[str]: ...
    @property
    def warning_codes(self) -> list[str]: ...


def warn_of(document: _Document, unfolded: bool) -> None:
    warn_by_kind(list(map(SessionWarning, document.warning_codes, document.warnings)), unfolded)


def warn_by_kind(
    warnings: list[SessionWarning], unfolded: bool = False, named_by: str = "--all"
) -> None:
    """Files with the same fault share one line, so that they do not bury the answer."""
    counts = Counter(code for code, _ in warnings if code in _COUNTED_WARNINGS and not unfolded)
    lines = (
        f"{_COUNTED_WARNINGS[code].format(counts[code])} {named_by} names them."
        if counts[code] > 1
        else message
        for code, message in warnings
    )
    warn(dict.fromkeys(lines))


def print_json(result: "msgspec.Struct", *, one_line: bool = False) -> None:
    from ctxleft.views.text import to_json

    erase_progress()
    click.echo(to_json(result, one_line=one_line), color=True)  # There is no colour to strip.


def print_screen(draw: "Callable[[int], list[Text]]", *, wide: bool = False) -> None:
    """`draw` is given the width to fill. A `wide` screen is offered all of the terminal."""
    from ctxleft.views.terminal.lines import new_console, print_lines, screen_width

    erase_progress()
    console = new_console()
    print_lines(console, draw(screen_width(console, wide=wide)))
