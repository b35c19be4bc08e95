import click

from ctxleft.cli import common


@click.command(hidden=True)
@common.session_argument
def notices(session: str | None) -> None:
    """Print the notices that a session has not been given yet. The hooks run this."""
    from ctxleft.live.notices import new_notices

    for line in new_notices(common.session_path(session, example=False)):
        click.echo(line)
