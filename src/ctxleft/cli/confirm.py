"""The step between working out a change to config.toml and making it."""

import sys
from typing import TYPE_CHECKING

import click

from ctxleft.cli.common import note
from ctxleft.errors import CtxleftError
from ctxleft.views.text import plain
from ctxleft.views.words import short_path

if TYPE_CHECKING:
    from ctxleft.setup.change import ConfigChange

yes_option = click.option("--yes", "-y", is_flag=True, help="Make the change without asking.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Only show the change.")

_COLOURS = {"+": "green", "-": "red"}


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
    note("Nothing was changed.")
    return False


def apply_change(change: "ConfigChange") -> None:
    if backup := change.apply():
        note(f"The old file is kept as {short_path(str(backup))}")


def _can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
