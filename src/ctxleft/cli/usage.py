from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctxleft.cli import common, pages
from ctxleft.queries.period import USAGE_DAYS, usage_period

if TYPE_CHECKING:
    from ctxleft.errors import SessionWarning

_DEFAULT_FILE = "ctxleft-usage.html"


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
    help="Split the total this way, instead of by cause.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, by session, day, model and cause.")
@pages.output_option(
    f"Write an HTML page; - for standard output. With --open, the default is {_DEFAULT_FILE}."
)
@pages.open_option
@pages.anonymous_option
@pages.messages_option
@common.all_option
@common.json_option
@common.example_option
def usage(
    since: datetime | None,
    until: datetime | None,
    here: bool,
    by: str | None,
    as_csv: bool,
    output: str | None,
    opens: bool,
    anonymous: bool,
    messages: bool,
    unfolded: bool,
    as_json: bool,
    example: bool,
) -> None:
    """Where your quota went, by cause, over all your sessions."""
    from ctxleft.codex.home import working_directory
    from ctxleft.costs.causes import Tally
    from ctxleft.costs.rates import Rates
    from ctxleft.index.locate import EXAMPLE
    from ctxleft.index.record import read_period, read_session_records
    from ctxleft.queries.usage import GroupBy, about_unpriced, usage_of

    if as_csv and (as_json or by):
        raise click.UsageError(f"give either --csv or {'--json' if as_json else '--by'}, not both")
    output = output or (_DEFAULT_FILE if opens else None)
    if output:
        _check_page(output, opens, {"--csv": as_csv, "--json": as_json, "--by": by})
        pages.check_names(anonymous, messages)
    elif anonymous or messages:
        option = "--anonymous" if anonymous else "--messages"
        raise click.UsageError(f"{option} is only for the page: add -o FILE or --open")
    if example and (since or until or here):
        raise click.UsageError("--example is one whole session: it takes no period or directory")
    warnings: list[SessionWarning] = []
    if example:
        period, records = common.EXAMPLE_TITLE, iter(read_session_records(EXAMPLE))
    else:
        period, since, end = _period(since, until)
        directory = working_directory() if here else None
        records = read_period(since, until, directory, common.progress_when_slow(), warnings)
        until = end
    if output:
        from ctxleft.queries.anonymous import anonymised_usage
        from ctxleft.queries.usage_report import usage_report
        from ctxleft.views.page.usage import usage_page

        report = usage_report(records, Rates.load(), warnings)
        common.warn_of(report.usage, unfolded)
        name = pages.session_namer(example, messages)
        page = usage_page(anonymised_usage(report) if anonymous else report, period, name)
        pages.write_page(page, output, opens)
        return
    if as_csv:
        from ctxleft.views.usage_csv import usage_csv

        spendings = Tally(Rates.load(), records).spendings()
        click.echo(usage_csv(spendings), nl=False)
        common.warn_by_kind(sorted(warnings) + about_unpriced(spendings), unfolded)
        return
    result = usage_of(records, since, until, GroupBy(by) if by else None, warnings)
    if as_json:
        common.print_json(result)
    elif result.totals.requests:
        from ctxleft.views.terminal.usage import usage_screen

        name = common.session_namer(example) if by == "session" else str
        common.print_screen(
            lambda width: usage_screen(result, period, width, unfolded, name), wide=True
        )
    else:
        common.note(
            f"{period}: no requests{' in this directory' if here else ''}. "
            "Try a longer period, such as --since 90d, or `ctxleft usage --example`."
        )
    common.warn_of(result, unfolded)


def _check_page(output: str, opens: bool, other_forms: dict[str, object]) -> None:
    for option, is_given in other_forms.items():
        if is_given:
            raise click.UsageError(f"give either {option} or a page (-o, --open), not both")
    if (form := Path(output).suffix.lower()) in (".csv", ".json"):
        raise click.UsageError(f"-o writes an HTML page: you may mean --{form[1:]} > {output}")
    pages.check_output(output, opens)


def _period(since: datetime | None, until: datetime | None) -> tuple[str, datetime, datetime]:
    """Returns the period's name and its two ends."""
    start, end = usage_period(since, until, dashes="--")
    if not (since or until):
        return f"Last {USAGE_DAYS} days", start, end
    last_day = (end - timedelta(microseconds=1)).date()
    return f"{start.date()} to {last_day}" if until else f"Since {start:%Y-%m-%d %H:%M}", start, end
