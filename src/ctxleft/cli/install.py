"""This is `ctxleft install`, with the steps by which any command changes Codex's config."""

import sys
from typing import TYPE_CHECKING

import click

from ctxleft.cli import common
from ctxleft.errors import CtxleftError
from ctxleft.views.text import plain
from ctxleft.views.words import short_path

if TYPE_CHECKING:
    from ctxleft.setup.change import ConfigChange

yes_option = click.option("--yes", "-y", is_flag=True, help="Make the change without asking.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Only show the change.")

_COLOURS = {"+": "green", "-": "red"}


@click.command()
@common.codex_option
@yes_option
@dry_run_option
def install(codex: str | None, yes: bool, dry_run: bool) -> None:
    """Show the reading in Codex's own footer.

    Adds a few lines to Codex's config.toml, after showing them and asking.
    """
    from ctxleft.codex.process import codex_version, find_codex
    from ctxleft.setup import install as plan
    from ctxleft.setup.change import ConfigFile

    config = ConfigFile.read()
    change = plan.plan_install(config, plan.own_command())
    plan.require_footer_support(codex_version(find_codex(codex)))
    if not change.edits:
        common.note("ctxleft is already in Codex's footer.")
        return
    receipt = plan.receipt_for(config, plan.load_receipt(config.path))
    show_change(change)
    common.note("The Codex feature that lets ctxleft draw the footer is experimental.")
    if plan.adds_first_server(config.table):
        common.note(
            "With a first MCP server, Codex gives classic models such as gpt-5.5 three more tools: "
            "about 300 tokens."
        )
    if confirmed(yes=yes, dry_run=dry_run):
        plan.save_receipt(config.path, receipt)
        apply_change(change)
        common.note("Installed. Restart Codex to see it; `ctxleft uninstall` undoes this.")


def show_change(change: "ConfigChange") -> None:
    click.echo(plain(f"Changes to {short_path(str(change.before.path))}:") + "\n")
    for line in change.lines():
        click.secho(plain(line), fg=_COLOURS.get(line[:1]))
    click.echo()


def confirmed(*, yes: bool, dry_run: bool) -> bool:
    if not (yes or dry_run or _can_ask()):
        raise CtxleftError("there is no terminal to ask on: add --yes to make these changes")
    if not dry_run and (yes or click.confirm("Make these changes?", err=True)):
        return True
    common.note("Nothing was changed.")
    return False


def apply_change(change: "ConfigChange") -> None:
    if backup := change.apply():
        common.note(f"The old file is kept as {short_path(str(backup))}")


def _can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
