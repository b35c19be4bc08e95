import math

import click

from ctxleft.cli import common
from ctxleft.cli.progress import erase_progress
from ctxleft.errors import CtxleftError
from ctxleft.store.stamps import Stamps
from ctxleft.store.status_line import StatusLine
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
@click.pass_obj
def status(
    line: StatusLine | None,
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
    from ctxleft.index.locate import NoSessionError, stamps_of_search
    from ctxleft.views.status import Status, status_line
    from ctxleft.views.text import to_json

    if template and as_json:
        raise click.UsageError("give either --format or --json, not both")
    index, searched = common.open_index(baseline), None if example else stamps_of_search(session)

    def answer(
        output: str, stamps: Stamps | None, expires: float = math.inf, note: str = ""
    ) -> None:
        """An answer that came with a warning or may fail is not kept, and has no `stamps`."""
        click.echo(output, nl=False)
        if line and searched is not None and stamps is not None and fail_below is None:
            packed = line.packed(output, note, searched | stamps, expires)
            index.database.save([("", line.kind, packed)])

    try:
        located = common.locate_session(session, example, anywhere=not here)
    except NoSessionError as error:
        if here:
            common.warn_by_kind(error.warnings, named_by="`ctxleft sessions --all`")
            answer("", None if error.warnings else {})
            return
        raise
    if note := located.note if located.elsewhere else None:
        common.note(note)
    heading = index.latest(path := str(located.path.absolute()))
    snapshot = heading.snapshot([])
    common.warn(faults := [text for code, text in heading.warnings if code == "config_unreadable"])
    stamps, limit, expires = heading.sources.all_stamps(path), None, math.inf
    if heading.quota:
        from ctxleft.queries.gauge import read_gauge

        gauge = read_gauge(index, heading)
        stamps, limit, expires = stamps | gauge.stamps, gauge.alert(), gauge.holds_until()
    if as_json:
        output = to_json(Status(snapshot.session, snapshot.reading, limit), one_line=True)
    else:
        output = status_line(snapshot, template, limit)
    is_plain = heading.sources.is_whole and not (faults or located.warnings)
    erase_progress()
    answer(f"{output}\n", stamps if is_plain else None, expires, note or "")
    if fail_below is not None and snapshot.reading:
        _require_left(snapshot.reading, fail_below)


def _require_left(reading: Reading, percent: int) -> None:
    if reading.percent_left is None:
        raise CtxleftError("--fail-below needs a percentage, and no window is known here")
    if reading.percent_left < percent:
        raise click.exceptions.Exit(1)
