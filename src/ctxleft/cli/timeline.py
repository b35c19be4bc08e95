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
    """What each turn added, and the largest consumers.

    --all gives each request a row.
    Ends with how many of the session's requests ctxleft predicted to the token.
    SESSION is as for `show`.
    """
    from ctxleft.analysis.timeline import read_timeline

    path = common.session_path(session, example)
    result = read_timeline(path, baseline, common.progress_when_slow())
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.timeline import timeline_screen

        title = common.EXAMPLE_TITLE if example else ""
        common.print_screen(
            lambda width: timeline_screen(result, width, unfolded, title), wide=True
        )
    common.warn(result.warnings)
