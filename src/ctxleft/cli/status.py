import click

from ctxleft.cli import common
from ctxleft.errors import CtxleftError
from ctxleft.window.reading import BaselineBasis, Reading


@click.command()
@common.session_argument
@click.option(
    "--format",
    "template",
    metavar="TEMPLATE",
    help="Such as '{approx}{percent_left}% of {room_tokens:k}'. An unknown {name} lists the names.",
)
@click.option("--here", is_flag=True, help="Print nothing unless this project has a session.")
@click.option(
    "--fail-below",
    type=click.IntRange(0, 100),
    metavar="PERCENT",
    help="Exit with 1 if less than this is left.",
)
@common.baseline_option
@common.json_option
@common.example_option
def status(
    session: str | None,
    template: str | None,
    here: bool,
    fail_below: int | None,
    baseline: BaselineBasis,
    as_json: bool,
    example: bool,
) -> None:
    """What is left, in one line for a shell prompt or tmux.

    SESSION is as for `show`.
    """
    from ctxleft.index.locate import NoSessionError

    if template and as_json:
        raise click.UsageError("give either --format or --json, not both")
    try:
        located = common.locate_session(session, example, anywhere=not here)
    except NoSessionError as error:
        if here:
            common.warn_by_kind(error.warnings, named_by="`ctxleft sessions --all`")
            return
        raise
    if located.elsewhere:
        common.note(located.note or "")
    from ctxleft.views.status import Status, status_line

    snapshot = common.open_index(baseline).latest(str(located.path.absolute())).snapshot([])
    warnings = zip(snapshot.warning_codes, snapshot.warnings, strict=True)
    common.warn(message for code, message in warnings if code == "config_unreadable")
    if as_json:
        common.print_json(Status(snapshot.session, snapshot.reading), one_line=True)
    else:
        click.echo(status_line(snapshot, template))
    if fail_below is not None and snapshot.reading:
        _require_left(snapshot.reading, fail_below)


def _require_left(reading: Reading, percent: int) -> None:
    if reading.percent_left is None:
        raise CtxleftError("--fail-below needs a percentage, and no window is known here")
    if reading.percent_left < percent:
        raise click.exceptions.Exit(1)
