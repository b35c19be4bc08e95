from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctxleft.cli import changes, common
from ctxleft.cli.probe import probe_options

if TYPE_CHECKING:
    from ctxleft.local.window_setting import WindowSetting
    from ctxleft.probe.prober import Prober
    from ctxleft.probe.trim import Trimmer
    from ctxleft.setup.switches import Switch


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
    """What you could turn off, and how many tokens each would save.

    What you do not use comes first. Each saving is measured by starting Codex with that one thing
    off. Like `probe`, this spends no tokens, but it does start your MCP servers.
    """
    from ctxleft.probe.trim import Trimmer, config_to_edit
    from ctxleft.setup.switches import WINDOW_SWITCH

    if to_apply and to_undo:
        raise click.UsageError("give --apply or --undo, not both")
    if (to_apply or to_undo) and as_json:
        raise click.UsageError(f"{'--apply' if to_apply else '--undo'} prints no JSON")
    if (yes or dry_run) and not (to_apply or to_undo):
        raise click.UsageError("--yes and --dry-run go with --apply NAME or --undo NAME")
    if to_undo:
        profile = prober.options.profile
        path = config_to_edit(profile) if profile else None
        if others := [name for name in to_undo if name != WINDOW_SWITCH]:
            changes.undo_named(*others, yes=yes, dry_run=dry_run, path=path)
        if WINDOW_SWITCH in to_undo:  # The window is in a file of its own.
            changes.undo_named(WINDOW_SWITCH, yes=yes, dry_run=dry_run, path=path)
        return
    trimmer = Trimmer(prober, common.progress_when_slow())
    if to_apply:
        setting = trimmer.setting_to_apply() if WINDOW_SWITCH in to_apply else None
        if others := [name for name in dict.fromkeys(to_apply) if name != WINDOW_SWITCH]:
            _apply(trimmer, others, yes=yes, dry_run=dry_run)
        if setting:
            _apply_window_setting(trimmer, setting, yes=yes, dry_run=dry_run)
        return
    result = trimmer.trim()
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.probe import trim_screen

        common.print_screen(lambda width: trim_screen(result, width, unfolded))
    common.warn_of(result, unfolded)


def _apply(trimmer: "Trimmer", names: list[str], *, yes: bool, dry_run: bool) -> None:
    from ctxleft.local.count import ESTIMATE_CODES
    from ctxleft.setup.change import ConfigFile
    from ctxleft.views.terminal.probe import outcome

    chosen = [trimmer.switch_named(name) for name in names]
    promised, notes = _promise(trimmer, chosen)
    named, path = {switch.name: switch.edits for switch in chosen}, trimmer.config_path
    config = ConfigFile.read(path)
    if not any(config.change(edits).edits for edits in named.values()):
        common.note("Your config already says so. " + outcome(promised, 0))
    elif changes.apply_named("trim", named, yes=yes, dry_run=dry_run, notes=notes, path=path):
        now, saved = trimmer.probe_now()
        click.echo(outcome(promised, saved, len(chosen)))
        warnings = zip(now.warning_codes, now.warnings, strict=True)
        common.warn(message for code, message in warnings if code in ESTIMATE_CODES)


def _apply_window_setting(
    trimmer: "Trimmer", setting: "WindowSetting", *, yes: bool, dry_run: bool
) -> None:
    """The profile is written before the old line goes, so that a failure loses no setting."""
    from ctxleft.codex.config import config_path
    from ctxleft.setup.switches import WINDOW_SWITCH
    from ctxleft.setup.undo import plan_undoing
    from ctxleft.views.terminal.probe import setting_outcome

    if setting.moves_line:
        changes.show_change(plan_undoing([WINDOW_SWITCH], config_path()).change)
    if not setting.is_written:
        named, path = {WINDOW_SWITCH: setting.edits}, Path(setting.config_path)
        notes = [
            f"Under `{setting.start_command}`, "
            f"Codex will compact at {setting.compacts_at:,} tokens."
        ]
        if not changes.apply_named("trim", named, yes=yes, dry_run=dry_run, notes=notes, path=path):
            return
    elif setting.moves_line and not changes.confirmed(yes=yes, dry_run=dry_run):
        return
    if setting.moves_line:
        changes.mention_backup(plan_undoing([WINDOW_SWITCH], config_path()).apply())
    click.echo(setting_outcome(setting, trimmer.probe_profile(setting.new_profile)))


def _promise(trimmer: "Trimmer", chosen: "list[Switch]") -> tuple[int, list[str]]:
    """Returns what the switches should save together, and what to tell the user first."""
    from ctxleft.views.terminal.probe import use_sentence

    for switch in chosen:
        trimmer.require_writable(switch)
    measured = [trimmer.measure(switch) for switch in chosen]
    notes = [
        f"{advice.name} should save {advice.saving_tokens:,} tokens. "
        f"You give up {advice.gives_up}. {use_sentence(advice.use)}"
        for advice in measured
    ]
    if len(chosen) <= 1:
        return sum(advice.saving_tokens for advice in measured), notes
    promised = trimmer.joint_saving(chosen)
    return promised, [*notes, f"Together they should save {promised:,} tokens."]
