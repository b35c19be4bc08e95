import click

from ctxleft.cli import common

_SHORTEST_ID = 8  # A number with so many digits is the start of a session's id.


@click.command()
@common.session_argument
@click.option("--part", metavar="TEXT", help="List the tool calls for a command, file or activity.")
@click.option(
    "--compaction",
    metavar="[N]",
    is_flag=False,
    flag_value="last",
    help="What a compaction dropped and kept. Default: the last one.",
)
@common.all_option
@common.json_option
@common.example_option
def explain(
    session: str | None,
    part: str | None,
    compaction: str | None,
    unfolded: bool,
    as_json: bool,
    example: bool,
) -> None:
    """Why a session is so full: which commands, files and repeats.

    SESSION is as for `show`.
    """
    from ctxleft.queries.explain.overview import LAST, read_explanation

    if part is not None and compaction is not None:
        raise click.UsageError("give either --part or --compaction, not both")
    number = None if compaction is None else LAST
    if compaction and compaction.isdecimal() and len(compaction) < _SHORTEST_ID:
        number = int(compaction)
    elif compaction not in (None, "last"):
        if session or example:
            raise click.UsageError(f"--compaction takes a number from 1, not {compaction}")
        session = compaction  # The user wrote `--compaction SESSION`.
    path = common.session_path(session, example)
    result = read_explanation(common.open_index(), path, part=part, compaction=number)
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal import explain as screens

        draw = screens.overview_screen
        if part is not None:
            draw = screens.calls_screen
        elif number is not None:
            draw = screens.compaction_screen
        title = common.EXAMPLE_TITLE if example else ""
        common.print_screen(lambda width: draw(result, width, unfolded, title))
    common.warn(result.warnings)
