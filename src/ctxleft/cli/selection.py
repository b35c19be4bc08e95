"""The commands that read a period share its options, and are given them as one value."""

from collections.abc import Callable
from datetime import datetime
from functools import wraps

import click

from ctxleft.cli import common
from ctxleft.queries.times import RESET

_Command = Callable[..., None]

session_option = click.option(
    "--session", type=common.ANY_PATH, metavar="ID", help="Only this session, however old."
)


def selection_options(default_period: str) -> Callable[[_Command], _Command]:
    """Passes the command a `selection`, which takes in `session_option` where that is added."""
    options = [
        click.option(
            "--since",
            type=lambda text: RESET if text.lower() == RESET else common.moment(text),
            metavar="WHEN",
            help=f"Such as today, 12h, 30d, 2026-01-31 or reset. Default: {default_period}.",
        ),
        click.option(
            "--until",
            type=common.closing_moment,
            metavar="WHEN",
            help="A date includes all of that day.",
        ),
        click.option("--here", is_flag=True, help="Only this directory, in any of its worktrees."),
        click.option("--project", metavar="NAME", help="Only this project, by name, URL or path."),
    ]

    def add_to(command: _Command) -> _Command:
        @wraps(command)
        def with_selection(
            since: datetime | str | None,
            until: datetime | None,
            here: bool,
            project: str | None,
            session: str | None = None,
            **others: object,
        ) -> None:
            from ctxleft.codex.home import working_directory
            from ctxleft.costs.selection import Selection

            if isinstance(since, str):
                from ctxleft.queries.limits import last_reset

                since = last_reset(common.open_index(needs_settings=False), until)
            directory = working_directory() if here else None
            command(Selection(since, until, directory, project, session), **others)

        decorated: _Command = with_selection
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return add_to
