from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import click

from ctxleft.analysis.period import USAGE_DAYS, usage_period
from ctxleft.cli import common

if TYPE_CHECKING:
    from ctxleft.errors import Caution


@click.command()
@click.option(
    "--since",
    type=common.moment,
    metavar="WHEN",
    help=f"Such as 12h, 30d or 2026-01-31. Default: the last {USAGE_DAYS} days.",
)
@click.option(
    "--until", type=common.closing_moment, metavar="WHEN", help="A date includes all of that day."
)
@click.option("--here", is_flag=True, help="Only sessions in or under this directory.")
@click.option(
    "--by",
    type=click.Choice(["day", "project", "session", "model"]),
    help="Draw a bar for each, in place of the causes.",
)
@click.option("--csv", "as_csv", is_flag=True, help="A row for each session, day, model and cause.")
@common.all_option
@common.json_option
@common.example_option
def usage(
    since: datetime | None,
    until: datetime | None,
    here: bool,
    by: str | None,
    as_csv: bool,
    unfolded: bool,
    as_json: bool,
    example: bool,
) -> None:
    """Where your quota went, by cause, over all your sessions."""
    from ctxleft.analysis.rates import Rates
    from ctxleft.analysis.usage.causes import Tally
    from ctxleft.analysis.usage.overview import GroupBy, about_unpriced, usage_of
    from ctxleft.analysis.usage.records import read_period, read_session_records
    from ctxleft.codex.home import working_directory
    from ctxleft.session.locate import EXAMPLE

    if as_csv and (as_json or by):
        raise click.UsageError(f"give either --csv or {'--json' if as_json else '--by'}, not both")
    if example and (since or until or here):
        raise click.UsageError("--example is one whole session: it takes no period or directory")
    cautions: list[Caution] = []
    if example:
        period, records = common.EXAMPLE_TITLE, iter(read_session_records(EXAMPLE))
    else:
        period, since, end = _period(since, until)
        directory = working_directory() if here else None
        records = read_period(since, until, directory, common.progress_when_slow(), cautions)
        until = end
    if as_csv:
        from ctxleft.views.usage_csv import usage_csv

        spendings = Tally(Rates.load(), records).spendings()
        click.echo(usage_csv(spendings), nl=False)
        common.warn(caution.message for caution in sorted(cautions) + about_unpriced(spendings))
        return
    result = usage_of(records, since, until, GroupBy(by) if by else None, cautions)
    if as_json:
        common.print_json(result)
    elif result.totals.requests:
        from ctxleft.views.terminal.usage import usage_screen

        common.print_screen(lambda width: usage_screen(result, period, width, unfolded), wide=True)
    else:
        common.note(
            f"{period}: no requests{' in this directory' if here else ''}. "
            "Try a longer period, such as --since 90d, or `ctxleft usage --example`."
        )
    common.warn(result.warnings)


def _period(since: datetime | None, until: datetime | None) -> tuple[str, datetime, datetime]:
    """Returns the period's name and its two ends."""
    start, end = usage_period(since, until, dashes="--")
    if not (since or until):
        return f"Last {USAGE_DAYS} days", start, end
    last_day = (end - timedelta(microseconds=1)).date()
    return f"{start.date()} to {last_day}" if until else f"Since {start:%Y-%m-%d %H:%M}", start, end
