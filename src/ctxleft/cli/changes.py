"""Every command changes Codex's config by the same steps: try, show, ask and write."""

import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctxleft.cli import common
from ctxleft.errors import CtxleftError
from ctxleft.views.text import plain
from ctxleft.views.words import short_path

if TYPE_CHECKING:
    from ctxleft.setup.change import ConfigChange
    from ctxleft.setup.toml_edit import Edits

yes_option = click.option("--yes", "-y", is_flag=True, help="Make the change without asking.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Only show the change.")

MOVED_HOOK = "A hook of yours shares a group with ctxleft's, so Codex will ask about it again."

_COLOURS = {"+": "green", "-": "red"}


def apply_named(
    made_by: str,
    named: "Mapping[str, Edits]",
    *,
    yes: bool,
    dry_run: bool,
    notes: Sequence[str] = (),
    path: Path | None = None,
) -> bool:
    """Makes changes that `undo_named` can take back, and returns whether it wrote the config.

    `made_by` is the command. The `notes` are shown between the changed lines and the question.
    """
    from ctxleft.setup.applied import plan_application
    from ctxleft.setup.change import ConfigFile

    application = plan_application(ConfigFile.read(path), made_by, named)
    if not application.entries:
        common.note("Your config already says so.")
        return False
    show_change(application.change)
    for note in notes:
        common.note(note)
    if not confirmed(yes=yes, dry_run=dry_run):
        return False
    mention_backup(application.apply())
    options = " ".join(f"--undo {shlex.quote(entry.name)}" for entry in application.entries)
    common.note(f"Applied, for new sessions. `ctxleft {made_by} {options}` takes it back.")
    return True


def undo_named(*names: str, yes: bool, dry_run: bool, path: Path | None = None) -> None:
    from ctxleft.setup.toml_edit import dotted
    from ctxleft.setup.undo import plan_undoing

    undoing = plan_undoing(names, path)
    if undoing.change.edits:
        show_change(undoing.change, takes_back=True)
    for kept in undoing.kept:
        who = f"{kept.changed_by} has" if kept.changed_by else "You have"
        common.note(f"{who} changed {dotted(kept.key)} since, and that is kept.")
    if not undoing.change.edits:
        common.note("The config needs no edit, so only the record of this change goes.")
    if confirmed(yes=yes, dry_run=dry_run):
        mention_backup(undoing.apply())
        common.note("Undone, for new sessions.")


def show_change(change: "ConfigChange", *, takes_back: bool = False) -> None:
    """Every write is shown first, so here a config that Codex would not load is refused."""
    from ctxleft.setup.loading import installed_codex, require_loading

    context = click.get_current_context(silent=True)
    binary = installed_codex(context.params.get("codex") if context else None)
    if binary and change.before.path.suffix == ".toml":
        require_loading(change, binary, takes_back=takes_back)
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


def write_all(planned: "Sequence[ConfigChange]", first: Callable[[], None] = lambda: None) -> None:
    """Nothing is done, not even `first`, unless every file can be written."""
    for change in planned:
        change.require_writable()
    first()
    for change in planned:
        mention_backup(change.apply())


def mention_backup(backup: Path | None) -> None:
    if backup:
        common.note(f"The old file is kept as {short_path(str(backup))}")


def _can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
