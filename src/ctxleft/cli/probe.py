import click

from ctxleft.analysis.probe import ProbeOptions
from ctxleft.cli import common
from ctxleft.cli.probe_options import probe_options


@click.command()
@probe_options
@click.option(
    "--budget",
    type=click.IntRange(min=0),
    metavar="N",
    help="Exit with 1 if the fixed cost is over N tokens.",
)
@common.all_option
@common.json_option
def probe(options: ProbeOptions, budget: int | None, unfolded: bool, as_json: bool) -> None:
    """What a fresh session will cost here.

    Runs your Codex, with your config, against a stand-in on this machine. Nothing is sent to a
    model and no hook fires, but your MCP servers really start.
    """
    from ctxleft.analysis.probe import Prober

    result, _ = Prober(options, common.note).probe()
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.lines import SCREEN_HEIGHT
        from ctxleft.views.terminal.probe import probe_screen

        height = None if unfolded else SCREEN_HEIGHT
        common.print_screen(lambda width: probe_screen(result, width, height))
    common.warn(result.warnings)
    if budget is not None:
        spare = budget - result.fixed_tokens
        common.note(
            f"{'Over' if spare < 0 else 'Within'} the budget of {budget:,} by {abs(spare):,}."
        )
        if spare < 0:
            raise click.exceptions.Exit(1)
