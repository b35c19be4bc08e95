import click

from ctxleft.cli import changes, common


@click.command()
@changes.yes_option
@changes.dry_run_option
def uninstall(yes: bool, dry_run: bool) -> None:
    """Give Codex its own footer back.

    Undoes what `install` did to config.toml, and keeps what you have changed since.
    """
    from ctxleft.setup.change import ConfigFile
    from ctxleft.setup.install import Receipt, load_receipt, plan_uninstall, receipt_path

    config = ConfigFile.read()
    receipt = load_receipt(config.path)
    change = plan_uninstall(config, receipt or Receipt())
    if not change.edits:
        common.note("ctxleft is not in Codex's footer.")
        return
    changes.show_change(change)
    if receipt is None:
        common.note("There is no record of what `install` replaced, so nothing is put back.")
    if changes.confirmed(yes=yes, dry_run=dry_run):
        changes.mention_backup(change.apply())
        receipt_path(config.path).unlink(missing_ok=True)
        common.note("Uninstalled. Restart Codex to get its own footer back.")
