import click

from ctxleft.cli import common
from ctxleft.window.reading import BaselineBasis


@click.command()
@common.session_argument
@common.baseline_option
@common.all_option
@common.json_option
@common.example_option
def timeline(
    session: str | None, baseline: BaselineBasis, unfolded: bool, as_json: bool, example: bool
) -> None:
    """How the window filled, turn by turn, and what that cost.

    SESSION is as for `show`. With --all, each request has a row.
    """
    from ctxleft.queries.timeline import read_timeline

    path = common.session_path(session, example)
    result = read_timeline(common.open_index(baseline), path)
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.timeline import timeline_screen

        title = common.EXAMPLE_TITLE if example else ""
        common.print_screen(
            lambda width: timeline_screen(result, width, unfolded, title), wide=True
        )
    common.warn(result.warnings)
