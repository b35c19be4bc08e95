import click

from ctxleft.cli import common


@click.command()
@click.argument("before", type=common.ANY_PATH, metavar="A")
@click.argument("after", type=common.ANY_PATH, metavar="B")
@common.all_option
@common.json_option
def diff(before: str, after: str, unfolded: bool, as_json: bool) -> None:
    """How the fixed cost differs between two sessions or probes.

    A and B are each a session's id or path, or a file saved from `probe --json` or `show --json`.
    A session is compared as it was at its first request.
    """
    from ctxleft.probe.diff import diff

    result = diff(before, after)
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.diff import diff_screen

        common.print_screen(lambda width: diff_screen(result, width, unfolded))
    common.warn(result.warnings)
