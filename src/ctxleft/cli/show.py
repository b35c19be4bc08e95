import click

from ctxleft.cli import common
from ctxleft.window.reading import BaselineBasis


@click.command()
@common.session_argument
@click.option("--request", type=int, metavar="N", help="The reading as request N left it.")
@common.baseline_option
@common.all_option
@common.json_option
@common.example_option
def show(
    session: str | None,
    request: int | None,
    baseline: BaselineBasis,
    unfolded: bool,
    as_json: bool,
    example: bool,
) -> None:
    """What is left, and what fills the window.

    SESSION is a rollout's path, a session's id or the start of one, or a sub-agent's name. By
    default it is $CODEX_THREAD_ID, else your newest in this directory, this repository or anywhere.

    The working room is the window less its fixed cost. The bar shows that cost, the
    conversation, the room before compaction, and the rest. A figure is counted from the text
    unless it is marked: reported by the provider, derived by subtraction, or estimated.
    """
    path = common.session_path(session, example)
    if request is None:
        from ctxleft.analysis.sessions import with_subagents
        from ctxleft.session.checkpoint import snapshot_of

        snapshot = snapshot_of(path, baseline)
        snapshot = snapshot if example else with_subagents(snapshot)
    else:
        from ctxleft.session.reader import read_session

        snapshot = read_session(path, baseline=baseline, request=request)
    if as_json:
        common.print_json(snapshot)
    else:
        from ctxleft.views.terminal.lines import SCREEN_HEIGHT
        from ctxleft.views.terminal.show import show_screen

        height = None if unfolded else SCREEN_HEIGHT
        titles = (request and f"as request {request} left it", example and common.EXAMPLE_TITLE)
        title = " · ".join(each for each in titles if each)
        common.print_screen(lambda width: show_screen(snapshot, width, height, title), wide=True)
    common.warn(snapshot.warnings)
