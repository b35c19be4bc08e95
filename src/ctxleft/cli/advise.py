from datetime import datetime
from typing import TYPE_CHECKING

import click

from ctxleft.cli import changes, common
from ctxleft.errors import CtxleftError

if TYPE_CHECKING:
    from ctxleft.advice.adviser import Adviser
    from ctxleft.advice.history import History


@click.command()
@click.option(
    "--since",
    type=common.moment,
    default="30d",
    metavar="WHEN",
    help="Such as 7d or 2026-01-31. Default: 30d.",
)
@click.option("--apply", "to_apply", metavar="NAME", help="Make that change to config.toml.")
@click.option("--undo", "to_undo", metavar="NAME", help="Take an applied change back.")
@changes.yes_option
@changes.dry_run_option
@click.option("--all", "unfolded", is_flag=True, help="Name each file that could not be read.")
@common.codex_option
@common.json_option
@common.example_option
def advise(
    since: datetime,
    to_apply: str | None,
    to_undo: str | None,
    yes: bool,
    dry_run: bool,
    unfolded: bool,
    codex: str | None,
    as_json: bool,
    example: bool,
) -> None:
    """What to change to use less of your quota.

    It works out what your past sessions, in all projects, would have cost with each change.
    Nothing is sent to a model.
    """
    from ctxleft.advice.adviser import Adviser
    from ctxleft.advice.history import example_history, read_history
    from ctxleft.costs.rates import Rates

    edits_config = to_apply is not None or to_undo is not None
    if to_apply is not None and to_undo is not None:
        raise click.UsageError("give either --apply or --undo, not both")
    if edits_config and (as_json or example):
        raise click.UsageError("--apply and --undo go with neither --json nor --example")
    if (yes or dry_run) and not edits_config:
        raise click.UsageError("--yes and --dry-run go with --apply NAME or --undo NAME")
    if "hold-polls" in (to_apply, to_undo):
        from ctxleft.cli.holding import apply_holding, undo_holding

        if to_apply:
            apply_holding(codex, yes=yes, dry_run=dry_run)
        else:
            undo_holding(yes=yes, dry_run=dry_run)
        return
    if to_undo is not None:
        changes.undo_named(to_undo, yes=yes, dry_run=dry_run)
        return
    if to_apply is not None:
        _require_setting(to_apply)
    rates = Rates.load()
    index = common.open_index(needs_settings=False)
    history = example_history(index) if example else read_history(index, since, rates, codex)
    adviser = Adviser(history, rates)
    if to_apply is not None:
        _apply(adviser, history, to_apply, yes=yes, dry_run=dry_run)
        return
    result = adviser.suggestions()
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.advise import advice_screen

        common.print_screen(lambda width: advice_screen(result, width, common.EXAMPLE_TITLE))
    common.warn_of(result, unfolded)


def _require_setting(name: str) -> None:
    """A bad name is refused before any session is read."""
    from ctxleft.advice.changes import FLOODS, POLL_LESS, settings

    if name in (POLL_LESS, FLOODS):
        raise CtxleftError(f"{name} goes in AGENTS.md, which ctxleft never edits: paste its lines")
    if name not in (names := [change.name for change in settings({})]):
        raise CtxleftError(f"no change is named {name!r}: choose from {', '.join(names)}")


def _apply(adviser: "Adviser", history: "History", name: str, *, yes: bool, dry_run: bool) -> None:
    from ctxleft.advice.history import MADE_BY
    from ctxleft.views.terminal.advise import overriding, percent_range

    change = next(each for each in adviser.settings() if each.name == name)
    if not history.supports(change.first_version):
        yours = f"yours is {history.codex_version}"
        remedy = yours if history.codex_version else "none was found: name it with --codex PATH"
        raise CtxleftError(f"{name} needs Codex {change.first_version} or later, and {remedy}")
    if change.is_followed:
        common.note("Your config already has this, or a limit of your own that it would loosen.")
        return
    notes = ["There is too little history to tell what it would save."]
    if adviser.has_enough_history():
        found = adviser.assess(change)
        notes = [
            f"On past sessions it would have saved an estimated {percent_range(found.saving)}.",
            found.costs,
        ]
    notes += overriding(history.files_overriding(change.edits))
    changes.apply_named(MADE_BY, {name: change.edits}, yes=yes, dry_run=dry_run, notes=notes)
