import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctxleft.cli import common, pages
from ctxleft.cli.selection import selection_options, session_option
from ctxleft.queries.times import USAGE_DAYS
from ctxleft.store.stamps import stamp

if TYPE_CHECKING:
    from ctxleft.costs.selection import Selection
    from ctxleft.queries.usage import Usage

_DEFAULT_FILE = "ctxleft-usage.html"
# Folding this much takes about a second, which is worth showing the totals first.
_SLOW_BYTES = 10_000_000


@click.command()
@selection_options(f"the last {USAGE_DAYS} days")
@session_option
@click.option(
    "--by",
    type=click.Choice(["day", "week", "month", "project", "session", "model"]),
    help="Split the total this way, instead of by cause.",
)
@click.option("--part", metavar="TEXT", help="List the sessions behind the rows that match.")
@click.option(
    "--totals", "totals_only", is_flag=True, help="Leave out the causes, and answer sooner."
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
    selection: "Selection",
    by: str | None,
    part: str | None,
    totals_only: bool,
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
    from ctxleft.costs.period import Period
    from ctxleft.costs.rates import Rates
    from ctxleft.costs.selection import Selection
    from ctxleft.index.locate import EXAMPLE
    from ctxleft.index.record import Depth
    from ctxleft.queries.selection import heading, why_empty, with_defaults
    from ctxleft.queries.usage import GroupBy, about_unpriced, over_calendar, usage_of

    if as_csv and totals_only:
        raise click.UsageError("give either --csv or --totals, not both")
    if as_csv and (as_json or by):
        raise click.UsageError(f"give either --csv or {'--json' if as_json else '--by'}, not both")
    output = output or (_DEFAULT_FILE if opens else None)
    if part is not None and (by or totals_only or as_csv or output):
        raise click.UsageError("--part goes with none of --by, --totals, --csv and a page")
    if output:
        _check_page(
            output, opens, {"--csv": as_csv, "--json": as_json, "--by": by, "--totals": totals_only}
        )
        pages.check_names(anonymous, messages)
    elif anonymous or messages:
        option = "--anonymous" if anonymous else "--messages"
        raise click.UsageError(f"{option} is only for the page: add -o FILE or --open")
    if example and selection != Selection():
        raise click.UsageError("--example is one whole session: it takes no period or filter")
    index, rates = common.open_index(needs_settings=False), Rates.load()
    if example:
        title, period = common.EXAMPLE_TITLE, Period.of_session(index, EXAMPLE)
        since = until = None
    else:
        selection = over_calendar(selection, by)
        narrowed, until = with_defaults(selection, dashes="--")
        title, since, period = heading(selection), narrowed.since, Period.of(index, narrowed)
    is_screen = not (output or as_csv or as_json)
    totals_only = totals_only or (is_screen and by is not None)
    has_totals = False
    if is_screen and not totals_only and sys.stdout.isatty() and _is_slow(period.unread(rates)):
        totals = usage_of(
            period.costs(rates, Depth.REQUESTS), since, until, None, [], totals_only=True
        )
        has_totals = _print_totals(totals, title)
    costs = period.costs(rates, Depth.REQUESTS if totals_only else Depth.ITEMS)
    if not costs.days:
        common.note(f"{title}: no requests.")
        common.note(why_empty(narrowed))
    if output:
        from ctxleft.queries.anonymous import anonymised_usage
        from ctxleft.queries.usage_report import period_report
        from ctxleft.views.page.usage import usage_page

        report = period_report(period, costs, rates, since, until)
        common.warn_of(report.usage, unfolded)
        name = pages.session_namer(example, messages)
        report = anonymised_usage(report) if anonymous else report
        pages.write_page(usage_page(report, title, selection, name, example), output, opens)
        return
    if as_csv:
        from ctxleft.views.usage_csv import usage_csv

        click.echo(usage_csv(costs.days), nl=False)
        common.warn_by_kind(sorted(period.warnings) + about_unpriced(costs.days), unfolded)
        return
    group_by = GroupBy(by) if by else None
    sought = None
    if part is not None:
        from ctxleft.views.finding_words import row_name

        sought = part, row_name
    result = usage_of(
        costs, since, until, group_by, period.warnings, totals_only=totals_only, part=sought
    )
    if as_json:
        common.print_json(result)
    elif has_totals or _print_totals(result, title):
        from ctxleft.views.terminal.usage import part_screen, usage_screen

        name = common.session_namer(example) if by == "session" or part else str
        draw = partial(part_screen, is_example=example) if part else usage_screen
        common.print_screen(lambda width: draw(result, width, unfolded, name), wide=True)
    common.warn_of(result, unfolded)


def _is_slow(unread: list[str]) -> bool:
    return sum(each[0] for each in map(stamp, unread) if each) > _SLOW_BYTES


def _print_totals(result: "Usage", title: str) -> bool:
    """Says whether there were any to print."""
    from ctxleft.views.terminal.usage import totals_screen

    if result.totals.requests:
        common.print_screen(lambda width: totals_screen(result, title, width), wide=True)
    return result.totals.requests > 0


def _check_page(output: str, opens: bool, other_forms: dict[str, object]) -> None:
    for option, is_given in other_forms.items():
        if is_given:
            raise click.UsageError(f"give either {option} or a page (-o, --open), not both")
    if (form := Path(output).suffix.lower()) in (".csv", ".json"):
        raise click.UsageError(f"-o writes an HTML page: you may mean --{form[1:]} > {output}")
    pages.check_output(output, opens)
