from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctxleft.cli import changes, common
from ctxleft.errors import CtxleftError
from ctxleft.views.words import short_path

if TYPE_CHECKING:
    from ctxleft.codex.hooks import ListedHook, Position
    from ctxleft.setup.change import ConfigFile

_OFFER = "With `ctxleft install --hooks`, the prompt `ctxleft` shows the breakdown inside Codex."


@click.command()
@click.option("--hooks", is_flag=True, help="Also add warnings, and a `ctxleft` prompt, to Codex.")
@common.codex_option
@changes.yes_option
@changes.dry_run_option
def install(hooks: bool, codex: str | None, yes: bool, dry_run: bool) -> None:
    """Show what is left in Codex's own footer.

    Adds a few lines to Codex's config.toml, after showing them and asking. Run again, it says
    what is in place.
    """
    from msgspec import structs

    from ctxleft.codex.process import codex_version, find_codex
    from ctxleft.setup import hooks as hook_plans
    from ctxleft.setup import install as plan
    from ctxleft.setup.change import ConfigFile

    config = ConfigFile.read()
    footer = plan.plan_install(config, plan.own_command())
    binary = find_codex(codex)
    version = codex_version(binary)
    plan.require_footer_support(version)
    hooks_json = hook_plans.read_hooks_json(config, only_if_ours=not hooks)
    in_place = hook_plans.our_positions(config, hooks_json)
    lacks_hooks = not any(each.event in hook_plans.NOTIFYING for each in in_place)
    planned, adds_hooks = [footer], False
    if hooks:
        hook_plans.require_hook_support(version)
        hook_plans.require_hooks_on(config)
        adding = hook_plans.plan_adding(footer.after(), hooks_json, hook_plans.NOTIFYING)
        planned = [footer.then(adding.config), adding.hooks_json]
        adds_hooks = bool(adding.config.edits or adding.hooks_json.edits)
    planned = [change for change in planned if change.edits]
    if not planned:
        common.note("ctxleft is already in Codex's footer.")
        report_hooks(in_place, binary)
        if lacks_hooks:
            common.note(_OFFER)
        return
    receipt = plan.receipt_for(config, plan.load_receipt(config.path))
    if adds_hooks and not in_place:
        receipt = structs.replace(receipt, empty_hooks=hook_plans.empty_places(config, hooks_json))
    for change in planned:
        changes.show_change(change)
    if footer.edits:
        common.note("The Codex feature that lets ctxleft draw the footer is experimental.")
    note_first_server(config)
    if not changes.confirmed(yes=yes, dry_run=dry_run):
        return
    changes.write_all(planned, lambda: plan.save_receipt(config.path, receipt))
    common.note("Installed. Restart Codex to see it; `ctxleft uninstall` undoes this.")
    if adds_hooks:
        common.note(
            "Codex will ask whether you trust the new hooks. Once you do, send the prompt "
            "`ctxleft`, `ctxleft explain` or `ctxleft usage`."
        )
    else:
        report_hooks(in_place, binary)
        if lacks_hooks:
            common.note(_OFFER)


def note_first_server(config: "ConfigFile") -> None:
    from ctxleft.setup.install import adds_first_server

    if adds_first_server(config.table):
        common.note(
            "With a first MCP server, Codex gives older models such as gpt-5.5 three more tools: "
            "about 300 tokens."
        )


def report_hooks(positions: "list[Position]", binary: Path) -> None:
    from ctxleft.codex.hooks import list_hooks

    if not positions:
        return
    try:
        listed = list_hooks(binary)
    except CtxleftError:
        listed = None
    for position in positions:
        place = short_path(str(position.file))
        common.note(f"Its {position.event} hook is in {place}, {_standing(position, listed)}.")


def _standing(position: "Position", listed: "list[ListedHook] | None") -> str:
    if listed is None:
        return "but Codex did not say whether it is trusted: see /hooks there"
    hook = next((each for each in listed if position.has_key(each.key)), None)
    if hook is None:
        return "but Codex does not load it: see /hooks there, and features.hooks in your config"
    if not hook.enabled:
        return "but turned off: see /hooks in Codex"
    if hook.trust_status in ("trusted", "managed"):
        return "and trusted"
    return "but not trusted yet: Codex asks when it starts"
