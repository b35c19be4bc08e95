import click

from ctxleft.cli import common, pages
from ctxleft.window.reading import BaselineBasis

_DEFAULT_FILE = "ctxleft-report.html"


@click.command()
@common.session_argument
@pages.output_option(
    f"Where to write the page; - for standard output. Default: {_DEFAULT_FILE}.", _DEFAULT_FILE
)
@pages.open_option
@pages.anonymous_option
@pages.messages_option
@common.baseline_option
@common.example_option
def report(
    session: str | None,
    output: str,
    opens: bool,
    anonymous: bool,
    messages: bool,
    baseline: BaselineBasis,
    example: bool,
) -> None:
    """The whole session as one HTML page.

    The page loads nothing, and holds labels but no words of your messages.
    SESSION is as for `show`.
    """
    from ctxleft.codex.catalog import Catalog
    from ctxleft.index.titles import Titles
    from ctxleft.queries.anonymous import anonymised
    from ctxleft.queries.report import read_report
    from ctxleft.views.page.report import report_page

    if session and session.endswith(".html"):
        raise click.UsageError(f"to write the page there, say -o {session}")
    pages.check_names(anonymous, messages)
    rollout = common.session_path(session, example)
    pages.check_output(output, opens, rollout)
    result = read_report(common.open_index(baseline), rollout, messages=messages)
    title = common.EXAMPLE_TITLE if example else ""
    if anonymous or example:
        page = report_page(anonymised(result) if anonymous else result, title)
    else:
        titles, thread_id = Titles(Catalog.at_home()), result.latest.session.id
        page = report_page(result, names=titles.for_page(thread_id, rollout, messages=messages))
    common.warn(result.explanation.warnings)
    pages.write_page(page, output, opens)
