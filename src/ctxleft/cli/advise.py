from typing import TYPE_CHECKING

import click

from ctxleft.cli import changes, common
from ctxleft.cli.selection import selection_options
from ctxleft.errors import CtxleftError

if TYPE_CHECKING:
    from ctxleft.costs.selection import Selection


@click.command()
@selection_options("the last 30 days")
@click.option("--apply", "to_apply", metavar="NAME", help="Make that change, for all projects.")
@click.option("--undo", "to_undo", metavar="NAME", help="Take an applied change back.")
@changes.yes_option
@changes.dry_run_option
@click.option("--all", "unfolded", is_flag=True, help="Add what is assumed and passed over.")
@common.codex_option
@common.json_option
@common.example_option
def advise(
    selection: "Selection",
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

    It works out what your past sessions would have cost with each change.
    Nothing is sent to a model.
    """
    from ctxleft.costs.rates import Rates
    from ctxleft.queries.advice import example_advice, over_a_month, read_advice
    from ctxleft.queries.selection import heading, why_empty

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
    if example and (selection.until or selection.directory or selection.project):
        raise click.UsageError("--example is one whole session: it takes no period or filter")
    if to_undo is not None:
        changes.undo_named(to_undo, yes=yes, dry_run=dry_run)
        return
    month = over_a_month(selection, dashes="--")
    if to_apply is not None:
        _apply(to_apply, month, codex, yes=yes, dry_run=dry_run)
        return
    index, rates = common.open_index(needs_settings=False), Rates.load()
    result = example_advice(index, rates) if example else read_advice(index, month, rates, codex)
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.advise import advice_screen

        title = common.EXAMPLE_TITLE if example else heading(month)
        common.print_screen(lambda width: advice_screen(result, width, title, unfolded))
        if not result.requests and "model_unpriced" not in result.warning_codes:
            common.note(why_empty(month))
    common.warn_of(result, unfolded)


def _require_setting(name: str) -> None:
    """A bad name is refused before any session is read."""
    from ctxleft.advice.changes import FLOODS, HOLD_POLLS, POLL_LESS, settings

    if name in (POLL_LESS, FLOODS):
        raise CtxleftError(f"{name} goes in AGENTS.md, which ctxleft never edits: paste its lines")
    if name not in (names := [HOLD_POLLS, *(change.name for change in settings({}))]):
        raise CtxleftError(f"no change is named {name!r}: choose from {', '.join(names)}")


def _apply(
    name: str, selection: "Selection", codex: str | None, *, yes: bool, dry_run: bool
) -> None:
    from dataclasses import replace

    from ctxleft.advice.adviser import Adviser
    from ctxleft.advice.history import MADE_BY, read_history
    from ctxleft.costs.period import Period
    from ctxleft.costs.rates import Rates
    from ctxleft.setup.loading import users_codex_version
    from ctxleft.views.terminal.advise import overriding, percent_range

    _require_setting(name)
    history = read_history(Period.of(common.open_index(needs_settings=False), selection))
    history = replace(history, codex_version=users_codex_version(codex))
    adviser = Adviser(history, Rates.load())
    change = next(each for each in adviser.settings if each.name == name)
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
            f"Alone, it would have saved an estimated {percent_range(found.saving)}.",
            found.costs + " That can lose details of the task." * found.is_trade,
        ]
    notes += overriding(history.files_overriding(change.edits))
    changes.apply_named(MADE_BY, {name: change.edits}, yes=yes, dry_run=dry_run, notes=notes)
