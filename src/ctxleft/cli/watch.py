import click

from ctxleft.cli import common
from ctxleft.window.reading import BaselineBasis


@click.command()
@common.session_argument
@common.baseline_option
def watch(session: str | None, baseline: BaselineBasis) -> None:
    """The `show` screen, live. Ctrl-C ends it.

    SESSION is as for `show`. Without one, it moves on to a newer session when you start one.
    """
    from ctxleft.index.follow import Follower
    from ctxleft.index.locate import locate, successor
    from ctxleft.live.watch import watch_session

    named = common.locate_session(session, example=False).path if session else None
    follower = Follower(lambda: successor(named) if named else locate(None), baseline)
    if named:
        follower.refresh()  # A bad name is an error, not something to wait for.
    watch_session(follower)
