import click

from ctxleft.cli import changes, common


@click.command()
@common.codex_option
@changes.yes_option
@changes.dry_run_option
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
    changes.show_change(change)
    common.note("The Codex feature that lets ctxleft draw the footer is experimental.")
    if plan.adds_first_server(config.table):
        common.note(
            "With a first MCP server, Codex gives classic models such as gpt-5.5 three more tools: "
            "about 300 tokens."
        )
    if changes.confirmed(yes=yes, dry_run=dry_run):
        plan.save_receipt(config.path, receipt)
        changes.mention_backup(change.apply())
        common.note("Installed. Restart Codex to see it; `ctxleft uninstall` undoes this.")
