import click

from ctxleft.cli import common, confirm


@click.command()
@common.codex_option
@confirm.yes_option
@confirm.dry_run_option
def install(codex: str | None, yes: bool, dry_run: bool) -> None:
    """Show the reading in Codex's own footer.

    Adds a few lines to Codex's config.toml, after showing them and asking.
    """
    from ctxleft.codex.binary import codex_version, find_codex
    from ctxleft.setup import install as plan
    from ctxleft.setup.change import ConfigFile
    from ctxleft.setup.install import load_receipt, own_command, save_receipt

    config = ConfigFile.read()
    change = plan.plan_install(config, own_command())
    plan.require_footer_support(codex_version(find_codex(codex)))
    if not change.edits:
        common.note("ctxleft is already in Codex's footer.")
        return
    receipt = plan.receipt_for(config, load_receipt(config.path))
    confirm.show_change(change)
    common.note("The Codex feature that lets ctxleft draw the footer is experimental.")
    if plan.adds_first_server(config.table):
        common.note(
            "With a first MCP server, Codex gives classic models such as gpt-5.5 three more tools: "
            "about 300 tokens."
        )
    if confirm.confirmed(yes=yes, dry_run=dry_run):
        save_receipt(config.path, receipt)
        confirm.apply_change(change)
        common.note("Installed. Restart Codex to see it; `ctxleft uninstall` undoes this.")
