from typing import TYPE_CHECKING

import click

from ctxleft.cli import changes, common
from ctxleft.cli.probe import probe_options

if TYPE_CHECKING:
    from ctxleft.analysis.probe import Prober
    from ctxleft.analysis.trim import Trimmer


@click.command()
@click.option("--apply", "name", metavar="NAME", help="Turn that one off, and measure again.")
@changes.yes_option
@changes.dry_run_option
@probe_options
@common.all_option
@common.json_option
def trim(
    name: str | None, yes: bool, dry_run: bool, prober: "Prober", unfolded: bool, as_json: bool
) -> None:
    """What could go from the fixed cost, largest first.

    Each saving is measured by a second probe with that switch off. Like `probe`, this spends no
    tokens, but it does start your MCP servers.
    """
    from ctxleft.analysis.trim import Trimmer

    if name and as_json:
        raise click.UsageError("--apply prints no JSON")
    if (yes or dry_run) and not name:
        raise click.UsageError("--yes and --dry-run go with --apply NAME")
    trimmer = Trimmer(prober, common.note)
    if name:
        _apply(trimmer, name, yes=yes, dry_run=dry_run)
        return
    result = trimmer.trim()
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.probe import trim_screen

        common.print_screen(lambda width: trim_screen(result, width, unfolded))
    common.warn(result.warnings)


def _apply(trimmer: "Trimmer", name: str, *, yes: bool, dry_run: bool) -> None:
    from ctxleft.setup.change import ConfigFile
    from ctxleft.views.terminal.probe import outcome, use_sentence

    config, switch = ConfigFile.read(trimmer.config_path), trimmer.switch_named(name)
    trimmer.require_writable(switch)
    advice = trimmer.measure(switch)
    change = config.change({switch.key: switch.value})
    if not change.edits:
        common.note("Your config already says so. " + outcome(advice.saving_tokens, 0))
        return
    changes.show_change(change)
    common.note(f"It should save {advice.saving_tokens:,} tokens. You give up {advice.gives_up}.")
    common.note(use_sentence(advice.use))
    if changes.confirmed(yes=yes, dry_run=dry_run):
        changes.mention_backup(change.apply())
        click.echo(outcome(advice.saving_tokens, trimmer.saving_so_far()))
