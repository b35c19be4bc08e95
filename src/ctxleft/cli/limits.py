import math
from datetime import datetime
from typing import TYPE_CHECKING

import click

from ctxleft.cli import common
from ctxleft.queries.times import as_of

if TYPE_CHECKING:
    from rich.text import Text

    from ctxleft.queries.limits import Limits


@click.command()
@click.option(
    "--since", type=common.moment, metavar="WHEN", help="List past windows too, such as 30d."
)
@click.option(
    "--at",
    type=lambda text: common.moment(text, as_of),
    metavar="WHEN",
    help="Answer as of this moment, such as '2026-01-31 9:00'.",
)
@click.option(
    "--fail-above",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit with 1 if a limit that you are using is past this, or has run out.",
)
@click.option("--refresh", is_flag=True, help="Ask your Codex, which sees other machines' use too.")
@common.codex_option
@click.option("--watch", is_flag=True, help="Stay, and redraw as sessions work. Ctrl-C ends it.")
@common.all_option
@common.json_option
@common.example_option
def limits(
    since: datetime | None,
    at: datetime | None,
    fail_above: float | None,
    refresh: bool,
    codex: str | None,
    watch: bool,
    unfolded: bool,
    as_json: bool,
    example: bool,
) -> None:
    """When your limits will run out, and which sessions use them."""
    from ctxleft.costs.rates import Rates
    from ctxleft.queries.limits import Quota, ask_codex

    if example and (since or at):
        raise click.UsageError("--example has a moment of its own: it takes no --since or --at")
    if refresh and (example or at):
        raise click.UsageError("--refresh asks about the present: it takes no --at or --example")
    if fail_above is not None and math.isnan(fail_above):
        raise click.UsageError("--fail-above takes a percentage from 0 to 100")
    if watch:
        if example or at or refresh or fail_above is not None:
            raise click.UsageError("--watch takes no --at, --fail-above, --refresh or --example")
        _watch(since, unfolded, as_json)
        return
    asked, failures = ask_codex(codex) if refresh else ([], [])
    index = common.open_index(needs_settings=False)
    quota = Quota.of_example(index) if example else Quota.read(index, at, since, asked)
    rates, warnings = Rates.load_or_warn()
    result = quota.limits(rates, [*failures, *warnings])
    if as_json:
        common.print_json(result)
    elif result.windows:
        from ctxleft.views.terminal.limits import limits_screen

        name = (lambda _: "example a made-up session") if example else common.session_namer(False)
        common.print_screen(lambda width: limits_screen(result, width, unfolded, name))
    if not result.windows:
        common.note(_why_none(result, quota.has_sessions, at))
    common.warn_of(result, unfolded)
    if fail_above is not None:
        _fail_above(result, fail_above)


def _watch(since: datetime | None, unfolded: bool, as_json: bool) -> None:
    import time
    from itertools import groupby

    from msgspec.structs import replace

    from ctxleft.costs.rates import Rates
    from ctxleft.index.index import Index
    from ctxleft.live.watch import changing_limits, watch
    from ctxleft.queries.limits import Quota
    from ctxleft.queries.times import timestamp
    from ctxleft.views.terminal.limits import limits_screen
    from ctxleft.views.terminal.lines import paragraph

    def read() -> "Limits":
        quota = Quota.read(Index(needs_settings=False, use_cores=True), since=since)
        return quota.limits(*Rates.load_or_warn())

    def draw(result: "Limits", width: int, _: int) -> "list[Text]":
        now = replace(result, at=timestamp(time.time()))
        if result.windows:
            lines = limits_screen(now, width, unfolded, common.session_namer(False))
        else:
            lines = paragraph("Waiting for a session to bring a reading of a limit.", width)
        count = len(result.warnings)
        more = f" `ctxleft limits --all` has {count - 1} more." * (count > 1)
        return lines + paragraph("".join(result.warnings[:1]) + more, width, "yellow")

    if as_json:
        for result, _ in groupby(changing_limits(read)):
            common.print_json(result, one_line=True)
    else:
        watch(changing_limits(read), draw)


def _why_none(result: "Limits", has_sessions: bool, at: datetime | None) -> str:
    from ctxleft.views.limit_words import day_and_time

    if result.last_read_at:
        last = day_and_time(result.last_read_at)
        return f"Every limit has reset since it was last read, on {last}. Try --since 60d."
    if has_sessions:
        return "No limit is recorded, as with an API key or a local model: see `ctxleft usage`."
    from ctxleft.costs.selection import Selection
    from ctxleft.queries.selection import why_empty

    now = datetime.fromisoformat(result.at)
    return f"No limit has been read lately. {why_empty(Selection(now, at))}"


def _fail_above(result: "Limits", percent: float) -> None:
    from ctxleft.views.limit_words import limit_names

    for name, window in zip(limit_names(result.windows), result.windows, strict=True):
        if window.is_in_use and (window.used_percent > percent or window.reached_at):
            common.note(f"{name}: {window.used_percent:g}% used, and --fail-above is {percent:g}.")
            raise SystemExit(1)
