from typing import TYPE_CHECKING

import click

from ctxleft.cli import changes, common
from ctxleft.cli.probe import probe_options

if TYPE_CHECKING:
    from ctxleft.analysis.probe import Prober
    from ctxleft.analysis.trim import Trimmer


@click.command()
@click.option(
    "--apply",
    "to_apply",
    metavar="NAME",
    multiple=True,
    help="Make that change, and measure again. Repeatable.",
)
@click.option(
    "--undo",
    "to_undo",
    metavar="NAME",
    multiple=True,
    help="Take back a change that was applied. Repeatable.",
)
@changes.yes_option
@changes.dry_run_option
@probe_options
@common.all_option
@common.json_option
def trim(
    to_apply: tuple[str, ...],
    to_undo: tuple[str, ...],
    yes: bool,
    dry_run: bool,
    prober: "Prober",
    unfolded: bool,
    as_json: bool,
) -> None:
    """What could go from the fixed cost, unused and largest first.

    Each saving is measured by a second probe with that switch off. Like `probe`, this spends no
    tokens, but it does start your MCP servers.
    """
    from ctxleft.analysis.trim import Trimmer, config_to_edit

    if to_apply and to_undo:
        raise click.UsageError("give --apply or --undo, not both")
    if (to_apply or to_undo) and as_json:
        raise click.UsageError(f"{'--apply' if to_apply else '--undo'} prints no JSON")
    if (yes or dry_run) and not (to_apply or to_undo):
        raise click.UsageError("--yes and --dry-run go with --apply NAME or --undo NAME")
    if to_undo:
        profile = prober.options.profile
        path = config_to_edit(profile) if profile else None
        changes.undo_named(*to_undo, yes=yes, dry_run=dry_run, path=path)
        return
    trimmer = Trimmer(prober, common.note)
    if to_apply:
        _apply(trimmer, to_apply, yes=yes, dry_run=dry_run)
        return
    result = trimmer.trim()
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.probe import trim_screen

        common.print_screen(lambda width: trim_screen(result, width, unfolded))
    common.warn(result.warnings)


def _apply(trimmer: "Trimmer", names: tuple[str, ...], *, yes: bool, dry_run: bool) -> None:
    from ctxleft.setup.change import ConfigFile
    from ctxleft.views.terminal.probe import outcome, use_sentence

    chosen = [trimmer.switch_named(name) for name in dict.fromkeys(names)]
    for switch in chosen:
        trimmer.require_writable(switch)
    measured = [trimmer.measure(switch) for switch in chosen]
    notes = [
        f"{advice.name} should save {advice.saving_tokens:,} tokens. "
        f"You give up {advice.gives_up}. {use_sentence(advice.use)}"
        for advice in measured
    ]
    promised, path = measured[0].saving_tokens, trimmer.config_path
    config = ConfigFile.read(path)
    if not any(config.change(switch.edits).edits for switch in chosen):
        common.note("Your config already says so. " + outcome(promised, 0))
        return
    if len(chosen) > 1:
        promised = trimmer.joint_saving(chosen)
        notes.append(f"Together they should save {promised:,} tokens.")
    named = {switch.name: switch.edits for switch in chosen}
    if changes.apply_named("trim", named, yes=yes, dry_run=dry_run, notes=notes, path=path):
        click.echo(outcome(promised, trimmer.saving_so_far(), len(chosen)))
