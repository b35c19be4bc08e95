import click

from ctxleft.cli import common
from ctxleft.window.reading import BaselineBasis


@click.command()
@common.session_argument
@click.option("--request", type=int, metavar="N", help="Show the window as it was after request N.")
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
    """How much of the context window is left, and what fills it.

    SESSION is a session's id or the start of one, the path of its rollout-*.jsonl file, or a
    sub-agent's name. By default it is $CODEX_THREAD_ID, else your newest in this directory, this
    repository or anywhere.

    The fixed cost is what every request holds besides the conversation: instructions, tools,
    AGENTS.md and skills. The working room is the rest of the window, and the percentage is how
    much of that is free. An estimate is always marked as one.
    """
    from ctxleft.queries.session import read_session
    from ctxleft.queries.sessions import with_subagents

    index = common.open_index(baseline)
    snapshot = read_session(index, common.session_path(session, example), request)
    if request is None and not example:
        snapshot = with_subagents(index, snapshot)
    if as_json:
        common.print_json(snapshot)
    else:
        from ctxleft.views.terminal.lines import SCREEN_HEIGHT
        from ctxleft.views.terminal.show import show_screen

        height = None if unfolded else SCREEN_HEIGHT
        titles = (request and f"after request {request}", example and common.EXAMPLE_TITLE)
        title = " · ".join(each for each in titles if each)
        common.print_screen(lambda width: show_screen(snapshot, width, height, title), wide=True)
    common.warn_of(snapshot, unfolded)
