from datetime import datetime

import click

from ctxleft.cli import common

_SCREEN_ROWS = 15


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="In every directory, not just this one.")
@click.option("--subagents", is_flag=True, help="Sub-agents and reviewers too.")
@click.option("--since", type=common.moment, metavar="WHEN", help="Such as 12h, 7d or 2026-01-31.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"List the newest N. Default: {_SCREEN_ROWS}, or with --json all.",
)
@common.json_option
def sessions(
    everywhere: bool, subagents: bool, since: datetime | None, limit: int | None, as_json: bool
) -> None:
    """Your recent sessions, what each cost, and how full it is.

    Below them is where the fixed cost changed with a new Codex version or model. --all adds the
    changes that had another cause, and names each file that could not be read.
    """
    from ctxleft.codex.catalog import Catalog
    from ctxleft.codex.home import codex_homes, working_directory
    from ctxleft.queries.sessions import list_sessions

    catalog = Catalog.at_home()
    listing = list_sessions(
        common.open_index(),
        catalog,
        directory=None if everywhere else working_directory(),
        subagents=subagents,
        since=since,
        limit=limit or (None if as_json else _SCREEN_ROWS),
    )
    if as_json:
        common.print_json(listing)
    elif listing.sessions:
        from ctxleft.views.terminal.sessions import sessions_screen

        ids = [file.thread_id for file in catalog.threads()]
        common.print_screen(
            lambda width: sessions_screen(listing, width, ids, everywhere), wide=True
        )
    else:
        home = " or ".join(map(str, codex_homes()))
        if catalog.by_thread:
            hint = "" if everywhere else " for this directory; --all lists every one"
            common.note(f"No matching session in {home}{hint}.")
        else:
            where = "Codex session in" if any(each.is_dir() for each in codex_homes()) else "folder"
            common.note(f"There is no {where} {home}. Try `ctxleft show --example`.")
    common.warn_of(listing, everywhere)
