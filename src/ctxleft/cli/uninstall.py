import click

from ctxleft.cli import changes, common


@click.command()
@changes.yes_option
@changes.dry_run_option
def uninstall(yes: bool, dry_run: bool) -> None:
    """Take ctxleft out of Codex: the footer, the hooks and hold-polls.

    Undoes what `install` did, and keeps what you have changed since.
    """
    from ctxleft.setup.change import ConfigFile
    from ctxleft.setup.hooks import plan_removing, read_hooks_json
    from ctxleft.setup.install import (
        Receipt,
        has_footer,
        load_receipt,
        plan_uninstall,
        receipt_path,
    )

    config = ConfigFile.read()
    receipt = load_receipt(config.path)
    noted = receipt or Receipt()
    hooks = plan_removing(config, read_hooks_json(config, only_if_ours=True), noted.empty_hooks)
    footer = plan_uninstall(hooks.config.after(), noted)
    # The hooks go first, since they would fail without their server.
    both = hooks.hooks_json, hooks.config.then(footer)
    planned = [change.restoring() for change in both if change.edits]
    if not planned:
        common.note("ctxleft is not installed in Codex.")
        return
    for change in planned:
        changes.show_change(change, takes_back=True)
    if receipt is None:
        common.note("There is no record of what `install` replaced, so nothing is put back.")
    if hooks.moves_users_hook:
        common.note(changes.MOVED_HOOK)
    if changes.confirmed(yes=yes, dry_run=dry_run):
        changes.write_all(planned)
        receipt_path(config.path).unlink(missing_ok=True)
        outcome = "get its own footer back" if has_footer(config.table) else "finish"
        common.note(f"Uninstalled. Restart Codex to {outcome}.")
